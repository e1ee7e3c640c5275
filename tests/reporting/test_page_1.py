"""Page 1 ends in a decision, in every format."""

import re
from typing import get_args

import polars as pl
import pytest
from markdown_it import MarkdownIt

from evalframe import evaluate, from_matrix
from evalframe.decisions.verdict import Kind
from evalframe.jobs.mail import email_of
from scripts import scenes
from tests.support.logs import binary, scored
from tests.support.reports import words

STEPS = {
    "best": ("balanced", r"Put cnn into use as it is\."),
    "probably_best": (
        "as-logged",
        r"Put logistic_balanced into use as it is\. .* for about 31 in 100\.",
    ),
    "only_model": ("one-model", "If these errors are acceptable, use the model"),
    "too_close": (
        "seeds",
        r"new is the better bet for now: .* ahead, or .* behind\. Do not wait for more data",
    ),
    "equivalent": ("equivalent", "Choose on cost or speed"),
    "too_few": ("one-row", "Label at least 10 more cases"),
    "no_skill": ("coin-flip", "Do not ship coin"),
    "not_comparable": ("not-comparable", "Score both on the same cases"),
}


@pytest.mark.parametrize("kind", get_args(Kind))
def test_every_kind_of_verdict_ends_with_a_next_step(scene, kind):
    name, step = STEPS[kind]
    report = scene(name)
    assert report.verdict.kind == kind
    assert re.match(f"Next step: {step}", report.to_text().splitlines()[-1])
    assert re.match(rf"\*\*Next step:\*\* {step}", report.to_markdown().splitlines()[-1])
    assert re.search(f"Next step</b><p>{step}[^<]*</p></div>\\s*</section>", report.to_html())


def test_a_lead_that_comes_from_silence_leaves_a_choice(scene):
    assert "Next step: Decide what an unanswered case costs" in scene("abstentions").to_text()


def test_a_close_call_names_the_cutoffs_at_which_either_will_do(scene):
    step = scene("digits").to_text().splitlines()[-1]
    assert (
        "That holds for logistic_balanced (as logged), forest (cut-off 0.12) and logistic (cut-off " in step
    )
    assert "That holds" not in scene("seeds").to_text()


def test_only_a_class_that_is_weak_beyond_noise_is_to_be_looked_at(scene):
    assert "Look first at “moderate”" in scene("ordinal").to_text()
    assert "Look first" not in scene("balanced").to_text()


@pytest.mark.parametrize(("name", "is_flat"), [("digits", True), ("equivalent", False), ("ordinal", False)])
def test_a_chart_says_that_accuracy_hides_a_gap_only_if_it_does(scene, name, is_flat):
    assert ("barely tells them apart" in scene(name).to_html()) == is_flat


def test_a_guess_says_whose_cases_it_is_of_when_those_differ(scene):
    text = scene("not-comparable").to_text()
    assert "is 97.0% accurate (on the cases of field)" in text
    assert re.search(r"Always “fine” \(on the cases of lab\) .* 70\.0%", text)


def test_the_most_accurate_model_is_so_as_logged(scene):
    text = scene("30-models").to_text()
    assert "run 27 (92.8% as logged), misses 109 of 309. Macro F1 prefers run 29 (cut-off 0.55)." in text


def test_a_close_call_that_trades_misses_for_false_alarms_is_no_toss_up(scene):
    assert "Next step: One catches far more and pays in false alarms" in scene("worked-imbalanced").to_text()
    assert re.search(
        r"run 29 is not shown to beat run \d+, .* \d+ of the 30 models may be the best",
        scene("30-models").to_text(),
    )


def test_a_model_that_wins_each_of_a_few_folds_is_preferred_for_now():
    verdict = evaluate(scored(n=900, skills=(2.0, 1.4), folds=3, seed=1)).verdict()
    assert verdict.kind == "too_close"
    assert "Prefer m0 for now: it won all 3 folds" in verdict.message


