"""What clusters do to the evidence. The simulations say how often it is right."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal

from evalframe import evaluate
from tests.support.jobs import Site
from tests.support.logs import binary, scored, visits


def widths(table):
    return (table["upper"] - table["lower"]).to_numpy()


def copied(log, times=10):
    return pl.concat(log.with_columns(patient="id", id=pl.col("id") * times + at) for at in range(times))


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"score_bins": True}], ids=str)
def test_copies_of_a_row_prove_no_more_than_the_row(options):
    log, options = scored(), {"id": "id", "score": "score", **options}
    once, often = evaluate(log, **options), evaluate(copied(log), cluster="patient", **options)
    metrics = ["accuracy", "recall", "macro_f1", "mcc", "roc_auc", "average_precision", "log_loss", "brier"]
    for ask in (
        lambda each: each.intervals(metrics=metrics),
        lambda each: each.intervals(per_class=True),
        lambda each: each.compare(metrics=metrics),
    ):
        ratios = widths(ask(often)) / widths(ask(once))
        assert ratios.min() > 0.85
        assert ratios.max() < 1.25


def test_a_count_is_rows_of_one_cluster():
    log = scored().with_columns(times=10)
    counted, written_out = (
        evaluate(log, count="times", cluster="id"),
        evaluate(copied(log), cluster="patient"),
    )
    assert_frame_equal(counted.intervals(), written_out.intervals())


def test_errors_agree_with_statsmodels_cluster_robust_ones():
    log = visits(patients=400)
    right = [(rows["y_true"] == rows["y_pred"]).to_numpy() * 1.0 for rows in log.partition_by("model")]
    groups = {"groups": log.filter(model="m0")["patient"].to_numpy()}
    theirs = [
        sm.OLS(each, np.ones(len(each))).fit(cov_type="cluster", cov_kwds=groups).bse[0]
        for each in (*right, right[1] - right[0])
    ]
    evaluation = evaluate(log, id="id", cluster="patient")
    ours = [
        *widths(evaluation.intervals(metrics="accuracy")),
        *widths(evaluation.compare(metrics="accuracy")),
    ]
    assert np.array(ours) / 3.92 == pytest.approx(theirs, rel=0.1)


def test_cases_are_counted_in_clusters():
    log = pl.concat(binary(40, 10, 0, 0, patient=-at) for at in range(1, 6))
    log = pl.concat([log, *(binary(0, 0, 1, 9, patient=at) for at in range(100))])
    assert evaluate(log, cluster=None).verdict().kind == "only_model"
    evaluation = evaluate(log, cluster="patient")
    assert evaluation.verdict().kind == "too_few"
    assert "about 5 clusters" in evaluation.verdict().message
    assert [each.evidence["n"] for each in evaluation.findings() if each.code == "few_examples"] == [5]


@pytest.mark.parametrize(
    ("inputs", "result"),
    [('cluster = ""', "dropped"), ('cluster = "user"', "within_noise"), ("", "within_noise")],
)
def test_one_busy_user_does_not_fail_a_gate(inputs, result, tmp_path):
    site = Site(tmp_path)
    site.configure(inputs=inputs)
    for night in (1, 2, 3):
        log = binary(55, 5, 10, 900).with_columns(user=pl.int_range(pl.len(), dtype=pl.Int32) + 1000 * night)
        site.write(night, pl.concat([log, binary(0, 25 * (night == 3), 0, 0, user=7)]))
    assert site.judge(3).gates[0]["result"] == result


def test_effusion_matches_the_bootstrap_of_patients(reference_logs, tmp_path):
    scores, truth = (
        pl.read_csv(reference_logs / f"chexnet/{name}.csv.gz") for name in ("preds", "labels_wide")
    )
    options = {"truth": "Effusion", "score": "prob_Effusion", "threshold": 0.2, "cluster": "Patient ID"}
    evaluation = evaluate(scores.join(truth, on="Image Index"), **options)
    bootstrap = {
        "recall": (0.6817, 0.7369),
        "specificity": (0.8472, 0.8800),
        "precision": (0.3998, 0.4472),
        "roc_auc": (0.8728, 0.8923),
    }
    for metric, *bounds in evaluation.intervals(metrics=list(bootstrap))["metric", "lower", "upper"].rows():
        assert bounds == pytest.approx(bootstrap[metric], abs=np.ptp(bootstrap[metric]) / 10)
    assert "“Patient ID”" in evaluation.report(tmp_path / "effusion.pdf").to_text()


@pytest.mark.parametrize("floor", ["min_recall", "min_precision", "min_specificity"])
def test_copies_make_a_cutoffs_floor_no_surer(floor):
    log, options = scored(skills=(2.5,)), {"score": "score", "fold": None}
    once, often, naive = (
        evaluate(rows, cluster=cluster, **options)
        .best_threshold(**{floor: 0.8 if floor == "min_precision" else 0.9}, level=0.95)["threshold"]
        .item()
        for rows, cluster in ((log, None), (copied(log), "patient"), (copied(log), None))
    )
    assert abs(often - once) < abs(naive - once) / 2


def test_copies_make_a_weak_slice_no_surer():
    log = scored(n=3000, skills=(3.0,)).drop("score")
    log = log.with_columns(y_pred=pl.col("y_pred") * ((pl.col("region") != "north") | (pl.col("id") % 3 > 0)))
    once, often = (
        np.log(evaluate(rows, by="region", cluster=cluster).weak_slices()["p_adjusted"][0])
        for rows, cluster in ((log, None), (copied(log), "patient"))
    )
    assert 0.6 < often / once < 1.15


def test_copies_make_the_gain_of_a_cutoff_no_surer():
    log = scored(n=300, skills=(2.0,), seed=3)
    moves = [
        evaluate(rows, score="score", cluster=cluster).verdict(miss_cost=3).threshold is not None
        for rows, cluster in ((log, None), (copied(log, 30), "patient"), (copied(log, 30), None))
    ]
    assert moves == [False, False, True]


def test_which_of_two_equal_classes_is_the_rarer_does_not_follow_their_names():
    """One class comes from 40 users, and the other from two."""
    truth, users = [0] * 40 + [1] * 40, [*range(40), *[40, 41] * 20]
    for names in ("ab", "ba"):
        labels = [names[each] for each in truth]
        assert evaluate({"y_true": labels, "y_pred": labels, "user": users}).verdict().kind == "too_few"


def test_an_unpaired_test_does_not_follow_the_names_of_the_models():
    log = scored().select("model", "y_true", "y_pred")
    renamed = log.with_columns(pl.col("model").replace({"m0": "z", "m1": "y"}))
    ours, theirs = (evaluate(each).compare(metrics="macro_f1")["p_value"].item() for each in (log, renamed))
    assert ours == theirs


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_of_two_perfect_models_the_better_tested_leads(names):
    few, many = names
    assert evaluate({few: binary(5, 0, 0, 50), many: binary(40, 0, 0, 50)}).verdict().model == many
