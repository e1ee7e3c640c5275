import io
import json
import zipfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from evalframe import InputError, RenderError, evaluate, load, merge
from evalframe.doubts import CODES
from tests.support.logs import grouped_logs, scored

FIXTURES = Path(__file__).parent.parent / "fixtures"
OPTIONS = {"id": "id", "score": "score", "by": "region"}


def assert_same(first, second):
    for table in ("summary", "per_class", "confusion", "fold_summary", "thresholds"):
        assert_frame_equal(getattr(first, table)(), getattr(second, table)())
    wanted = {"metrics": ["accuracy", "f1", "roc_auc"], "by": []}
    assert_frame_equal(first.compare(**wanted), second.compare(**wanted))


@pytest.mark.parametrize("extra", [{}, {"weight": "w"}, {"score_bins": True}], ids=str)
def test_saved_shards_merge_into_the_whole(extra, tmp_path):
    log = scored()
    for shard in range(3):
        evaluate(log.filter(pl.col("id") % 3 == shard), **OPTIONS, **extra).save(tmp_path / f"{shard}.zip")
    merged = merge(map(load, tmp_path.iterdir()))
    merged.save(tmp_path / "all.zip")
    assert_same(load(tmp_path / "all.zip"), evaluate(log, **OPTIONS, **extra))


@given(grouped_logs(), st.integers(1, 20))
@pytest.mark.slow
def test_any_split_merges_into_the_whole(log, size):
    options = {"score": "score", "labels": range(4), "positive": 1, "allow": CODES}
    merged = merge(evaluate(part, **options) for part in log.iter_slices(size))
    assert_frame_equal(merged.summary(by="fold"), evaluate(log, **options).summary(by="fold"))


def test_shards_from_text_and_typed_files_merge(tmp_path):
    log = scored()
    log.filter(pl.col("id") < 300).write_csv(tmp_path / "a.csv")
    shards = [evaluate(tmp_path / "a.csv", **OPTIONS), evaluate(log.filter(pl.col("id") >= 300), **OPTIONS)]
    assert_same(merge(shards), evaluate(log, **OPTIONS))


def test_pairs_stay_within_their_shard():
    shards = [evaluate(part, id="id") for part in (scored().head(700), scored().tail(500))]
    assert merge(shards).compare(metrics=["accuracy"])["n"].item() == 100


def test_mismatched_settings_do_not_merge():
    with pytest.raises(InputError, match="weight is False in one and True in another"):
        merge([evaluate(scored()), evaluate(scored(), weight="w")])


def test_a_saved_file_holds_no_id(tmp_path):
    evaluate(scored(), **OPTIONS).save(tmp_path / "saved")
    with zipfile.ZipFile(tmp_path / "saved") as archive:
        assert archive.namelist() == ["manifest.json", "cells.parquet", "scores.parquet", "joint.parquet"]
        assert "id" not in pl.read_parquet(archive.read("joint.parquet")).columns


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-40], lambda b: b[:900] + b"x" * 50 + b[950:], lambda b: b""]
)
def test_a_damaged_file_is_refused(damage, write):
    with pytest.raises(InputError, match="damaged"):
        load(write("bad.zip", damage((FIXTURES / "evaluation-1.zip").read_bytes())))


def test_a_newer_file_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 99}))
    with pytest.raises(InputError, match="Upgrade evalframe"):
        load(tmp_path / "new.zip")


def test_a_failed_save_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(RenderError, match="Cannot write"):
        evaluate(scored()).save(tmp_path / "taken")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_format_1_opens_whole():
    options = OPTIONS | {"weight": "w", "missing": "drop"}
    saved, fresh = load(FIXTURES / "evaluation-1.zip"), evaluate(FIXTURES / "evaluation-1.csv", **options)
    assert_same(saved, fresh)
    assert [each.code for each in saved.findings()] == [each.code for each in fresh.findings()]
    assert merge([saved, fresh]).summary(by=[])["n"].to_list() == [120, 118]


def test_format_1_opens_as_an_evaluation_without_clusters():
    saved = load(FIXTURES / "evaluation-1.zip")
    assert saved.cluster is None
    assert "taken to be independent" in saved.report().to_html()
    with pytest.raises(InputError, match="one that knows no clusters"):
        merge([saved, load(FIXTURES / "evaluation-2.zip")])


def test_format_2_opens_whole():
    options = OPTIONS | {"weight": "w", "missing": "drop", "cluster": "patient", "abstain": "unsure"}
    saved, fresh = load(FIXTURES / "evaluation-2.zip"), evaluate(FIXTURES / "evaluation-2.csv", **options)
    assert_same(saved, fresh)
    assert_frame_equal(saved.intervals(by=[]), fresh.intervals(by=[]))
    assert [each.code for each in saved.findings()] == [each.code for each in fresh.findings()]


def test_format_3_opens_whole():
    options = OPTIONS | {"weight": "w", "missing": "drop", "abstain": "unsure", "allow": "training_rows"}
    saved, fresh = (
        load(FIXTURES / "evaluation-3.zip", key="fixture"),
        evaluate(FIXTURES / "evaluation-3.csv", **options),
    )
    assert_same(saved, fresh)
    assert_frame_equal(saved.intervals(by=[]), fresh.intervals(by=[]))
    assert (saved.cluster, saved.findings()) == ("patient", fresh.findings())
    assert "1 blank row" in saved.report().to_html()


def test_an_old_file_that_would_now_be_refused_opens_with_a_finding(tmp_path):
    with (
        zipfile.ZipFile(FIXTURES / "evaluation-2.zip") as old,
        zipfile.ZipFile(tmp_path / "old.zip", "w") as copy,
    ):
        for name in old.namelist():
            content = old.read(name)
            if name.endswith(".parquet") and "slice_0" in (table := pl.read_parquet(content)):
                respelled = table.with_columns(pl.col("slice_0").replace("south", "North"))
                respelled.write_parquet(changed := io.BytesIO())
                content = changed.getvalue()
            copy.writestr(name, content)
    for evaluation in (load(tmp_path / "old.zip"), merge([load(tmp_path / "old.zip")])):
        assert "slices_look_alike" in [each.code for each in evaluation.findings()]
    with pytest.raises(InputError, match="given twice"):
        merge([load(tmp_path / "old.zip"), load(tmp_path / "old.zip")])
