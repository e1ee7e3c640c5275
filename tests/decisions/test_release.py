import json

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt
from scipy import stats
from sklearn.metrics import f1_score, recall_score

from evalframe import InputError, evaluate, from_matrix, load, merge
from tests.support.logs import scored, visits


def paired(both=0, fixed=0, broken=0, neither=0, **columns):
    """Of two even classes."""
    right = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [both, fixed, broken, neither], axis=0)
    y_true = np.arange(len(right)) % 2
    answers = {name: np.where(right[:, at], y_true, 1 - y_true) for at, name in enumerate(("new", "old"))}
    return pl.DataFrame({"y_true": y_true, **answers}).with_columns(
        **{k: pl.lit(v) for k, v in columns.items()}
    )


def checked(log, metrics="accuracy", margin=0.01, **options):
    return evaluate(log, prediction=["new", "old"], **options).check(
        "new", "old", metrics=metrics, margin=margin
    )


@pytest.mark.parametrize(
    ("counts", "outcome"),
    [
        ((9000, 300, 300, 400), "pass"),
        ((900, 60, 10, 30), "pass"),
        ((90_000, 1000, 1500, 7500), "pass"),
        ((900, 30, 30, 40), "unsure"),
        ((900, 25, 40, 35), "unsure"),
        ((98_000, 0, 990, 1010), "unsure"),
        ((900, 10, 60, 30), "fail"),
    ],
)
def test_outcomes(counts, outcome):
    check = checked(paired(*counts))
    assert (check.outcome, check.passed, bool(check)) == (outcome, outcome == "pass", outcome == "pass")
    assert (check.fixed, check.broken) == counts[1:3]
    assert (check.cases_needed or 0) > sum(counts) if outcome == "unsure" else check.cases_needed is None


@pytest.mark.parametrize("broken", [0, 1, 3, 10, 40])
def test_a_bound_on_few_broken_cases_is_as_sure_as_the_exact_one(broken):
    exact = stats.beta.ppf(0.95, broken + 1, 1000 - broken)
    assert exact <= -checked(paired(1000 - broken, 0, broken)).table["lower"].item() < 1.4 * exact


def test_a_few_right_answers_of_one_class_prove_nothing():
    assert checked({"y_true": [0] * 20, "new": [0] * 20, "old": [0] * 20}).outcome == "unsure"


def test_the_table_holds_the_metrics_as_logged():
    log = scored()
    evaluation = evaluate(log, id="id", score="score", by="region")
    table = evaluation.check("m1", "m0", metrics=["macro_f1", "recall"]).table
    assert " ".join(table.columns) == "region whole metric candidate baseline difference lower upper outcome"
    assert table["whole"].to_list() == [True] * 2 + [False] * 6
    for region, whole, metric, candidate, baseline, difference, lower, upper, _ in table.iter_rows():
        rows = log if whole else log.filter(region=region)
        options = {"average": "macro"} if metric == "macro_f1" else {}
        oracle = f1_score if options else recall_score
        expected = [
            oracle(*rows.filter(model=model)["y_true", "y_pred"], **options) for model in ("m1", "m0")
        ]
        assert [candidate, baseline, difference] == pytest.approx([*expected, expected[0] - expected[1]])
        assert lower < difference < upper
    assert evaluation.check("m1", "m0", by=[]).table.select("whole", "metric").rows() == [(True, "macro_f1")]


def test_lower_is_better_for_a_rate_of_errors():
    assert checked(paired(900, 10, 60, 30), "fpr").outcome == "fail"
    assert checked(paired(900, 60, 10, 30), "fpr").outcome == "pass"


def test_every_metric_must_pass():
    y_true = np.repeat([1, 0], [30, 5000])
    log = {"y_true": y_true, "new": y_true, "old": y_true}
    assert checked(log, ["accuracy", "recall"]).table["outcome"].to_list() == ["pass", "unsure"]
    assert checked(log, ["accuracy", "recall"]).outcome == "unsure"


