"""Logs of `correct`, against statsmodels."""

import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

import evalframe
from evalframe import InputError, UsageError, evaluate
from tests.support.jobs import Site
from tests.support.logs import graded

LOG = graded()
WIDE = LOG.pivot("model", index=["id", "subject"], values="passed")


def test_accuracy_has_wilsons_interval_and_mcnemars_test():
    evaluation = evaluate(LOG, correct="passed", id="id")
    assert evaluation.summary().columns == ["model", "n", "accuracy"]
    found = evaluation.intervals().filter(model="new").select("estimate", "lower", "upper").row(0)
    right = WIDE["new"].sum()
    assert found == pytest.approx((right / 542, *proportion_confint(right, 542, method="wilson")))
    table = [[WIDE.filter(new=one, old=other).height for other in (True, False)] for one in (True, False)]
    assert evaluation.compare()["p_value"].item() == pytest.approx(mcnemar(table, exact=True).pvalue)
    assert (evaluation.verdict().kind, evaluation.verdict().model) == ("best", "new")
    check = evaluation.check("old", "new")
    assert (check.outcome, check.fixed, check.broken) == ("fail", table[1][0], table[0][1])


def test_a_column_for_each_model_is_the_long_log():
    wide, long = evaluate(WIDE, correct=["new", "old"]), evaluate(LOG, correct="passed", id="id")
    assert_frame_equal(wide.leaderboard(), long.leaderboard())
    assert_frame_equal(wide.errors(WIDE, "old", baseline="new"), WIDE.filter(new=True, old=False))


@pytest.mark.parametrize(
    "words", [(1, 0), (1.0, 0.0), ("True", " false"), ("C", "I"), ("PASS", "fail"), ("yes", "No"), ("t", "f")]
)
def test_spellings(words):
    assert evaluate({"ok": [words[0]] * 3 + [words[1]]}, correct="ok").to_dict() == {"accuracy": 0.75}


@pytest.mark.parametrize(
    "values", [[1, 0.5], [1, 2], [1, -1], ["C", "P"], ["C", "F"], ["A", "C"], ["yes", "?"]]
)
def test_a_value_that_is_neither_is_refused(values):
    with pytest.raises(InputError, match="must say whether each answer is right"):
        evaluate({"ok": values}, correct="ok")


def test_a_blank_is_refused_dropped_or_wrong():
    log = {"ok": [True, True, False, None]}
    with pytest.raises(InputError, match="'ok' in 1 row"):
        evaluate(log, correct="ok")
    assert evaluate(log, correct="ok", missing="drop").to_dict() == {"accuracy": 2 / 3}
    assert evaluate(log, correct="ok", missing="abstain").to_dict() == {"accuracy": 0.5, "answered": 0.75}


@pytest.mark.parametrize(
    "other",
    [{"truth": "id"}, {"score": "id"}, {"positive": 1}, {"missing": "estimate"}, {"truth_table": "t"}],
)
def test_arguments_about_classes_are_refused(other):
    with pytest.raises(UsageError, match=f"no classes, scores or truth for {next(iter(other))}="):
        evaluate(LOG, correct="passed", id="id", **other)


@pytest.mark.parametrize(
    "ask",
    [
        lambda evaluation: evaluation.per_class(),
        lambda evaluation: evaluation.intervals(per_class=True),
        lambda evaluation: evaluation.confusion(),
        lambda evaluation: evaluation.matrix("new"),
        lambda evaluation: evaluation.thresholds(),
        lambda evaluation: evaluation.best_threshold(),
        lambda evaluation: evaluation.calibration(),
        lambda evaluation: evaluation.at_prevalence(0.1),
        lambda evaluation: evaluation.summary(metrics="macro_f1"),
        lambda evaluation: evaluation.summary(metrics="roc_auc"),
        lambda evaluation: evaluation.verdict(rank_by="majority_accuracy"),
        lambda evaluation: evaluation.verdict(miss_cost=3),
        lambda evaluation: evaluation.verdict(tune=True),
    ],
)
def test_results_about_classes_are_refused(ask):
    with pytest.raises(InputError, match=r"has no classes|is right-or-wrong"):
        ask(evaluate(LOG, correct="passed"))


