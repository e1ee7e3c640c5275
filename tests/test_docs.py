"""The manual's examples run. A block with a title is a file that the page's other blocks may use."""

import configparser
import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalframe.constructors
from evalframe.decisions.findings import RULES
from evalframe.doubts import CODES
from evalframe.jobs.config import read_job
from evalframe.metrics import defined
from evalframe.schema.names import ALIASES
from scripts import api_page, metrics_page
from tests.support.mail import mail_server, pdf_of
from tests.support.manual import BLOCK, LOOPBACK, PROJECT
from tests.support.marks import slow

PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted(PROJECT.glob("docs/*.md"))]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(PROJECT / "reports", tmp_path / "reports", ignore=shutil.ignore_patterns("out"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("POLARS_TABLE_WIDTH", "120")
    return tmp_path


@pytest.mark.parametrize(
    "page",
    [page if page.stem == "README" else slow(page) for page in PAGES],
    ids=lambda page: page.name,
)
def test_examples_run(page, clone):
    text, names = page.read_text(encoding="utf-8"), {}
    with mail_server() as inbox, defined.temporarily():
        for language, title, code in BLOCK.findall(text.replace("8025", str(inbox.port))):
            if title:
                Path(title).write_text(code, encoding="utf-8")
            if language == "python":
                program = compile(code, page.name, "exec")
                if not title:
                    exec(program, names)
            elif language == "pycon":
                example = doctest.DocTestParser().get_doctest(
                    code.replace("\n\n", "\n<BLANKLINE>\n"), names, page.name, None, 0
                )
                # A page may wrap a long line of output.
                runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
                assert runner.run(example, clear_globs=False).failed == 0
                names = example.globs
            elif language == "sh" and not code.startswith("make"):
                subprocess.run(["sh", "-ec", code], check=True)
            elif language == "toml":
                assert read_job(Path(title)).gate
            elif language == "ini":
                assert configparser.ConfigParser().read(title)
    assert [pdf_of(each)[:4] for each in inbox.messages] == [b"%PDF"] * text.count("evalframe.send_report(")
    for link in re.findall(r'(?:\]\(|src=")([^)#"{]+)[)#"]', text):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_name_real_headings(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text(encoding="utf-8")):
        text = BLOCK.sub("", (page.parent / name if name else page).read_text(encoding="utf-8"))
        headings = re.findall(r"^#+ (.+)", text, re.M)
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.engines
def test_the_engines_example_runs(clone):
    (code,) = (code for _, title, code in BLOCK.findall((PROJECT / "docs/scale.md").read_text()) if title)
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | LOOPBACK, text=True)
    assert output.count("shape: (3, 17)") == 2


@pytest.mark.engines
def test_the_database_example_runs(clone):
    page = (PROJECT / "docs/databases.md").read_text(encoding="utf-8")
    (code,) = (code for _, title, code in BLOCK.findall(page) if title == "database.py")
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("{'recall': 0.5}\n")


@pytest.mark.slow
def test_the_example_notebook_runs_and_draws_each_result(clone):
    import nbclient
    import nbformat

    notebook = nbclient.execute(nbformat.read("reports/example.ipynb", 4))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    drawn = [{"text/html", "image/svg+xml"} & each.get("data", {}).keys() for each in outputs]
    assert drawn == [{"text/html"}] * 3 + [{"image/svg+xml"}] + [{"text/html"}] * 2


@pytest.mark.slow
def test_the_mlflow_recipe_stores_the_metrics(clone):
    page = (PROJECT / "docs/notebooks.md").read_text(encoding="utf-8")
    (code,) = (code for _, title, code in BLOCK.findall(page) if title == "track.py")
    code += "print(mlflow.search_runs(filter_string=\"run_name = 'forest'\")['metrics.recall'].item())"
    quiet = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    output = subprocess.check_output([sys.executable, "-c", code], env=quiet, text=True)
    log = pl.read_csv("reports/digits.csv").filter(model="forest", y_true="nine")
    assert float(output.split()[-1]) == pytest.approx((log["y_pred"] == "nine").mean())


def test_docstring_examples():
    with defined.temporarily():
        for result in map(doctest.testmod, (evalframe.constructors, defined)):
            assert (result.failed, result.attempted > 0) == (0, True)


def test_reference_tables_are_current():
    assert metrics_page.PAGE.read_text(encoding="utf-8") == metrics_page.page()
    inputs, findings, doubts = (
        (PROJECT / f"docs/{name}.md").read_text(encoding="utf-8") for name in ("inputs", "accuracy", "doubts")
    )
    assert all(f"`{tier}`" in inputs for tiers in ALIASES.values() for tier in tiers)
    assert all(f"`{code}`" in findings for code in RULES)
    assert all(f"| `{code}` |" in doubts for code in CODES)


def test_the_api_reference_is_current():
    assert api_page.PAGE.read_text(encoding="utf-8") == api_page.page(), "Run: python -m scripts.api_page"


def test_public_names_have_docstrings():
    bare = {name for name, thing in api_page.entries().items() if not thing.__doc__}
    assert bare == set()


@pytest.mark.slow
def test_the_example_log_comes_from_its_script(clone):
    subprocess.run([sys.executable, "reports/make_digits.py"], check=True)
    made, kept = (pl.read_csv(root / "reports/digits.csv") for root in (clone, PROJECT))
    # Fitted scores may differ between releases of scikit-learn; the cases and folds may not.
    assert made.columns == kept.columns
    assert_frame_equal(made.drop("y_pred", "score_nine"), kept.drop("y_pred", "score_nine"))
