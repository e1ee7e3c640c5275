import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from polars.testing import assert_frame_equal

from evalframe import InputError, evaluate
from tests.support.logs import binary, scored

LOG = binary(3, 1, 0, 4)
CSV = LOG.write_csv()


def sizes(evaluation, **options):
    return evaluation.summary(metrics=[], **options).rows()


def test_a_folder_of_unlike_files(tmp_path, write):
    LOG.write_parquet(tmp_path / "a.parquet")
    LOG.select("y_pred", pl.col("y_true").cast(pl.Float32), extra=1).write_parquet(tmp_path / "b.parquet")
    LOG.cast(pl.Boolean).write_ipc(tmp_path / "c.arrow")
    write("deep/d.csv", CSV.replace("y_true", "Actual"))
    for name in ("_SUCCESS", ".a.parquet.crc", "README.md", ".hidden/e.csv"):
        write(name, "junk")
    assert evaluate(tmp_path).summary(metrics=["recall"]).rows() == [("model", 32, 0.75)]


def test_a_role_that_only_some_parquet_files_have_is_refused(tmp_path):
    LOG.write_parquet(tmp_path / "a.parquet")
    LOG.with_columns(model=pl.lit("new")).write_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"b.parquet has a model column"):
        evaluate(tmp_path)


def test_the_damaged_file_of_many_is_named(tmp_path, write):
    for name in "abd":
        LOG.write_parquet(tmp_path / f"{name}.parquet")
    write("c.parquet", "PAR1")
    with pytest.raises(InputError, match=r"c\.parquet"):
        evaluate(tmp_path)


def test_path_fields_become_columns(tmp_path, write):
    for model in ("svm", "007"):
        for fold in (2, 10):
            write(f"runs/{model}/{fold}/predictions.csv", CSV)
        write(f"{model}.csv", CSV)
    expected = [("007", 2, 8), ("007", 10, 8), ("svm", 2, 8), ("svm", 10, 8)]
    assert sizes(evaluate(tmp_path / "runs/{model}/{fold}/predictions.csv"), by="fold") == expected
    assert sizes(evaluate(f"{tmp_path}/{{model}}.csv")) == [("007", 8), ("svm", 8)]


def test_hive_partitions(tmp_path):
    log = pl.concat([LOG.with_columns(model=pl.lit(model), site=pl.lit("a b")) for model in ("007", "x")])
    log.write_parquet(tmp_path, partition_by=["model", "site"])
    assert sizes(evaluate(tmp_path, by="site")) == [("007", "a b", 8), ("x", "a b", 8)]


def test_globs_and_lists_count_a_file_once(tmp_path, write):
    first, _ = write("a.csv", CSV), write("b.csv", CSV)
    assert sizes(evaluate([first, tmp_path / "*.csv"])) == [("model", 16)]


def test_nothing_at_the_path(tmp_path):
    with pytest.raises(InputError, match="No log file found"):
        evaluate(tmp_path / "*.csv")


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.lazy,
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_dicts,
        lambda log: log.to_pandas().assign(unused=object()),
        lambda log: log.to_pandas().astype({"y_true": "category", "y_pred": "Int64"}),
        lambda log: log.to_pandas().astype(str),
        lambda log: {"y_true": np.array(log["y_true"]), "y_pred": pd.Series(log["y_pred"].to_list())},
        lambda log: log.cast(pl.String).cast(pl.Categorical),
        lambda log: log.cast(pl.String).cast(pl.Binary),
        lambda log: log.to_numpy(structured=True),
        lambda log: {
            "y_true": pl.Series(log["y_true"].to_list(), dtype=pl.Object),
            "y_pred": log[["y_pred"]].to_numpy(),
        },
        lambda log: log.cast(pl.String).cast(pl.Enum(["1", "0", "unused"])),
    ],
)
def test_tables_in_memory(convert):
    assert evaluate(convert(LOG)).confusion().drop("model").rows() == [(0, 0, 4), (1, 0, 1), (1, 1, 3)]


def test_pandas_without_pyarrow():
    script = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd, evalframe
log = pd.DataFrame({"y_true": ["a", "b", None], "y_pred": pd.Categorical(["a", "a", "b"])})
print(evalframe.evaluate(log, missing="drop").summary(metrics=["accuracy"]).rows())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "[('model', 2, 0.5)]\n"


