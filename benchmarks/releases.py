"""The same work in this checkout and in an earlier release, which gets an environment of its own."""

import compileall
import subprocess
import sys
from pathlib import Path

from benchmarks import data
from benchmarks.harness import Prepared

FIRST, LATEST = "19dd8cf", "341dc73"
PROJECT = data.FOLDER.parent.parent.resolve()
_ON_EACH_LINE = """
import sys, polars as pl
from evalframe import evaluate
path = sys.argv[1]
{setup}
while True:
    {untimed}
    print(flush=True)
    if not sys.stdin.readline():
        break
    {work}
    print({answer}, flush=True)
"""
_IN_MEMORY = "log = pl.read_parquet(path)"
_SCORED = 'evaluate(log, id="id", score="score")'


def python_of(commit: str | None) -> Path:
    """The interpreter that has a commit installed, or this checkout."""
    if commit is None:
        # An installed package has its bytecode; a checkout may not.
        compileall.compile_dir(PROJECT / "evalframe", quiet=1)
        return Path(sys.executable)
    folder = data.FOLDER / commit
    python = folder / "bin" / "python"
    if not (folder / "bin" / "evalframe").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        source = f"git+{PROJECT.as_uri()}@{commit}"
        subprocess.run([python, "-m", "pip", "install", "--quiet", source], check=True, capture_output=True)
    return python


def _served(python: Path, log: Path, setup: str, work: str, answer: str, untimed: str = "") -> Prepared:
    program = _ON_EACH_LINE.format(setup=setup, untimed=untimed, work=work, answer=answer)
    command = [python, "-I", "-c", program, log]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    worker.stdout.readline()

    def ask():
        print(file=worker.stdin, flush=True)
        return worker.stdout.readline()

    def once_ready(line):
        worker.stdout.readline()
        return float(line)

    return ask, once_ready


def to_pdf(python: Path, log: Path, id_column: str | None) -> Prepared:
    work = f'ev = evaluate(path, score="score", id={id_column!r}); report = ev.report(); report.to_pdf()'
    return _served(
        python, log, "", work, 'ev.summary()["roc_auc"].sum() + ev.models.index(report.verdict.model)'
    )


def compare(python: Path, log: Path) -> Prepared:
    """An evaluation keeps what it has computed, so each round makes a new one, which is not timed."""
    return _served(
        python, log, _IN_MEMORY, "table = ev.compare()", 'table["difference"].sum()', f"ev = {_SCORED}"
    )


def verdict(python: Path, log: Path) -> Prepared:
    return _served(
        python, log, _IN_MEMORY, f"ev = {_SCORED}; best = ev.verdict()", "ev.models.index(best.model)"
    )


def check(python: Path, log: Path) -> Prepared:
    work = 'found = evaluate(log, id="id", by="store").check("model_1", "model_0", by="store")'
    return _served(python, log, _IN_MEMORY, work, 'found.table["difference"].sum()')


def command(python: Path, *arguments: object) -> Prepared:
    line = [python, "-I", "-m", "evalframe", *arguments]
    return lambda: subprocess.run(line, check=True, capture_output=True, cwd=PROJECT), lambda _: 0
