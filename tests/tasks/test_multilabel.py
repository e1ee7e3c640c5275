import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer

from evalframe import InputError, evaluate, load, merge
from tests.support.jobs import Site
from tests.support.logs import TAGS, flags_of, tagged

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")

ROW = pl.int_range(pl.len())
SHAPES = {
    "truth": {
        "lists": {},
        "text": {"truth": "true_text", "separator": "|"},
        "columns": {"truth": flags_of("is")},
    },
    "answers": {
        "lists": {},
        "text": {"prediction": "said_text", "separator": "|"},
        "columns": {"prediction": flags_of("said")},
        "scores": {"prediction": None, "score": flags_of("p")},
    },
}


def expected(true, said, weights=None):
    values = {
        "accuracy": sk.accuracy_score(true, said, sample_weight=weights),
        "hamming_loss": sk.hamming_loss(true, said, sample_weight=weights),
    }
    return values | {
        f"{average}_f1": sk.f1_score(true, said, average=average, sample_weight=weights, zero_division=0)
        for average in ("micro", "macro", "weighted")
    }


def matrices(log):
    return [log.select(flags_of(kind).values()).to_numpy() for kind in ("is", "said")]


def assert_right(evaluation, log):
    for row in evaluation.summary(by=[]).to_dicts():
        own = log.filter(model=row["model"]) if log["model"].n_unique() > 1 else log
        wanted = {"n": own.height, **expected(*matrices(own))}
        assert {name: row[name] for name in wanted} == pytest.approx(wanted)


SOME_TAGS = st.lists(st.sampled_from(["a", "b", "c d", "고양이"]), max_size=4)


@given(
    st.lists(
        st.tuples(SOME_TAGS, SOME_TAGS, st.sampled_from([0.5, 1, 3]), st.integers(0, 1)),
        min_size=1,
        max_size=30,
    ),
    st.booleans(),
)
def test_values_equal_scikit_learns(rows, is_weighted):
    labels = ["never", "a", "b", "c d", "고양이"]
    log = pl.DataFrame(
        rows,
        {"y_true": pl.List(pl.String), "y_pred": pl.List(pl.String), "w": float, "fold": int},
        orient="row",
    )
    evaluation = evaluate(log, labels=labels, weight="w" if is_weighted else None)
    for row in evaluation.summary(by="fold").to_dicts():
        own = log.filter(fold=row.pop("fold"))
        true, said = (
            MultiLabelBinarizer(classes=labels).fit_transform(own[side].to_list())
            for side in ("y_true", "y_pred")
        )
        weights = own["w"].to_numpy() if is_weighted else None
        assert {name: value or 0 for name, value in row.items()} == pytest.approx(
            {"model": "model", "n": own.height, **expected(true, said, weights)}
        )
        counts = evaluation.per_class(by="fold").filter(fold=own["fold"][0])
        assert counts["label"].to_list() == labels
        oracle = sk.multilabel_confusion_matrix(true, said, sample_weight=weights).reshape(-1, 4)
        assert counts["tn", "fp", "fn", "tp"].to_numpy() == pytest.approx(oracle)


@pytest.mark.parametrize("truth", SHAPES["truth"])
@pytest.mark.parametrize("answers", SHAPES["answers"])
def test_any_shape_of_truth_goes_with_any_shape_of_answer(truth, answers):
    assert_right(evaluate(tagged(), id="id", **SHAPES["truth"][truth] | SHAPES["answers"][answers]), tagged())


