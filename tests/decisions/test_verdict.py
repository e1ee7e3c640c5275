"""Each way in which a verdict holds back, and what it then says."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.power import NormalIndPower
from statsmodels.stats.proportion import proportion_effectsize

from evalframe import InputError, evaluate, from_matrix
from evalframe.language import say
from tests.support.logs import binary, scored


def of_matrices(**matrices):
    return from_matrix(matrices, rows="truth")


def test_a_coin_flip_beats_the_majority_guess_and_has_no_skill():
    verdict = of_matrices(coin=[[700, 700], [300, 300]]).verdict()
    assert verdict.kind == "no_skill"
    assert "any guess gets 0.500" in verdict.message


def test_flagging_everything_has_no_skill_whatever_its_recall():
    verdict = of_matrices(all=[[5, 895], [0, 100]]).verdict(rank_by="recall")
    assert verdict.kind == "no_skill"
    assert "balanced accuracy of all is 0.503" in verdict.message


def test_unlike_class_mixes_are_not_comparable():
    evaluation = of_matrices(a=[[2660, 140], [360, 840]], b=[[3686, 194], [36, 84]])
    verdict = evaluation.verdict()
    assert (verdict.kind, verdict.cases_needed) == ("not_comparable", None)
    assert re.search("30.0% .* 3.0%.* same cases", verdict.message)
    assert "cannot compare" in evaluation.report().to_text()


def test_models_are_ranked_on_the_examples_that_they_share():
    """The worse model also answered many easy cases."""
    shared = scored(n=2000).drop("fold")
    easy = binary(2000, 0, 0, 8000, model="m1").with_columns(id=pl.int_range(10_000) + 2000)
    evaluation = evaluate(pl.concat([shared, easy], how="diagonal"), id="id")
    assert evaluation.summary()["macro_f1"].arg_max() == 1
    verdict = evaluation.verdict()
    assert (verdict.kind, verdict.model) == ("best", "m0")
    assert "on the 2,000 cases that they share" in verdict.message


def test_an_unpaired_lead_states_its_assumption():
    log = scored(n=2000).drop("fold")
    assert "same population" in evaluate(log).verdict().message
    assert "same population" not in evaluate(log, id="id").verdict().message


def test_an_answer_that_is_no_class_is_a_miss():
    truth = ["no", "yes"] * 500
    log = {"y_true": truth, "careful": ["refused"] * 4 + truth[4:], "plain": truth[1:101] + truth[100:]}
    evaluation = evaluate(log, prediction=["careful", "plain"])
    assert evaluation.summary()["macro_f1"].to_list() == pytest.approx([0.6653, 0.9], abs=1e-4)
    assert (evaluation.verdict().kind, evaluation.verdict().model) == ("best", "careful")
    (finding,) = (each for each in evaluation.findings() if each.code == "answers_outside_classes")
    assert (finding.model, finding.label, finding.evidence["answers"]) == ("careful", "refused", 4)
    assert re.search(r"0\.998.*0\.665.*abstain=", finding.message)


def test_a_lead_that_silence_gives_is_named_so():
    truth = np.arange(4000) % 2
    is_hard = np.arange(4000) < 800
    log = {"y_true": truth, "shy": np.where(is_hard, -1, truth), "bold": np.where(is_hard, 1 - truth, truth)}
    verdict = evaluate(log, prediction=["shy", "bold"], abstain=-1).verdict()
    assert verdict.model == "shy"
    assert re.search("comes from silence.* accuracy is 80.0%, against 80.0%", verdict.message)


@pytest.mark.parametrize(
    ("scale", "right", "margin", "kind"),
    [
        (100, 451, 0.02, "equivalent"),
        (10_000, 451, 0.02, "equivalent"),
        (10_000, 451, None, "best"),
        (1, 451, 0.02, "too_close"),
        (100, 480, 0.02, "best"),
    ],
)
def test_a_margin(scale, right, margin, kind):
    a, b = (np.array([[hits, 500 - hits], [500 - hits, hits]]) * scale for hits in (right, 450))
    verdict = of_matrices(a=a, b=b).verdict(margin=margin)
    assert (verdict.kind, verdict.model) == (kind, "a")
    assert (verdict.cases_needed is not None) == (kind == "too_close")


def test_a_beaten_rival_does_not_hide_an_equivalent_one():
    a, b, c = (np.array([[hits, 50_000 - hits], [5000, 45_000]]) for hits in (45_010, 45_000, 30_000))
    assert of_matrices(a=a, b=b, c=c).verdict(margin=0.01).message.startswith("a and b are equivalent")


def test_too_close_says_what_would_settle_it():
    evaluation = of_matrices(a=[[451, 49], [49, 451]], b=[[450, 50], [50, 450]])
    lower, upper = evaluation.compare(metrics="accuracy").select("lower", "upper").row(0)
    for margin in (None, 0.02):
        verdict = evaluation.verdict(rank_by="accuracy", margin=margin)
        assert verdict.cases_needed == pytest.approx(
            1200 * ((upper - lower) / (margin or 0.01)) ** 2, rel=0.1
        )
        assert (f"About {verdict.cases_needed:,} cases" in verdict.message) == (
            verdict.cases_needed <= 10_000
        )
    assert "cases in all would settle it" in evaluation.report(margin=0.02).to_text()


def test_too_close_says_when_fewer_cases_would_show_the_lead():
    message = (
        of_matrices(a=[[225, 25], [25, 225]], b=[[217, 33], [33, 217]]).verdict(rank_by="accuracy").message
    )
    cases = int(re.search(r"about ([\d,]+) cases in all would show it", message)[1].replace(",", ""))
    power = NormalIndPower().power(proportion_effectsize(0.9, 0.868), cases, alpha=0.05)
    assert power == pytest.approx(0.8, abs=0.05)


def test_page_1_allows_for_seeds():
    runs = (binary(caught, 1000 - caught, 100, 900, repeat=caught) for caught in (800, 840, 810, 850))
    evaluation = evaluate(pl.concat(runs))
    lower, upper = evaluation.intervals(metrics="recall").select("lower", "upper").row(0)
    assert upper - lower > 0.07
    assert f"could be {lower:.0%} to {upper:.0%}" in evaluation.report().to_text()


def test_a_tiny_lead_is_called_tiny_and_its_figures_differ():
    a, b = ([[hits, 5 * 10**7 - hits], [5 * 10**7 - hits, hits]] for hits in (44_465_000, 44_445_000))
    evaluation = of_matrices(a=a, b=b)
    for text in (evaluation.verdict().message, evaluation.report().to_text()):
        assert re.search(r"0\.8893, against 0\.8889.*tiny: 0\.0004", text)


@given(st.floats(1e-6, 1), st.floats(1e-9, 0.1))
def test_two_different_figures_never_print_alike(value, gap):
    sentence = say(
        "verdict.lead",
        model="a",
        metric="F",
        value=value,
        rival_value=value * (1 - gap),
        rival="b",
        scope="",
        own="",
        remark="",
    )
    ours, theirs = re.search(r"is (\S+), against (\S+) ", sentence).groups()
    assert float(ours) > float(theirs)


def test_tune_decides_whether_a_cut_off_moves():
    log = scored(n=3000, skills=(3.0,)).drop("y_pred").with_columns(pl.col("score") ** 4)
    free, fixed = evaluate(log, score="score"), evaluate(log, score="score", threshold=0.5)
    moves = [
        each.verdict(**criteria).threshold is not None
        for each, criteria in [
            (free, {}),
            (free, {"tune": False}),
            (free, {"rank_by": "recall"}),
            (free, {"rank_by": "precision"}),
            (fixed, {}),
            (fixed, {"tune": True}),
        ]
    ]
    assert moves == [True, False, False, False, False, True]
    assert "better_threshold" not in {each.code for each in fixed.findings()}


@pytest.mark.parametrize(
    ("options", "criteria", "cause"),
    [
        ({}, {"margin": 0}, "above 0"),
        ({}, {"margin": 2}, "One point is 0.01"),
        ({}, {"tune": "no"}, "true or false"),
        ({}, {"tune": True}, "score="),
        ({"score": "logit", "prediction": None}, {"tune": False, "rank_by": "f1"}, "logged only scores"),
    ],
)
def test_refusals(options, criteria, cause):
    log = scored().with_columns(logit=pl.col("score").log())
    with pytest.raises(InputError, match=cause):
        evaluate(log, **options).verdict(**criteria)


def answers(rng, truth, accuracy):
    return np.where(rng.random(len(truth)) < accuracy, truth, 1 - truth)


def stacked(**models):
    return pl.concat(
        pl.DataFrame(columns).with_columns(model=pl.lit(name)) for name, columns in models.items()
    )


def test_folds_that_hide_the_pooled_gap_are_not_trusted():
    """Within a fold the two rank alike, but the second one's scale drifts from fold to fold."""
    rng, fold = np.random.default_rng(0), np.arange(1200) % 6
    truth = rng.integers(0, 2, 1200)
    score = rng.normal(1.5 * truth)
    log = stacked(a={"y": truth, "fold": fold, "p": score}, b={"y": truth, "fold": fold, "p": score + fold})
    verdict = evaluate(log, score="p").verdict(rank_by="roc_auc", margin=0.01)
    assert (verdict.kind, verdict.model) == ("probably_best", "a")


