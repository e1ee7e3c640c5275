"""Truth that sits in another table."""

from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from evalframe import InputError, evaluate, load, merge
from tests.support.logs import scored

LOG = {"txn": [1, 2, 3, 4], "y_pred": [1, 1, 0, 0]}


def cells(truths, log=LOG, **options):
    return evaluate(log, truth_from=truths, id="txn", **options).confusion().drop("model").rows()


def joined(evaluation):
    return next(each.evidence for each in evaluation.findings() if each.code == "truth_joined")


@given(
    st.dictionaries(st.integers(0, 20), st.integers(0, 2), min_size=1),
    st.lists(
        st.tuples(st.integers(0, 20), st.integers(0, 2), st.integers(0, 999)), unique_by=lambda row: row[2]
    ),
)
def test_the_join_equals_one_made_by_hand(answers, labelled):
    labelled = [(min(answers), 0, -1), *labelled]
    latest = {id: truth for id, truth, _ in sorted(labelled, key=lambda row: row[2])}
    log = {"txn": list(answers), "y_pred": list(answers.values())}
    truths = pl.DataFrame(labelled, ["txn", "y_true", "at"], orient="row")
    options = {"id": "txn", "labels": [0, 1, 2]}
    evaluation = evaluate(log, truth_from=truths, truth_time="at", truth_default=2, **options)
    by_hand = evaluate(log | {"y_true": [latest.get(id, 2) for id in answers]}, **options)
    assert_frame_equal(evaluation.confusion(), by_hand.confusion())
    matched = len(answers.keys() & latest.keys())
    assert joined(evaluation) == {"matched": matched, "defaulted": len(answers) - matched, "unmatched": 0}


def test_everything_else_works_as_on_one_table(tmp_path):
    log = scored().with_columns(patient=pl.col("id") // 3)
    log.filter(model="m0").select("id", "y_true", "region", "patient", "w", fold=9).write_csv(
        tmp_path / "truth.csv"
    )
    log.select("id", "model", "fold", "y_pred", "score", y_true=7).write_parquet(tmp_path / "log.parquet")
    options = {
        "id": "id",
        "score": "score",
        "by": "region",
        "cluster": "patient",
        "weight": "w",
        "fold": "fold",
    }
    ours, whole = (
        evaluate(tmp_path / "log.parquet", truth_from=tmp_path / "truth.csv", **options),
        evaluate(log, **options),
    )
    for table in ("summary", "fold_summary", "compare"):
        assert_frame_equal(getattr(ours, table)(), getattr(whole, table)())
    ours.save(tmp_path / "saved.zip")
    twice = merge([load(tmp_path / "saved.zip"), ours], allow=["overlapping_shards", "unmatched_clusters"])
    assert joined(twice)["matched"] == 2400
    assert "read from truth.csv. It has 600 ids" in ours.report().to_html()


SPELLINGS = {
    "integers": [1, 2, 3, 4],
    "floats": [1.0, 2.0, 3.0, 4.0],
    "text": ["1", " 2", "3.0", "4"],
    "unsigned": pl.Series([1, 2, 3, 4], dtype=pl.UInt64),
    "decimals": [*map(Decimal, "1234")],
    "categories": pl.Series(list("1234"), dtype=pl.Categorical),
}


@pytest.mark.parametrize("ours", SPELLINGS)
@pytest.mark.parametrize("theirs", SPELLINGS)
def test_ids_of_any_type_match(ours, theirs):
    truths = {"txn": SPELLINGS[theirs], "y_true": [1, 0, 0, 0]}
    assert cells(truths, LOG | {"txn": SPELLINGS[ours]}) == [(0, 0, 2), (0, 1, 1), (1, 1, 1)]


def test_a_fraction_or_a_word_matches_no_whole_number():
    for ids in ([1.0, 2.5], ["001", "x"]):
        assert cells({"txn": ids, "y_true": [1, 1]}, truth_default=0) == [(0, 0, 2), (0, 1, 1), (1, 1, 1)]


def test_a_truth_that_is_listed_twice_counts_once():
    truths = {"txn": [1, 1, 1, 1, 2, 3, 4], "y_true": ["1", "1.0", "TRUE", None, "0", "0", "0"]}
    assert cells(truths) == [(0, 0, 2), (0, 1, 1), (1, 1, 1)]


@pytest.mark.parametrize(
    "times",
    [
        ["10", "9"],
        ["2026-03-10", "2026-3-9"],
        ["2026-03-10T01:00:00Z", "2026-03-10T09:00:00+09:00"],
        ["2026/03/10 10:00", "2026/03/10 9:00"],
        [datetime(2026, 3, 10), datetime(2026, 3, 9)],
    ],
    ids=str,
)
def test_the_latest_truth_wins(times):
    truths = {"txn": [1, 1], "y_true": [1, 0], "at": times}
    assert (1, 1, 1) in cells(truths, truth_time="at", truth_default=0)


def test_an_id_that_is_the_cluster_may_repeat():
    log = {"txn": [1, 1, 2, 2], "y_pred": [1, 0, 0, 0]}
    assert cells({"txn": [1, 2], "y_true": [1, 0]}, log, cluster="txn") == [(0, 0, 2), (1, 0, 1), (1, 1, 1)]


TWICE = {"txn": [1, 1], "y_true": [1, 0]}


@pytest.mark.parametrize(
    ("truths", "options", "cause"),
    [
        (TWICE, {}, "gives the id 1 more than one 'y_true'"),
        (TWICE | {"at": [5, 5]}, {"truth_time": "at"}, "neither is the latest"),
        (TWICE | {"at": [5, None]}, {"truth_time": "at"}, "neither is the latest"),
        (TWICE | {"at": ["03/04/2026", "04/03/2026"]}, {"truth_time": "at"}, "ambiguous"),
        ({"txn": [1, 1], "y_true": [1, 1], "user": [7, 8]}, {"cluster": "user"}, "more than one 'user'"),
        ({"txn": ["t1"], "y_true": [1]}, {"truth_default": 0}, "No id of the log"),
        ({"txn": [1], "y_true": [1]}, {}, "3 of 4 predictions have no truth"),
        ({"other": [1], "y_true": [1]}, {}, "truth table has no column 'txn'"),
        ({"txn": [1], "y_true": [1]}, {"by": "site"}, "no column 'site'.*Nor has the log"),
        ({"txn": [1], "y_true": [1], "w": ["heavy"]}, {"weight": "w", "missing": "drop"}, "holds 'heavy'"),
    ],
)
def test_refusals(truths, options, cause):
    with pytest.raises(InputError, match=cause):
        cells(truths, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"truth": "ill", "score": "ill"},
        {"truth": "ill", "prediction": "ill"},
        {"truth": {"a": "ill"}, "score": {"a": "ill"}},
    ],
    ids=str,
)
def test_the_truth_is_never_its_own_answer(options):
    log, truths = {"id": [1, 2], "p_ill": [0.9, 0.2]}, {"id": [1, 2], "ill": [0, 1]}
    with pytest.raises(InputError, match="the truth itself"):
        evaluate(log, truth_from=truths, id="id", **options)
    with pytest.raises(InputError, match="as both truth and"):
        evaluate(log | truths, **options)
