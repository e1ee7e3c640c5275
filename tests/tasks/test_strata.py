"""Estimates from few labels equal scikit-learn's on the labelled rows with the right weights."""

import itertools
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import evalframe
from evalframe import InputError, UsageError, evaluate
from evalframe.diagnostics import unused_scores
from tests.support.audits import fully_labelled, long, queue, weighted

LOG = queue()
WIDE = {"prediction": ["new", "old"], "score": ["p_new", "p_old"], "missing": "estimate"}
METRICS = ["accuracy", "recall", "precision", "macro_f1", "mcc", "roc_auc", "average_precision", "log_loss"]


def oracle(rows, model):
    of_labels = (
        sk.accuracy_score,
        sk.recall_score,
        sk.precision_score,
        lambda *a, **k: sk.f1_score(*a, average="macro", **k),
        sk.matthews_corrcoef,
    )
    of_scores = (sk.roc_auc_score, sk.average_precision_score, sk.log_loss)
    return [
        each(rows["y_true"], rows[column], sample_weight=rows["w"])
        for column, functions in ((model, of_labels), (f"p_{model}", of_scores))
        for each in functions
    ]


def figures(evaluation, **options):
    return evaluation.summary(metrics=METRICS, **options).select(METRICS).to_numpy()


RIGHT = np.array([oracle(weighted(LOG, "old", "new"), model) for model in ("new", "old")])


def test_each_model_is_weighted_by_the_answers_of_all():
    evaluation = evaluate(LOG, **WIDE)
    assert figures(evaluation) == pytest.approx(RIGHT)
    assert evaluation.summary(metrics=[]).rows() == [
        (name, 6000, LOG["y_true"].count()) for name in ("new", "old")
    ]


@pytest.mark.parametrize("blank", [None, "", " ", float("nan")])
def test_a_long_log_is_paired_by_id_however_its_blanks_are_spelled(blank):
    truth = (
        pl.col("y_true").cast(pl.String if isinstance(blank, str) else pl.Float64).fill_null(pl.lit(blank))
    )
    assert figures(
        evaluate(long(LOG).with_columns(truth), id="id", score="p", missing="estimate")
    ) == pytest.approx(RIGHT)


def test_the_labels_may_be_in_another_table():
    evaluation = evaluate(LOG.drop("y_true"), id="id", truth_from=LOG["id", "y_true"].drop_nulls(), **WIDE)
    assert figures(evaluation) == pytest.approx(RIGHT)
    assert "left out" not in " ".join(map(str, evaluation.findings()))


def test_shards_are_weighted_as_their_whole_log_after_saving_and_pickling(tmp_path):
    for at, shard in enumerate(LOG.sort("y_true").iter_slices(5700)):
        evaluate(
            pl.concat([shard, LOG.drop_nulls().head(0)]), **WIDE | {"allow": "labels_follow_scores"}
        ).save(tmp_path / f"{at}.zip")
    merged = evalframe.merge(evalframe.load(tmp_path / f"{at}.zip") for at in range(2))
    assert figures(pickle.loads(pickle.dumps(merged))) == pytest.approx(RIGHT)


def test_slices_are_strata_too():
    log = LOG.with_columns(pl.when((pl.col("region") == "east") | (pl.col("id") % 2 == 0)).then("y_true"))
    rows = weighted(log, "old", "new", "region")
    right = [
        oracle(rows.filter(region=region), model) for model in ("new", "old") for region in ("east", "west")
    ]
    assert figures(evaluate(log, by="region", **WIDE)) == pytest.approx(np.array(right))
    assert figures(evaluate(log, strata="region", **WIDE))[0] == pytest.approx(oracle(rows, "new"))


def test_own_weights_and_counts_are_scaled_to_their_stratum():
    log = LOG.with_columns(amount=pl.col("id") % 3 + 1)
    known = (pl.col("amount") * pl.col("y_true").is_not_null()).sum()
    rows = log.with_columns(
        w=pl.col("amount") * (pl.col("amount").sum() / known).over("old", "new")
    ).drop_nulls()
    for role in ("weight", "count"):
        assert figures(evaluate(log, **WIDE, **{role: "amount"}))[0] == pytest.approx(oracle(rows, "new"))


