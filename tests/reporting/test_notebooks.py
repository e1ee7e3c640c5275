"""What a notebook shows, and what a log with times adds to a report."""

import pickle
import re
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.metrics import f1_score

from evalframe import UsageError, evaluate

RNG = np.random.default_rng(0)
DAY = np.arange(30).repeat(200)
Y = RNG.binomial(1, 0.3, len(DAY))
STEADY, FADING = (Y ^ (RNG.random(len(DAY)) < errors) for errors in (0.25, 0.02 + DAY / 150))
DATES = np.datetime64("2026-01-01") + DAY


def test_two_classes_lead_with_recall_and_precision():
    evaluation = evaluate(Y, STEADY)
    assert re.findall(r"\w+", repr(evaluation).splitlines()[2])[2:4] == ["recall", "precision"]
    assert re.findall(r"<th [^>]*>(\w+)", evaluation._repr_html_())[:3] == ["Model", "Recall", "Precision"]


def test_each_display_keeps_a_name_as_text():
    evaluation = evaluate(Y, {"<i>x": Y * 0, "<i>y": FADING})
    shown = [
        evaluation,
        evaluation.verdict(),
        evaluation.findings(),
        evaluation.check("<i>x", "<i>y"),
        evaluation.report(),
    ]
    for each in shown:
        assert "&lt;i&gt;" in each._repr_html_()
        assert "<i>x" not in each._repr_html_()
    assert "Every figure follows" in shown[-1]._repr_html_()
    assert pickle.loads(pickle.dumps(shown[2])) == shown[2]


def test_a_plot_is_the_reports_figure(tmp_path):
    evaluation = evaluate(Y, STEADY)
    evaluation.plot("matrix").save(tmp_path / "matrix.svg")
    assert (tmp_path / "matrix.svg").read_text(encoding="utf-8") == evaluation.report().figures()["matrix"]
    with pytest.raises(UsageError, match=r"no chart 'roc'.*matrix"):
        evaluation.plot("roc")
    with pytest.raises(UsageError, match="SVG"):
        evaluation.plot().save(tmp_path / "front.png")


@pytest.mark.parametrize("language", ["en", "ko"])
def test_a_trend_is_a_finding_and_on_page_1(language):
    evaluation = evaluate(Y, {"steady": STEADY, "fading": FADING}, time=DATES)
    (found,) = (each for each in evaluation.findings() if each.code == "trend")
    thirds = [f1_score(Y[rows], FADING[rows], average="macro") for rows in (DAY < 10, DAY >= 20)]
    assert (found.model, found.evidence["since"]) == ("fading", date(2026, 1, 21))
    assert [found.evidence["before"], found.evidence["after"]] == pytest.approx(thirds)
    report = evaluation.report(language=language)
    assert "2026-01-21" in report.to_text()
    assert "2026-01-21" in report.to_json()


def texts_of(figure):
    return [
        each.text
        for each in ElementTree.fromstring(figure.to_svg()).iter()
        if each.tag.endswith("text") and each.text
    ]


@pytest.mark.parametrize("by", [DATES, DATES.astype(str), np.minimum(DATES, DATES[1000]), 5 - DAY % 6])
def test_slices_of_dates_and_numbers_are_in_their_order(by):
    shown = [
        text for text in texts_of(evaluate(Y, FADING, by=by).plot("slices")) if text in set(by.astype(str))
    ]
    assert len(shown) > 3
    assert shown == sorted(shown)


def test_many_periods_are_pooled_into_few_points():
    hours = np.datetime64("2026-01-01T00", "h") + np.arange(len(Y)) // 5
    figure = evaluate(Y, FADING, time=hours, every="hour").plot("time")
    assert "pools the periods" in " ".join(texts_of(figure))
    assert len(figure.to_svg()) < 10_000
