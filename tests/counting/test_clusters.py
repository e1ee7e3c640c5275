"""Clusters are counted in buckets that every engine, shard and release agrees on."""

import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from evalframe import InputError, evaluate, load, merge
from evalframe.counting.buckets import BUCKETS, with_buckets
from tests.support.logs import grouped_logs, scored, visits

PRIME = 2_038_074_743


def buckets(names, dtype=None):
    frame = pl.LazyFrame({"cluster": pl.Series(names, dtype=dtype)})
    return with_buckets(frame, "cluster").collect()["bucket"].to_list()


def by_the_book(number):
    for offset in (907_633_385, 362_436_069):
        number = (number % PRIME + offset) ** 2 % PRIME
    return number % 1024


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_a_number_has_one_bucket_however_it_is_spelled(numbers):
    expected = [by_the_book(number) for number in numbers]
    assert buckets(numbers) == buckets([f" {n}" for n in numbers]) == expected
    assert buckets([f"{n}.0" for n in numbers]) == expected
    small = [number % 10**6 for number in numbers]
    assert buckets(small, pl.Float32) == buckets(small, pl.UInt64) == buckets(small)


@given(st.lists(st.text(st.characters(codec="utf-8"), max_size=200), min_size=1))
def test_text_is_read_as_one_long_number(texts):
    names = [f"p{text}q" for text in texts]
    expected = [by_the_book(int.from_bytes(name.encode())) for name in names]
    assert buckets(names) == buckets(names, pl.Categorical) == expected


@pytest.mark.parametrize(
    "name", [lambda n: n, lambda n: n * 1024, "user-{:06}".format, "{}@example.com".format]
)
def test_regular_names_fill_the_buckets_as_chance_would(name):
    filled = np.bincount(buckets([name(n) for n in range(50_000)]), minlength=BUCKETS)
    assert filled.var() / filled.mean() == pytest.approx(1, abs=0.15)


@pytest.mark.filterwarnings("ignore::evalframe.EvalframeWarning")
@given(grouped_logs())
def test_point_values_do_not_change(log):
    options = {"score": "score", "labels": range(4), "positive": 1, "weight": "w"}
    with_clusters, without = (evaluate(log, cluster=cluster, **options) for cluster in ("times", None))
    for table in ("summary", "per_class", "confusion", "fold_summary", "thresholds"):
        assert_frame_equal(getattr(with_clusters, table)(), getattr(without, table)())


@pytest.mark.parametrize("extra", [{}, {"weight": "w"}, {"score_bins": True}], ids=str)
def test_shards_that_split_a_cluster_merge_into_the_whole(extra, tmp_path):
    log, options = visits(), {"id": "id", "score": "score", "cluster": "patient", **extra}
    log.filter(pl.col("id") % 2 == 0).write_csv(tmp_path / "even.csv")
    evaluate(tmp_path / "even.csv", **options).save(tmp_path / "even.zip")
    merged = merge([load(tmp_path / "even.zip"), evaluate(log.filter(pl.col("id") % 2 == 1), **options)])
    whole = evaluate(log, **options)
    assert_frame_equal(merged.intervals(), whole.intervals())
    assert_frame_equal(merged.compare(), whole.compare())
    assert (merged.cluster, merged.verdict()) == ("patient", whole.verdict())


def test_counts_are_bounded_and_hold_no_name(tmp_path):
    log = pl.select(
        user=pl.format("secret-{}", pl.int_range(100_000)), y_true=pl.int_range(100_000) % 2, y_pred=1
    )
    evaluate(log, cluster="user").save(tmp_path / "saved.zip")
    with zipfile.ZipFile(tmp_path / "saved.zip") as archive:
        cells = pl.read_parquet(archive.read("cells.parquet"))
    assert cells.height == 2 * BUCKETS
    assert "secret" not in cells.write_csv()


def test_a_row_without_a_cluster_is_a_missing_value():
    log = {"y_true": [0, 1, 1], "y_pred": [0, 1, 0], "user": ["a", " ", None]}
    with pytest.raises(InputError, match="'user' in 2 rows"):
        evaluate(log, cluster="user")
    assert evaluate(log, cluster="user", missing="drop").summary()["n"].item() == 1


def test_an_example_has_one_cluster():
    with pytest.raises(InputError, match="'patient' differs between models"):
        evaluate(scored().with_row_index("patient"), id="id", cluster="patient")


def test_counts_with_and_without_clusters_do_not_merge():
    with pytest.raises(InputError, match="knows no clusters"):
        merge([evaluate(visits(), cluster="patient"), evaluate(visits())])


def test_a_column_that_looks_like_a_cluster_gets_a_hint():
    log = visits().rename({"patient": "Patient ID"})
    assert "“Patient ID” looks like a cluster" in evaluate(log).report().to_html()
    assert "looks like a cluster" not in evaluate(log, cluster="Patient ID").report().to_html()


@pytest.mark.parametrize("name", ["cost", "answered", "cluster", "bucket", "margin"])
def test_later_names_take_no_slice_name_away(name):
    evaluation = evaluate(visits().rename({"region": name}), by=name, cluster="patient")
    assert evaluation.summary()[name].n_unique() == 3
    assert evaluation.verdict(miss_cost=3).kind == "best"
