"""Clusters are counted in buckets that every engine, shard and release agrees on."""

import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from evalframe import InputError, evaluate, load, merge
from evalframe.counts import slice_counts
from evalframe.doubts import CODES
from evalframe.options import Request
from evalframe.rows.buckets import BUCKETS, with_buckets
from evalframe.rows.engines.polars import POLARS, PolarsEngine
from evalframe.rows.rows import Rows
from evalframe.schema.roles import Roles
from tests.support.logs import grouped_logs, scored, visits
from tests.support.oracles import bucket_of


def buckets(names, dtype=None):
    """By Polars' fast path, which must agree with the general rule."""
    frame, roles = pl.LazyFrame({"cluster": pl.Series(names, dtype=dtype)}), Roles({"cluster": 0}, ("user",))
    general = PolarsEngine()
    general.is_local = False
    fast, slow = (
        with_buckets(Rows(engine=engine, frame=frame, roles=roles), Request())
        .frame.collect()["bucket"]
        .to_list()
        for engine in (POLARS, general)
    )
    assert fast == slow
    return fast


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_a_number_has_one_bucket_however_it_is_spelled(numbers):
    expected = [bucket_of(number) for number in numbers]
    assert buckets(numbers) == buckets([f" {n}" for n in numbers]) == expected
    assert buckets([f"{n}.0" for n in numbers]) == expected
    small = [number % 10**6 for number in numbers]
    assert buckets(small, pl.Float32) == buckets(small, pl.UInt64) == buckets(small)


@given(st.lists(st.text(st.characters(codec="utf-8"), max_size=200), min_size=1))
def test_text_is_read_as_one_long_number(texts):
    names = [f"p{text}q" for text in texts]
    expected = [bucket_of(name) for name in names]
    assert buckets(names) == buckets(names, pl.Categorical) == expected


@pytest.mark.parametrize(
    "name", [lambda n: n, lambda n: n * 1024, "user-{:06}".format, "{}@example.com".format]
)
def test_regular_names_fill_the_buckets_as_chance_would(name):
    filled = np.bincount(buckets([name(n) for n in range(50_000)]), minlength=BUCKETS)
    assert filled.var() / filled.mean() == pytest.approx(1, abs=0.15)


@given(grouped_logs())
def test_point_values_do_not_change(log):
    options = {"score": "score", "labels": range(4), "positive": 1, "weight": "w", "allow": CODES}
    with_clusters, without = (evaluate(log, cluster=cluster, **options) for cluster in ("times", None))
    for table in ("summary", "per_class", "confusion", "fold_summary", "thresholds"):
        assert_frame_equal(getattr(with_clusters, table)(), getattr(without, table)())


@pytest.mark.parametrize("extra", [{}, {"weight": "w"}, {"score_bins": True}], ids=str)
def test_shards_that_split_a_cluster_merge_into_the_whole(extra, tmp_path):
    log, options = visits(), {"id": "id", "score": "score", "cluster": "patient", **extra}
    log.filter(pl.col("id") % 2 == 0).write_csv(tmp_path / "even.csv")
    evaluate(tmp_path / "even.csv", **options).save(tmp_path / "even.zip", key="k")
    merged = merge(
        [load(tmp_path / "even.zip", key="k"), evaluate(log.filter(pl.col("id") % 2 == 1), **options)]
    )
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
        merge([evaluate(visits(), cluster="patient"), evaluate(visits(), cluster=None)])


def widths(evaluation):
    return (
        evaluation.intervals(metrics="accuracy")
        .select(pl.col("upper") - pl.col("lower"))
        .to_series()
        .to_list()
    )


def codes(evaluation):
    return [each.code for each in evaluation.findings()]


@pytest.mark.parametrize("name", ["Patient ID", "patient", "user_id", "subject_id", "doc_id", "환자번호"])
def test_a_cluster_is_found_by_its_name(name):
    log = visits().rename({"patient": name})
    found, named, off = (evaluate(log, **options) for options in ({}, {"cluster": name}, {"cluster": None}))
    assert (found.cluster, off.cluster, widths(found)) == (name, None, widths(named))
    assert widths(found)[0] > 1.5 * widths(off)[0]
    assert f"“{name}”" in found.report().to_text()


