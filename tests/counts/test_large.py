"""Logs large enough to be counted in pieces, against a plain group-by."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

from evalframe import InputError, evaluate
from evalframe.counts.fast import pieces

ROWS = 150_000


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "STREAMED_ROWS", 60_000)
    monkeypatch.setattr(pieces, "HELD_ROWS", 20_000)
    monkeypatch.setattr(pieces, "_SMALL_FILE_BYTES", 1000)


def make(groups):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, ROWS)
    names = np.array(["cat", "dog", "늑대", "late"])
    prediction = np.where(rng.random(ROWS) < 0.7, truth, rng.integers(0, 3, ROWS))
    # A label, a model and a gap that the first rows do not show.
    prediction[-5:] = 3
    log = pl.DataFrame(
        {
            "model": np.where(np.arange(ROWS) > ROWS - 100, "new", rng.choice(["a", "b"], ROWS)),
            "site": rng.integers(-5, groups, ROWS),
            "y_true": names[truth],
            "y_pred": names[prediction],
            "score": rng.random(ROWS) / 2 + (truth == 0) / 4,
        }
    )
    return log.with_columns(site=pl.when(pl.int_range(ROWS) != ROWS - 9).then("site"))


def as_source(log, kind, folder):
    if kind in ("frame", "lazy"):
        return log if kind == "frame" else log.lazy()
    if kind == "many files":
        for at, part in enumerate(log.iter_slices(5000)):
            part.write_parquet(folder / f"{at}.parquet")
        return folder
    path = folder / f"log.{kind.removeprefix('scanned ')}"
    getattr(log, f"write_{path.suffix[1:]}")(path)
    return pl.scan_parquet(path) if kind.startswith("scanned") else path


@pytest.mark.parametrize("groups", [3, 3000])
@pytest.mark.parametrize("kind", ["frame", "lazy", "parquet", "scanned parquet", "csv", "ipc", "many files"])
@pytest.mark.slow
def test_every_route_gives_the_same_counts(kind, groups, tmp_path):
    log = make(groups)
    source = as_source(log, kind, tmp_path)
    expected = log.group_by("model", "site", truth="y_true", prediction="y_pred").agg(
        n=pl.len().cast(pl.Int64)
    )
    assert_frame_equal(evaluate(source, by="site").confusion(), expected, check_row_order=False)
    with_scores = evaluate(source, by="site", score="score", positive="cat")
    assert_frame_equal(with_scores.confusion(), expected, check_row_order=False)
    own = log.filter(model="a")
    auc = with_scores.summary(by=[], metrics=["roc_auc"]).item(0, "roc_auc")
    assert auc == pytest.approx(roc_auc_score(own["y_true"] == "cat", own["score"]), abs=1e-12)


@pytest.mark.parametrize("kind", ["frame", "parquet", "csv"])
def test_an_id_as_the_truth_is_refused(kind, tmp_path):
    source = as_source(make(3).with_columns(y_true=pl.int_range(ROWS).cast(pl.String)), kind, tmp_path)
    with pytest.raises(InputError, match="'y_true' has more than 100,000 distinct values"):
        evaluate(source)


def test_a_text_key_that_outgrows_a_byte_late(tmp_path):
    late = pl.when(pl.int_range(ROWS) > 100_000).then(pl.int_range(ROWS) % 300).otherwise(0)
    log = make(3).with_columns(site=late.cast(pl.String))
    from_file = evaluate(as_source(log, "parquet", tmp_path), by="site")
    assert_frame_equal(from_file.confusion(), evaluate(log, by="site").confusion())


@pytest.mark.slow
def test_more_than_2_to_the_32_rows_in_one_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "STREAMED_ROWS", 1 << 25)
    pl.select(y_true=pl.repeat(True, 1 << 25), y_pred=True).write_parquet(first := tmp_path / "0.parquet")
    for at in range(1, 129):
        (tmp_path / f"{at}.parquet").hardlink_to(first)
    assert evaluate(tmp_path).per_class()["tp"].to_list() == [129 << 25]


def test_the_source_is_not_read_again(tmp_path):
    path = as_source(make(3), "parquet", tmp_path)
    evaluation = evaluate(path)
    path.unlink()
    assert evaluation.summary()["n"].sum() == ROWS
