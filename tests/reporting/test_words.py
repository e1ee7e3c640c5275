"""What the report says."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalframe import InputError, evaluate
from evalframe.language.shortening import shorten, telling_apart
from scripts import scenes
from tests.support.logs import binary, grouped_logs, scored, worked
from tests.support.marks import slow
from tests.support.reports import words


def test_the_imbalanced_example_shows_both_sides():
    text = worked("imbalanced").report().to_text()
    assert "Always answering A is 96.9% accurate" in text
    assert "model 1 (96.4%), is no better than that and never finds B, C or D" in text
    assert "Macro F1 prefers model 2, which pays with 300 false alarms" in text


def test_balanced_data_gets_no_lecture():
    report = worked("four_classes").report()
    assert "misleads" not in words(report)
    assert "fair summary" in report.to_text()
    assert report.headline == "The model gets 79% right, and is weakest on B"


def test_page_1_of_the_digits(reference_logs):
    path = reference_logs / "digits_cv.csv"
    text = evaluate(path, positive="eight", score="y_score", id="sample_id").report(miss_cost=10).to_text()
    for sentence in (
        "Use forest, with its cut-off lowered to 0.11",
        "4 models, the same 1,683 cases; 60 (3.6%) are “eight”",
        "about 55 of 60, with about 53 false alarms; logreg_balanced (as logged) catches 55 of 60, with 125",
        "logreg (98.2% as logged), misses 24 of 60",
        "82% to 96%",
        "As logged, forest misses 44",
    ):
        assert sentence in text
    assert "if a miss costs less than 6.2 false alarms" in evaluate(path, positive="eight").report().to_text()


def test_sections_appear_when_the_log_supports_them():
    def topics(evaluation):
        return re.findall(r'<p class="topic">(.*?)</p>', evaluation.report().to_html())

    assert topics(evaluate(binary(40, 10, 10, 50))) == ["Metrics", "Classes", "Method"]
    assert topics(evaluate(binary(40, 10, 10, 40))) == ["Prevalence", "Metrics", "Classes", "Method"]
    assert topics(evaluate(scored(share=0.1), score="score", by="region")) == [
        *("Why accuracy misleads", "Is the lead real?", "Metrics", "Folds"),
        *("Classes", "Cut-off", "Slices", "Method"),
    ]


def test_caveats_are_stated():
    assert "approximate" in evaluate(scored(), score="score", score_bins=True).report().to_text()
    assert "optimistic" in words(evaluate(scored(), score="score", fold=None).report())
    assert "(never predicted)" in words(evaluate(binary(0, 10, 0, 90)).report())
    both = words(evaluate(scored(), id="id").report())
    assert ("600 paired cases" in both, "Nadeau-Bengio" in both) == (True, True)


def test_the_same_log_gives_the_same_html():
    log, options = scored(), {"score": "score", "id": "id", "by": "region", "weight": "w"}
    assert (
        evaluate(log, **options).report().to_html() == evaluate(log.reverse(), **options).report().to_html()
    )


@pytest.mark.filterwarnings("ignore::evalframe.EvalframeWarning")
@pytest.mark.parametrize(
    "options",
    [slow({}), slow({"weight": "w"}), {"score": "score"}, slow({"score": "score", "prediction": None})],
)
@given(st.one_of(grouped_logs(), grouped_logs(2)), st.sampled_from([None, 5]))
def test_any_log_renders(options, log, miss_cost):
    report = evaluate(
        log,
        labels=range(4 if log["y_true", "y_pred"].to_numpy().max() > 1 else 2),
        positive=1,
        by="times",
        **options,
    ).report(miss_cost=miss_cost)
    assert not re.search(
        r"\b(nan|inf|None)\b", re.sub("<style>.*?</style>", "", report.to_html(), flags=re.S)
    )
    assert json.loads(report.to_json())["verdict"]["kind"] == report.verdict.kind


def test_an_unknown_suffix(tmp_path):
    with pytest.raises(InputError, match=r"\.html, \.pdf, \.json"):
        evaluate(binary(1, 1, 1, 1)).report(tmp_path / "report.docx")


@pytest.mark.parametrize(
    "settings", [("lr-3e-4", "lr-1e-2"), ("a/" + "x" * 60 + "/1", "a/" + "x" * 60 + "/2")]
)
def test_long_names_that_differ_in_the_middle_are_told_apart(settings):
    names = [
        f"runs/2026/sweep-of-the-fraud-model/{each}/checkpoints/best-by-validation-loss/final"
        for each in settings
    ]
    truth = np.arange(400) % 2
    log = {"y_true": truth, names[0]: truth, names[1]: truth ^ (np.arange(400) < 120)}
    evaluation = evaluate(log, prediction=names)
    for text in (evaluation.verdict().message, evaluation.report().to_html()):
        assert all(each[-4:] in text for each in settings)
        assert "runs/2026/sweep-of-th…" not in text


@given(
    st.lists(st.text("ab/", min_size=1, max_size=80), unique=True, max_size=8), st.sampled_from([16, 24, 36])
)
def test_no_two_names_are_shortened_alike(middles, width):
    names = ["start" * 9 + middle + "end" * 9 for middle in middles]
    with telling_apart(names):
        short = {shorten(name, width) for name in names}
    assert len(short) == len(names)
    assert all(len(each) <= width for each in short)


@pytest.mark.parametrize("name", scenes.SCENES)
def test_the_manual_gives_each_findings_severity_and_evidence(scene, name):
    page = (scenes.PROJECT / "docs/accuracy.md").read_text(encoding="utf-8")
    for each in scene(name)._subject.findings:
        assert re.search(rf"`{each.code}` \| {each.severity} \|.*\| `{' '.join(each.evidence)}` \|", page)
