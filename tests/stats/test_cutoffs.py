"""Cut-offs, against trying every one with scikit-learn."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import f1_score, precision_score, recall_score
from statsmodels.stats.proportion import proportion_confint

from evalframe import EvalframeWarning, InputError, evaluate
from tests.support.logs import scored

LOG = scored(n=200, skills=(2.0,)).drop("y_pred")
MERITS = [
    ({}, lambda y, p: f1_score(y, p, average="macro")),
    ({"metric": "f1"}, f1_score),
    ({"miss_cost": 10}, lambda y, p: -10 * np.sum(y & ~p) - np.sum(~y & p)),
    ({"min_recall": 0.9}, lambda y, p: -np.sum(~y & p) if recall_score(y, p) >= 0.9 else -np.inf),
    ({"min_specificity": 0.9}, lambda y, p: np.sum(y & p) if recall_score(~y, ~p) >= 0.9 else -np.inf),
    ({"max_flagged": 0.15}, lambda y, p: np.sum(y & p) if p.mean() <= 0.15 else -np.inf),
    (
        {"min_recall": 0.8, "level": 0.95},
        lambda y, p: -np.sum(~y & p) if surely(np.sum(y & p), np.sum(y)) >= 0.8 else -np.inf,
    ),
    (
        {"min_specificity": 0.9, "level": 0.95},
        lambda y, p: np.sum(y & p) if surely(np.sum(~y & ~p), np.sum(~y)) >= 0.9 else -np.inf,
    ),
    ({"min_precision": 0.7}, lambda y, p: np.sum(y & p) if precision_score(y, p) >= 0.7 else -np.inf),
]


def surely(hits, trials):
    return proportion_confint(hits, trials, alpha=0.1, method="beta")[0]


def columns(log):
    return log["y_true"].to_numpy() == 1, log["score"].to_numpy()


def best_by_search(log, merit):
    truth, scores = columns(log)
    return max(np.unique(scores)[::-1], key=lambda cut: merit(truth, scores >= cut))


def counts_at(log, cut):
    truth, scores = columns(log)
    flagged = scores >= cut
    return np.array(
        [np.sum(cells) for cells in (truth & flagged, ~truth & flagged, truth & ~flagged, ~truth & ~flagged)]
    )


@pytest.mark.parametrize(("goal", "merit"), MERITS)
def test_without_folds_the_best_is_found_and_marked_optimistic(goal, merit):
    _, cut, *counts, held_out = evaluate(LOG, score="score", fold=None).best_threshold(**goal).row(0)
    truth, scores = columns(LOG)
    assert merit(truth, scores >= cut) == pytest.approx(merit(truth, scores >= best_by_search(LOG, merit)))
    assert (counts, held_out) == (counts_at(LOG, cut).tolist(), False)


def test_a_sure_floor_on_precision_is_met_with_room_for_the_search_and_little_more():
    _, cut, tp, fp, *_ = (
        evaluate(LOG, score="score", fold=None).best_threshold(min_precision=0.6, level=0.95).row(0)
    )
    truth, scores = columns(LOG)
    p_values = {
        each: stats.binom.sf(truth[scores >= each].sum() - 1, (scores >= each).sum(), 0.6) for each in scores
    }
    assert (tp, fp) == (truth[scores >= cut].sum(), (~truth[scores >= cut]).sum())
    assert p_values[cut] <= 0.05 / 10
    assert tp >= 0.9 * max(truth[scores >= each].sum() for each, p in p_values.items() if p <= 0.05 / 20)


def test_with_folds_each_is_cut_where_the_others_suggest():
    goal, merit = MERITS[2]
    expected = sum(
        counts_at(LOG.filter(fold=fold), best_by_search(LOG.filter(pl.col("fold") != fold), merit))
        for fold in range(5)
    )
    _, _, *counts, held_out = evaluate(LOG, score="score").best_threshold(**goal).row(0)
    assert (counts, held_out) == (expected.tolist(), True)


def test_the_digits(reference_logs):
    evaluation = evaluate(reference_logs / "digits_cv.csv", positive="eight", score="y_score", id="sample_id")
    rows = evaluation.best_threshold(miss_cost=10).rows_by_key("model", unique=True)
    assert rows["forest"] == (pytest.approx(0.11, abs=0.005), 55, 53, 5, 1570, True)
    # Tuning would cost 191 against 175 as logged, so its cut-off is left alone.
    assert rows["logreg_balanced"] == (None, 55, 125, 5, 1498, True)
    verdict = evaluation.verdict(miss_cost=10)
    assert (verdict.model, verdict.threshold) == ("forest", rows["forest"][0])
    assert "If no cut-off may move, logreg_balanced leads" in verdict.message


def test_an_unreachable_goal_is_null_with_a_warning():
    log = {"y_true": [0, 1, 1], "s": [0.9, 0.8, 0.7]}
    with pytest.warns(EvalframeWarning, match="No cut-off"):
        assert evaluate(log, score="s").best_threshold(min_precision=0.9)["threshold"].item() is None


@pytest.mark.parametrize(
    "goal", [{"metric": "f1", "miss_cost": 2}, {"metric": "roc_auc"}, {"min_recall": 90}]
)
def test_bad_goals(goal):
    with pytest.raises(InputError, match=r"one goal|does not depend|at most 1"):
        evaluate(LOG, score="score").best_threshold(**goal)


@pytest.mark.parametrize(("truth", "caught"), [([1] * 8 + [0] * 2, 3), ([1, 0, 1, 1, 1, 1, 0, 0, 0, 0], 2)])
def test_a_budget_is_used_up_within_a_run_of_positives(truth, caught):
    log = {"y_true": truth, "score": np.linspace(0.95, 0.05, 10)}
    best = evaluate(log, score="score").best_threshold(max_flagged=0.3).row(0, named=True)
    assert (best["threshold"], best["tp"]) == (pytest.approx(0.75), caught)


def test_rounding_in_sums_of_weights_does_not_choose_among_equal_false_alarms():
    rng, fold = np.random.default_rng(22), np.arange(3000) % 5
    truth = rng.integers(0, 2, 3000)
    score, weight = rng.normal(size=3000) + truth, rng.uniform(0.5, 2, 3000) * 100
    caught = 0
    for held in (fold == each for each in range(5)):
        positives, negatives = (~held & (truth == side) for side in (1, 0))
        enough = [
            cut
            for cut in score[positives]
            if weight[positives & (score >= cut)].sum() >= weight[positives].sum() / 2
        ]
        cut = min(enough, key=lambda cut: (np.sum(negatives & (score >= cut)), cut))
        caught += weight[held & (truth == 1) & (score >= cut)].sum()
    evaluation = evaluate({"y": truth, "s": score, "w": weight, "fold": fold}, score="s", weight="w")
    assert evaluation.best_threshold(min_recall=0.5)["tp"].item() == pytest.approx(caught, rel=1e-9)


@pytest.mark.parametrize(
    ("negative", "positive", "quoted"),
    [(0.1, 0.2371, "0.23"), (0.2345, 0.2371, "0.237"), (0.00231, 0.002349, "0.00234")],
)
def test_a_quoted_cutoff_is_the_shortest_that_flags_the_same_cases(negative, positive, quoted):
    log = pl.DataFrame({"y_true": [0] * 900 + [1] * 100, "score": [negative] * 900 + [positive] * 100})
    assert f"cut-off lowered to {quoted}." in str(evaluate(log, score="score").verdict())


def test_a_cutoff_at_which_the_metric_is_undefined_is_never_the_best():
    row = evaluate(LOG, score="score", fold=None).best_threshold(metric="lr_positive").row(0, named=True)
    assert min(row["tp"], row["fp"]) > 0


def test_a_sure_floor_on_precision_takes_no_false_alarms_for_nothing():
    log = {"y_true": [1] * 300 + [0] * 700, "s": [*np.linspace(0.9, 1, 300), *np.linspace(0, 0.1, 700)]}
    tp, fp = evaluate(log, score="s").best_threshold(min_precision=0.5, level=0.95)["tp", "fp"].row(0)
    assert (tp, fp <= 1) == (300, True)
