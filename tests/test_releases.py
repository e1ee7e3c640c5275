"""What each release stored opens whole. `scripts/record_release.py` had the release itself write these."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from unittest.mock import Mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalframe import evaluate, load, merge, run_job
from evalframe.sources.paths import LogFile
from scripts.record_release import CASES, RELEASES, write_job, write_nightly_logs
from tests.support.mail import mail_server

FIGURES = {path.parent.name: json.loads(path.read_text()) for path in sorted(RELEASES.glob("*/figures.json"))}
SAVED = [(release, name) for release, cases in FIGURES.items() for name in cases]


def test_both_releases_are_recorded():
    assert {release: len(cases) for release, cases in FIGURES.items()} == {"19dd8cf": 3, "341dc73": 6}


@pytest.mark.parametrize(("release", "name"), SAVED)
def test_a_saved_evaluation_gives_the_figures_that_its_release_gave(release, name, tmp_path):
    opened = load(RELEASES / release / f"{name}.zip")
    opened.save(tmp_path / "again.zip")
    for evaluation in (opened, load(tmp_path / "again.zip")):
        for table, rows in FIGURES[release][name].items():
            assert getattr(evaluation, table)().select(*rows[0]).to_dicts() == list(map(pytest.approx, rows))


@pytest.mark.parametrize(("release", "name"), SAVED)
def test_a_saved_evaluation_agrees_and_merges_with_a_fresh_one(release, name, monkeypatch):
    monkeypatch.chdir(RELEASES)
    opened, fresh = load(f"{release}/{name}.zip"), evaluate("log.csv", **CASES[name])
    assert opened.verdict() == fresh.verdict()
    assert_frame_equal(opened.intervals(metrics="accuracy"), fresh.intervals(metrics="accuracy"))
    assert merge([opened, fresh]).summary()["n"].equals(2 * fresh.summary()["n"])


@pytest.mark.parametrize("logs", ["untouched", "touched", "deleted"])
@pytest.mark.parametrize("release", FIGURES)
@pytest.mark.slow
def test_a_ledger_carries_on_and_repeats_no_email(release, logs, tmp_path, monkeypatch):
    """It holds three nights, each of them mailed."""
    monkeypatch.setattr("evalframe.reporting.pdf.to_pdf", lambda page: b"%PDF")
    write_nightly_logs(tmp_path)
    fourth = pl.read_csv(tmp_path / "logs/2026-03-01.csv").with_columns(pl.col("case") + 10**6)
    (tmp_path / "out").mkdir()
    with closing(sqlite3.connect(shutil.copy(RELEASES / release / "ledger.sqlite", tmp_path / "out"))) as db:
        for path, stamp in db.execute("SELECT path, stamp FROM files").fetchall():
            if logs == "untouched":
                # A copy cannot keep a file's times, so the ledger is given those of the copy.
                stamp = re.sub(r" \d+ \d+ \d+ ", f" {LogFile(str(tmp_path / path), {}).version()} ", stamp)
                db.execute("UPDATE files SET stamp = ? WHERE path = ?", (stamp, path))
            elif logs == "deleted":
                (tmp_path / path).unlink()
        db.commit()
    with mail_server() as inbox:
        job = write_job(tmp_path, inbox.port)
        result = run_job(job, as_of="2026-03-04")
        assert (result.status, result.corrected, inbox.subjects) == ("passed", [], [])
        with monkeypatch.context() as patch:
            patch.setattr("evalframe.jobs.ledger.Ledger.add_file", Mock(side_effect=AssertionError))
            assert run_job(job, as_of="2026-03-04").gates == result.gates
        fourth.write_csv(tmp_path / "logs/2026-03-04.csv")
        result = run_job(job, as_of="2026-03-05")
    assert [subject.partition(":")[0] for subject in inbox.subjects] == ["[OK] fraud 2026-03-04"]
    assert [gate["baseline"] is not None for gate in result.gates] == [True, True]