def test_good_scores_do_not_vouch_for_the_logged_answers():
    log = scored().with_columns(y_pred=pl.col("y_pred") * (pl.col("model") == "m1"))
    step = evaluate(log, score="score", id="id").report(rank_by="roc_auc").to_text().splitlines()[-1]
    assert re.match(r"Next step: Use the scores of m0, but .* With its cut-off at .* against 0 with 0", step)


def test_a_leader_on_shared_cases_is_shown_to_lead_there():
    own = pl.concat([binary(95, 5, 10, 290), binary(80, 70, 200, 250)]).with_row_index("id")
    rival = binary(75, 25, 50, 250).with_row_index("id")
    text = evaluate({"a": own, "b": rival}, id="id").report(rank_by="accuracy").to_text()
    assert "rests on the 400 that a and b share, where accuracy is 0.962 against 0.812" in text
    assert "beats b if a miss costs" not in text


def test_the_guess_that_wins_is_in_the_table():
    text = evaluate(binary(80, 20, 50, 450)).report(miss_cost=100).to_text()
    assert "Always answering “1” is cheaper than the model" in text
    assert re.search(r"Always “1” +100 +0 +500 +16\.7% +500\n", text)


def test_a_figure_at_a_moved_cutoff_says_so_in_headings_and_ranges(scene):
    text = words(scene("2000-slices"))
    assert "The macro F1 of new (cut-off 0.6) runs from" in text
    assert "catch rate of new (cut-off 0.6) could be" in text


def test_an_email_has_the_next_step_too(scene):
    assert "Choose on cost or speed" in email_of(scene("equivalent"), "").html


def test_the_next_step_counts_what_is_flagged_and_what_is_lacking():
    assert "answer “1” for about 2 in 1,000" in evaluate(binary(15, 5, 5, 9975)).report().to_text()
    assert "Label at least 4 more cases of “1”" in evaluate(binary(4, 2, 5, 500)).report().to_text()


@pytest.mark.parametrize(
    ("matrices", "heading"),
    [
        ([[[90, 0], [1, 3]], [[87, 3], [1, 3]]], "too few cases to tell"),
        ([[[500, 500], [510, 490]], [[300, 700], [800, 200]]], "not shown to beat a guess"),
    ],
)
def test_a_lead_is_not_called_real_when_there_is_no_verdict(matrices, heading):
    assert heading in words(from_matrix(dict(zip("ab", matrices, strict=True)), rows="truth").report())


def test_a_sentence_says_which_of_its_figures_are_at_a_moved_cutoff():
    log = scored(n=4000, skills=(3.0, 2.5), share=0.05).with_columns(
        y_pred=(pl.col("score") >= pl.when(model="m0").then(0.999).otherwise(0.55)) * 1
    )
    evaluation = evaluate(log, score="score", id="id")
    (message,) = (
        each.message for each in evaluation.findings(miss_cost=20) if each.code == "accuracy_misranks"
    )
    assert re.fullmatch(
        r"m1 is the most accurate \(.*% as logged\), but .* m0 \(cut-off .*\): .* \(cut-off .*\)\.",
        message,
    )


def test_with_many_classes_the_table_leads_with_the_ranking_metric(scene):
    lines = scene("balanced").to_markdown().split("side by side**")[1].splitlines()
    head, _, *rows = ([cell.strip(" *") for cell in line.split("|")[1:-1]] for line in lines if "|" in line)
    assert head == ["Model", "Macro F1", "Accuracy", "Weakest class"]
    assert [float(row[1]) for row in rows] == sorted((float(row[1]) for row in rows), reverse=True)


def test_markdown_keeps_labels_as_text(scene, tmp_path):
    scene("markup").save(tmp_path / "report.md")
    tokens = MarkdownIt().enable("table").parse((tmp_path / "report.md").read_text(encoding="utf-8"))
    inline = [child for each in tokens for child in each.children or ()]
    assert not [each for each in (*tokens, *inline) if each.type.startswith(("html", "link", "image"))]
    assert all(text in "".join(each.content for each in inline) for text in scenes.MARKUP)
    assert sum(each.type == "table_open" for each in tokens) == 2


