"""`plan_audit` returns a stratified random sample of a log's own rows."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

from evalframe import InputError, UsageError, evaluate, plan_audit
from evalframe.cli import main
from tests.support.audits import fully_labelled, long

LOG = fully_labelled().drop("y_true")
ONE = {"prediction": "old", "score": "p_old"}


@given(st.integers(1, 400), st.integers(1, 500), st.integers(1, 40), st.booleans())
def test_the_budget_is_spent_on_distinct_rows_that_stand_for_all(rows, budget, classes, has_scores):
    log = LOG.head(rows).with_columns(old=pl.col("old") + pl.col("id") ** 2 % classes)
    todo = plan_audit(log, budget, prediction="old", score="p_old" if has_scores else None, strata="region")
    assert todo["id"].n_unique() == len(todo) == min(rows, budget)
    assert todo["weight"].sum() == pytest.approx(rows)
    assert_frame_equal(todo.drop("stratum", "weight"), log[todo["id"]])


def test_weights_undo_each_rows_chance_of_being_drawn():
    log, weights = LOG.head(600), np.zeros((150, 600))
    for seed, own in enumerate(weights):
        todo = plan_audit(log, 150, **ONE, seed=seed)
        own[todo["id"]] = todo["weight"]
    is_sampled = weights.std(axis=0) > 0
    errors = (weights.mean(axis=0) - 1)[is_sampled] / ((weights.max(axis=0)[is_sampled] - 1) / 150) ** 0.5
    assert stats.chi2.sf(errors @ errors, len(errors)) > 0.001
    assert np.all(weights[:, ~is_sampled] == 1)


def test_a_seed_gives_one_draw():
    first, again, other = (plan_audit(LOG, 200, **ONE, seed=seed) for seed in (1, 1, 2))
    assert_frame_equal(first, again)
    assert len(set(first["id"]) & set(other["id"])) < 60


def test_flags_and_scores_near_the_threshold_get_more_labels():
    todo = plan_audit(LOG, 500, **ONE)
    flagged, near, far = (
        todo.filter(each)["weight"].mean()
        for each in (pl.col("old") == 1, pl.col("p_old").is_between(0.35, 0.499), pl.col("p_old") < 0.03)
    )
    assert flagged < near < far / 2


def test_disagreements_get_more_labels_in_a_wide_log_and_in_a_long_one():
    wide = plan_audit(LOG, 300, prediction=["new", "old"])
    assert (wide["new"] != wide["old"]).mean() > 5 * (LOG["new"] != LOG["old"]).mean()
    for source in (long(LOG), {name: rows.drop("model") for (name,), rows in long(LOG).group_by("model")}):
        todo = plan_audit(source, 300, id="id")
        assert todo.group_by("id").agg(pl.col("model").sort())["model"].to_list() == [["new", "old"]] * 300
        assert sorted(todo.filter(model="new")["weight"]) == sorted(wide["weight"])


def test_too_many_slices_are_pooled_within_each_answer():
    todo = plan_audit(LOG.with_columns(shop=pl.col("id") % 500), 300, prediction="old", by="shop")
    assert sorted(todo["stratum"].unique()) == ["0, others", "1, others"]


def test_every_repeat_of_a_case_comes_back():
    todo = plan_audit(long(LOG).rename({"model": "repeat"}), 100, id="id")
    assert todo.group_by("id").len()["len"].to_list() == [2] * 100


def test_columns_of_any_name_and_type_come_back():
    log = LOG.with_columns(
        pl.struct("region").alias("random"),
        pl.concat_list("old").alias("^.*$"),
        pl.lit(date(2026, 1, 1)).alias("=cell"),
    )
    todo = plan_audit(log, 50, **ONE)
    assert_frame_equal(todo.drop("stratum", "weight"), log[todo["id"]])


def test_rows_without_an_answer_or_a_score_can_be_drawn():
    log = LOG.with_columns(
        pl.when(pl.col("id") % 7 > 0).then("old"), pl.when(pl.col("id") % 5 > 0).then("p_old")
    )
    assert plan_audit(log, 300, **ONE)["weight"].sum() == pytest.approx(len(log))


def test_scores_that_are_no_probabilities_are_banded_from_the_top():
    todo = plan_audit(LOG.select(s=pl.col("p_old") * 1000), 300, score="s").sort("s")
    assert todo["weight"][-1] < todo["weight"][0] / 3


def test_a_plan_that_was_only_half_done_still_serves():
    todo = plan_audit(fully_labelled(), 1000, **ONE)
    half = todo.with_columns(pl.when(pl.int_range(pl.len()) < 500).then("y_true"))
    evaluation = evaluate(half, **ONE, weight="weight", strata="stratum", missing="estimate")
    assert evaluation.per_class(metrics=[])["support"].sum() == pytest.approx(6000)


@pytest.mark.parametrize(
    ("log", "rows", "error", "words"),
    [
        (LOG, 0, UsageError, "whole number"),
        (LOG, 0.1, UsageError, "whole number"),
        (LOG.clear(), 10, InputError, "no rows"),
        (LOG.with_columns(weight=1), 10, InputError, "has a column 'weight'"),
        (LOG.with_columns(p_old=pl.lit("high")), 10, InputError, "must be a number"),
        (LOG.with_columns(model=pl.col("region")), 10, UsageError, "id="),
    ],
)
def test_what_cannot_be_planned_is_refused(log, rows, error, words):
    with pytest.raises(error, match=words):
        plan_audit(log, rows, **ONE)


def test_the_command_writes_a_safe_file_from_several_and_replaces_none(tmp_path, capsys):
    def run(*flags):
        with pytest.raises(SystemExit) as stop:
            main(["audit", str(tmp_path / "logs"), "--rows", "400", "--prediction", "old", *flags])
        return stop.value.code

    (tmp_path / "logs").mkdir()
    log = LOG.with_columns(note=pl.lit("=1+1"), sign=pl.lit("+"), change=-pl.col("id") - 1)
    for at, part in enumerate(log.iter_slices(2000)):
        part.select(part.columns[:: (-1) ** at]).write_csv(tmp_path / "logs" / f"{at}.csv")
    path = str(tmp_path / "todo.csv")
    assert run("-o", path) == 0
    todo = pl.read_csv(path)
    assert_frame_equal(todo.select(log.columns), log[todo["id"]].with_columns(note=pl.lit("'=1+1")))
    assert todo["weight"].sum() == pytest.approx(6000)
    assert run("-o", path) == 2
    assert "may hold labels" in capsys.readouterr().err
