import numpy as np
import polars as pl
import pytest
from hypothesis import given
from polars.testing import assert_frame_equal
from statsmodels.stats.proportion import proportion_confint

from evalframe import InputError, evaluate, from_matrix
from evalframe.metrics.measures import measure
from evalframe.metrics.registry import REGISTRY
from tests.support.logs import binary, grouped_logs, scored
from tests.support.marks import slow


@pytest.mark.parametrize("level", [0.8, 0.95])
@pytest.mark.parametrize("caught", [0, 55, 60])
def test_proportions_match_statsmodels(caught, level):
    row = (
        evaluate(binary(caught, 60 - caught, 7, 900))
        .intervals(metrics="recall", level=level)
        .row(0, named=True)
    )
    assert (row["lower"], row["upper"]) == pytest.approx(proportion_confint(caught, 60, 1 - level, "wilson"))


@pytest.mark.parametrize("weight", [None, slow("w")])
@given(grouped_logs())
def test_every_metric_has_an_interval_around_it_or_a_reason(weight, log):
    evaluation = evaluate(log, weight=weight, labels=range(4), positive=1)
    names = [name for name, metric in REGISTRY.items() if hasattr(metric, "per_class")]
    of_classes = [name for name in names if REGISTRY[name].per_class]
    tables = [
        evaluation.intervals(metrics=[*names, "macro_f2"]),
        evaluation.intervals(metrics=of_classes, per_class=True),
    ]
    for table in tables:
        for name, estimate, lower, upper, method in table[
            "metric", "estimate", "lower", "upper", "method"
        ].rows():
            least, most = measure(name).metric.range
            assert (
                method.startswith("none: ") if lower is None else least <= lower <= estimate <= upper <= most
            )


def test_repeats_do_not_narrow_intervals_or_sharpen_tests():
    once = scored()
    thrice = pl.concat(once.with_columns(repeat=each) for each in range(3))
    first, second = (evaluate(log, id="id", score="score") for log in (once, thrice))
    assert_frame_equal(second.intervals(), first.intervals(), abs_tol=2e-3)
    assert_frame_equal(second.compare().drop("n"), first.compare().drop("n"), abs_tol=2e-3)


def test_counts_narrow_an_interval_and_weights_do_not():
    log = binary(40, 20, 30, 300, times=100)
    plain, counted, weighted = (
        evaluate(log, **options)
        .intervals(metrics="macro_f1")
        .select(pl.col("upper") - pl.col("lower"))
        .item()
        for options in ({}, {"count": "times"}, {"weight": "times"})
    )
    assert counted == pytest.approx(plain / 10, rel=0.1)
    assert weighted == pytest.approx(plain)


def test_a_seed_fixes_the_result_whatever_the_row_order():
    log = scored()
    assert_frame_equal(evaluate(log).intervals(), evaluate(log.reverse()).intervals())
    assert not evaluate(log).intervals().equals(evaluate(log).intervals(seed=1))


def test_ten_billion_cases():
    evaluation = from_matrix(np.array([[9, 1], [2, 8]]) * 10**9, rows="truth")
    table = evaluation.intervals()
    assert (table["upper"] - table["lower"]).is_between(1e-7, 1e-4).all()


def test_a_level_in_percent_is_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        evaluate(scored()).intervals(level=95)


@pytest.mark.parametrize(("classes", "cluster"), [(2, "g"), (6, None), (6, "g")])
def test_an_interval_does_not_depend_on_which_other_metrics_are_asked_for(classes, cluster):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    shares = 1 / np.arange(1, classes + 1) ** 2
    truth = rng.choice(classes, 60, p=shares / shares.sum())[group]
    is_right = rng.random(600) < rng.beta(4, 1, 60)[group]
    log = {"y_true": truth, "y_pred": np.where(is_right, truth, rng.integers(classes, size=600)), "g": group}
    metrics = ["macro_f1", "mcc", "kappa", "f1"]

    def bounds(metrics):
        table = evaluate(log, cluster=cluster, positive=1).intervals(metrics=metrics)
        return table.select("lower", "upper").to_numpy()

    assert bounds(metrics) == pytest.approx(np.vstack([bounds(each) for each in metrics]), abs=1e-9)