def test_repeats_of_the_same_folds_prove_no_more_than_one():
    rng, fold = np.random.default_rng(1), np.arange(400) % 5
    truth = rng.integers(0, 2, 400)
    log = stacked(**{name: {"y": truth, "pred": answers(rng, truth, 0.8), "fold": fold} for name in "ab"})
    once, often = (
        evaluate(pl.concat(log.with_columns(repeat=at) for at in range(times))).compare(metrics="macro_f1")
        for times in (1, 10)
    )
    assert often["p_value"].item() == pytest.approx(once["p_value"].item())


@pytest.mark.parametrize(("options", "rank_by"), [({"id": "id"}, "roc_auc"), ({}, "macro_f1")])
def test_agreeing_on_forty_cases_is_no_equivalence(options, rank_by):
    case = np.arange(40)
    own = {"id": case, "y": case % 2, "pred": case % 2, "p": case % 2 * 0.6 + case / 200, "fold": case // 8}
    verdict = evaluate(stacked(a=own, b=own), score="p", **options).verdict(rank_by=rank_by, margin=0.01)
    assert verdict.kind == "too_close"


def test_the_numbers_of_the_seeds_do_not_matter():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 1000)
    log = pl.concat(
        stacked(
            **{
                model: {
                    "id": np.arange(1000),
                    "y": truth,
                    "pred": answers(rng, truth, accuracy),
                    "repeat": at,
                }
            }
        )
        for model, seeds in (("a", [0.75, 0.75, 0.85, 0.87, 0.8]), ("b", [0.8, 0.8]))
        for at, accuracy in enumerate(seeds)
    )
    renumbered = log.with_columns(pl.col("repeat") + 20 * (pl.col("model") == "b"))
    verdicts = [evaluate(each, id="id").verdict() for each in (log, renumbered)]
    assert [each.kind for each in verdicts] == ["too_close"] * 2
    assert "b has 2 repeats and a 5" in str(evaluate(log, id="id").findings())