def test_control_characters_show():
    labels = ["a\tb", "a\x00b", "a\u200bb", "a\u202eb"]
    report = evaluate(
        {"y_true": labels * 20, "y_pred": labels[::-1] * 20}, allow="labels_look_alike"
    ).report()
    assert all(shown in words(report) for shown in (r"a\tb", r"a\x00b", r"a\u200bb", r"a\u202eb"))
    assert not re.search("[\t\x00\u200b\u202e]", report.to_html() + "".join(report.figures().values()))


def test_figures_are_named_for_what_they_show(scene):
    figures = scene("digits").figures()
    assert {"front", "lead", "matrix", "matrix_2", "roc", "precision_recall", "calibration"} <= figures.keys()
    assert "<title>ROC curve</title>" in figures["roc"]


def test_a_model_without_skill_is_set_beside_a_guess_on_one_metric_whatever_ranks_it():
    matrices = {"a": [[100, 900], [100, 900]], "b": [[500, 500], [500, 500]]}
    text = from_matrix(matrices, rows="truth", positive=1).report(rank_by="recall").to_text()
    assert "The balanced accuracy of a is 0.500, and any guess gets 0.500" in text


def test_a_grid_point_has_one_short_name_and_a_key_to_its_full_one(scene):
    report = scene("grid")
    depth, rate = re.findall(r"[\d.]+", report.verdict.model)[:2]
    assert f"md={depth} lr={rate} is short for {report.verdict.model}." in report.to_text()
    assert report.to_text().count("max_depth") == 1
    assert "subsample" not in "".join(report.figures().values())
    assert f"{len(report.verdict.contenders)} of the 32 models may be the best" in words(report)


def test_names_renames_a_model_in_the_report_alone():
    report = evaluate(scored(skills=(3.0, 1.0)), id="id").report(names={"m0": "Champion"})
    assert "Use Champion" in report.to_text()
    assert "m0" not in report.to_text()
    assert report.verdict.model == "m0"


@pytest.mark.parametrize(
    ("models", "names", "shown"),
    [
        (
            ("a", "b"),
            {"a": "Champion: boosting, depth=4", "b": "Challenger: a neural network, depth=9"},
            "“Champion: boosting, depth=4”",
        ),
        (("llama3:8b", "mistral:7b-instruct-v0.2-q4_K_M"), {}, "llama3:8b"),
        (("prompt=step by step, temperature=0", "prompt=be brief, temperature=0"), {}, "p=step by step"),
        (
            ("mlp(layer_sizes=(100, 50), alpha=0.01)", "mlp(layer_sizes=(9,), alpha=1)"),
            {},
            "mlp ls=(100, 50) a=0.01",
        ),
        ((str({"svc__C": 1, "svc__kernel": "rbf"}), str({"svc__C": 1, "svc__kernel": "poly"})), {}, "k=rbf"),
    ],
)
def test_only_settings_are_abbreviated_and_each_value_stays_whole(models, names, shown):
    matrices = dict(zip(models, ([[90, 10], [10, 90]], [[70, 30], [30, 70]]), strict=True))
    assert f"Use {shown}\n" in from_matrix(matrices, rows="truth").report(names=names).to_text()


@pytest.mark.parametrize(("logged", "comes_first"), [(0.9, True), (0.3, False)])
def test_a_close_call_starts_with_a_cutoff_that_gains_more_than_the_lead(logged, comes_first):
    log = scored(2000, skills=(2.0, 2.0), seed=1).with_columns(y_pred=(pl.col("score") > logged) * 1)
    report = evaluate(log, score="score", id="id").report()
    assert report.verdict.kind == "too_close"
    assert ("Next step: Move the cut-off first" in report.to_text()) == comes_first