def test_class_scores_and_their_ranks_follow_another_models_answers():
    rng = np.random.default_rng(0)
    truth, is_audited = rng.integers(0, 3, 3000), rng.random(3000) < 0.2
    scores = {name: rng.dirichlet([1] * 3, 3000) * 0.7 + 0.3 * np.eye(3)[truth] for name in "ab"}
    log = pl.DataFrame({name: each.argmax(axis=1) for name, each in scores.items()}).with_row_index("id")
    log = log.with_columns(y_true=pl.when(pl.Series(is_audited) | (pl.col("a") == 2)).then(pl.Series(truth)))
    sources = {name: log.select("id", "y_true", p=pl.Series(each)) for name, each in scores.items()}
    evaluation = evaluate(sources, id="id", score="p", labels=[0, 1, 2], missing="estimate")
    rows = weighted(log, "a", "b")
    own, options = (rows["y_true"], scores["b"][rows["id"]]), {"sample_weight": rows["w"]}
    right = (
        sk.top_k_accuracy_score(*own, k=2, **options),
        sk.roc_auc_score(*own, multi_class="ovr", **options),
    )
    assert evaluation.summary(metrics=["top2_accuracy", "macro_roc_auc"]).row(1)[3:] == pytest.approx(right)


def test_a_stratum_too_small_to_expect_a_label_is_pooled():
    log = pl.DataFrame({"y_pred": [0] * 1000 + [1] * 1000 + [2] * 3}).with_row_index()
    log = log.with_columns(y_true=pl.when(pl.col("index") % 20 == 7).then("y_pred")).drop("index")
    assert evaluate(log, missing="estimate").summary(metrics="accuracy").row(0) == ("model", 2003, 100, 1)


def test_labels_on_disagreements_are_found_among_many_classes():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 200, 40_000)
    log = pl.DataFrame(
        {name: np.where(rng.random(40_000) < 0.97, truth, rng.integers(0, 200, 40_000)) for name in "ab"}
    )
    is_seen = (pl.col("a") != pl.col("b")) | pl.Series(rng.random(40_000) < 0.01)
    evaluation = evaluate(
        log.with_columns(y_true=pl.when(is_seen).then(pl.Series(truth))),
        prediction=["a", "b"],
        missing="estimate",
    )
    assert evaluation.summary(metrics="accuracy")["accuracy"].to_list() == pytest.approx(
        [(log[name] == truth).mean() for name in "ab"], abs=0.002
    )


@given(st.integers(0, 100), st.permutations([0, 1]))
def test_no_name_and_no_order_changes_an_interval(seed, order):
    log = queue(rows=1500, seed=seed)
    names = dict(zip((0, 1), np.array(["a", "b"])[order], strict=True))
    renamed = log.reverse().with_columns(
        pl.col("y_true", "old").replace_strict(names, default=None), pl.col("region").str.reverse()
    )
    first, second = (
        evaluate(each, prediction="old", positive=positive, strata="region", missing="estimate")
        .intervals(metrics="f1")
        .row(0)[2:5]
        for each, positive in ((log, 1), (renamed, names[1]))
    )
    assert first == pytest.approx(second)


# A stratum without labels

UNAUDITED = queue(audit=0)


def test_only_what_does_not_depend_on_it_has_a_value():
    evaluation = evaluate(UNAUDITED, **WIDE)
    precision = UNAUDITED["y_true"].mean()
    assert evaluation.summary(metrics=["precision", "recall", "roc_auc"]).drop("n", "labelled").rows() == [
        ("new", None, None, None),
        ("old", pytest.approx(precision), None, None),
    ]
    verdict = evaluation.verdict(rank_by="precision")
    assert (verdict.kind, set(verdict.contenders)) == ("too_few", {"new", "old"})
    assert "where old answers “0”" in verdict.message
    assert [each.code for each in evaluation.findings()] == ["truth_estimated"]
    assert evaluation.check("old", "new").outcome == "unsure"
    assert evaluation.compare()["p_value"].count() == 0


