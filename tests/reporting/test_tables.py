"""The tables and sentences of the rendered page, read back and worked out again."""

import html
import math
import re
from statistics import fmean

import polars as pl
import pytest

from evalframe import evaluate, from_matrix
from tests.support.logs import binary, flags_of, scored, tagged
from tests.support.reports import words


def table(report, caption):
    """The rows, as the main text of each cell that is no chart."""
    body = re.search(rf"<figcaption>{caption}.*?<tbody>(.*?)</tbody>", report.to_html(), re.S)[1]
    cells = (
        re.findall(r'<td class="(?!strip).*?">(.*?)</td>', row, re.S) for row in body.split("</tr>")[:-1]
    )
    return [[html.unescape(re.sub("<small>.*|<.*?>", "", cell)).strip() for cell in row] for row in cells]


def worked_out(text):
    signs = {"×": "*", "−": "-", "²": "**2", "√": "sqrt", "%": "/100"}
    python = re.sub(r"(?<=\d),(?=\d)", "", text).translate(str.maketrans(signs))
    return eval(python, {"sqrt": math.sqrt, "mean": lambda *terms: fmean(terms)})


@pytest.mark.parametrize(
    "name", ["digits", "abstentions", "multilabel", "clinical", "sampled-negatives", "worked-imbalanced"]
)
def test_each_formula_comes_to_its_value(scene, name):
    rows = [row for row in table(scene(name), "The formulas") if not re.search("[a-z]{2,}(?!\\()\\b", row[1])]
    assert len(rows) >= 6
    assert [worked_out(formula) for _, formula, _ in rows] == [
        pytest.approx(worked_out(value.lstrip("<>\u00a0")), abs=0.001) for *_, value in rows
    ]


@pytest.mark.parametrize("metric", ["specificity", "npv", "fpr", "youden", "predicted_share", "prevalence"])
def test_a_micro_average_over_labels_is_worked_on_every_pair_of_a_case_and_a_label(metric):
    log = {"y_true": ["a|b", "a", "c", "b|c", ""] * 9, "y_pred": ["a", "a|c", "c", "b", "b"] * 9}
    _, formula, value = table(evaluate(log, separator="|").report(rank_by=f"micro_{metric}"), "The formulas")[
        -1
    ]
    assert worked_out(formula) == pytest.approx(worked_out(value), abs=0.001)


def test_precision_and_false_alarms_at_other_prevalences_follow_bayes(scene):
    rows = table(scene("clinical"), "The positive predictive value of")
    alarms = [4 / 188 * (rarity - 1) for rarity in (2, 10, 100, 1000)]
    assert [worked_out(row[1]) for row in rows] == pytest.approx(
        [1 / (1 + each) for each in alarms], abs=1e-3
    )
    assert [worked_out(row[2]) for row in rows] == [round(each, 2) for each in alarms]


@pytest.mark.parametrize(("negatives", "is_balanced"), [(104, True), (110, False)])
def test_only_two_even_classes_get_a_word_on_prevalence(negatives, is_balanced):
    assert ("In real use" in evaluate(binary(90, 10, 4, negatives - 4)).report().to_text()) == is_balanced


def test_the_points_of_many_classes_add_up_to_the_accuracy(scene):
    *rows, whole = (
        [worked_out(cell) for cell in row[1:]] for row in table(scene("long-labels"), "Where the accuracy")
    )
    assert [sum(column) for column in zip(*rows, strict=True)] == pytest.approx(whole, rel=0.005)


def test_tags_beside_no_tags():
    log = tagged(skills=(3.0,))
    truth, said = (log.select(flags_of(kind).values()).to_numpy() for kind in ("is", "said"))
    report = evaluate(log, truth=flags_of("is"), score=flags_of("p"), prediction=None, fold=None).report()
    figures = [worked_out(cell) for row in table(report, "Decisions that are right") for cell in row[1:]]
    expected = [(truth == said).mean(), said[truth == 1].mean(), 1 - truth.mean(), 0]
    assert figures == pytest.approx(expected, abs=1e-3)
    assert f"already gets {1 - truth.mean():.1%} of the decisions right" in words(report)
    cases = dict(zip(flags_of("is"), truth.sum(axis=0), strict=True))
    rows = table(report, "At the default cut-off, and at each")
    assert rows
    assert [int(row[1]) for row in rows] == [cases[row[0]] for row in rows]
    assert all(
        worked_out(new) > worked_out(old) + 0.009 for old, new in (row[-1].split("→\xa0") for row in rows)
    )


