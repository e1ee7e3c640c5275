"""Sweeps: who leads, who may be the best, and what to expect of the leader."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks.simulations.sweeps import field
from evalframe import evaluate, from_matrix
from evalframe.decisions.focus import Catch
from evalframe.decisions.trade_off import is_trade_off
from evalframe.errors import InputError
from evalframe.stats.methods.hybrid import hybrid_bounds
from tests.support.logs import scored

SCREEN, NEVER, ALWAYS = [[15_840, 3960], [20, 180]], [[19_800, 0], [200, 0]], [[0, 19_800], [0, 200]]


def of_matrices(**matrices):
    return from_matrix(matrices, rows="truth")


def sweep(accuracies, cases=400):
    return field(np.random.default_rng(0), accuracies, cases)


def test_the_leaderboard_has_the_values_and_holms_tests_of_the_other_tables():
    evaluation = sweep(np.linspace(0.9, 0.8, 35))
    table, verdict = evaluation.leaderboard(rank_by="accuracy"), evaluation.verdict(rank_by="accuracy")
    assert table.columns == [
        "rank",
        "model",
        "threshold",
        "value",
        "lower",
        "upper",
        "difference",
        "p_adjusted",
        "contender",
    ]
    assert (table["rank"].to_list(), table["model"][0]) == (list(range(1, 36)), verdict.model)
    assert table["value"].is_sorted(descending=True)

    rivals = table[1:].join(evaluation.compare(baseline=verdict.model, metrics="accuracy"), "model")
    rivals = rivals.join(evaluation.intervals(metrics="accuracy"), "model", suffix="_usual")
    assert rivals["difference"].to_list() == pytest.approx(rivals["difference_right"].to_list())
    assert rivals["p_adjusted"].to_list() == pytest.approx(multipletests(rivals["p_value"], method="holm")[1])
    assert rivals["value", "lower", "upper"].rows() == rivals["estimate", "lower_usual", "upper_usual"].rows()
    assert rivals["contender"].equals(rivals["p_adjusted"] >= 0.05)
    assert verdict.contenders == tuple(table.filter("contender")["model"])
    assert 1 < len(verdict.contenders) < 35
    assert f"{len(verdict.contenders)} of the 35 models may be the best" in verdict.message


def test_the_leaderboard_is_at_the_verdicts_cut_offs():
    evaluation = evaluate(scored(n=3000), score="score", id="id")
    top, verdict = evaluation.leaderboard(miss_cost=10).row(0, named=True), evaluation.verdict(miss_cost=10)
    held_out = evaluation.best_threshold(miss_cost=10).filter(model=verdict.model).row(0, named=True)
    assert top["threshold"] == verdict.threshold == held_out["threshold"]
    assert top["value"] == pytest.approx((10 * held_out["fn"] + held_out["fp"]) / 3000)


@pytest.mark.parametrize("metric", ["accuracy", "hamming_loss"])
def test_a_lucky_leader_is_expected_to_do_worse_and_a_clear_one_is_not(metric):
    def shift(accuracies):
        evaluation = sweep(accuracies)
        top = evaluation.leaderboard(rank_by=metric).row(0, named=True)
        usual = evaluation.intervals(metrics=metric).filter(model=top["model"]).row(0, named=True)
        worst = "lower" if metric == "accuracy" else "upper"
        return (top[worst] - top["value"]) / (usual[worst] - top["value"])

    assert shift([0.8] * 30) > 1.4
    assert shift([0.95] + [0.75] * 29) == pytest.approx(1, abs=0.1)
    assert shift([0.8] * 2) == 1


@pytest.mark.parametrize("lowest", [-0.3, -1, -2.5])
def test_each_hybrid_bound_leaves_its_tail_of_the_truncated_normal(lowest):
    most, tail = stats.norm.isf(0.005 / 20 / 2), 0.045 / 0.995 / 2
    tails = [
        stats.truncnorm(max(lowest - mean, -most), most).sf(-mean)
        for mean in hybrid_bounds(lowest, np.inf, 20, 0.95)
    ]
    assert tails == pytest.approx([tail, 1 - tail], abs=1e-3)


@pytest.mark.parametrize("criteria", [{}, {"rank_by": "accuracy"}, {"rank_by": "recall"}], ids=str)
def test_models_without_skill_neither_lead_nor_contend(criteria):
    evaluation = of_matrices(always=ALWAYS, never=NEVER, screen=SCREEN)
    verdict, table = evaluation.verdict(**criteria), evaluation.leaderboard(**criteria)
    assert (verdict.kind, verdict.model, verdict.contenders) == ("best", "screen", ("screen",))
    assert (table["contender"].to_list(), table["p_adjusted"].null_count()) == ([True, False, False], 3)


def test_a_model_that_alone_has_skill_by_a_hair_is_not_the_best():
    verdict = of_matrices(a=[[118, 82], [88, 112]], b=[[108, 92], [96, 104]]).verdict()
    assert (verdict.kind, verdict.model) == ("only_model", "a")


def test_a_leader_that_trails_a_constant_answer_says_what_a_miss_must_cost():
    evaluation = of_matrices(screen=SCREEN)
    assert "pays if a miss costs more than 22 false alarms" in evaluation.verdict().message
    assert "pays" not in evaluation.verdict(miss_cost=23).message
    assert "use screen" in evaluation.report(miss_cost=23).to_text()


@pytest.mark.parametrize(
    ("cost", "answer", "price"), [(21, "0", "more than 22"), (900, "1", "less than 792")]
)
@pytest.mark.parametrize("rivals", [{}, {"never": NEVER}, {"twin": SCREEN}], ids=list)
def test_a_constant_answer_that_is_cheaper_comes_first_and_nothing_says_to_use_the_model(
    cost, answer, price, rivals
):
    report = of_matrices(screen=SCREEN, **rivals).report(miss_cost=cost)
    assert report.verdict.message.startswith(f"Always answering “{answer}” is cheaper than screen.")
    assert report.headline == report.verdict.message.partition(".")[0]
    assert f"a miss costs {price} false alarms" in report.verdict.message
    assert not any(words in report.to_text().lower() for words in ("use screen", "into use", "better bet"))


def test_a_wide_interval_names_the_better_bet_and_a_narrow_one_either():
    wide = of_matrices(a=[[63, 7], [3, 27]], b=[[58, 12], [6, 24]])
    low, high = wide.compare(baseline="b", metrics="macro_f1")["lower", "upper"].row(0)
    message = wide.verdict().message
    assert (
        f"a is the better bet for now: on macro F1 it could be up to {high:.2g} ahead, or {-low:.2g} behind"
        in message
    )
    assert "either will do" not in message.lower()
    narrow = of_matrices(a=[[63_000, 7000], [3000, 27_000]], b=[[62_990, 7010], [3000, 27_000]])
    assert "either will do" in narrow.verdict().message


@settings(max_examples=15)
@given(st.permutations(["ant", "bee", "cat"]), st.permutations(["x", "y", "z"]), st.booleans(), st.booleans())
def test_no_name_and_no_order_of_rows_changes_a_seeded_result(labels, models, is_paired, is_weighted):
    def results(labels, models, order):
        rng = np.random.default_rng(0)
        truth, weights = rng.integers(3, size=120), rng.random(120) + 0.1
        answers = [np.where(rng.random(120) < 0.7, truth, rng.integers(3, size=120)) for _ in models]
        shared = {"id": range(120), "w": weights, "y_true": np.take(labels, truth)}
        log = pl.concat(
            pl.DataFrame({**shared, "model": name, "y_pred": np.take(labels, own)})
            for name, own in zip(models, answers, strict=True)
        )
        evaluation = evaluate(
            log[::order], id="id" if is_paired else None, weight="w" if is_weighted else None
        )
        table = evaluation.leaderboard()
        p_values = sorted(evaluation.compare(metrics="mcc")["p_value"])
        figures = table["value", "lower", "upper", "p_adjusted"].fill_null(0).to_numpy().ravel()
        return [*map(models.index, table["model"]), *figures, *p_values]

    assert results(labels, models, -1) == pytest.approx(results(["ant", "bee", "cat"], ["x", "y", "z"], 1))


def test_more_models_than_can_be_paired_are_refused():
    log = {"model": np.repeat(np.arange(1001), 2), **dict.fromkeys(("id", "y_true", "y_pred"), [0, 1] * 1001)}
    with pytest.raises(InputError, match="pairs at most 1,000"):
        evaluate(log, id="id")


def test_the_order_of_a_sum_of_weights_breaks_no_tie_between_classes():
    def findings(*weights):
        log = {"y_true": ["ant"] * 3 + ["bee"] * 3, "y_pred": ["ant", "bee", "bee"] * 2, "w": weights}
        return [each.message for each in evaluate(log, weight="w").findings() if "always" in each.message]

    assert findings(0.1, 0.2, 0.3, 0.3, 0.2, 0.1)[0].count("“ant”") == 1
    assert findings(0.3, 0.2, 0.1, 0.6, 0.0, 1e-16)[0].count("“ant”") == 1


def block(start, model, accuracy):
    ids = np.arange(start, start + 400)
    return pl.DataFrame(
        {"id": ids, "model": model, "y_true": ids % 2, "y_pred": (ids + (ids // 2 % 100 >= accuracy)) % 2}
    )


def test_a_leader_that_loses_on_the_cases_it_shares_is_no_better_bet():
    blocks = [(0, "a", 90), (400, "a", 99), (0, "b", 95), (800, "b", 60), (0, "c", 80), (800, "c", 90)]
    verdict = evaluate(pl.concat(block(*each) for each in blocks), id="id").verdict()
    assert verdict.kind == "not_comparable"
    assert "the pairs disagree on the order: c beats b" in verdict.message


def test_repeats_of_a_shared_case_are_one_case():
    log = pl.concat([block(0, "a", 90), block(400, "a", 90), block(0, "b", 70)])
    report = evaluate(log.join(pl.DataFrame({"repeat": range(5)}), how="cross"), id="id").report()
    assert "on the 400 cases that they share" in report.to_text()
    assert "rests on the 400 that" in report.to_text()


@pytest.mark.parametrize(("alarms", "is_one"), [(51, False), (60, False), (70, True), (40, False)])
def test_a_far_higher_recall_is_a_trade_off_only_at_a_real_price(alarms, is_one):
    ours, theirs = Catch(100, 80, alarms, 900), Catch(100, 50, 50, 900)
    assert is_trade_off(ours, theirs) == is_trade_off(theirs, ours) == is_one


def test_a_name_with_a_comma_is_quoted_in_a_verdict():
    right, wrong = [0, 1] * 50, [0, 1] * 35 + [1, 0] * 15
    verdict = evaluate(right, {"lr=1, depth=2": right, "lr=2": wrong}).verdict()
    assert "“lr=1, depth=2”" in str(verdict)
    assert "“lr=2”" not in str(verdict)