def test_lists_as_people_hold_and_save_them(tmp_path):
    log = tagged(skills=[2])
    lists = log["y_true", "y_pred"].to_dict(as_series=False)
    log.write_ndjson(tmp_path / "log.jsonl")
    log.write_parquet(tmp_path / "log.parquet")
    sets = {name: list(map(set, column)) for name, column in lists.items()}
    for source in (lists, sets, pd.DataFrame(lists), log.to_pandas(), log.to_arrow(), *tmp_path.iterdir()):
        assert_right(evaluate(source), log)
    pd.DataFrame(lists).to_csv(tmp_path / "python.csv")
    pd.DataFrame(lists).map(json.dumps).to_csv(tmp_path / "json.csv")
    pd.DataFrame(lists).map(", ".join).to_csv(tmp_path / "plain.csv")
    for path in tmp_path.glob("*.csv"):
        evaluation = evaluate(path, separator=",")
        assert evaluation.labels == sorted(TAGS)
        assert_right(evaluation, log)


def test_columns_as_people_hold_and_save_them(tmp_path):
    log, options = tagged(skills=[2]), {"truth": flags_of("is"), "prediction": flags_of("said")}
    flags = log.select(pl.selectors.starts_with("is_", "said_").exclude("said_text"))
    for at, form in enumerate([flags, flags.cast(pl.Boolean), flags.cast(pl.Float32)]):
        form.write_csv(tmp_path / f"{at}.csv")
        assert_right(evaluate(form, **options), log)
        assert_right(evaluate(tmp_path / f"{at}.csv", **options), log)
    assert_right(evaluate(dict(zip(("y_true", "y_pred"), matrices(log), strict=True)), labels=TAGS), log)


def test_more_labels_than_one_number_has_bits():
    true, said = np.random.default_rng(0).random((2, 200, 130)) < 0.3
    chances = np.where(said, 0.9, 0.1)
    for answers in ({"prediction": "said"}, {"score": "chances"}):
        evaluation = evaluate(
            {"y_true": true, "said": said, "chances": chances}, labels=range(130), **answers
        )
        assert evaluation.summary().row(0)[2:7] == pytest.approx(tuple(expected(true, said).values()))


def test_scores_and_each_labels_cutoff():
    log = tagged(skills=[2])
    true, scores = (log.select(flags_of(kind).values()).to_numpy() for kind in ("is", "p"))
    evaluation = evaluate(log, score=flags_of("p"), fold=None)
    for average in ("macro", "micro", "weighted"):
        found = evaluation.summary(metrics=[f"{average}_roc_auc", f"{average}_average_precision"]).row(0)[2:]
        assert found == pytest.approx(
            [each(true, scores, average=average) for each in (sk.roc_auc_score, sk.average_precision_score)]
        )
    best = evaluation.best_threshold()
    assert best.columns[:3] == ["model", "label", "threshold"]
    for at, row in enumerate(best.to_dicts()):
        precision, recall, _ = sk.precision_recall_curve(true[:, at], scores[:, at])
        reached = sk.f1_score(true[:, at], scores[:, at] >= row["threshold"])
        assert reached == pytest.approx(np.max(2 * precision * recall / (precision + recall + 1e-300)))
    cuts = dict(best["label", "threshold"].rows())
    again = evaluate(log, prediction=None, score=flags_of("p"), threshold=cuts).per_class()
    assert_frame_equal(again["label", "tp", "fp"], best["label", "tp", "fp"])


def test_held_out_cutoffs_are_those_of_each_label_alone():
    log = tagged()
    best = evaluate(log, score=flags_of("p")).best_threshold(miss_cost=5)
    assert best["held_out"].all()
    for tag in TAGS:
        alone = evaluate(log, truth=f"is_{tag}", prediction=f"said_{tag}", score=f"p_{tag}")
        assert_frame_equal(best.filter(label=tag).drop("label"), alone.best_threshold(miss_cost=5))


def test_copies_of_one_label_prove_no_more_than_it_does():
    log = tagged().with_columns(
        pl.when(pl.col(f"{kind}_cat") == 1).then(TAGS).otherwise([]).alias(side)
        for kind, side in (("is", "y_true"), ("said", "y_pred"))
    )
    copies, alone = evaluate(log, id="id"), evaluate(log, id="id", truth="is_cat", prediction="said_cat")
    found, wanted = copies.intervals(metrics="micro_f1"), alone.intervals(metrics="f1")
    assert (found["upper"] - found["lower"]).to_list() == pytest.approx(
        (wanted["upper"] - wanted["lower"]).to_list(), rel=0.1
    )


