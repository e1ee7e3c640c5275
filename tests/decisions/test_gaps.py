import json
from functools import partial

import polars as pl
import pytest
from fairlearn import metrics as fair
from hypothesis import given
from sklearn import metrics
from statsmodels.stats.proportion import confint_proportions_2indep

from evalframe import InputError, evaluate
from tests.support.logs import binary, grouped_logs, scored

ORACLES = {
    "predicted_share": (fair.selection_rate, pl.col("w")),
    "recall": (metrics.recall_score, pl.col("w") * pl.col("y_true")),
    "fpr": (fair.false_positive_rate, pl.col("w") * (1 - pl.col("y_true"))),
    "precision": (partial(metrics.precision_score, zero_division=0), pl.col("w") * pl.col("y_pred")),
    "accuracy": (metrics.accuracy_score, pl.col("w")),
}


@given(grouped_logs(classes=2))
def test_gaps_equal_fairlearns_where_the_groups_are_defined(log):
    log = log.drop("model", "fold")
    table = evaluate(log, by="times", weight="w").gaps("times", metrics=list(ORACLES))
    for row, (oracle, trials) in zip(table.to_dicts(), ORACLES.values(), strict=True):
        defined = log.filter(trials.sum().over("times") > 0).to_pandas()
        if defined.empty:
            assert row["difference"] is None
            continue
        columns = {
            "y_true": defined["y_true"],
            "y_pred": defined["y_pred"],
            "sensitive_features": defined["times"],
        }
        frame = fair.MetricFrame(metrics=oracle, **columns, sample_params={"sample_weight": defined["w"]})
        assert row["difference"] == pytest.approx(frame.difference())
        assert row["ratio"] == (pytest.approx(frame.ratio()) if frame.group_max() else None)
        assert frame.by_group[[row["lowest"], row["highest"]]].tolist() == pytest.approx(
            [frame.group_min(), frame.group_max()]
        )
        assert row["lower"] is None or row["lower"] <= row["difference"] <= row["upper"] <= 1


def test_aequitas(reference_logs):
    entries = [e for e in json.loads((reference_logs / "expected-more.json").read_text()) if "gaps" in e]
    assert entries
    for entry in entries:
        table = evaluate(reference_logs / entry["data"], **entry["options"]).gaps(entry["gaps_by"])
        for row in table.to_dicts():
            expected = entry["gaps"][row["model"]][row["metric"]]
            assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_two_groups_get_about_newcombes_interval_and_more_get_a_wider_one():
    log = pl.concat([binary(800, 200, 0, 0, sex="f"), binary(1400, 600, 0, 0, sex="m")])
    two = evaluate(log, by="sex").gaps("sex", metrics="recall").row(0, named=True)
    assert (two["lowest"], two["highest"]) == ("m", "f")
    expected = confint_proportions_2indep(800, 1000, 1400, 2000, method="newcomb")
    assert (two["lower"], two["upper"]) == pytest.approx(expected, abs=0.001)
    more = pl.concat([log, *(binary(750, 250, 0, 0, sex=name) for name in "xyz")])
    five = evaluate(more, by="sex").gaps("sex", metrics="recall").row(0, named=True)
    assert five["lower"] < two["lower"] - 0.01
    assert five["p_adjusted"] > 5 * two["p_adjusted"]


def test_default_metrics_and_columns():
    table = evaluate(scored(), by="region").gaps("region")
    assert " ".join(table.columns) == "model metric lowest highest difference ratio lower upper p_adjusted"
    assert table.filter(model="m0")["metric"].to_list() == ["predicted_share", "recall", "fpr", "precision"]
    named = scored().with_columns(pl.col("y_true", "y_pred") + 5)
    assert evaluate(named, by="region").gaps("region")["metric"].to_list() == ["accuracy", "macro_f1"] * 2
    with pytest.raises(InputError, match="by="):
        evaluate(scored()).gaps("region")


@pytest.mark.parametrize("right", [45, 55])
def test_a_negative_value_has_no_ratio(right):
    log = pl.concat(
        [binary(30, 70, 70, 30, sex="f"), binary(right, 100 - right, 100 - right, right, sex="m")]
    )
    assert evaluate(log, by="sex").gaps("sex", metrics="mcc")["ratio"].to_list() == [None]
