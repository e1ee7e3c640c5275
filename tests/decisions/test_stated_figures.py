"""The figures that findings and verdicts state, on logs small enough to count by hand."""

import re

import polars as pl
import pytest
from sklearn.metrics import hamming_loss

from evalframe import InputError, evaluate, from_matrix
from tests.support.logs import binary, scored


def found(evaluation, code, **criteria):
    return [each for each in evaluation.findings(**criteria) if each.code == code]


def with_ids(log):
    return log.with_row_index("id")


def test_a_weak_slice_gives_the_counts_of_one_repeat():
    once = pl.concat([binary(40, 60, 10, 190, site="x"), binary(180, 20, 20, 380, site="y")])
    log = pl.concat(once.with_columns(repeat=at) for at in range(2))
    (finding,) = found(evaluate(log, by="site"), "weak_slice")
    expected = {"right": 40, "cases": 100, "rate": 0.4, "elsewhere": 0.9, "errors": 60, "expected": 10}
    assert {name: finding.evidence[name] for name in expected} == pytest.approx(expected)


def test_shares_of_dropped_rows_and_of_the_rarest_class():
    evaluation = evaluate(
        pl.concat([binary(10, 5, 5, 130), binary(50, 0, 0, 0, y_pred=None)], how="vertical_relaxed"),
        missing="drop",
    )
    assert "50 rows (25.0%)" in found(evaluation, "rows_dropped")[0].message
    assert found(evaluation, "imbalanced")[0].evidence == {
        "majority_share": 0.9,
        "rarest": 1,
        "rarest_share": 0.1,
    }
    assert found(evaluation, "few_examples")[0].message.startswith("“1” has only 15 cases")


def test_a_class_that_some_folds_lack_is_of_the_models_that_lack_it():
    whole = pl.concat(binary(1, 1, 1, 1, fold=at) for at in range(5))
    gappy = whole.filter((pl.col("y_true") == 0) | (pl.col("fold") < 3))
    for logs, model in (({"a": whole, "b": gappy}, "b"), ({"a": gappy, "b": gappy}, None)):
        (finding,) = found(evaluate(logs), "fold_missing_class")
        assert (finding.model, finding.group, finding.evidence) == (
            model,
            {"fold": 3},
            {"missing_from": 2, "folds": 5},
        )


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"0": 50, "1": 20, "2": 30}, "different mixes"),
        ({"0": 100, "1": 60, "2": 40}, "200 cases and a on 100"),
        ({"0": 50, "1": 30, "2": 20}, None),
    ],
    ids=str,
)
def test_how_test_sets_differ(other, words):
    truths = {"a": {"0": 50, "1": 30, "2": 20}, "b": other}
    logs = {
        name: {"y_true": [*own], "y_pred": [*own], "times": [*own.values()]} for name, own in truths.items()
    }
    messages = [each.message for each in found(evaluate(logs, count="times"), "different_test_sets")]
    assert [words in each for each in messages] == [True] * bool(words)


def test_hamming_loss_counts_missed_and_wrong_tags():
    log = {"y_true": [["a"], ["b"], ["a", "b"], []] * 5, "y_pred": [["b"], ["b"], ["a"], ["a"]] * 5}
    (finding,) = found(evaluate(log), "no_better_than_no_tags")
    expected = hamming_loss([[1, 0], [0, 1], [1, 1], [0, 0]], [[0, 1], [0, 1], [1, 0], [1, 0]])
    assert finding.evidence == {"hamming_loss": expected, "without_tags": 0.5}


def test_a_lead_by_silence_gives_the_share_of_blanks_and_of_answers_that_are_no_class():
    truth = ["x", "y"] * 500
    careful, eager = ([*wrong, *truth[300:]] for wrong in ([None] * 200 + ["pass"] * 100, ["y", "x"] * 150))
    verdict = evaluate(
        {"y_true": truth, "a": careful, "b": eager}, prediction=["a", "b"], missing="abstain"
    ).verdict()
    assert "a names no class for 30.0% of the cases, against 0%" in verdict.message


def test_costs_are_totals_only_when_the_models_have_the_same_cases():
    a, b = with_ids(binary(90, 10, 20, 880)), with_ids(binary(50, 50, 40, 860))
    for logs, options, words in (
        ({"a": a, "b": b}, {"id": "id"}, "total cost of a is 70, against 290"),
        ({"a": a, "b": pl.concat([b, b])}, {}, "cost per case of a is 0.0700, against 0.290"),
        (
            {"a": a, "b": b.with_columns(id=pl.col("id") + 500 * (pl.col("id") >= 900).cast(pl.UInt32))},
            {"id": "id"},
            "cost per case of a is 0.0778, against 0.322 for b on the 900 cases",
        ),
    ):
        assert words in evaluate(logs, **options).verdict(miss_cost=5).message


