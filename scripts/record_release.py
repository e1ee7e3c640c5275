"""Record what a release stores, as fixtures for later ones to open: python -m scripts.record_release COMMIT

The release's own source writes saved evaluations, the figures that it gives for them, and a job's ledger.
They go to tests/fixtures/releases/COMMIT, which tests/test_releases.py reads.
"""

import csv
import inspect
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.mail import mail_server

PROJECT = Path(__file__).resolve().parent.parent
RELEASES = PROJECT / "tests" / "fixtures" / "releases"

PAIRED = {"truth": "y", "prediction": ["new", "old"], "score": ["p_new", "p_old"], "id": "case"}
CASES = {
    "paired": PAIRED | {"fold": "part", "by": "region", "weight": "w", "missing": "drop"},
    "binned": {"truth": "y", "prediction": None, "score": "p_old", "score_bins": True, "threshold": 0.4},
    "classes": {"truth": "kind", "prediction": None, "score": {kind: f"p_{kind}" for kind in "abc"}},
    "explored": PAIRED | {"cluster": "ward", "explore": ["age", "region"], "missing": "abstain"},
    "joined": {"prediction": "old", "id": "case", "truth_from": "truth.csv", "truth_default": 0},
    "tagged": {"truth": "tags", "prediction": "said", "separator": "|"},
}
"""The keywords for each saved evaluation of log.csv. A release skips those that it does not have."""


def write_nightly_logs(folder: Path) -> None:
    """Split log.csv into a file for each day, as job.toml expects."""
    with (RELEASES / "log.csv").open(newline="") as source:
        header, *rows = csv.reader(source)
    (folder / "logs").mkdir()
    for day in {row[0] for row in rows}:
        with (folder / "logs" / f"{day}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header[1:], *(row[1:] for row in rows if row[0] == day)])


def write_job(folder: Path, port: int) -> Path:
    """Copy job.toml, with the port of a test's mail server."""
    (job := folder / "job.toml").write_text((RELEASES / "job.toml").read_text().replace("2525", str(port)))
    return job


def record(target: Path) -> None:
    """Write the fixtures with whichever evalframe the working folder holds."""
    import evalframe

    assert not Path(evalframe.__file__).is_relative_to(PROJECT)
    known, recorded = inspect.signature(evalframe.evaluate).parameters, {}
    for name, keywords in CASES.items():
        if keywords.keys() <= known.keys():
            evaluation = evalframe.evaluate("log.csv", **keywords)
            evaluation.save(target / f"{name}.zip")
            tables = ["summary", "per_class"]
            tables += ["weak_slices"] if "explore" in keywords else []
            tables += [] if "separator" in keywords else ["confusion"]
            recorded[name] = {table: getattr(evaluation, table)().to_dicts() for table in tables}
    (target / "figures.json").write_text(json.dumps(recorded) + "\n")
    write_nightly_logs(Path.cwd())
    with mail_server() as inbox:
        job = write_job(Path.cwd(), inbox.port)
        for day in (2, 3, 4):
            assert evalframe.run_job(job, as_of=f"2026-03-0{day}").delivery == "sent"
    with closing(sqlite3.connect("out/ledger.sqlite")) as ledger:
        ledger.execute("VACUUM INTO ?", [str(target / "ledger.sqlite")])


def main(commit: str) -> None:
    shutil.rmtree(target := RELEASES / commit, ignore_errors=True)
    target.mkdir()
    archive = subprocess.check_output(["git", "archive", commit, "evalframe", "templates"], cwd=PROJECT)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        for name in ("log.csv", "truth.csv"):
            shutil.copy(RELEASES / name, folder)
        # The working folder comes first on the path, so `evalframe` is the release's.
        program = f"from scripts.record_release import *; record(Path({str(target)!r}))"
        environment = os.environ | {"PYTHONPATH": str(PROJECT)}
        subprocess.run([sys.executable, "-c", program], cwd=folder, env=environment, check=True)


if __name__ == "__main__":
    main(sys.argv[1])
