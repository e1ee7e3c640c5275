"""Counts that differ in anything are news, and the same counts are not."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from evalframe import evaluate
from evalframe.counts import storage
from evalframe.jobs.digests import digest
from tests.support.jobs import Site
from tests.support.logs import binary, scored

pytestmark = pytest.mark.usefixtures("plain_pdfs")
FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.configure(gate='metric = "roc_auc"\nmin = 0.9', inputs='score = "s"\ncount = "k"')
    return site


def ranked(high, negatives=100):
    """The same cells and the same distinct scores, however many positives score `high`."""
    rows = [(1, 1, 0.9, high), (1, 1, 0.6, 100 - high), (0, 1, 0.8, 100), (0, 0, 0.1, negatives)]
    return pl.DataFrame(rows, ["y_true", "y_pred", "s", "k"], orient="row")


def auc(result):
    return pytest.approx(result.gates[0]["value"], abs=0.005)


def test_a_rewritten_file_with_other_masses_is_recounted(site):
    site.write(1, ranked(99))
    assert auc(site.judge(1)) == 0.995
    site.write(1, ranked(1))
    assert auc(site.judge(1)) == 0.505
    site.write(1, ranked(99))
    site.write(2, ranked(98))
    result = site.judge(2)
    assert result.corrected == ["2026-03-01"]
    assert result.messages[-1].startswith("An earlier period has a new outcome: [OK] fraud 2026-03-01")


def test_two_files_with_other_masses_are_both_counted(site):
    site.write(1, ranked(99), "a.parquet")
    site.write(1, ranked(1), "b.parquet")
    assert auc(site.judge(1)) == 0.75


@pytest.mark.parametrize(("high", "value"), [(99, 0.995), (1, 0.505)])
def test_a_file_that_loses_a_row_is_news_only_with_other_scores(site, high, value):
    site.write(1, ranked(99))
    site.judge(1)
    site.write(1, ranked(high, negatives=99))
    site.write(2, ranked(98))
    assert site.judge(2).corrected == ["2026-03-01"] * (high == 1)
    assert auc(site.judge(1)) == value


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ("score", {"weight": "w"}),
        ("score", {"score_bins": True}),
        ("w", {"weight": "w"}),
        ("user", {"cluster": "user"}),
        ("id", {"id": "id"}),
    ],
)
def test_the_digest_sees_values_move_within_a_cell_and_not_the_order_of_rows(column, options):
    def of(log):
        given = {"id": None, "score": "score", "by": "region", "fold": None} | options
        return digest(evaluate(log, **given)._tally.raw)

    log = scored().with_columns(w=pl.col("id") / 7, user=pl.col("id") % 50)
    assert of(log) == of(log.sample(fraction=1, shuffle=True, seed=1))
    cell = "model", "y_true", "y_pred", *(["region"] if "score_bins" not in options else [])
    assert of(log) != of(log.with_columns(pl.col(column).reverse().over(cell)))


def test_another_version_of_polars_brings_no_news(site, monkeypatch):
    site.write(1, ranked(99), "a.parquet")
    site.write(1, ranked(98), "b.parquet")
    with monkeypatch.context() as old:
        old.setattr("evalframe.jobs.intake.digest", lambda counts: "another Polars " + digest(counts))
        old.setattr("polars.__version__", "0")
        before = site.judge(1).gates
    site.write(1, ranked(99).reverse(), "a.parquet")
    site.write(2, ranked(97, negatives=300))
    assert [Path(each).stem for each in site.judge(2).files] == ["fraud-2026-03-02"] * 2
    assert site.judge(1).gates == before


@pytest.mark.parametrize("is_news", [False, True])
def test_buckets_and_pairs_on_one_side_are_no_news_but_dropped_rows_are(is_news):
    old = storage.from_bytes((FIXTURES / "evaluation-1.zip").read_bytes(), "old")
    dropped = None if is_news else old.dropped
    new = replace(old, cells=old.cells.with_columns(bucket=7), joint=None, dropped=dropped)
    assert (digest(old, like=new) != digest(new, like=old)) == is_news


def test_a_larger_file_of_other_rows_is_no_export_of_a_deleted_one(tmp_path):
    site = Site(tmp_path)
    failing = site.night(1, caught=0, name="first.parquet", source="a")
    assert site.judge(1).status == "failed"
    failing.unlink()
    site.write(1, binary(40, 30, 20, 1900, source="b"), "late.parquet")
    assert site.judge(1).status == "failed"