def test_exact_match_is_tested_on_paired_cases():
    log = tagged()
    first, second = (np.all(np.equal(*matrices(part)), axis=1) for part in log.partition_by("model"))
    counts = int((first & ~second).sum()), int((second & ~first).sum())
    shuffled = log.with_columns(pl.when(model="m1").then(pl.col("y_true").list.reverse()).otherwise("y_true"))
    evaluation = evaluate(shuffled, id="id")
    assert evaluation.compare(metrics="accuracy")["p_value"].item() == pytest.approx(
        stats.binomtest(counts[0], sum(counts)).pvalue
    )
    check = evaluation.check("m1", "m0")
    assert (check.outcome, check.broken, check.fixed) == ("fail", *counts)
    with pytest.raises(InputError, match="truth differs"):
        evaluate(
            log.with_columns(pl.when(model="m1").then(pl.col("y_true").list.head(1)).otherwise("y_true")),
            id="id",
        )


def test_the_verdict_and_its_costs():
    log = tagged()
    evaluation = evaluate(log, id="id", score=flags_of("p"))
    for options in (
        {},
        {"rank_by": "micro_f1"},
        {"rank_by": "macro_roc_auc"},
        {"rank_by": "accuracy"},
        {"miss_cost": 4},
    ):
        verdict = evaluation.verdict(**options)
        assert (verdict.kind, verdict.model, verdict.threshold) == ("best", "m0", None), options
    true, said = matrices(log.filter(model="m0"))
    assert f"{4 * (true > said).sum() + (said > true).sum():,}" in verdict.message


def test_never_tagging_is_no_skill_and_the_report_says_why():
    silent = tagged(skills=[2]).with_columns(y_pred=pl.col("y_pred").list.head(0))
    assert evaluate(silent).verdict(rank_by="hamming_loss").kind == "no_skill"
    assert "no_better_than_no_tags" in {each.code for each in evaluate(silent).findings()}
    report, share = (
        evaluate(tagged(), id="id", score=flags_of("p"), by="region").report(),
        matrices(tagged())[0].mean(),
    )
    assert f"Never tagging anything gets {1 - share:.1%}" in report.to_text()
    assert "Why Hamming loss misleads" in report.to_html()


def test_invented_tags_count_against_a_model():
    clean = tagged(skills=[3])
    junk = clean.with_columns(y_pred=pl.col("y_true").list.concat(pl.lit(["x", "y"])))
    evaluation = evaluate({"junk": junk, "clean": clean}, id="id")
    assert (evaluation.verdict().model, evaluation.check("junk", "clean").outcome) == ("clean", "fail")
    assert [
        (each.model, each.evidence["answers"])
        for each in evaluation.findings()
        if each.code == "tags_invented"
    ] == [("junk", 1200)]


def test_one_label_borrows_no_skill_from_the_others():
    log = tagged(skills=[5]).with_columns(said_cat=1)
    assert (
        evaluate(log, prediction=flags_of("said"), positive="cat").verdict(rank_by="recall").kind
        == "no_skill"
    )


def test_an_undefined_ratio_leaves_its_average_undefined():
    logs = {"good": tagged(skills=[3]), "spam": tagged(skills=[3]).with_columns(said_cat=1)}
    evaluation = evaluate(logs, prediction=flags_of("said"))
    assert evaluation.summary(metrics=["macro_lr_negative", "weighted_lr_negative"]).row(1)[2:] == (
        None,
        None,
    )
    with pytest.raises(InputError, match="divides by 0 for 'spam'"):
        evaluation.verdict(rank_by="macro_lr_negative")


