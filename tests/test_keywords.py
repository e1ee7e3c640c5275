"""The keywords of `evaluate` and `verdict` agree with their dataclasses, flags and job keys."""

import dataclasses
import shlex
import subprocess
import sys
from functools import reduce
from operator import or_

import pytest
import typer

from evalframe import AUTO, Evaluation, UsageError, evaluate
from evalframe.cli.commands import app, main
from evalframe.decisions.criteria import Criteria
from evalframe.errors import argument, argument_syntax
from evalframe.jobs.config import InputOptions, ReportOptions, read_job
from evalframe.jobs.ledger import settings_fingerprint
from evalframe.options import ArrayLike, Request
from evalframe.utils.signatures import keywords_of

INTERNAL = ("job_time", "is_piece", "defers_missing", "has_truth", "keeps_columns")
EVERY_KEY = {
    "allow": ["training_rows"],
    "sheet": "first",
    "encoding": "cp949",
    "truth_time": "at",
    "truth_default": "no",
    "truth_from": "truth.csv",
    "explore": {"age": ["18", "65"]},
    "by": {"region": "area"},
    "score_bins": True,
    "threshold": 0.25,
    "score": "s",
    "separator": "|",
    "abstain": ["unsure"],
    "missing": "drop",
    "labels": ["no", "yes"],
    "positive": "yes",
    "strata": ["queue", "judge"],
    **{role: role[0:2] for role in ("cluster", "count", "weight", "id", "repeat", "fold", "model")},
    "prediction": "p",
    "truth": "y",
}


def described(keywords):
    """Arrays have become columns before a dataclass sees them."""
    return [
        (each.name, reduce(or_, (t for t in each.types if t != ArrayLike)), each.default) for each in keywords
    ]


@pytest.mark.parametrize(("function", "owner"), [(evaluate, Request), (Evaluation.verdict, Criteria)])
def test_a_dataclass_has_the_keywords_types_and_defaults(function, owner):
    fields = [(each.name, each.type, each.default) for each in dataclasses.fields(owner)]
    assert described(keywords_of(function)) == [each for each in fields if each[0] not in INTERNAL]


@pytest.mark.parametrize("method", [Evaluation.findings, Evaluation.report])
def test_other_methods_take_the_keywords_of_verdict(method):
    assert all(each in described(keywords_of(method)) for each in described(keywords_of(Evaluation.verdict)))


@pytest.mark.parametrize(
    ("function", "table"), [(evaluate, InputOptions), (Evaluation.verdict, ReportOptions)]
)
def test_each_keyword_has_a_description_a_flag_and_a_job_key(function, table):
    flags = {each.name: each for each in typer.main.get_command(app).commands["report"].params}
    for keyword in keywords_of(function):
        assert keyword.description.endswith("."), keyword.name
        assert flags[keyword.name].help.startswith(keyword.description.replace("`", "").split("None")[0])
        assert flags[keyword.name].default is None  # A flag that is left out leaves the default to Python.
        unset = None if keyword.default in (AUTO, ()) else keyword.default
        assert table.model_fields[keyword.name].default == unset


def job_of(tmp_path, given):
    with argument_syntax("toml"):
        keys = "\n".join(argument(*each) for each in given.items())
    (path := tmp_path / "job.toml").write_text(
        f'version = 1\nname = "j"\n[input]\ndata = "a.csv"\n{keys}\n[period]\ncolumn = "t"\nevery = "week"'
    )
    return read_job(path)


def test_python_flags_and_job_keys_make_the_same_request(tmp_path, monkeypatch):
    def note(request):
        requests.append(request)
        sys.exit()

    timed = EVERY_KEY | {"time": "ts", "every": "week"}
    timed |= {"table": "log", "truth_table": "labels", "correct": None}
    assert timed.keys() == {each.name for each in keywords_of(evaluate)}
    with pytest.raises(UsageError, match=r"A job has \[period\]"):
        job_of(tmp_path, timed)
    requests = [job_of(tmp_path, EVERY_KEY).input.request]
    monkeypatch.setattr("evalframe.constructors.Request", lambda **given: note(Request(**given)))
    with argument_syntax("flag"):
        flags = shlex.split(" ".join(argument(*each) for each in timed.items()))
    for call in (lambda: evaluate("a.csv", **timed), lambda: main(["summary", "a.csv", *flags])):
        with pytest.raises(SystemExit):
            call()
    assert requests == [Request(**EVERY_KEY), *[Request(**timed)] * 2]


def test_a_job_has_the_fingerprint_that_released_ledgers_hold(tmp_path):
    """Commit 341dc73 gives this value. Any other would recount every file of a stored ledger."""
    job = job_of(tmp_path, {name: value for name, value in EVERY_KEY.items() if name != "strata"})
    assert settings_fingerprint(job) == "854ebc8e19687b8a7f68f615ee7c3a09"


@pytest.mark.slow
def test_the_flags_work_without_docstrings():
    program = "import typer; from evalframe.cli.commands import app; typer.main.get_command(app)"
    assert subprocess.run([sys.executable, "-OO", "-B", "-c", program]).returncode == 0
