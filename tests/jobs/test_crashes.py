"""Kills, full folders and second runs leave the history whole."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.jobs import day
from tests.support.marks import slow_but_for

# Stops itself on entering the nth call of one function, in an otherwise ordinary run.
INTERRUPTED_RUN = """
import os, pkgutil, signal, sys
from evalframe.cli import main
target, nth, name, *arguments = sys.argv[1:]
owner, _, function = target.rpartition(".")
owner, calls = pkgutil.resolve_name(owner), []
original = getattr(owner, function)
def interrupted(*args, **kwargs):
    calls.append(1)
    if len(calls) == int(nth):
        os.kill(os.getpid(), getattr(signal, name))
    return original(*args, **kwargs)
setattr(owner, function, interrupted)
main(arguments)
"""
STAGES = {
    "counting": ("evalframe.jobs.ledger.Ledger.add_file", 2),
    "judging": ("evalframe.jobs.gates.check", 1),
    "writing the PDF": ("os.fsync", 3),
    "recording": ("evalframe.jobs.ledger.Ledger.forget_all_but", 1),
    "connecting": ("smtplib.SMTP.mail", 1),
    "sending": ("smtplib.SMTP.data", 1),
    "noting the delivery": ("evalframe.jobs.ledger.Ledger.set_statuses", 2),
    "hanging up": ("smtplib.SMTP.quit", 1),
    "writing the status": ("os.fsync", 4),
}


def start(site, number, target, nth, name):
    arguments = [target, str(nth), name, "run", site.file, "--as-of", str(day(number + 1))]
    return subprocess.Popen([sys.executable, "-c", INTERRUPTED_RUN, *arguments])


@pytest.mark.usefixtures("plain_pdfs")
@pytest.mark.parametrize("stage", slow_but_for(["recording"], STAGES))
def test_the_next_run_finishes_a_killed_one(site, inbox, stage):
    site.nights(2)
    site.judge(2)
    site.night(3, caught=30)
    site.night(3, caught=31, name="more.parquet")
    assert start(site, 3, *STAGES[stage], "SIGKILL").wait() == -signal.SIGKILL
    assert site.status()["exit_code"] != 0

    assert site.judge(3).exit_code == 1
    assert list(site.history().values()) == ["passed", "passed", "failed"]
    # Killed between the server's answer and noting it, a run cannot know that the email arrived.
    copies = 2 if stage == "noting the delivery" else 1
    assert inbox.subjects[1:] == ["[FAILED] fraud 2026-03-03: caught 61 of 120, was 110"] * copies
    assert len({message["Message-ID"] for message in inbox.messages[1:]}) == 1
    assert not list(site.out.glob("*.tmp"))


@pytest.mark.slow
def test_a_second_run_at_once_exits_75(site, inbox):
    site.night(1)
    first = start(site, 1, *STAGES["judging"], "SIGSTOP")
    os.waitpid(first.pid, os.WUNTRACED)
    try:
        assert site.judge(1).exit_code == 75
    finally:
        first.send_signal(signal.SIGCONT)
    assert (first.wait(), len(inbox.messages)) == (0, 1)


@pytest.mark.slow
def test_an_output_that_cannot_be_written(site, inbox):
    site.nights(2)
    site.judge(1)
    (confound := site.out / "fraud-2026-03-02.pdf").mkdir()
    result = site.judge(2)
    assert (result.exit_code, site.status()["status"]) == (4, "error")
    assert confound.name in result.problems[0]
    confound.rmdir()
    assert site.judge(2).exit_code == 0
    assert (list(site.history().values()), len(inbox.messages)) == (["passed"] * 2, 2)


def test_a_report_folder_that_cannot_be_made(site):
    site.out.write_text("a file")
    assert site.judge(1).exit_code == 4


def test_a_damaged_ledger_is_left_for_its_owner(site):
    site.out.mkdir()
    (ledger := site.out / "ledger.sqlite").write_bytes(b"not a database" * 100)
    assert "move it away" in site.judge(1).problems[0]
    assert ledger.read_bytes() == b"not a database" * 100