def test_a_weighted_label_without_errors_still_has_a_range():
    log = {"y_true": [["a"], []] * 15, "y_pred": [["a"], ["d"]] + [["a"], []] * 14, "w": [1, 2.0] * 15}
    lower, upper = evaluate(log, weight="w").intervals(per_class=True, metrics="precision")["lower", "upper"]
    assert (lower[0] < 0.9, upper[1] > 0.5) == (True, True)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("(R) knee,Flu (A)", ["(R) knee", "Flu (A)"]),
        ("[x] a,b [y]", ["[x] a", "b [y]"]),
        ("[np.str_('a, b'), np.str_('c')]", ["a, b", "c"]),
        ("""{"it's", 'b]'}""", ["b]", "it's"]),
        ("(3, 12)", [3, 12]),
        ("[a, b c]", ["a", "b c"]),
    ],
)
def test_text_with_brackets(text, labels):
    evaluation = evaluate({"y_true": [text, "set()"], "y_pred": [text, "[]"]}, separator=",")
    assert (evaluation.labels, evaluation.summary()["accuracy"].item()) == (labels, 1)


def test_large_numbers_are_different_tags():
    assert (
        evaluate({"y_true": [[2**53 + 1], [2**53]], "y_pred": [[2**53], [2**53 + 1]]})
        .summary()["accuracy"]
        .item()
        == 0
    )


def test_flags_are_never_taken_for_tags():
    true, said = matrices(tagged())
    with pytest.raises(InputError, match="a flag for each label"):
        evaluate({"y_true": 2 * true - 1, "y_pred": 2 * said - 1})
    with pytest.raises(InputError, match="a flag for each label"):
        evaluate(
            {"y_true": list(map(str, true.tolist())), "y_pred": list(map(str, said.tolist()))}, separator=","
        )


@pytest.mark.parametrize("odd", [[0, 1, 1], [1]])
@pytest.mark.parametrize(("rows", "labels"), [([[1, 0], [0, 1]], ["a", "b"]), ([[1, 1], [0, 1]], [0, 1])])
def test_an_uneven_row_of_two_flags_is_refused(rows, labels, odd):
    with pytest.raises(InputError):
        evaluate({"y_true": [*rows * 200, odd], "y_pred": [*rows * 200, [0, 1]]}, labels=labels)


def test_a_truth_listed_twice_may_be_in_another_order():
    log, truths = {"id": [1], "y_pred": [["a"]]}, {"id": [1, 1], "y_true": [["a", "b"], ["b", "a"]]}
    assert evaluate(log, truth_from=truths, id="id").labels == ["a", "b"]
    with pytest.raises(InputError, match="'a, b', 'b'"):
        evaluate(log, truth_from=truths | {"y_true": [["a", "b"], ["b"]]}, id="id")


def test_a_tag_that_is_no_longer_given_fails_its_gate(tmp_path):
    site = Site(tmp_path)
    site.configure(period="lag = 1", gate='metric = "predicted_share"\nlabel = "dog"\nmax_change = 0.5')
    for night in range(1, 5):
        log = tagged(skills=[3], seed=night).drop("fold")
        site.write(
            night, log.with_columns(pl.col("y_pred").list.set_difference(["dog"] * (night == 4) + ["x"]))
        )
    assert [(gate["value"], gate["result"]) for gate in site.judge(4).gates] == [(0, "changed")]


def test_truth_from_another_table_with_a_default():
    log = tagged()
    listed = log.filter(pl.col("y_true").list.len() > 0, model="m0").drop("model")
    for shape in SHAPES["truth"].values():
        options = {"truth": "y_true", "truth_from": listed, "id": "id", "truth_default": False} | shape
        assert_right(evaluate(log["id", "model", "y_pred"], **options), log)


def test_tags_without_a_column_are_left_out_with_a_finding():
    log = tagged(skills=[2]).with_columns(pl.col("true_text").replace("", "No Finding"))
    evaluation = evaluate(log, truth="true_text", separator="|", prediction=flags_of("said"))
    assert_right(evaluation, log)
    assert [each.evidence for each in evaluation.findings() if each.code == "tags_left_out"] == [
        {"labels": ["No Finding"]}
    ]