def of_errors(cases, **errors):
    truth = pl.int_range(cases, eager=True) % 2
    answers = {name: (truth + (pl.int_range(cases, eager=True) < n)) % 2 for name, n in errors.items()}
    return evaluate({"y_true": truth, **answers}, prediction=list(errors))


@pytest.mark.parametrize(("more", "is_tiny"), [(19, True), (21, False)])
def test_a_lead_under_a_thousandth_is_called_tiny(more, is_tiny):
    message = of_errors(20_000, a=1000, b=1000 + more).verdict(rank_by="accuracy").message
    assert ("real but tiny: 0.00095" in message, "tiny" in message) == (is_tiny, is_tiny)


def test_an_equivalence_holds_for_every_rival_and_states_the_widest_end():
    evaluation = of_errors(2000, a=100, b=110, c=160)
    ends = evaluation.compare(baseline="a", metrics="accuracy")["lower"].abs()
    verdict = evaluation.verdict(rank_by="accuracy", margin=0.05)
    assert float(re.search(r"at most ([\d.]+),", verdict.message)[1]) == pytest.approx(ends.max(), abs=1e-3)
    assert (verdict.kind, evaluation.verdict(rank_by="accuracy", margin=0.02).kind) == ("equivalent", "best")


@pytest.mark.parametrize(
    ("blanks", "id", "is_said"), [(21, None, True), (19, None, False), (21, "id", False)]
)
def test_an_unpaired_lead_mentions_two_rows_in_a_hundred_that_were_dropped(blanks, id, is_said):
    blank = binary(0, 0, 0, blanks, y_pred=None)
    logs = {
        name: with_ids(pl.concat([blank, binary(hits, 300 - hits, 10, 690 - blanks)], how="vertical_relaxed"))
        for name, hits in (("a", 280), ("b", 150))
    }
    verdict = evaluate(logs, missing="drop", id=id).verdict()
    assert (
        verdict.kind,
        "2.1% of the rows were left out" in verdict.message,
        "left out" in verdict.message,
    ) == ("best", is_said, is_said)


def test_a_metric_of_one_class_needs_ten_cases_of_that_class():
    evaluation = from_matrix([[90, 5, 1], [5, 50, 1], [1, 1, 4]], rows="truth", positive=2)
    assert "4 more cases of “2”" in evaluation.verdict(rank_by="f1").message
    assert evaluation.verdict().kind == "only_model"
    few = from_matrix([[90, 1, 1], [1, 2, 0], [0, 1, 3]], rows="truth")
    assert "3 more cases outside the commonest class" in few.verdict().message


def test_folds_that_favour_the_rival_leave_a_lead_unconfirmed():
    """The rival wins narrowly in nineteen small folds, and loses heavily in one large one."""

    def log(large, small):
        folds = [binary(large, 3000 - large, 0, 3000, fold=0)]
        return with_ids(
            pl.concat([*folds, *(binary(small, 10 - small, 0, 10, fold=at) for at in range(1, 20))])
        )

    verdict = evaluate({"a": log(2900, 4), "b": log(2600, 9)}, id="id").verdict(rank_by="accuracy")
    assert (verdict.model, "probably" in verdict.message) == ("a", True)
    sure = evaluate({"a": log(2900, 9), "b": log(2600, 4)}, id="id").verdict(rank_by="accuracy")
    assert (sure.model, "probably" in sure.message) == ("a", False)


def test_one_model_that_abstains_keeps_every_cutoff_as_logged():
    log = scored(n=2000, skills=(3.0, 1.0)).with_columns(y_pred=(pl.col("score") > 0.95) * 1)
    silent = log.with_columns(y_pred=pl.when((pl.col("model") == "m0") | (pl.col("id") > 5)).then("y_pred"))
    moved = [evaluate(each, score="score", missing="abstain").verdict().threshold for each in (log, silent)]
    assert [each is not None for each in moved] == [True, False]


def test_a_margin_may_span_a_metric_that_runs_below_zero():
    evaluation = of_errors(200, a=10, b=12)
    assert evaluation.verdict(rank_by="mcc", margin=1.5).kind == "equivalent"
    with pytest.raises(InputError, match="runs from -1 to 1"):
        evaluation.verdict(rank_by="mcc", margin=2)