@pytest.mark.parametrize("method", ["per_class", "confusion", "thresholds", "best_threshold", "calibration"])
def test_a_table_of_counts_is_refused_with_the_rows_to_label(method):
    with pytest.raises(InputError, match=r"cases where old answers “0” has a label"):
        getattr(evaluate(UNAUDITED, **WIDE), method)()


@pytest.mark.parametrize("classes", [2, 3])
def test_the_bounds_hold_every_possible_truth(classes):
    names, cell = ["accuracy", "recall", "precision", "macro_f1", "balanced_accuracy", "mcc"], range(classes)
    known = [
        (truth, said, "seen", 4000 if truth == said else 500 * (1 + truth)) for truth in cell for said in cell
    ]

    def of(rows, **options):
        log = pl.DataFrame([*known, *rows], ["y_true", "y_pred", "site", "n"], orient="row")
        return evaluate(log, count="n", positive=1, **options)

    found = of(
        [(None, said, "unseen", 3000) for said in (0, 1)], strata="site", missing="estimate"
    ).intervals(metrics=names)
    thirds = [*itertools.combinations_with_replacement(cell, 3)]
    for truths in itertools.product(thirds, repeat=2):
        values = (
            of([(truth, said, "unseen", 1000) for said in (0, 1) for truth in truths[said]])
            .summary(metrics=names)
            .row(0)[2:]
        )
        assert ((found["lower"] <= pl.Series(values)) & (pl.Series(values) <= found["upper"])).all()
    assert found["lower"][0] > 0.3


def test_a_slice_without_labels_keeps_its_row_and_spoils_no_other():
    log = LOG.with_columns(pl.when(region="east").then("y_true"))
    evaluation = evaluate(log, prediction="old", by="region", missing="estimate")
    east, west = evaluation.summary(metrics="recall").rows()
    assert east[4] == pytest.approx(oracle(weighted(log.filter(region="east"), "old"), "old")[1])
    assert west == ("model", "west", len(log.filter(region="west")), 0, None)
    assert evaluation.intervals(metrics="recall").row(1)[3:6] == (None, 0, 1)
    assert "where region is “west”" in evaluation.verdict().message


def test_a_few_rows_without_labels_leave_the_value_and_widen_its_interval():
    log = fully_labelled(20_000).with_columns(site=pl.col("id") < 30)
    whole, partial = (
        evaluate(each, prediction=["new", "old"], strata="site", missing="estimate")
        for each in (log.filter(~pl.col("site")), log.with_columns(pl.when(~pl.col("site")).then("y_true")))
    )
    for table in (
        lambda each: each.intervals(metrics="accuracy"),
        lambda each: each.compare(metrics="accuracy"),
    ):
        before, after = table(whole), table(partial)
        assert after["lower"][0] < before["lower"][0] - 0.001
        assert after["upper"][0] > before["upper"][0]
    assert partial.summary(metrics="accuracy")["accuracy"].equals(
        whole.summary(metrics="accuracy")["accuracy"]
    )


# Weights and strata that are given


def test_given_strata_change_no_figure():
    rows = weighted(LOG, "old", "new")
    assert figures(
        evaluate(rows, **WIDE | {"missing": "raise"}, weight="w", strata=["old", "new"])
    ) == pytest.approx(RIGHT)