def test_shared_examples_of_one_class_do_not_decide():
    rng, case = np.random.default_rng(0), np.arange(2000)
    truth = (case < 600) * 1
    timid = {"id": case, "y": truth, "pred": answers(rng, truth, np.where(truth, 0.3, 0.99))}
    sound = {"id": case + 9999 * truth, "y": truth, "pred": answers(rng, truth, 0.93)}
    verdict = evaluate(stacked(timid=timid, sound=sound), id="id").verdict()
    assert (verdict.kind, verdict.model) == ("best", "sound")


def test_an_unpaired_lead_says_how_much_was_dropped():
    rng, truth = np.random.default_rng(0), np.arange(2000) % 2
    a, b = (pl.Series(answers(rng, truth, 0.8)) for _ in "ab")
    a, b = a.scatter(np.flatnonzero(a != truth)[:200], None), b.scatter(np.arange(200), None)
    log = stacked(a={"y": truth, "pred": a}, b={"y": truth, "pred": b})
    assert "10.0% of the rows were left out" in evaluate(log, missing="drop").verdict().message


def test_one_retried_case_does_not_shrink_the_log():
    log = binary(36, 4, 0, 960).with_columns(repeat=0)
    retries = [log.tail(1).with_columns(repeat=at) for at in range(1, 6)]
    assert evaluate(pl.concat([log, *retries]), repeat="repeat").verdict().kind == "only_model"


def test_a_figure_a_hair_under_one_keeps_its_digits():
    assert "is 1.00," in of_matrices(a=[[4177, 0], [0, 777]]).verdict(rank_by="mcc").message