def test_a_slice_fails_a_better_candidate_after_correction():
    def outcome(fixed, broken):
        sites = [paired(400, 30, 5, 10, site=f"s{at}") for at in range(19)]
        return checked(pl.concat([*sites, paired(400, fixed, broken, site="north")]), by="site")

    check = outcome(2, 30)
    assert (check.outcome, check.table.filter(outcome="fail")["site"].to_list()) == ("fail", ["north"])
    assert "site = north" in check.to_markdown()
    # McNemar's p is 0.013, which one slice in twenty would often show.
    assert outcome(2, 12).outcome == "pass"


def test_a_slice_that_one_model_lacks_is_unsure():
    log = scored().filter((pl.col("model") == "m0") | (pl.col("region") != "north"))
    check = evaluate(log, id="id", by="region").check("m0", "m1")
    assert check.table.filter(region="north").select("baseline", "outcome").row(0) == (None, "unsure")
    assert "do not share all their cases" in str(check)


def test_a_slice_that_depends_on_the_model_is_not_judged():
    log = scored(n=4000, skills=[2]).with_columns(band=pl.col("id") % 2 == 0)
    moved = log.with_columns(
        model=pl.lit("new"), band=pl.col("band") | (pl.col("y_true") != pl.col("y_pred"))
    )
    check = evaluate(pl.concat([log, moved]), id="id", by="band").check("new", "m0")
    assert (check.outcome, check.table["outcome"][1:].to_list()) == ("pass", ["unsure"] * 2)
    assert "not judged" in str(check)