@pytest.mark.parametrize(
    "options",
    [{}, {"truth": flags_of("is"), "score": flags_of("p"), "cluster": "region", "weight": "w"}],
    ids=len,
)
def test_saved_shards_merge_into_the_whole(options, tmp_path):
    log, options = tagged(), options | {"id": "id", "by": "region"}
    has_eel = pl.col("is_eel", "said_eel").max().over("id")
    for at, shard in enumerate(log.with_columns(part=pl.max_horizontal(has_eel)).partition_by("part")):
        evaluate(shard, **options).save(tmp_path / f"{at}.zip", key="k")
    merged, whole = merge(load(each, key="k") for each in tmp_path.iterdir()), evaluate(log, **options)
    for table in ("summary", "per_class", "fold_summary"):
        assert_frame_equal(getattr(merged, table)(), getattr(whole, table)())
    assert_frame_equal(merged.compare(by=[]), whole.compare(by=[]))


def test_missing_values_and_counts():
    log = tagged(skills=[2])
    for column, options in (("y_pred", {"score": flags_of("p")}), ("is_dog", {"truth": flags_of("is")})):
        holed = log.with_columns(pl.when(ROW % 9 > 0).then(column).alias(column))
        with pytest.raises(InputError, match="missing values"):
            evaluate(holed, **options)
        assert_frame_equal(
            evaluate(holed, missing="drop", **options).summary(),
            evaluate(log.filter(ROW % 9 > 0), **options).summary(),
        )
    assert_right(
        evaluate(log.with_columns(times=ROW % 3), count="times"),
        log[np.repeat(np.arange(log.height), np.arange(log.height) % 3)],
    )


def test_a_weak_slice_names_its_label():
    log = tagged(n=4000, skills=[3])
    log = log.with_columns(said_dog=pl.when(region="north").then(0).otherwise("said_dog"))
    found = evaluate(log, prediction=flags_of("said"), explore=["region", "w"]).weak_slices()
    missed = log.filter(region="north")["is_dog"].sum()
    assert found.select("slice", "kind", "label", "errors").rows() == [
        ("region = north", "misses", "dog", missed)
    ]


def test_gates_on_an_average_and_on_a_label(tmp_path):
    site = Site(tmp_path)
    site.configure(
        gate='metric = "micro_f1"\nmax_drop = 0.05\n[[gate]]\nmetric = "recall"\nlabel = "dog"\nmin = 0.5'
    )
    for night, skill in enumerate((3, 3, 3, 1), 1):
        site.write(night, tagged(skills=[skill], seed=night).drop("fold"))
    assert site.judge(3).status == "passed"
    assert [gate["result"] for gate in site.judge(4).gates] == ["dropped", "below_min"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda log: evaluate(log).matrix("m0"), "no matrix"),
        (lambda log: evaluate(log).confusion(), "no confusion"),
        (lambda log: evaluate(log).summary(metrics="mcc"), "multilabel"),
        (lambda log: evaluate(log).at_prevalence(0.1), "for each label"),
        (lambda log: evaluate(log, abstain="?"), "empty list"),
        (lambda log: evaluate(log, score="p_cat"), "score for each label"),
        (lambda log: evaluate(log, score=flags_of("p")).verdict(tune=True), "best_threshold"),
        (lambda log: evaluate(log, labels=["cat"]), "does not declare"),
        (lambda log: evaluate(log, truth={"cat": "is_cat"}), "no column for 'dog'"),
        (lambda log: evaluate(log, prediction={"x": "said_cat", "y": "said_dog"}), "share no tag"),
        (lambda log: evaluate(log, prediction=flags_of("p")), "must hold 0 or 1"),
        (
            lambda log: evaluate(log.with_columns(is_dog=-(ROW == 700).cast(int)), truth=flags_of("is")),
            "must hold 0 or 1",
        ),
        (
            lambda log: evaluate(log, prediction=None, score=flags_of("p"), threshold={"cat": 0.3}),
            "one for each label",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call(tagged())


def vectors(kind=int, rows=12):
    return [
        {"y_true": [*map(kind, (1, at % 2, 0))], "y_pred": [*map(kind, (1, 0, at % 3 == 0))]}
        for at in range(rows)
    ]


@pytest.mark.parametrize("kind", [int, float, bool])
def test_flags_in_a_json_document(kind, tmp_path):
    (path := tmp_path / "log.json").write_text(json.dumps(vectors(kind)))
    assert_frame_equal(*(evaluate(each, labels=[0, 1, 2]).per_class() for each in (path, vectors(kind))))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("other", "shape"), [(1, "one label"), ([1, 1, 0], "a vector of flags")])