@pytest.mark.parametrize("options", [{}, {"strata": "y_pred"}])
@pytest.mark.parametrize("scale", [1, 0.001])
def test_an_audit_that_found_no_miss_allows_for_three(options, scale):
    log = {"y_true": [1, 0, 0], "y_pred": [1, 1, 0], "n": [320, 180, 500], "w": [scale, scale, 99 * scale]}
    evaluation = evaluate(log, count="n", weight="w", **options)
    for each in (evaluation, evaluation.at_prevalence(0.2)):
        assert each.intervals(metrics="recall")["lower"].item() == pytest.approx(
            320 / (320 + 3 * 99), abs=0.03
        )
    assert evaluation.intervals(metrics="recall", per_class=True)["lower"][1] == pytest.approx(0.52, abs=0.03)


def test_negatives_that_were_sampled_hide_no_positive():
    log = {"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 1, 0], "n": [320, 2, 5, 500], "w": [1, 1, 99, 99]}
    assert evaluate(log, count="n", weight="w").intervals(metrics="recall")["lower"].item() > 0.96


def test_prices_are_not_taken_for_rates_of_sampling():
    log = {"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 1, 0], "n": [30, 20, 50, 900], "w": [900, 40, 5, 5]}
    assert "strata" not in evaluate(log, count="n", weight="w").intervals(metrics="recall")["method"].item()


# Refusals

NEAR_THE_THRESHOLD = fully_labelled().with_columns(
    pl.when((pl.col("p_old") > 0.3) | (pl.col("chance") < 0.05)).then("y_true"), band=pl.col("p_old") > 0.3
)
WITH_RATES = LOG.with_columns(w=10 - 9 * pl.col("old"))
DOUBTS = {
    "a queue that is dropped": ("selective_labels", LOG, {"prediction": "old", "missing": "drop"}),
    "one by another model": ("selective_labels", long(LOG), {"missing": "drop"}),
    "reviews of flags": ("default_after_review", UNAUDITED, {"prediction": "old"}),
    "the same, with a new model": ("default_after_review", UNAUDITED, {"prediction": ["new", "old"]}),
    "reviews with an audit": ("default_after_review", LOG, {"prediction": "old"}),
    "models without ids": ("unpaired_labels", long(LOG).drop("id"), {"missing": "estimate"}),
    "repeats": (
        "unpaired_labels",
        long(LOG).rename({"model": "seed"}),
        {"id": "id", "repeat": "seed", "missing": "estimate"},
    ),
    "cases that the old model lacks": (
        "unpaired_labels",
        long(LOG).head(9000),
        {"id": "id", "missing": "estimate"},
    ),
    "a queue by a raw score": (
        "selective_labels",
        LOG.select("y_true", s=pl.col("p_old") * 900 + 100),
        {"score": "s", "missing": "drop"},
    ),
    "weights that are rates already": (
        "weighted_twice",
        WITH_RATES,
        {"prediction": "old", "weight": "w", "missing": "estimate"},
    ),
    "binned scores": ("unpaired_labels", LOG, WIDE | {"score_bins": True}),
    "explored slices": ("unpaired_labels", LOG, WIDE | {"explore": "region"}),
    "a queue by score": (
        "labels_follow_scores",
        NEAR_THE_THRESHOLD,
        {"prediction": "old", "score": "p_old", "missing": "estimate"},
    ),
    "an audit without its weights": (
        "unused_weights",
        weighted(LOG, "old").with_columns(weight="w", stratum="old"),
        {"prediction": "old"},
    ),
    "two weights in a stratum": (
        "uneven_weights",
        weighted(LOG, "old"),
        {"prediction": "old", "weight": "w", "strata": "region"},
    ),
}


@pytest.mark.parametrize("name", DOUBTS)
def test_a_doubt_is_refused_until_it_is_allowed(name):
    code, log, options = DOUBTS[name]
    if code == "default_after_review":
        options = options | {"id": "id", "truth_from": log["id", "y_true"].drop_nulls(), "truth_default": 0}
        log = log.drop("y_true")
    with pytest.raises(InputError, match=f'allow="{code}"'):
        evaluate(log, **options)
    assert code in [each.code for each in evaluate(log, **options, allow=code).findings()]


def audited(log):
    todo = evalframe.plan_audit(log.drop("y_true"), 600, prediction="old", score="p_old")
    return log.with_columns(pl.when(pl.col("id").is_in(todo["id"].implode())).then("y_true"))


SHAPES = {
    "one model": lambda log: evaluate(log, prediction="old", missing="estimate"),
    "stream": lambda log: evaluate(log.to_arrow().to_reader(), prediction="old", missing="estimate"),
    "a stream for each model": lambda log: evaluate(
        {"old": log.to_arrow().to_reader()}, prediction="old", missing="estimate"
    ),
    "wide": lambda log: evaluate(log, prediction=["new", "old"], missing="estimate"),
    "long": lambda log: evaluate(long(log), id="id", missing="estimate"),
    "clusters": lambda log: evaluate(log, prediction="old", cluster="id", missing="estimate"),
    "points": lambda log: evaluate(
        log.select("y_true", y_pred="old", risk_score=(pl.col("p_old") * 900).cast(int)), missing="estimate"
    ),
    "joined": lambda log: evaluate(
        log.drop("y_true"),
        prediction="old",
        id="id",
        truth_from=log["id", "y_true"].drop_nulls(),
        missing="estimate",
    ),
}


@pytest.mark.parametrize("most", [3000, 100_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_labels_chosen_by_an_unused_score_are_refused_and_a_plain_queue_is_not(shape, most, monkeypatch):
    monkeypatch.setattr(unused_scores, "_MOST_UNLABELLED", most)
    with pytest.raises(InputError, match="labels_follow_scores"):
        SHAPES[shape](audited(fully_labelled()))
    assert SHAPES[shape](LOG).summary()["labelled"].max() == LOG["y_true"].count()


def test_an_unused_score_is_sampled_from_files_that_differ_in_their_types(tmp_path, monkeypatch):
    monkeypatch.setattr(unused_scores, "_MOST_UNLABELLED", 3000)
    log = audited(fully_labelled())
    log.head(3000).write_parquet(tmp_path / "1.parquet")
    log.tail(3000).cast({"old": str}).write_parquet(tmp_path / "2.parquet")
    with pytest.raises(InputError, match="labels_follow_scores"):
        evaluate(tmp_path, prediction="old", missing="estimate")


def test_naming_how_rows_were_chosen_settles_those_doubts():
    banded = evaluate(NEAR_THE_THRESHOLD, prediction="old", score="p_old", missing="estimate", strata="band")
    assert figures(banded)[0] == pytest.approx(oracle(weighted(NEAR_THE_THRESHOLD, "old", "band"), "old"))
    explored = evaluate(
        LOG.with_columns(queued="old"), **WIDE, score_bins=True, explore="region", strata="queued"
    )
    assert figures(explored) == pytest.approx(RIGHT, abs=0.003)


def test_unlabelled_rows_may_be_dropped_if_the_weights_undo_it():
    rows, evaluation = (
        WITH_RATES.drop_nulls(),
        evaluate(WITH_RATES, prediction="old", weight="w", missing="drop"),
    )
    assert evaluation.summary(metrics="recall")["recall"].item() == pytest.approx(oracle(rows, "old")[1])
    with pytest.raises(InputError, match="selective_labels"):
        evaluate(WITH_RATES.with_columns(w=pl.col("id") % 7), prediction="old", weight="w", missing="drop")


def test_models_on_traffic_of_their_own_each_have_their_own_queue():
    log = long(queue().with_columns(new="old", p_new="p_old")).filter(
        (pl.col("id") % 2 == 0) == (pl.col("model") == "old")
    )
    right = [oracle(weighted(LOG.filter(pl.col("id") % 2 == side), "old"), "old") for side in (1, 0)]
    assert figures(evaluate(log, id="id", score="p", missing="estimate")) == pytest.approx(np.array(right))


def test_chargebacks_serve_even_beside_reviews():
    log = fully_labelled()
    for listed in (log.filter(y_true=1), log.filter((pl.col("y_true") == 1) | (pl.col("old") == 1))):
        evaluation = evaluate(
            log.drop("y_true"),
            prediction=["new", "old"],
            id="id",
            truth_from=listed["id", "y_true"],
            truth_default=0,
        )
        assert evaluation.summary(metrics="recall")["recall"][1] == sk.recall_score(log["y_true"], log["old"])


@pytest.mark.parametrize(
    ("log", "options", "error", "words"),
    [
        (LOG, {"strata": "region", "missing": "raise"}, UsageError, "how many rows each label stands for"),
        (LOG.with_columns(y_true=None), {}, InputError, "No row has a truth"),
        (
            LOG.with_columns(pl.when(pl.col("id") > 0).then("old")),
            {},
            InputError,
            "Only a truth can be estimated",
        ),
        (LOG, {"id": "id", "truth_from": LOG, "truth_default": 0}, UsageError, "Give one of them"),
        (
            LOG.drop("region"),
            {"id": "id", "truth_from": LOG, "strata": "region"},
            InputError,
            "no column 'region'",
        ),
        (pl.DataFrame({"y_true": [["a"], None], "old": [["a"], ["b"]]}), {}, UsageError, "multilabel"),
    ],
)
def test_what_cannot_be_estimated_is_refused(log, options, error, words):
    with pytest.raises(error, match=words):
        evaluate(log, prediction="old", **{"missing": "estimate"} | options)


def graded(rng, rows=5000):
    score = rng.beta(1, 2, rows)
    return pl.DataFrame(
        {
            "y_true": (rng.random(rows) < score) * 1,
            "y_pred": (score > 0.5) * 1,
            "score": score,
            "chance": rng.random(rows),
        }
    )


def with_labels(log, is_labelled):
    return log.with_columns(pl.when(is_labelled).then("y_true"))


def test_many_small_strata_are_pooled_without_bias():
    errors, band = [], (pl.col("score") * 40).floor()
    for seed in range(25):
        log = graded(np.random.default_rng(seed)).with_columns(band=band)
        known = with_labels(log, pl.col("chance") < 0.02 + band / 400).drop("score")
        found = evaluate(known, missing="estimate", strata="band").to_dict(metrics="accuracy")["accuracy"]
        errors.append(found - sk.accuracy_score(log["y_true"], log["y_pred"]))
    assert abs(np.mean(errors)) < 0.015  # Pooling all the small ones together gives -0.03.


@pytest.mark.parametrize("score", [pl.col("score"), (pl.col("score") * 10).ceil().cast(int)])
def test_reviewing_only_the_top_flags_is_refused(score):
    log = with_labels(graded(np.random.default_rng(0), 20_000), pl.col("score") > 0.8)
    with pytest.raises(InputError, match="labels_follow_scores"):
        evaluate(log.with_columns(score).sort("score"), missing="estimate")


@pytest.mark.parametrize("seed", range(6))
def test_random_labels_pass_with_heavy_weights_or_with_repeats(seed):
    rng = np.random.default_rng(seed)
    log, size = with_labels(graded(rng), pl.col("chance") < 0.06), rng.normal(size=5000)
    heavy = log.with_columns(amount=np.exp(2.5 * size), score=size)
    repeated = pl.concat(log.with_columns(seed=at) for at in range(10))
    for rows, options in ((heavy, {"weight": "amount"}), (repeated, {"repeat": "seed"})):
        assert (
            evaluate(rows, missing="estimate", **options).summary()["labelled"].item()
            == rows["y_true"].count()
        )


def test_an_unused_score_that_cannot_be_read_is_skipped():
    def late_failure(scores):
        if scores.max() > 0.95:
            raise ArithmeticError
        return scores

    log = with_labels(graded(np.random.default_rng(0)), pl.col("chance") < 0.1).sort("score")
    lazy = log.lazy().with_columns(pl.col("score").map_batches(late_failure, pl.Float64, is_elementwise=True))
    assert evaluate(lazy, missing="estimate").to_dict() == evaluate(log, missing="estimate").to_dict()
