"""An editor completes the public names and explains them, and a type checker refuses a wrong one."""

import inspect
import re

import jedi
import mypy.api
import pytest

import evalframe
from scripts import api_page
from tests.support.manual import PROJECT

OPENING = "import evalframe\nev = evalframe.evaluate('log.csv')\n"


def completions(line):
    script = jedi.Script(
        OPENING + line, project=jedi.Project(PROJECT), environment=jedi.InterpreterEnvironment()
    )
    return {each.name: each for each in script.complete()}


def test_jedi_completes_the_keywords_of_evaluate():
    keywords = {f"{name}=" for name in inspect.signature(evalframe.evaluate).parameters}
    assert keywords <= completions("evalframe.evaluate(").keys()


@pytest.mark.parametrize(
    ("line", "owner"), [("ev.", evalframe.Evaluation), ("ev.report().", evalframe.Report)]
)
def test_jedi_completes_the_members_of_a_result_with_their_help(line, owner):
    found = completions(line)
    for name in (name for name in vars(owner) if not name.startswith("_")):
        assert found[name].docstring(raw=True) == inspect.getdoc(getattr(owner, name))


def test_jedi_completes_the_names_that_load_on_use():
    assert set(evalframe.__all__) <= completions("evalframe.").keys()


def test_the_first_line_of_each_summary_and_argument_ends_a_sentence():
    """Beside a keyword that is being typed, Pyright shows only that line."""
    for name, thing in api_page.entries().items():
        text = inspect.getdoc(thing)
        lines = [text.partition("\n")[0], *re.findall(r"^    \w+: .*", text, re.M)]
        assert [line for line in lines if not line.endswith(".")] == [], name


@pytest.mark.slow
def test_mypy_refuses_only_a_name_or_a_keyword_that_does_not_exist(monkeypatch):
    monkeypatch.chdir(PROJECT)
    program = OPENING + "evalframe.run_job\nevalframe.nonsense\nevalframe.evaluate('log.csv', colour=1)"
    report = mypy.api.run(["--config-file", "", "--follow-imports", "silent", "-c", program])[0]
    assert [line.split(":")[1] for line in report.splitlines() if ": error:" in line] == ["4", "5"]