@pytest.mark.parametrize(
    ("values", "kind"), [([0] * 10, "only_model"), ([1] * 10, "only_model"), ([1] * 9, "too_few")]
)
def test_one_model_is_described_and_beats_no_guess(values, kind):
    evaluation = evaluate({"ok": values}, correct="ok")
    assert evaluation.verdict().kind == kind
    assert [(each.code, each.label) for each in evaluation.findings()] == [("few_examples", None)]


@pytest.mark.parametrize("id", [None, "id"])
def test_models_that_ran_different_tasks_are_not_comparable(id):
    apart = LOG.filter((pl.col("model") == "new") == (pl.col("subject") == "maths"))
    evaluation = evaluate(apart, correct="passed", by="subject", id=id)
    assert "“maths” is 100% of those of new and 0% of those of old" in evaluation.verdict().message
    assert (evaluation.verdict().kind, evaluation.check("new", "old").outcome) == ("not_comparable", "unsure")
    alike = LOG.filter((pl.col("model") == "new") == (pl.col("id") < 270))
    assert evaluate(alike, correct="passed", by="subject", id=id).verdict().kind == "best"


def test_weak_slices_gaps_and_weights():
    evaluation = evaluate(LOG, correct="passed", by="subject", weight="w")
    assert evaluation.weak_slices()["model", "slice", "label"].rows() == [("new", "subject = law", None)]
    assert evaluation.gaps("subject")["metric", "lowest"].row(0) == ("accuracy", "law")
    own = LOG.filter(model="new")
    assert evaluation.to_dict("new") == {
        "accuracy": pytest.approx(np.average(own["passed"], weights=own["w"]))
    }


def test_shards_are_saved_and_merged_but_not_with_classes(tmp_path):
    for at in (0, 1):
        evaluate(LOG.filter(pl.col("id") % 2 == at), correct="passed", id="id").save(tmp_path / f"{at}.zip")
    merged = evalframe.merge(map(evalframe.load, tmp_path.iterdir()))
    assert_frame_equal(merged.leaderboard(), evaluate(LOG, correct="passed", id="id").leaderboard())
    with pytest.raises(InputError, match="same correct="):
        evalframe.merge([merged, evaluate(LOG.with_columns(y_true=True), prediction="passed", id="id")])


@pytest.mark.parametrize("options", [{"id": "id", "by": "subject"}, {"fold": "subject", "time": "day"}])
@pytest.mark.parametrize("models", [["new"], ["new", "old"]])
@pytest.mark.parametrize(
    ("language", "words"), [("en", "case|class|guess|imbalance|cut-off"), ("ko", "사례|클래스|추측")]
)
def test_the_report_speaks_of_questions(options, models, language, words):
    report = evaluate(LOG.filter(pl.col("model").is_in(models)), correct="passed", **options).report(
        language=language
    )
    text = re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", report.to_html())
    assert re.findall(rf"(?i).{{0,30}}(?:{words}).{{0,30}}", text) == []
    assert f"{WIDE['new'].mean():.1%}" in text


def test_a_job_gates_accuracy(tmp_path):
    (site := Site(tmp_path)).configure(
        inputs='correct = "passed"', gate='metric = "accuracy"\nmax_drop = 0.05'
    )
    for number, model in enumerate(("new", "old"), 1):
        site.write(number, LOG.filter(model=model).drop("model", "day"))
    assert re.fullmatch(rf"\[FAILED\].*; {WIDE['old'].sum()} of 542 right", site.judge(2).subject)


def test_equal_models_seldom_get_a_winner_and_a_real_lead_mostly_does():
    def wins(gap):
        draws = np.random.default_rng(0).random((60, 2, 300))
        logs = ({"a": a < 0.6 + gap, "b": b < 0.6} for a, b in draws)
        return sum(evaluate(log, correct=["a", "b"]).verdict().kind == "best" for log in logs)

    assert wins(0) <= 6
    assert wins(0.15) >= 54


def test_mmlu_pro_as_right_or_wrong(reference_logs):
    logs = {
        path.name.split(".")[0]: pl.read_ndjson(path).with_columns(
            ok=pl.col("answer").eq_missing(pl.col("pred"))
        )
        for path in (reference_logs / "mmlu_pro").iterdir()
    }
    board = evaluate(logs, correct="ok", id="question_id", by="category").leaderboard()
    assert board["value"].to_list() == pytest.approx([0.6409, 0.6282, 0.4208, 0.4200, 0.4148], abs=5e-5)