def test_sources_must_hold_their_labels_alike(other, shape, step, tmp_path):
    logs = [
        pl.DataFrame({"id": range(10), "y_true": [each] * 10, "y_pred": [each] * 10})
        for each in ([2], other)[::step]
    ]
    for at, log in enumerate(logs):
        # Parquet files of one type would be read as one table.
        if other == 1:
            log.write_parquet(tmp_path / f"{at}.parquet")
        else:
            log.write_ndjson(tmp_path / f"{at}.jsonl")
    joined = {"truth_from": tmp_path, "id": "id"}
    for data, options in ((dict(zip("ab", logs, strict=True)), {}), (tmp_path, {}), (logs[0], joined)):
        with pytest.raises(InputError, match=f"has {shape} in each row .* Write them all alike"):
            evaluate(data, labels=[0, 1, 2], **options)


@pytest.mark.parametrize("name", ["a.csv", "z.csv"])
def test_a_file_without_rows_has_no_shape(name, tmp_path):
    (log := tagged(skills=[2]))["y_true", "y_pred"].write_ndjson(tmp_path / "log.jsonl")
    (tmp_path / name).write_text("y_true,y_pred\n")
    assert_right(evaluate(tmp_path), log)


@pytest.mark.parametrize("at", [0, 60])
@pytest.mark.parametrize("vector", [[1, 0, 0, 1], [1, 0]], ids=len)
def test_a_vector_of_another_length_is_refused(vector, at, tmp_path):
    rows = vectors(rows=61)
    rows[at]["y_pred"] = vector
    pl.DataFrame(rows).write_ndjson(tmp_path / "log.jsonl")
    for data in (rows, tmp_path):
        with pytest.raises(InputError, match=f"vector of {len(vector)} flags, and there are 3 labels"):
            evaluate(data, labels=[0, 1, 2], missing="drop")


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_a_vector_that_is_not_there_is_missing(gap):
    rows = [*vectors(), {"y_true": [1, 1, 0], "y_pred": gap}]
    assert evaluate(rows, labels=[0, 1, 2], missing="drop").summary()["n"].item() == 12


@pytest.mark.parametrize("rows", [0, 3])
def test_flags_after_a_short_parquet_file(rows, tmp_path):
    log = pl.DataFrame(vectors())
    for at, shard in enumerate([log[:rows], log[rows:]]):
        shard.write_parquet(tmp_path / f"{at}.parquet")
    assert_frame_equal(*(evaluate(each, labels=[0, 1, 2]).per_class() for each in (tmp_path, log)))


def test_scored_shards_merge_when_every_case_has_the_same_tags():
    shard = {"y_true": ["a", "a"], "y_pred": ["a", "a|b"], "pa": [0.9, 0.7], "pb": [0.2, 0.6]}
    shards = [evaluate(shard, separator="|", score={"a": "pa", "b": "pb"}) for _ in range(2)]
    assert merge(shards).summary(metrics="accuracy").row(0) == ("model", 4, 0.5)
