"""When two models' cases are unlike."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from evalframe import evaluate
from evalframe.metrics.measures import measure
from evalframe.stats import confounds
from evalframe.stats.answers import Difference, Method
from evalframe.stats.groups import cases_of
from evalframe.stats.statistics.choice import statistic_of

UNPAIRED = Difference.lacking(Method.UNPAIRED_Z)


def perfect(**sizes):
    """For each model, the cases of each class."""
    truths = {model: np.repeat(np.arange(len(own)), own) for model, own in sizes.items()}
    frames = (
        pl.DataFrame({"model": model, "y_true": each, "y_pred": each}) for model, each in truths.items()
    )
    return pl.concat(frames).with_row_index("case")


def confound(log, decides=True, **options):
    tally = evaluate(log, **options)._tally
    return confounds.find_confound(tally, ("a", "b"), measure("macro_f1"), UNPAIRED, lambda _: decides)


@pytest.mark.parametrize("options", [{}, {"weight": "w"}], ids=str)
@pytest.mark.parametrize(("others", "tests"), [((), 1), ((5000,), 3)])
def test_mixes_differ_when_a_rare_class_is_split_beyond_the_binomial(others, tests, options):
    rare = next(n for n in range(11, 99) if stats.binomtest(10, 10 + n).pvalue < 0.01 / tests)
    # The common class shows the same gap, on a finer grid, and so a case sooner.
    logs = (perfect(a=[5000, 10, *others], b=[5010 - n, n, *others]) for n in (rare - 2, rare))
    assert [bool(confound(log.with_columns(w=40), **options)) for log in logs] == [False, True]


@pytest.mark.parametrize(("common", "weight"), [(2000, 1), (2000, 6), (500, 1), (500, 0.2)])
def test_a_common_class_is_held_to_the_z_test_of_its_weighted_share(common, weight):
    def z(moved):
        total, share = common * weight + 4000 - common, common / 4000
        slope = weight * 4000**2 / total**2
        return moved / 4000 * slope / (slope * np.sqrt(2 * share * (1 - share) / 4000))

    edge = next(moved for moved in range(4000) if z(moved) > stats.norm.isf(0.005))
    for factor, differs in ((0.85, False), (1.2, True)):
        moved = round(factor * edge / 2)
        log = perfect(a=[4000 - common + moved, common - moved], b=[4000 - common - moved, common + moved])
        log = log.with_columns(w=pl.when(y_true=1).then(weight).otherwise(1.0))
        assert bool(confound(log, weight="w")) == differs


def test_copies_of_a_case_show_no_more_of_a_mix_than_the_case():
    copies = pl.concat([perfect(a=[160, 40], b=[150, 50])] * 20)
    assert (bool(confound(copies)), bool(confound(copies, cluster="case"))) == (True, False)


@pytest.mark.parametrize(
    ("first", "second", "is_gross"), [(40, 44, False), (40, 46, True), (4, 5, False), (4, 7, True)]
)
def test_a_gap_of_five_points_or_of_half_again_matters_even_if_it_decides_nothing(first, second, is_gross):
    log = perfect(a=[100 - first, first], b=[100 - second, second]).with_columns(times=1000)
    assert bool(confound(log, decides=False, count="times")) == is_gross


def test_what_silence_gains_is_what_wrong_answers_in_the_others_shares_would_lose():
    truth = np.repeat([0, 1, 2], [300, 200, 100])
    is_silent = (np.arange(600) % 5 == 0) & (truth != 1)
    log = pl.DataFrame({"y_true": truth, "y_pred": pl.Series(truth).set(pl.Series(is_silent), None)})
    # The 60 blanks of class 0 go 2 to 1 to the others, and the 20 of class 2 go 3 to 2.
    wrong = truth.copy()
    wrong[is_silent] = np.repeat([1, 2, 0, 1], [40, 20, 12, 8])
    silent, loud = (
        f1_score(truth, each, average="macro", labels=[0, 1, 2])
        for each in (np.where(is_silent, 9, truth), wrong)
    )
    tally = evaluate(log, missing="abstain")._tally
    assert statistic_of(
        cases_of(tally, "model"), measure("macro_f1")
    ).gain_from_abstaining() == pytest.approx(silent - loud)


@pytest.mark.parametrize(
    ("blank", "lead", "p_value", "stands"),
    [
        ("y_pred", 0.2, 0.04, True),
        ("y_pred", 0.2, 0.06, False),
        # Rows without a truth cannot be counted as misses, so only the loser may lack them.
        ("y_true", 0.2, 0.04, False),
        ("y_true", -0.2, 0.04, True),
    ],
)
def test_a_sure_paired_lead_may_stand_though_one_model_lost_more_rows(blank, lead, p_value, stands):
    log = perfect(a=[500, 500], b=[500, 500])
    log = log.with_columns(
        pl.when((pl.col("model") == "b") | (pl.col("case") % 10 > 0)).then(blank).alias(blank)
    )
    tally = evaluate(log, missing="drop")._tally
    test = Difference(lead, None, None, p_value, Method.MCNEMAR)
    found = confounds.find_confound(tally, ("a", "b"), measure("macro_f1"), test, lambda _: False)
    assert found == (None if stands else confounds.Confound("dropped", (0.1, 0)))


@pytest.mark.parametrize(("metric", "price"), [("balanced_accuracy", 0.1), ("roc_auc", 0.2)])
def test_skipped_rows_are_priced_as_misses(metric, price):
    """A fifth of the positives: half as much of the mean recall, and as much of the pairs."""
    log = perfect(a=[500, 500], b=[500, 500]).with_columns(score=pl.col("case") % 1000 / 1000)
    log = log.with_columns(y_pred=pl.when(~pl.col("case").is_between(500, 599)).then("y_pred"))
    tally = evaluate(log, score="score", missing="drop")._tally
    asked = []
    confounds.find_confound(tally, ("a", "b"), measure(metric), UNPAIRED, asked.append)
    assert asked[0] == pytest.approx(price)