def test_each_cutoff_does_what_its_row_says():
    log = scored(n=2000, skills=(3.0,)).drop("fold")
    report, cases = evaluate(log, score="score").report(miss_cost=20), log["y_true"].sum()
    rules = re.findall(r"<small>([\d.]+) or more</small>", report.to_html())
    _, *rows = table(report, "What each cut-off")
    best, sensitive, precise = ([worked_out(cell) for cell in row[2:]] for row in rows)
    for rule, counts in zip(rules, (best, sensitive, precise), strict=True):
        flagged = log.filter(pl.col("score") >= float(rule))["y_true"]
        assert counts == pytest.approx([flagged.sum(), cases - flagged.sum(), (flagged == 0).sum()], abs=2)
    assert 0.9 <= sensitive[0] / cases < 0.91
    assert 0.9 <= precise[0] / (precise[0] + precise[2]) < 0.92
    assert f"catches {best[0]} of {cases} instead of" in words(report)
    assert "optimistic" in report.to_text()


def test_the_sentences_of_page_1():
    text = from_matrix([[90, 10, 0], [10, 30, 0], [5, 5, 10]], rows="truth", positive=0).report().to_text()
    assert "finds 90.0% of “0” and 66.7% of the rest" in text
    log = pl.concat([binary(40, 10, 5, 125), binary(0, 0, 0, 20, y_pred=None)], how="vertical_relaxed")
    assert "no answer in 20 cases (10.0%)" in evaluate(log, missing="abstain").report().to_text()


def test_a_break_even_puts_the_rivals_rates_on_the_leaders_cases():
    # On 1,000 cases, b would miss 40 more and raise 60 fewer false alarms.
    logs = {"a": binary(180, 20, 80, 720), "b": binary(280, 120, 40, 1560)}
    assert "a beats b if a miss costs more than 1.5 " in evaluate(logs).report(rank_by="youden").to_text()


@pytest.mark.parametrize(("name", "bold"), [("digits", 1), ("not-comparable", 0), ("one-model", 0)])
def test_only_a_leader_among_rivals_is_bold(scene, name, bold):
    assert len(re.findall(r"^\| \*\*", scene(name).to_markdown(), re.M)) == bold


def test_precision_and_false_alarms_a_catch_at_each_prevalence():
    report = evaluate(binary(800, 200, 50, 950)).report()
    rows = table(report, "The precision of")
    alarms = [0.05 * (rarity - 1) / 0.8 for rarity in (2, 10, 100, 1000)]
    assert [worked_out(row[2]) for row in rows] == pytest.approx(alarms, rel=0.05)
    assert [worked_out(row[1]) for row in rows] == pytest.approx(
        [1 / (1 + each) for each in alarms], abs=1e-3
    )


def test_the_rivals_that_the_table_of_leads_leaves_out_are_counted():
    report = evaluate(scored(skills=(3, 1, 1, 1, 1, 1, 1, 1)), fold=None).report()
    assert len(table(report, "Difference in")) == 5
    assert re.search(r"also after retraining\. (\d+) models are not shown", words(report))[1] == "2"


def test_the_gap_between_two_groups():
    log = pl.concat([binary(90, 10, 10, 890, site="north"), binary(50, 50, 10, 890, site="south")])
    rows = {row[0]: row[1:3] for row in table(evaluate(log, by="site").report(), "Gaps between the groups")}
    assert rows["Recall"] == ["50.0%", "90.0%"]


def test_metrics_disagree_only_if_no_model_wins_them_all():
    def codes(rival):
        log = pl.concat([binary(80, 20, 60, 840, model="a"), binary(*rival, model="b")])
        return {each.code for each in evaluate(log).findings()}

    assert ["metrics_disagree" in codes(rival) for rival in ((30, 70, 0, 900), (30, 70, 90, 810))] == [
        True,
        False,
    ]


def test_points_of_accuracy_do_not_round_up_to_a_perfect_score():
    report = from_matrix([[300_000, 0], [132, 168]], rows="truth").report()
    assert table(report, "Where the accuracy of")[-1][-1] == "99.96%"