def test_column_names_are_never_patterns():
    log = LOG.rename({"y_true": "^y.*$", "y_pred": "*"}).with_columns(len=1)
    assert sizes(evaluate(log, truth="^y.*$", prediction="*", by="len")) == [("model", 1, 8)]


def test_a_specific_alias_beats_a_vague_one():
    assert evaluate(LOG.with_columns(label=0)).summary()["recall"].item() == 0.75


def test_two_candidates_are_both_named():
    with pytest.raises(InputError, match="'y_true', 'actual'"):
        evaluate(LOG.with_columns(actual=0))


def test_a_missing_column_message_lists_samples_and_suggests_the_argument():
    with pytest.raises(InputError) as refusal:
        evaluate({"gold_kind": ["cat", "dog"], "pred_a": ["dog", "cat"], "pred_b": ["cat", "cat"]})
    message = str(refusal.value)
    assert 'truth="gold_kind" prediction=["pred_a", "pred_b"]' in message
    assert "'pred_a', e.g. 'dog', 'cat'" in message


UUIDS = [uuid.UUID(int=at * 7919) for at in range(8)]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"id": UUIDS, "y_pred": LOG["y_pred"]}),
        pl.DataFrame({"id": [each.bytes for each in UUIDS], "y_pred": LOG["y_pred"]}),
        pa.table(
            {"id": pa.array([each.bytes for each in UUIDS], pa.uuid()), "y_pred": LOG["y_pred"].to_list()}
        ),
    ],
    ids=["objects", "binary", "Arrow"],
)
def test_a_uuid_matches_its_text(table):
    truths = {"id": [*map(str, UUIDS)], "y_true": LOG["y_true"]}
    assert evaluate(table, truth_from=truths, id="id").summary()["recall"].item() == 0.75


def test_times_in_seconds():
    days = np.array(["2026-01-01", "2026-01-02"] * 4, "datetime64[s]")
    for log in (LOG.to_pandas().assign(day=days), {**LOG.to_dict(), "day": days}):
        assert [str(day) for day in evaluate(log, by="day").summary()["day"].dt.date()] == [
            "2026-01-01",
            "2026-01-02",
        ]


def test_a_delta_table_is_read_as_it_is_now(tmp_path):
    log = scored().with_columns(day=pl.col("id") % 3)
    write_deltalake(path := tmp_path / "lake/table", log.to_arrow(), partition_by=["day"])
    DeltaTable(path).delete("y_true != y_pred AND model = 'm0'")
    DeltaTable(path).update({"y_pred": "1"}, predicate="id < 50")
    now = log.filter((pl.col("y_true") == pl.col("y_pred")) | (pl.col("model") != "m0"))
    now = now.with_columns(y_pred=pl.when(pl.col("id") < 50).then(1).otherwise("y_pred"))
    for source in (path, tmp_path / "lake", tmp_path / "lake/*"):
        assert_frame_equal(evaluate(source, by="day").confusion(), evaluate(now, by="day").confusion())
    with pytest.raises(InputError, match="file of the Delta table"):
        evaluate(path / "day=1")


def test_an_iceberg_folder_is_refused(write):
    write("table/data/0.csv", CSV)
    with pytest.raises(InputError, match="Iceberg"):
        evaluate(write("table/metadata/v1.metadata.json", "{}").parents[1])


def test_a_source_for_each_model(write):
    log = scored()
    first, second = (rows.drop("model") for rows in log.partition_by("model"))
    halves = [str(write(f"{at}.csv", rows.write_csv())) for at, rows in enumerate(first.iter_slices(300))]
    expected = evaluate(log, id="id", score="score")
    for sources in ({"m0": halves, "m1": second.to_pandas()}, {"m0": first.lazy(), "m1": second.to_dict()}):
        assert_frame_equal(evaluate(sources, id="id", score="score").compare(), expected.compare())
    assert evaluate({"new": first, "model": second}).models == ["new", "model"]
    with pytest.raises(InputError, match="'m0' has a fold column and The data of 'm1' has none"):
        evaluate({"m0": first, "m1": second.drop("fold")})
