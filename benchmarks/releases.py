"""From Parquet to a PDF, in this checkout and in the first release, which gets an environment of its own."""

import subprocess
import sys
from pathlib import Path

from benchmarks import data
from benchmarks.harness import Prepared

FIRST = "19dd8cf"
_ON_EACH_LINE = """
import sys, evalframe
for line in sys.stdin:
    evaluation = evalframe.evaluate(sys.argv[1], score="score", id=sys.argv[2] or None)
    report = evaluation.report()
    report.to_pdf()
    print(evaluation.summary()["roc_auc"].sum() + evaluation.models.index(report.verdict.model), flush=True)
"""


def first_python() -> Path:
    folder = data.FOLDER / FIRST
    python = folder / "bin" / "python"
    if not (folder / "bin" / "evalframe").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        source = f"git+{data.FOLDER.parent.parent.resolve().as_uri()}@{FIRST}"
        subprocess.run([python, "-m", "pip", "install", "--quiet", source], check=True, capture_output=True)
    return python


def to_pdf(python: Path, log: Path, id_column: str) -> Prepared:
    command = [python, "-I", "-c", _ON_EACH_LINE, log, id_column]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def work():
        print(file=worker.stdin, flush=True)
        return worker.stdout.readline()

    return work, float
