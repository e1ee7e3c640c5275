"""The figures of the rendered page, read back as a reader would, against scikit-learn."""

import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_curve, roc_curve

from evalframe import evaluate
from evalframe.language import say
from tests.support.logs import scored

ROUNDING = 1e-3
"""Points are drawn to a tenth of a unit, on axes of over a hundred."""


def figures(page, kind):
    found = re.findall(rf'<figure class="{kind}">.*?</figure>', page, flags=re.S)
    return list(map(ElementTree.fromstring, found))


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_the_matrix_has_the_truth_down_and_the_predictions_across(classes):
    labels = list("abcdef"[:classes])
    # No two cells are alike, so no rearrangement goes unseen.
    sizes = 1 + np.arange(classes**2) + 50 * np.eye(classes, dtype=int).ravel()
    truth, answers = np.repeat([(one, other) for one in labels for other in labels], sizes, axis=0).T
    page = evaluate({"y_true": truth.tolist(), "y_pred": answers.tolist()}).report().to_html()

    (figure,) = figures(page, "matrix")
    above, (beside, *across) = (row.findall("th") for row in figure.findall("table/thead/tr"))
    assert ["predict" in each.text.lower() for each in above] == [True]
    assert "true" in beside.text.lower()
    rows = figure.findall("table/tbody/tr")
    assert [each.text for each in across] == [row.findtext("th") for row in rows] == labels

    cells = [row.findall("td") for row in rows]
    counts = [[int(cell.text) for cell in row] for row in cells]
    assert counts == confusion_matrix(truth, answers, labels=labels).tolist()
    assert np.array_equal([[cell.get("class") == "strong" for cell in row] for row in cells], np.eye(classes))
    opacity = [int(cell.get("style")[-2:], 16) for row in cells for cell in row]
    shares = confusion_matrix(truth, answers, labels=labels, normalize="true").ravel()
    assert (np.diff(np.take(opacity, np.argsort(shares))) >= 0).all()


class Chart:
    """A plot in the units of its own tick labels. A model is known by the colour of its name."""

    def __init__(self, page, title):
        (figure,) = (each for each in figures(page, "plot") if each.findtext("figcaption") == title)
        self._svg = figure.find("svg")
        texts = self._svg.findall("text")
        self._colors = {each.text: each.get("fill") for each in texts if each.get("font-weight")}
        ticks = [each for each in texts if re.fullmatch(r"\d+%", each.text)]
        titles = [each for each in texts if each not in ticks and each.text not in self._colors]
        self.y_title, self.x_title = (each.text for each in sorted(titles, key=lambda t: float(t.get("y"))))
        grid = self._svg.find("path").get("d")
        self._axes = [
            self._axis("x", re.findall(r"M([\d.]+) [\d.]+v", grid), ticks, "middle"),
            self._axis("y", re.findall(r"M[\d.]+ ([\d.]+)H", grid), ticks, "end"),
        ]

    @staticmethod
    def _axis(name, rules, ticks, anchor):
        own = [each for each in ticks if each.get("text-anchor") == anchor]
        values = [int(each.text[:-1]) / 100 for each in sorted(own, key=lambda t: float(t.get(name)))]
        return np.poly1d(np.polyfit(sorted(map(float, rules)), values, 1))

    def _values(self, places):
        return np.column_stack(
            [axis(each) for axis, each in zip(self._axes, np.array(places, float).T, strict=True)]
        )

    def line(self, model):
        (path,) = self._svg.findall(f"path[@stroke-linejoin][@stroke='{self._colors[model]}']")
        return self._values(re.findall(r"[ML]([\d.]+) ([\d.]+)", path.get("d")))

    def dots(self, model):
        circles = self._svg.findall(f"circle[@fill='{self._colors[model]}']")
        return self._values([(each.get("cx"), each.get("cy")) for each in circles])


def farthest(points, line):
    """The largest distance from any of the points to the line."""
    offsets, steps = points[:, None] - line[:-1], np.diff(line, axis=0)
    along = ((offsets * steps).sum(axis=2) / (steps**2).sum(axis=1).clip(1e-30)).clip(0, 1)
    return np.linalg.norm(offsets - along[..., None] * steps, axis=2).min(axis=1).max()


def assert_same_line(drawn, expected):
    assert farthest(drawn, expected) < ROUNDING
    assert farthest(expected, drawn) < ROUNDING


@pytest.fixture(scope="module")
def log():
    """Few enough positives for each to be drawn. Scores tie, and none is on the edge of a bin."""
    return scored(n=300).drop("fold").with_columns(score=((pl.col("score") * 50).floor() + 0.5) / 50)


@pytest.fixture(scope="module", params=[None, "w"])
def drawn(request, log):
    """The page, and each model's truth and scores. Weights are whole, so that rows can stand for them."""
    log = log.with_columns(w=1 + 2 * pl.col("w") if request.param else 1)
    page = evaluate(log, score="score", weight=request.param).report().to_html()
    return page, {
        model: [np.repeat(rows[name].to_numpy(), rows["w"].cast(int)) for name in ("y_true", "score")]
        for (model,), rows in log.partition_by("model", as_dict=True).items()
    }


def test_the_roc_curve(drawn):
    page, models = drawn
    chart = Chart(page, say("curves.roc"))
    assert (chart.x_title, chart.y_title) == (say("curves.fpr"), say("curves.recall"))
    for model, cases in models.items():
        fpr, recall, _ = roc_curve(*cases)
        assert_same_line(chart.line(model), np.column_stack([fpr, recall]))


def test_the_precision_recall_curve(drawn):
    page, models = drawn
    chart = Chart(page, say("curves.pr"))
    assert (chart.x_title, chart.y_title) == (say("curves.recall"), say("curves.precision"))
    for model, cases in models.items():
        precision, recall = (each[::-1] for each in precision_recall_curve(*cases)[:2])
        # Each gain in recall is a level step, at the precision where it ends.
        gains = np.flatnonzero(np.diff(recall))
        steps = [(recall[end], precision[at + 1]) for at in gains for end in (at, at + 1)]
        assert_same_line(chart.line(model), np.array(steps))


def test_the_calibration_curve(drawn):
    page, models = drawn
    chart = Chart(page, say("curves.calibration"))
    assert (chart.x_title, chart.y_title) == (say("curves.mean_score"), say("curves.rate"))
    for model, cases in models.items():
        # Each bin holds an equal part of the positives that the scores expect.
        (truth, scores), count = cases, len(chart.dots(model))
        assert 3 <= count <= 10
        ordered = np.sort(scores)
        edges = [ordered[ordered.cumsum() >= scores.sum() * at / count][0] for at in range(1, count)]
        bins = np.digitize(scores, edges)
        points = [(scores[bins == at].mean(), truth[bins == at].mean()) for at in range(count)]
        expected = pytest.approx(np.array(points), abs=ROUNDING)
        assert chart.line(model) == expected
        assert chart.dots(model) == expected
