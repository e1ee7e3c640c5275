"""Kinds of sentence and figure that were once false or silly."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from evalframe import define_metric, evaluate, from_matrix
from evalframe.language import say
from evalframe.language.columns import Quantity, in_column
from evalframe.metrics import defined
from evalframe.reporting.blocks import Table
from scripts import scenes
from tests.support.reports import words


def page_1(report):
    return " ".join(report.to_text().split())


def rare_scores(size=4000):
    rng = np.random.default_rng(23)
    truth = (rng.random(size) < 0.05).astype(int)
    return truth, 1 / (1 + np.exp(4 - 2.5 * truth - rng.normal(size=size)))


def number(text):
    return float(text.translate(str.maketrans({"−": "-", ",": None, "%": None})))


def decimals(text):
    return {len(each.partition(".")[2]) for each in re.findall(r"\d[\d,]*(?:\.\d+)?", text)}


@pytest.mark.parametrize(
    ("spec", "values", "texts"),
    [
        ("v", [0.758, 0.0144, 1, 0], ["0.758", "0.014", "1.000", "0.000"]),
        ("v", [0.72, 0.000002, None], ["0.720", "<\u00a00.001", "n/a"]),
        ("v", [0.0318, 0.00403], ["0.0318", "0.0040"]),
        ("v", [2879, 103], ["2,879", "103"]),
        ("v", [0.99987, 0.5], ["0.99987", "0.50000"]),
        ("v", [0.99987, 0.5, 0.25], [">\u00a00.999", "0.500", "0.250"]),
        ("+v", [-0.00656, 0, 0.0002], ["−0.00656", "0.00000", "+0.00020"]),
        ("+v", [0.5, -0.0001], ["+0.5000", "−0.0001"]),
        ("%", [1, 0.8, 0.0001], ["100.0%", "80.0%", "<\u00a00.1%"]),
        ("n", [1140, 22.5], ["1,140.0", "22.5"]),
    ],
)
def test_a_column_of_figures(spec, values, texts):
    assert [text for text, _ in in_column([Quantity(spec, each) for each in values])] == texts


@given(
    st.sampled_from(["v", "+v", "%", "0%", "n", "2"]),
    st.lists(st.floats(0, 1e4) | st.floats(1e-12, 1e-7), min_size=1, max_size=5),
)
def test_a_column_rounds_each_value_to_one_number_of_decimals(spec, values):
    texts = [text for text, _ in in_column([Quantity(spec, each, among=values) for each in values])]
    (places,) = decimals(" ".join(texts))
    for value, text in zip(values, texts, strict=True):
        shown = value * (100 if "%" in spec else 1)
        assert abs(number(text.strip("<>")) - shown) <= (1 if text[0] in "<>" else 0.51) * 10**-places + 1e-9


@pytest.mark.parametrize("name", scenes.SCENES)
def test_each_column_of_a_report_has_one_number_of_decimals_and_no_sql(scene, name):
    report = scene(name)
    blocks = [report._front.chart, report._front.table]
    blocks += [block for section in report._sections for block in section.blocks]
    for table in (each for each in blocks if isinstance(each, Table)):
        for at, column in enumerate(table.columns):
            texts = [row.cells[at].text for row in table.rows]
            figures = [each for each in texts if re.fullmatch(r"[<>\s+−]*[\d,.]+%?( to .*)?", each)]
            assert column.style != "number" or len(decimals(" ".join(figures))) < 2, (table.title, texts)
    assert not re.search(r">=| IS NULL|\bAND\b|chance\) /|²", words(report))


def test_a_bound_near_0_keeps_its_sign_and_adds_no_decimals():
    assert in_column([Quantity("+v", 0.2, (-0.00003, 0.4))]) == [("+0.200", "−0.000 to 0.400")]


def test_an_estimate_lies_within_its_interval_as_printed():
    text = page_1(from_matrix([[30_490, 4932], [7115, 27_594]], rows="truth", positive=0).report())
    value, low, high = map(number, re.search(r"([\d.]+%) \(([\d.]+%) to ([\d.]+%)\)", text).groups())
    assert low <= value <= high


@pytest.mark.parametrize(("threshold", "origin"), [(None, "default"), (0.9, "given")])
def test_a_log_of_scores_has_no_logged_cutoff(threshold, origin):
    truth, scores = rare_scores()
    evaluation = evaluate(truth, score=scores, threshold=threshold)
    report = evaluation.report(tune=True)
    assert f"At the {origin} cut-off, the model misses" in page_1(report)
    assert not re.search("as logged|logged cut-off", words(report), re.I)
    assert "기존 임계값" not in words(evaluation.report(tune=True, language="ko"))


def test_a_guess_is_named_for_the_score_that_it_gives():
    truth, scores = rare_scores()
    lines = evaluate(truth, score=scores).report(rank_by="log_loss").to_text().splitlines()
    (row,) = (each for each in lines if "always “0”" in each.lower() and "accurate" not in each)
    assert row.startswith("The base rate")
    assert number(row.split()[-1]) == pytest.approx(log_loss(truth, np.full(4000, truth.mean())), abs=5e-4)


@pytest.mark.parametrize(
    ("cost", "end"), [(1, "1 false alarm."), (1.004, "1 false alarm."), (1.1, "1.1 false alarms.")]
)
def test_a_noun_agrees_with_its_number_as_printed(cost, end):
    assert say("verdict.constant.pays.more", cost=cost, limit="").endswith(end)


def test_grid_points_that_are_too_long_keep_their_values():
    grid = itertools.product([None, "balanced"], [0.1, 0.3], [3, 5], [10, 40])
    names = [
        f"hgb class_weight={w},learning_rate={r},max_depth={d},min_samples_leaf={n}" for w, r, d, n in grid
    ]
    matrices = {name: [[880, 20], [40, 60]] for name in names} | {names[9]: [[890, 10], [10, 90]]}
    report = from_matrix(matrices, rows="truth").report()
    assert report.headline == "Use hgb balanced/0.1/3/40"
    assert names[9] in words(report)


def paired(both, only_new, only_old, neither):
    cells = {"y_true": [1, 1, 1, 1, 0], "new": [1, 1, 0, 0, 0], "old": [1, 0, 1, 0, 0]}
    counts = [both, only_new, only_old, neither, 1617]
    return evaluate(cells | {"k": counts}, prediction=["new", "old"], count="k")


def test_a_candidate_that_is_shown_to_be_worse_is_not_supposed_equal():
    check = paired(25, 1, 12, 22).check("new", "old", metrics="accuracy")
    assert (check.outcome, check.table["upper"][0] < 0) == ("unsure", True)
    assert "equally good" not in str(check)
    drop = re.search(r"by up to ([\d.]+\d)\. Keep old", str(check))[1]
    assert float(drop) == pytest.approx(-check.table["lower"][0], rel=0.01)


@pytest.mark.parametrize(("margin", "is_within_reach"), [(0.005, True), (0.001, False)])
def test_a_check_asks_only_for_data_within_reach(margin, is_within_reach):
    check = paired(25, 12, 12, 22).check("new", "old", metrics="accuracy", margin=margin)
    assert (check.cases_needed <= 10 * 1688) == is_within_reach
    assert (f"{check.cases_needed:,} cases" in str(check)) == is_within_reach
    assert ("raise the margin" in str(check)) != is_within_reach


@pytest.mark.parametrize(("margin", "is_within_reach"), [(0.008, True), (0.002, False)])
def test_a_close_call_asks_only_for_data_within_reach(margin, is_within_reach):
    verdict = paired(25, 30, 30, 22).verdict(rank_by="accuracy", margin=margin)
    assert (verdict.kind, verdict.cases_needed <= 10 * 1724) == ("too_close", is_within_reach)
    assert (f"{verdict.cases_needed:,} cases" in str(verdict)) == is_within_reach
    assert ("Do not wait" in str(verdict)) != is_within_reach


def test_a_leader_that_trails_a_constant_answer_is_recommended_at_a_price():
    matrices = {"a": [[4382, 5309], [453, 1140]], "b": [[3692, 5999], [520, 1073]]}
    # 5,309 false alarms buy 1,140 catches, and 4,382 more would buy the last 453.
    headline = from_matrix(matrices, rows="truth").report().headline
    assert headline == "Use a, if a miss costs more than 4.7 false alarms, and less than 9.7"


def test_page_1_names_no_weak_slice_of_a_model_that_lost():
    rng, site = np.random.default_rng(0), np.repeat(["north", "south"], 1000)
    truth = rng.integers(0, 2, 2000)
    wrong = {"good": 0.05, "bad": np.where(site == "north", 0.5, 0.1)}
    evaluation = evaluate(
        truth, {name: truth ^ (rng.random(2000) < rate) for name, rate in wrong.items()}, by=site
    )
    assert [each.model for each in evaluation.findings() if each.code == "weak_slice"] == ["bad"]
    assert "Weak spot" not in page_1(evaluation.report())


def test_the_example_tells_its_whole_story(scene):
    text = page_1(scene("example"))
    assert "svm (94.0% as logged), is no better than that and never finds “buyer”" in text
    old, new = map(number, re.search(r"Move the cut-off first.* from ([\d,]+) to ([\d,]+\d)", text).groups())
    log = evaluate(scenes.PROJECT / "reports/caravan.csv", positive="buyer", score="score_buyer")
    logged, tuned = (
        table.filter(model="logistic").row(0, named=True)
        for table in (log.per_class().filter(label="buyer"), log.best_threshold(miss_cost=10))
    )
    assert (old, new) == (10 * logged["fn"] + logged["fp"], 10 * tuned["fn"] + tuned["fp"])
    assert "beat logistic_balanced or svm either: any of the 4 models" in text


def test_a_metric_of_scores_prefers_a_model_at_no_cutoff():
    truth, scores = rare_scores()
    noisy = scores + np.random.default_rng(0).normal(0, 0.1, len(scores))
    text = page_1(evaluate(truth, score={"a": 9 * scores, "b": 9 * noisy}).report())
    assert not re.search(r"prefers \w+ \(cut-off[^)]*\)\.", text)


def test_a_candidate_that_leads_is_not_told_to_gather_what_an_equal_one_would_need():
    def checked(size):
        cells = {"y_true": [1, 1, 0], "new": [1, 0, 0], "old": [0, 1, 0]}
        counts = [round(each * size / 2000) for each in (200, 180, 1620)]
        evaluation = evaluate(cells | {"k": counts}, prediction=["new", "old"], count="k")
        return evaluation.check("new", "old", metrics="accuracy", margin=0.005)

    check = checked(2000)
    assert (check.outcome, check.cases_needed > 20_000) == ("unsure", True)
    assert checked(number(re.search(r"about ([\d,]+) cases in all would show it", str(check))[1])).passed


def test_bounds_over_several_rivals_are_not_said_to_hold_for_one(scene):
    message = scene("example").verdict.message
    assert "against one close rival or another" in message
    assert "logistic (cut-off 0.1117), forest (cut-off 0.11) and logistic_balanced (as logged)." in message


def test_a_rival_that_is_left_untuned_gets_the_same_adjustment():
    rng = np.random.default_rng(1)
    truth, shared, scores = (rng.random(3000) < 0.12).astype(int), rng.normal(size=3000), {}
    for depth, rate in itertools.product([2, 4, 6, 8, 12], [0.01, 0.03, 0.1, 0.3]):
        skill = 2.1 - 0.02 * (depth - 6) ** 2 - 0.25 * np.log10(rate / 0.1) ** 2
        signal = skill * truth + 0.9 * shared + 0.436 * rng.normal(size=3000)
        scores[f"{depth}/{rate}"] = 1 / (1 + np.exp(2 + skill**2 / 2 - skill * signal))
    evaluation = evaluate(truth, score=scores)
    board = evaluation.leaderboard()
    untuned = set(board.filter(board["threshold"].is_null())["model"])
    cuts = dict(evaluation.best_threshold().select("model", "threshold").drop_nulls().rows())
    alike = evaluate(truth, score=scores, threshold=cuts).verdict()
    assert alike.model == board["model"][0]
    assert set() < set(alike.contenders) & untuned <= set(evaluation.verdict().contenders)


def test_a_lead_that_is_within_reach_is_named_when_the_margin_is_not():
    verdict = paired(0, 133, 117, 0).verdict(rank_by="accuracy", margin=0.01)
    cases = number(re.search(r"about ([\d,]+) cases in all would show it", str(verdict))[1])
    assert verdict.cases_needed / 2 < cases < 10 * 1867 < verdict.cases_needed


@pytest.mark.parametrize("weight", [1, 1e-6])
def test_a_third_off_the_cost_is_never_tiny(weight):
    cells = {"y_true": [1, 1, 1, 0], "a": [1, 1, 0, 0], "b": [1, 0, 0, 0], "k": [50, 20, 40, 900]}
    evaluation = evaluate(cells | {"w": [weight] * 4}, prediction=["a", "b"], count="k", weight="w")
    verdict = evaluation.verdict(miss_cost=10)
    assert (verdict.kind, "tiny" in verdict.message) == ("best", False)


def test_a_model_without_skill_is_marked_on_page_1():
    matrices = {"a": [[800, 100], [30, 70]], "b": [[790, 110], [30, 70]], "coin": [[450, 450], [50, 50]]}
    assert "coin (no skill shown)" in page_1(from_matrix(matrices, rows="truth").report())


def test_your_own_metric_is_explained_in_korean():
    with defined.temporarily():
        define_metric("bill", "10 * fn + fp", higher_is_better=False)
        report = from_matrix([[800, 100], [30, 70]], rows="truth").report(rank_by="bill", language="ko")
        assert "formula" not in words(report)


def test_a_close_sweep_has_one_count_of_its_contenders_and_no_speck_of_a_bound(scene):
    assert "each model at its cut-off in the leaderboard" in " ".join(scene("grid").to_text().split())
    assert "up to 0.072 ahead, or 0.001 behind" in " ".join(scene("questions").to_text().split())