def test_a_range_stays_possible():
    check = checked(paired(100).with_columns(user=pl.int_range(100) // 50), cluster="user")
    assert check.table.select("lower", "upper").row(0) == (-1, 1)


def test_clusters_and_copies_prove_less():
    log = paired(900, 30, 30, 40).with_row_index("user")
    copied = pl.concat([log] * 20)
    assert checked(copied, cluster=None).passed
    assert checked(copied, cluster="user").outcome == "unsure"
    assert "new clusters" in str(checked(copied, cluster="user"))


def test_weights_count():
    log = pl.concat([paired(9000, 400, 0, 400, w=1.0), paired(0, 0, 200, w=10.0)])
    assert (checked(log).outcome, checked(log, weight="w").outcome) == ("pass", "fail")


def test_models_on_unlike_cases_are_unsure():
    matrices = {"new": [[38_000, 2000], [3000, 17_000]], "old": [[55_000, 3000], [300, 1700]]}
    for pair in (("new", "old"), ("old", "new")):
        check = from_matrix(matrices, rows="truth").check(*pair)
        assert (check.outcome, check.fixed, check.cases_needed) == ("unsure", None, None)
        assert "different cases" in check.to_markdown()


def test_a_candidate_cannot_pass_by_skipping_its_errors():
    log = paired(18_000, 300, 700, 1000).with_columns(
        new=pl.when((pl.col("new") == pl.col("y_true")) | (pl.int_range(pl.len()) % 4 > 0)).then("new")
    )
    assert checked(log, margin=0.015, missing="drop").outcome == "unsure"


def test_scores_alone_are_checked_on_their_ranking():
    evaluation = evaluate(scored().with_columns(pl.col("score") * 9).drop("y_pred"), score="score", id="id")
    check = evaluation.check("m1", "m0")
    assert (check.outcome, check.table["metric"].item(), check.fixed) == ("fail", "average_precision", None)


def test_saved_shards_give_the_same_check(tmp_path):
    log, options = visits(), {"id": "id", "cluster": "patient", "by": "region"}
    merge(evaluate(log.filter(pl.col("id") % 2 == at), **options) for at in (0, 1)).save(tmp_path / "all")
    assert (
        load(tmp_path / "all").check("m0", "m1").to_markdown()
        == evaluate(log, **options).check("m0", "m1").to_markdown()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"candidate": "m2"}, "no model 'm2'"),
        ({"candidate": "m0"}, "both the candidate and the baseline"),
        ({"margin": 2}, "One point is 0.01"),
        ({"margin": -0.01}, "0 or more"),
        ({"margin": float("nan")}, "0 or more"),
        ({"metrics": "ece"}, "no test for noise"),
        ({"by": "nowhere"}, "no slice"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(scored(), score="score", fold=None).check(
            **{"candidate": "m1", "baseline": "m0"} | arguments
        )


def test_a_slice_named_like_a_column_is_refused_by_the_check_alone():
    evaluation = evaluate(paired(90, 5, 5, outcome="a"), prediction=["new", "old"], by="outcome")
    assert evaluation.summary().height == 2
    with pytest.raises(InputError, match=r'by=\{"outcome": "outcome_slice"\}'):
        evaluation.check("new", "old")


def test_json():
    found = json.loads(checked(paired(900, 30, 30, 40)).to_json())
    keys = "evalframe candidate baseline margin outcome passed fixed broken cases_needed text table"
    assert list(found) == keys.split()
    assert (found["outcome"], found["table"][0]["candidate"]) == ("unsure", 0.93)


@pytest.mark.parametrize(
    "name",
    [
        *("<img src=x onerror=a()>", "a|b", "[x](http://e.com)", "**b** _i_ `c`", "# h", "- item", "1. one"),
        *(
            "@team #12 :tada:",
            "a\\|b\\",
            "&amp; ~~s~~ $x$",
            "www.e.com",
            "me@e.com",
            "![](x)",
            "> q",
            "__a_b__",
        ),
    ],
)
def test_markdown_keeps_names_as_text(name):
    log = pl.concat([paired(400, 2, 40, site=name), paired(4000, 100, 5, site="other")]).rename({"new": name})
    for candidate in (name, "old"):
        check = evaluate(log, prediction=[name, "old"], by="site").check(
            candidate, {name: "old", "old": name}[candidate]
        )
        tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(check.to_markdown())
        assert {each.tag for each in tokens} <= {"", "h3", "p", "table", "thead", "tbody", "tr", "th", "td"}
        inline = [each.children for each in tokens if each.type == "inline"]
        assert {part.type for own in inline for part in own} <= {
            "text",
            "code_inline",
            "strong_open",
            "strong_close",
        }
        shown = ["".join(part.content for part in own) for own in inline]
        assert name in shown
        assert f"site = {name if candidate == name else 'other'}" in shown
        plain = "".join(part.content for own in inline for part in own if part.type == "text")
        assert not any(mark in plain for mark in ("@team", "#12", ":tada:", "://", "www.", "@e"))


@pytest.mark.parametrize(("caught", "outcome"), [(81_000, "unsure"), (54_000, "fail")])
def test_a_drop_fails_unless_a_slightly_different_mix_explains_it(caught, outcome):
    """With a tenth fewer positives, the same rates give a precision of 0.471 for 0.5."""
    matrices = {
        "old": [[810_000, 90_000], [10_000, 90_000]],
        "new": [[819_000, 91_000], [90_000 - caught, caught]],
    }
    assert from_matrix(matrices, rows="truth").check("new", "old", metrics="precision").outcome == outcome


@pytest.mark.parametrize(("metric", "largest_loss"), [("brier", 1), ("log_loss", 13)])
def test_one_changed_case_of_a_rare_class_moves_a_mean_loss_by_its_share_of_all(metric, largest_loss):
    rng, size = np.random.default_rng(0), 100_000
    chance = 1 / (1 + np.exp(9 - 1.5 * rng.normal(size=size)))
    evaluation = evaluate(rng.random(size) < chance, score={"old": chance, "new": 1.5 * chance})
    check = evaluation.check("new", "old", metrics=metric)
    plain = evaluation.compare(baseline="old", metrics=metric, level=0.9)["upper"].item()
    assert check.passed
    assert 1 / size < check.table["upper"].item() - plain < 1.51 * largest_loss / size
