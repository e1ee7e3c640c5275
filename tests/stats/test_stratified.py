"""Intervals from few labels, against closed forms and against public logs with most of their truth hidden."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

from benchmarks.simulations.logs import covered
from evalframe import evaluate, plan_audit


def mid_p(hits, trials):
    def tail(share):
        return stats.binom.sf(hits, trials, share) + stats.binom.pmf(hits, trials, share) / 2

    return [optimize.brentq(lambda share, end=end: tail(share) - end, 0, 1) for end in (0.025, 0.975)]


@pytest.mark.parametrize(("hits", "trials"), [(2, 10), (18, 30), (195, 200)])
def test_a_share_of_one_stratum_has_the_mid_p_interval(hits, trials):
    log = {
        "y_true": [1, 0, None, 0, None],
        "y_pred": [1, 1, 1, 0, 0],
        "n": [hits, trials - hits, 500, 50, 9000],
    }
    found = evaluate(log, count="n", missing="estimate").intervals(metrics="precision").row(0)[3:5]
    lower, upper = mid_p(hits, trials)
    assert found == pytest.approx((lower, upper), abs=0.06 * (upper - lower))


def test_a_large_sample_has_the_variance_of_two_phase_sampling():
    rows, labelled, right = np.array([30_000, 10_000]), np.array([3000, 2000]), np.array([0.95, 0.2])
    counts = np.column_stack([labelled * right, labelled * (1 - right), rows - labelled]).round().ravel()
    log = {"judge": np.repeat([1, 0], 3), "y_true": [1, 0, None] * 2, "y_pred": [1] * 6, "n": counts}
    value, lower, upper = (
        evaluate(log, count="n", missing="estimate", strata="judge").intervals(metrics="accuracy").row(0)[2:5]
    )
    shares = rows / rows.sum()
    variance = (
        shares**2 @ (right * (1 - right) / labelled) + shares @ (right - shares @ right) ** 2 / rows.sum()
    )
    assert value == pytest.approx(shares @ right)
    assert upper - lower == pytest.approx(2 * 1.96 * variance**0.5, rel=0.06)


def test_models_that_no_label_tells_apart_are_not_equivalent():
    cells = [(1, 1, 1, 20), (0, 0, 0, 80), (None, 1, 1, 2000), (None, 0, 0, 8000), (None, 0, 1, 250)]
    evaluation = evaluate(
        pl.DataFrame(cells, ["y_true", "a", "b", "n"], orient="row"),
        prediction=["a", "b"],
        count="n",
        missing="estimate",
    )
    lower, upper = evaluation.compare(metrics="accuracy").select("lower", "upper").row(0)
    assert lower < -0.02 < 0.02 < upper


def chexnet(folder):
    scores, truth = (pl.read_csv(folder / f"chexnet/{name}.csv.gz") for name in ("preds", "labels_wide"))
    log = scores.join(truth, on="Image Index").select("Patient ID", y_true="Emphysema", p="prob_Emphysema")
    return log.with_columns(y_pred=(pl.col("p") >= 0.2).cast(pl.Int64))


def employment(folder):
    scores, truth = (
        pl.read_parquet(folder / f"employment/{name}.parquet") for name in ("analysis", "target")
    )
    return scores.join(truth, on="id").select(
        y_true="employed", y_pred="prediction", p="predicted_probability"
    )


def pandalm(folder):
    return pl.read_csv(folder / "pandalm/judges.csv").select(y_true="human", y_pred="pandalm", judge="gpt35")


def at_random(log, seed, share, is_queued=False, **options):
    is_known = pl.Series(np.random.default_rng(seed).random(len(log)) < share) | is_queued
    return evaluate(log.with_columns(pl.when(is_known).then("y_true")), missing="estimate", **options)


def planned(log, seed):
    return evaluate(plan_audit(log, 600, score="p", seed=seed), score="p", weight="weight", strata="stratum")


SCORED = ["recall", "precision", "f1", "roc_auc", "average_precision"]
PUBLIC = {
    "chexnet, a queue": (
        chexnet,
        lambda log, seed: at_random(log, seed, 0.05, log["y_pred"] == 1, score="p"),
        SCORED,
    ),
    "chexnet, planned": (chexnet, planned, SCORED),
    "employment, at random": (employment, lambda log, seed: at_random(log, seed, 0.005, score="p"), SCORED),
    "employment, planned": (employment, planned, SCORED),
    "pandalm, with a judge": (
        pandalm,
        lambda log, seed: at_random(log, seed, 0.2, strata="judge"),
        ["accuracy", "macro_f1", "kappa"],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLIC)
def test_intervals_hold_the_figure_of_a_whole_public_log(name, reference_logs):
    read, draw, metrics = PUBLIC[name]
    log = read(reference_logs)
    whole = (
        evaluate(log, score="p" if "p" in log else None)
        .summary(metrics=metrics)
        .select(metrics)
        .row(0, named=True)
    )
    held = np.sum([covered(draw(log, seed), whole) for seed in range(100)], axis=0)
    print(name, held)
    assert held.min() >= stats.binom.ppf(0.005, 100, 0.95)