def test_a_person_comes_before_a_document_and_other_names_are_no_cluster():
    assert evaluate(visits().with_columns(doc_id=pl.col("id") // 2)).cluster == "patient"
    assert evaluate(visits().rename({"patient": "subject"})).cluster is None


def test_a_cluster_is_found_in_the_truth_table():
    log = visits()
    truths = log.filter(model="m0").select("id", "y_true", patient_id="patient")
    joined = evaluate(log.drop("y_true", "patient"), id="id", truth_from=truths)
    assert (joined.cluster, widths(joined)) == ("patient_id", pytest.approx(widths(evaluate(log))))


@pytest.mark.parametrize(
    ("user", "is_told"), [(pl.col("id"), False), (pl.lit(1), False), (pl.col("id") % 4, True)]
)
def test_a_found_column_of_single_rows_or_of_few_values_is_not_used(user, is_told):
    evaluation = evaluate(scored().with_columns(user_id=user), id="id", score="score")
    plain = evaluate(scored(), id="id", score="score")
    assert_frame_equal(evaluation.intervals(), plain.intervals())
    assert_frame_equal(evaluation.compare(), plain.compare())
    assert (evaluation.cluster, "unused_clusters" in codes(evaluation)) == (None, is_told)


def test_shards_of_a_few_clusters_each_merge_into_many():
    log = visits()
    shards = [
        evaluate(part)
        for part in log.with_columns(part=pl.col("patient") // 5).partition_by("part", include_key=False)
    ]
    assert (shards[0].cluster, merge(shards).cluster) == (None, "patient")
    assert widths(merge(shards)) == pytest.approx(widths(evaluate(log)))
    assert "unused_clusters" not in codes(merge(shards))


@pytest.mark.parametrize("id", [None, "id"])
def test_a_row_without_a_found_cluster_is_one_of_its_own(id):
    is_known = pl.col("patient") % 2 == 0
    blank = evaluate(visits(600).with_columns(patient=pl.when(is_known).then("patient")), id=id)
    filled = evaluate(
        visits(600).with_columns(patient=pl.when(is_known).then("patient").otherwise(-pl.col("id")))
    )
    assert blank.summary()["n"].to_list() == [4800, 4800]
    assert widths(blank) == pytest.approx(widths(filled), rel=0.15)


@pytest.mark.parametrize(
    "patient",
    [
        pl.concat_list("patient"),
        pl.struct("patient"),
        pl.int_range(pl.len()) // 7,
        pl.lit(None),
        pl.duration(days="patient"),
    ],
    ids=["lists", "structs", "unlike between models", "blank", "durations"],
)
def test_a_found_column_never_makes_a_log_fail(patient):
    assert_frame_equal(
        evaluate(visits().with_columns(patient=patient), id="id").summary(), evaluate(visits()).summary()
    )


def test_nor_does_one_that_some_files_lack_or_that_makes_too_many_cells(tmp_path, monkeypatch):
    log = visits()
    log.filter(pl.col("id") < 200).drop("patient").write_csv(tmp_path / "a.csv")
    log.filter(pl.col("id") >= 200).write_csv(tmp_path / "b.csv")
    assert (evaluate(tmp_path).cluster, evaluate(tmp_path).summary()["n"][0]) == ("patient", 1200)
    monkeypatch.setattr("evalframe.counts.settings.MAX_BUCKETED_CELLS", 500)
    assert (evaluate(log).cluster, "unused_clusters" in codes(evaluate(log))) == (None, True)
    with pytest.raises(InputError, match="combinations"):
        evaluate(log, cluster="patient")


def test_a_found_cluster_that_a_merge_cannot_match_is_a_finding(tmp_path):
    first, second = visits().filter(pl.col("id") % 2 == 0), visits().filter(pl.col("id") % 2 == 1)
    evaluate(first).save(tmp_path / "first.zip")
    assert "unused_clusters" in codes(merge([evaluate(first), evaluate(second, cluster=None)]))
    assert "unmatched_clusters" in codes(merge([load(tmp_path / "first.zip"), evaluate(second)]))


def test_a_named_one_is_refused_with_its_fixes(tmp_path):
    for at in (0, 1):
        evaluate(visits().filter(pl.col("patient") % 2 == at), cluster="patient").save(
            tmp_path / f"{at}.zip", key="k"
        )
    with pytest.raises(InputError, match=r'key=.*allow="unmatched_clusters"'):
        merge(map(load, tmp_path.iterdir()))
    merged = merge(map(load, tmp_path.iterdir()), allow="unmatched_clusters")
    assert widths(merged) == pytest.approx(widths(evaluate(visits())), rel=0.15)
    with pytest.raises(InputError, match="not saved with this key"):
        load(tmp_path / "0.zip", key="other")


@pytest.mark.parametrize("key", [None, "k"])
@pytest.mark.parametrize(
    "options", [{"cluster": "name"}, {"id": "name", "repeat": "run"}], ids=["cluster", "id"]
)
def test_a_list_of_names_finds_nobodys_truth_in_a_saved_file(tmp_path, key, options):
    names = [f"MRN{at}" for at in range(100)]
    log = pl.DataFrame(
        {"name": names, "y_true": names, "y_pred": names, "run": 0, "p": 0.5, "age": range(100)}
    )
    evaluate(log, score="p", positive=names[0], explore="age", **options).save(
        tmp_path / "saved.zip", key=key
    )
    public = dict(zip(names, buckets(names), strict=True))
    with zipfile.ZipFile(tmp_path / "saved.zip") as archive:
        tables = [
            pl.read_parquet(archive.read(name)) for name in archive.namelist() if name.endswith(".parquet")
        ]
        assert len(tables) == 3
        for rows in tables:
            count = slice_counts.BUCKETS if "first" in rows else BUCKETS
            found = [public[name] % count for name in rows["truth"]]
            assert (rows["bucket"] == pl.Series(found)).mean() < 0.25
            assert rows["bucket"].is_sorted()


def test_saving_changes_no_figure(tmp_path):
    evaluation = evaluate(visits(), id="id", score="score")
    evaluation.save(tmp_path / "saved.zip")
    for table in ("intervals", "compare"):
        assert_frame_equal(getattr(load(tmp_path / "saved.zip"), table)(), getattr(evaluation, table)())


@pytest.mark.parametrize("name", ["cost", "answered", "cluster", "bucket", "margin"])
def test_later_names_take_no_slice_name_away(name):
    evaluation = evaluate(visits().rename({"region": name}), by=name, cluster="patient")
    assert evaluation.summary()[name].n_unique() == 3
    assert evaluation.verdict(miss_cost=3).kind == "best"
