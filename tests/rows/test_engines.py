"""The general queries, on Polars itself and in each other engine, give the results of Polars' fast paths."""

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

from evalframe import InputError, evaluate, merge
from evalframe.counts import bins
from evalframe.counts.fast.local import count_locally
from evalframe.counts.raw import add_up
from evalframe.counts.remote import count_remotely
from evalframe.options import Request
from evalframe.rows.opening import open_any
from tests.support.logs import TAGS, flags_of, graded, scored, tagged

ROW = pl.int_range(pl.len())
NAMES = {0: "정상", 1: "사기"}
LOG = scored(n=400).with_columns(
    pl.col("y_true").replace_strict(NAMES).alias("true.label"),
    pl.when(ROW % 97 != 0).then(pl.col("y_pred").replace_strict(NAMES)).alias("pred `label`"),
    pl.when(ROW % 89 != 0).then("score").otherwise(float("nan")).cast(pl.Float32).alias("p.fraud"),
    pl.when(pl.col("id") % 7 != 0).then("region").alias("geo.region"),
    times=pl.col("id") % 3,
    other=1 - pl.col("score"),
    text_score=pl.col("score").cast(pl.String),
    float_truth=pl.when(ROW % 50 != 0).then(pl.col("y_true") * 1.0).otherwise(float("nan")),
    flag=pl.col("y_pred") == 1,
    coin=pl.col("id") % 2,
    user=pl.col("id") // 5 - 20,
    user_name=pl.when(pl.col("id") > 3).then(pl.format("환자 {}", pl.col("id") // 5)),
)
UNTIDY = {"truth": "true.label", "prediction": "pred `label`", "positive": "사기", "missing": "drop"}
REQUESTS = {
    "plain": {},
    "untidy": UNTIDY | {"by": "geo.region", "score": "p.fraud", "id": "id"},
    "masses": {"weight": "w", "count": "times", "score": "text_score", "id": "id"},
    "types": {"truth": "float_truth", "prediction": "flag", "missing": "drop"},
    "bins": {"score": "score", "score_bins": True, "prediction": None, "threshold": 0.3},
    "classes": {"score": {1: "score", 0: "other"}, "prediction": None},
    "wide": {"prediction": ["y_pred", "coin"], "by": {"model": "variant"}, "allow": "pooled_models"},
    "clusters": {"cluster": "user", "id": "id", "score": "score", "weight": "w"},
    "named clusters": {"cluster": "user_name", "score": "score", "score_bins": True, "missing": "drop"},
    "repeats": {"repeat": "fold", "fold": None, "id": "id"},
    "abstentions": UNTIDY | {"missing": "abstain", "id": "id"},
}


def both_ways(remote, log, **options):
    """By the fast paths, and then by the general queries."""
    return evaluate(log, **options), evaluate(remote(log), **options)


@pytest.mark.parametrize(
    ("name", "is_split"),
    [(name, is_split) for name in REQUESTS for is_split in (False, True)[: 1 + (name != "wide")]],
)
def test_the_general_queries_give_the_counts_of_the_fast_paths(name, is_split):
    data, request = LOG, Request(**REQUESTS[name])
    if is_split:
        data = {model: rows for (model,), rows in LOG.partition_by("model", as_dict=True).items()}
    with open_any(data, request) as log:
        fast, general = (counter(log, request).tables for counter in (count_locally, count_remotely))
    assert general.keys() == fast.keys()
    for table in fast:
        tables = (bins.flatten(each[table]) if table == "scores" else each[table] for each in (general, fast))
        assert_frame_equal(*map(add_up, tables), check_row_order=False, check_column_order=False)


@pytest.mark.parametrize("name", REQUESTS)
def test_results_equal_polars(remote, name):
    ours, theirs = both_ways(remote, LOG, **REQUESTS[name])
    with_scores = "score" in REQUESTS[name]
    for table in ("summary", "per_class", "confusion", *["thresholds"] * with_scores):
        assert_frame_equal(getattr(theirs, table)(), getattr(ours, table)(), rel_tol=1e-11)
    wanted = {"metrics": ["accuracy", *["roc_auc"] * with_scores], "by": []}
    wanted["metrics"] += ["top1_accuracy"] * (name == "classes")
    assert_frame_equal(theirs.compare(**wanted), ours.compare(**wanted))
    assert_frame_equal(theirs.intervals(**wanted), ours.intervals(**wanted))
    assert [each.message for each in theirs.findings()] == [each.message for each in ours.findings()]


@pytest.mark.parametrize(
    "extra", [{}, {"cluster": "user", "weight": "w", "count": "times", "id": "id", "by": "coin"}], ids=len
)
def test_weak_slices_equal_polars(remote, request, extra):
    is_weak = (pl.col("p.fraud") > 0.2) & (pl.col("geo.region") == "it's 서울\\")
    log = pl.concat(LOG.with_columns(pl.col("id", "user") + 400 * at) for at in range(5))
    log = log.with_columns(
        pl.col("geo.region").replace("서울", "it's 서울\\"), day=pl.date(2026, 1, 1 + pl.col("id") % 28)
    )
    log = log.with_columns(y_pred=pl.when(is_weak).then(1 - pl.col("y_true")).otherwise("y_pred"))
    if "sqlite" in request.node.name:
        log = log.cast({"p.fraud": pl.Float64})
    options = extra | {"explore": ["geo.region", "p.fraud", "flag", "fold", "user_name", "day"]}
    ours, theirs = both_ways(remote, log, **options)
    assert ours.weak_slices().height
    assert_frame_equal(theirs.weak_slices(), ours.weak_slices())
    assert_frame_equal(
        theirs._tally.slice_counts,
        ours._tally.slice_counts,
        check_row_order=False,
        check_column_order=False,
        check_dtypes=False,
    )


@pytest.mark.parametrize(
    "options",
    [
        {"id": "id", "prediction": flags_of("said"), "by": "region", "missing": "drop"},
        {
            "truth": flags_of("is"),
            "prediction": "said_text",
            "separator": "|",
            "weight": "w",
            "cluster": "fold",
        },
        {"truth": "flags", "prediction": None, "score": flags_of("p"), "threshold": 0.3, "labels": TAGS},
    ],
    ids=len,
)
def test_multilabel_results_equal_polars(remote, options):
    log = tagged(200).with_columns(
        pl.when(ROW % 31 > 0).then("y_true"), flags=pl.concat_list(flags_of("is").values())
    )
    ours, theirs = both_ways(remote, log, **options)
    for table in ("summary", "per_class"):
        assert_frame_equal(getattr(theirs, table)(), getattr(ours, table)())
    assert_frame_equal(*(each.compare(by=[], metrics="micro_f1") for each in (theirs, ours)))


def test_tags_join_from_a_remote_table(remote):
    log = tagged(200, [2])
    whole = evaluate(log)
    joined = evaluate(
        remote(log["id", "y_pred"]), truth_from=remote(log.drop("y_pred")), id="id", truth=flags_of("is")
    )
    assert_frame_equal(joined.per_class().drop("model"), whole.per_class().drop("model"))


def test_a_large_log_is_sampled_in_its_engine(remote):
    log = pl.select(x=pl.int_range(500_000)).with_columns(y_true=1, y_pred=(pl.col("x") < 400_000) * 1)
    assert evaluate(remote(log), explore="x").weak_slices()["where"].to_list() == ['"x" >= 400000']


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (UNTIDY | {"missing": "raise"}, "in 9 rows"),
        ({"id": "fold"}, "more than once"),
        ({"weight": "region"}, "must be a finite number"),
        ({"truth": "nothing"}, "no column 'nothing'"),
    ],
    ids=["missing", "id", "weight", "column"],
)
def test_refusals_are_the_same(remote, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(remote(LOG), **options)


def test_exact_scores_past_the_limit_name_score_bins(remote, monkeypatch):
    monkeypatch.setattr("evalframe.counts.remote.MAX_REMOTE_SCORES", 100)
    with pytest.raises(InputError, match="score_bins=True"):
        evaluate(remote(LOG), score="score")


def test_an_id_as_the_truth_never_reaches_the_driver(remote):
    with pytest.raises(InputError, match="looks like an id"):
        evaluate(remote(pl.select(y_true=pl.int_range(150_000), y_pred=0)))


@pytest.mark.parametrize("truths_are_remote", [False, True])
def test_truth_from_another_table(remote, truths_are_remote):
    log = LOG.select("model", "y_pred", "score", id=pl.col("id").cast(pl.String))
    truths = LOG.filter(model="m0").select("id", "y_true", "region", user=pl.col("user") * 1.0).head(300)
    options = {"id": "id", "by": "region", "score": "score", "truth_default": 0}
    ours = evaluate(log, truth_from=truths, **options)
    theirs = evaluate(remote(log), truth_from=remote(truths) if truths_are_remote else truths, **options)
    for table in ("summary", "compare"):
        assert_frame_equal(
            getattr(theirs, table)(metrics="accuracy"), getattr(ours, table)(metrics="accuracy")
        )
    assert [each.message for each in theirs.findings()] == [each.message for each in ours.findings()]


def test_pooled_models_are_refused_alike(remote):
    for name in ("algorithm", "setup"):
        with pytest.raises(InputError, match=f'model="{name}"'):
            evaluate(remote(scored(n=400).rename({"model": name})))


def test_class_logits_and_tied_ranks(remote):
    log = LOG.with_columns(
        a=(pl.col("score") * 8).round() + pl.col("id"), b=pl.col("id") + 2.0, c=pl.col("id") * 1.0
    )
    options = {"score": {1: "a", 0: "b", 2: "c"}, "prediction": None}
    ours, theirs = (
        each.summary(metrics=["macro_roc_auc", "top1_accuracy", "log_loss"])
        for each in both_ways(remote, log, **options)
    )
    assert_frame_equal(theirs, ours)


@pytest.mark.parametrize("id", [None, "id"])
def test_a_found_cluster_may_be_blank(remote, id):
    log = LOG.drop("user").rename({"user_name": "patient_id"})
    ours, theirs = both_ways(remote, log, id=id)
    assert theirs.cluster == "patient_id"
    assert_frame_equal(theirs.intervals(), ours.intervals(), abs_tol=0.01)


def test_shards_that_overlap_are_refused(remote):
    first, second, third = (
        evaluate(remote(LOG.filter(pl.col("id").is_between(at, at + 199))), id="id") for at in (0, 50, 200)
    )
    assert merge([first, third]).summary()["n"].to_list() == [400, 400]
    with pytest.raises(InputError, match="same ids"):
        merge([first, second])


@pytest.mark.engines
def test_truth_from_on_a_duckdb_without_external_access():
    rows = duckdb.connect(config={"enable_external_access": False}).sql(
        "SELECT range AS id, range % 2 AS y_pred FROM range(8)"
    )
    truths = {"id": range(8), "y_true": [0, 1] * 3 + [1, 1], "site": ["it's"] * 8}
    assert evaluate(rows, id="id", truth_from=truths, by="site").summary(metrics="accuracy").rows() == [
        ("model", "it's", 8, 7 / 8)
    ]


@pytest.mark.engines
@pytest.mark.parametrize("size", ["50% (bernoulli)", "9000 ROWS"])
def test_a_relation_that_samples_anew_is_refused(size):
    every = "SELECT range % 2 AS y_true, range % 3 % 2 AS y_pred, range % 97 / 97 AS s FROM range(200000)"
    with pytest.raises(InputError, match="other rows each time"):
        evaluate(duckdb.connect().sql(f"FROM ({every}) USING SAMPLE {size}"), score="s")


@pytest.mark.engines
@pytest.mark.xdist_group("spark")
def test_spark_mls_own_vectors(spark, tmp_path):
    from pyspark.ml.classification import NaiveBayes
    from pyspark.ml.linalg import Vectors

    features, labels = load_iris(return_X_y=True)
    rows = [(float(label), Vectors.dense(row)) for label, row in zip(labels, features, strict=True)]
    training = spark.createDataFrame(rows, ["label", "features"])
    predictions = NaiveBayes().fit(training).transform(training)
    predictions.write.parquet(saved := str(tmp_path / "saved"))
    collected = predictions.collect()
    expected = log_loss([row.label for row in collected], [row.probability.toArray() for row in collected])
    for source in (predictions, saved):
        evaluation = evaluate(source, score="probability", labels=[0, 1, 2])
        assert evaluation.summary(metrics="log_loss")["log_loss"].item() == pytest.approx(expected)


@pytest.mark.engines
@pytest.mark.xdist_group("spark")
def test_spark_has_two_executors(spark):
    spark.range(100, numPartitions=4).count()
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3


@pytest.mark.parametrize(
    "options", [{"id": "id", "weight": "w", "explore": "subject"}, {"missing": "abstain"}], ids=len
)
def test_right_or_wrong_equals_polars(remote, options):
    ours, theirs = both_ways(remote, graded(), correct="passed", **options)
    assert_frame_equal(theirs.leaderboard(), ours.leaderboard())
