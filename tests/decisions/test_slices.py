from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

from benchmarks.simulations.slices import COLUMNS, PLANTED, answered, traits
from evalframe import InputError, evaluate, load, merge, run_job
from evalframe.stats.slices import conditions
from evalframe.stats.slices.regions import slice_table
from tests.support.jobs import Site
from tests.support.logs import binary, scored

ROW = pl.int_range(pl.len())


def weak_where(values, is_weak, rows=6000):
    """A log whose column `x` cycles through the values, and which mostly errs where it `is_weak`."""
    log = pl.DataFrame({"x": values})[np.arange(rows) % len(values)].with_columns(
        y_true=ROW // len(values) % 2
    )
    is_wrong = pl.Series(np.random.default_rng(0).random(rows)) < pl.when(is_weak).then(0.6).otherwise(0.05)
    return log.with_columns(y_pred=pl.when(is_wrong).then(1 - pl.col("y_true")).otherwise("y_true"))


def selected(log, where):
    return log.filter(pl.sql_expr(where)).height, duckdb.from_arrow(log.to_arrow()).filter(where).count(
        "*"
    ).pl().item()


def assert_every_condition_selects_its_rows(evaluation, log):
    found, table = slice_table(evaluation._tally)
    sizes = dict(
        table.filter(pl.col("first") == pl.col("second")).group_by("first").agg(pl.col("n").sum()).rows()
    )
    assert sizes.pop(-1) == sum(sizes.values()) == log.height
    for at, size in sizes.items():
        assert selected(log, found[at].sql) == (size, size), found[at].sql


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    return answered(rng, traits(rng), PLANTED)


def test_a_planted_pair_is_reported_once_with_its_counts(planted):
    (row,) = evaluate(planted, explore=COLUMNS).weak_slices().to_dicts()
    own, rest = (planted.filter(side, y_true=1) for side in (PLANTED, ~PLANTED))
    assert row.pop("p_adjusted") < 1e-6
    assert row == {
        "model": "model",
        "slice": "country = country_3 and device = device_1",
        "where": "\"country\" = 'country_3' AND \"device\" = 'device_1'",
        "kind": "misses",
        "label": 1,
        "n": planted.filter(PLANTED).height,
        "errors": own.filter(y_pred=0).height,
        "expected": pytest.approx(own.height * (rest["y_pred"] == 0).mean()),
    }


@pytest.mark.parametrize(
    "options", [{"by": ["country", "device"]}, {"by": "country", "explore": "device"}], ids=str
)
def test_slices_are_searched_too(planted, options):
    assert evaluate(planted, **options).weak_slices()["slice"].to_list() == [
        "country = country_3 and device = device_1"
    ]


@pytest.mark.parametrize(
    ("weak", "rest"), [((60, 40), (900, 100)), ((300, 200), (400, 100)), ((600, 300), (95, 5))]
)
def test_the_p_value_is_close_to_fishers(weak, rest):
    log = pl.concat([binary(*weak, 0, 0, site="a"), binary(*rest, 0, 0, site="b")])
    exact = stats.fisher_exact([weak, rest], "less").pvalue
    # Two-sided, for two sites, each tested on all its classes and on the one that it has.
    found = evaluate(log, by="site").weak_slices()["p_adjusted"].item() / 8
    assert exact / 2 < found < exact**0.75


@pytest.mark.parametrize("weak", [(240, 160), (1100, 500)])
@pytest.mark.parametrize("role", ["cluster", "repeat"])
def test_copies_of_each_case_prove_about_as_much_as_the_cases(role, weak):
    """Buckets give the effect of clusters to about 7% in z, so several deals are averaged."""

    def z(log, **roles):
        return stats.norm.isf(evaluate(log, by="site", **roles).weak_slices()["p_adjusted"].item() / 8)

    log = pl.concat([binary(*weak, 0, 0, site="a"), binary(640, 160, 0, 0, site="b")])
    deals = (log.sample(fraction=1, shuffle=True, seed=seed).with_row_index("cluster") for seed in range(12))
    copies = (pl.concat(deal.with_columns(repeat=each) for each in range(4)) for deal in deals)
    assert (
        0.9
        < np.mean([z(each.select("y_true", "y_pred", "site", role), **{role: role}) for each in copies])
        / z(log)
        < 1.05
    )


def test_a_slice_of_six_clusters_is_no_surer_than_welchs_test_of_them():
    errors = {"a": 44 + np.array([-12, -6, 0, 0, 6, 12]), "b": 20 + np.tile([-12, -6, 0, 0, 6, 12], 5)}
    log = pl.concat(
        binary(100 - wrong, wrong, 0, 0, site=site, user=f"{site}{at}")
        for site, own in errors.items()
        for at, wrong in enumerate(own)
    )
    found = evaluate(log, by="site", cluster="user").weak_slices()["p_adjusted"].item()
    assert found >= 4 * stats.ttest_ind(*errors.values(), equal_var=False).pvalue


def test_a_common_weight_changes_no_p_value():
    log = pl.concat([binary(60, 40, 0, 0, site="a"), binary(900, 100, 0, 0, site="b")]).with_columns(w=40)
    plain, weighted = (
        evaluate(log, by="site", weight=each).weak_slices()["p_adjusted"].item() for each in (None, "w")
    )
    assert weighted / plain == pytest.approx(1)


def test_the_correction_counts_the_models():
    log = pl.concat([binary(60, 40, 0, 0, site="a"), binary(900, 100, 0, 0, site="b")])
    alone, three = (
        evaluate(pl.concat(log.with_columns(model=pl.lit(name)) for name in models), by="site").weak_slices()
        for models in ("a", "abc")
    )
    assert (three["p_adjusted"] / alone["p_adjusted"].item()).to_list() == pytest.approx([3] * 3)


@pytest.mark.parametrize(
    ("wrong", "is_weak"), [((119, 100), False), ((121, 100), True), ((9, 5), False), ((11, 5), True)]
)
def test_a_weakness_is_two_points_or_twice_the_errors(wrong, is_weak):
    log = pl.DataFrame({"site": list("aabb"), "y_true": 1, "y_pred": [0, 1, 0, 1]})
    sizes = [size * 1000 for each in wrong for size in (each, 1000 - each)]
    assert (
        evaluate(log.with_columns(times=pl.Series(sizes)), by="site", count="times").weak_slices().height
        == is_weak
    )


def test_kinds():
    def found(y_true, wrong_answer, **options):
        site = np.arange(len(y_true)) // 300
        is_hit = np.random.default_rng(0).random(len(y_true)) < np.where(site == 2, 0.5, 0.02)
        log = {"site": site, "y_true": y_true, "y_pred": np.where(is_hit, wrong_answer, y_true)}
        return evaluate(log, explore="site", **options).weak_slices().select("slice", "kind", "label").rows()

    two, five = np.arange(3000) % 2, np.arange(3000) % 5
    assert found(two, 1) == [("site = 2", "false_alarms", 1)]
    assert found(two, 0) == [("site = 2", "misses", 1)]
    assert found(two, 0, positive=0) == [("site = 2", "false_alarms", 0)]
    assert found(two, 1 - two) == [("site = 2", "misses", None)]
    assert found(five, 3) == [("site = 2", "false_alarms", 3)]
    assert found(five, (five + 1) % 5) == [("site = 2", "misses", None)]
    assert found(two, np.where(two, 1, 9), abstain=9) == [("site = 2", "misses", 0)]


@pytest.mark.parametrize("percents", [(60, 20, 2, 2), (35, 13, 5, 5)])
def test_a_strong_slice_hides_no_other(percents):
    row = np.arange(40_000)
    log = {
        "g": row // 10_000,
        "y_true": row % 2,
        "y_pred": row % 2 ^ (row // 2 % 100 < np.repeat(percents, 10_000)),
    }
    found = evaluate(log, explore="g").weak_slices()
    assert found["slice"].to_list() == ["g = 0", "g = 1"]
    assert found["expected"][1] < found["errors"][1] / 2


@pytest.mark.parametrize("seed", range(10))
def test_the_only_slice_with_errors_is_weak_in_every_class(seed):
    is_weak, y_true, is_wrong = np.random.default_rng(seed).random((3, 4000)) < 0.5
    found = evaluate(
        {"g": is_weak, "y_true": y_true, "y_pred": y_true ^ (is_weak & is_wrong)}, explore="g"
    ).weak_slices()
    assert found.select("label", "errors").rows() == [(None, (is_weak & is_wrong).sum())]


@pytest.mark.parametrize("role", ["explore", "by"])
def test_versions_in_a_file_stay_apart(role, tmp_path):
    log = weak_where(["3.1", "3.10", "3.9"], pl.col("x") == "3.10")
    log.write_csv(tmp_path / "log.csv")
    found = evaluate(tmp_path / "log.csv", **{role: "x"}).weak_slices()
    assert (found["slice"].item(), selected(log, found["where"].item())) == ("x = 3.10", (2000, 2000))


@pytest.mark.parametrize("stray", ["inf", "?", "1e30"])
def test_a_stray_cell_leaves_a_column_of_numbers(stray, tmp_path):
    log = weak_where(range(100), pl.col("x") >= 80).cast({"x": pl.String})
    log.with_columns(x=pl.when(ROW == 90).then(pl.lit(stray)).otherwise("x")).write_csv(tmp_path / "log.csv")
    assert evaluate(tmp_path / "log.csv", explore="x").weak_slices()["slice"].to_list() == ["x ≥ 80"]


def test_neighbouring_spans_are_one_slice():
    log = weak_where(range(100), pl.col("x") >= 60)
    assert evaluate(log, explore="x").weak_slices().select("slice", "where").rows() == [
        ("x ≥ 60", '"x" >= 60')
    ]
    (finding,) = [
        each for each in evaluate(log, explore={"x": [10, 60, 70]}).findings() if each.code == "weak_slice"
    ]
    assert (finding.group, finding.evidence["where"]) == ({"x": [60, None]}, '"x" >= 60')


@pytest.mark.parametrize(
    ("values", "edges"),
    [
        (np.arange(1000) * 1.013, (200, 400, 600, 800)),
        (np.linspace(36.03, 38.02, 1000), (36.5, 36.8, 37.2, 37.6)),
        (np.arange(1000) - 512, (-300, -100, 100, 300)),
        ([0] * 900 + list(range(3, 103)), (3,)),
        (
            [date(2026, 1, 1) + timedelta(at) for at in range(100)],
            ("2026-01-21", "2026-02-10", "2026-03-02", "2026-03-22"),
        ),
    ],
)
def test_edges_are_round_and_near_the_quintiles(values, edges):
    log = pl.DataFrame({"x": values}).with_columns(y_true=0, y_pred=0)
    assert evaluate(log, explore="x")._tally.raw.discretizers[0].edges == edges


def test_edges_come_from_all_over_a_sorted_log():
    log = pl.select(x=pl.int_range(1_500_000)).with_columns(y_true=0, y_pred=0)
    edges = evaluate(log.lazy(), explore="x")._tally.raw.discretizers[0].edges
    assert edges == pytest.approx([300_000, 600_000, 900_000, 1_200_000], abs=60_000)


MOMENTS = [datetime(2026, 1, 1, 23, 30) + timedelta(at, microseconds=at) for at in range(20)]
COLUMN_TYPES = {
    "text": ["it's", 'a "b"', "서울", "a\\b", "x\ny", "", " ", None, " 서울", "nan", "%", "1", "1.0"],
    "categories": pl.Series(["a", "b'", None], dtype=pl.Categorical),
    "enum": pl.Series(["a", "b'", None], dtype=pl.Enum(["a", "b'", "c"])),
    "flags": [True, False, None],
    "few integers": pl.Series([1, 2, 200, None], dtype=pl.UInt8),
    "huge integers": [2**62 + 1, 2**62, -5],
    "few floats": [0.1 + 0.2, 0.3, 2.0, 1e-7, float("nan"), None, float("inf")],
    "floats": [*np.linspace(-1, 1, 30), float("nan"), None, float("inf"), float("-inf")],
    "narrow floats": pl.Series(np.arange(20) / 10, dtype=pl.Float32),
    "decimals": [Decimal(at) / 10 for at in range(20)],
    "dates": [*(each.date() for each in MOMENTS), None],
    "moments": MOMENTS,
    "zoned": pl.Series(MOMENTS).dt.replace_time_zone("Asia/Seoul"),
    "clocks": [time(1, 2), time(23, 0), None],
    "durations": [timedelta(seconds=1.5), timedelta(days=2)],
    "nothing": pl.Series([None], dtype=pl.String),
}


@pytest.mark.filterwarnings("ignore::evalframe.EvalframeWarning")
@pytest.mark.parametrize("role", ["explore", "by"])
@pytest.mark.parametrize("kind", COLUMN_TYPES)
def test_where_selects_exactly_its_rows(kind, role):
    name = 'the "값" of.x\'s'
    log = weak_where(COLUMN_TYPES[kind], pl.lit(False), 600).rename({"x": name})
    if (kind, role) == ("durations", "explore"):
        with pytest.raises(InputError, match="into seconds"):
            evaluate(log, explore=name)
    else:
        assert_every_condition_selects_its_rows(evaluate(log, **{role: name}), log)


@pytest.mark.parametrize("role", ["explore", "by"])
@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", ""],
        ["True", "False", ""],
        [f"{at}.5" for at in range(30)],
        ["1", "NA", " 3"],
        ["0,5", "1,5"],
        ["007", "12"],
        ["2026-01-02", "2026-01-03"],
        ["a", "it's", ""],
    ],
    ids=lambda cells: cells[1],
)
def test_where_suits_a_csv_as_each_engine_reads_it(cells, role, tmp_path):
    weak_where([each or None for each in cells], pl.lit(False), 600).write_csv(path := tmp_path / "log.csv")
    for log in (pl.read_csv(path), duckdb.read_csv(str(path)).pl()):
        assert_every_condition_selects_its_rows(evaluate(path, **{role: "x"}), log)


@pytest.mark.filterwarnings("ignore::evalframe.EvalframeWarning")
@given(
    st.lists(
        st.none() | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=4), min_size=1, max_size=6
    )
)
def test_where_selects_any_text(values):
    log = weak_where(pl.Series(values, dtype=pl.String), pl.lit(False), 60)
    assert_every_condition_selects_its_rows(evaluate(log, explore="x"), log)


def test_where_reaches_into_a_struct_and_the_truth_table():
    log = (
        weak_where(list("abcd"), pl.col("x") == "b")
        .with_row_index("id")
        .with_columns(meta=pl.struct(site="x"))
    )
    for role in ("explore", "by"):
        evaluation = evaluate(
            log["id", "y_pred"], truth_from=log["id", "y_true", "meta"], id="id", **{role: "meta.site"}
        )
        assert selected(log, evaluation.weak_slices()["where"].item()) == (1500, 1500)


def test_rare_values_are_pooled_and_can_be_the_weak_ones():
    log = weak_where(
        [f"v{at % 7}" if at % 5 else f"rare {at}" for at in range(6000)], pl.col("x").str.starts_with("rare")
    )
    (row,) = evaluate(log, explore="x").weak_slices().to_dicts()
    assert (row["slice"], selected(log, row["where"])) == ("x = (a rare value)", (1200, 1200))


def test_ids_and_free_text_are_not_kept(tmp_path):
    log = weak_where([f"secret {at}" for at in range(6000)], pl.lit(False)).with_columns(
        essay=pl.lit("secret " * 99)
    )
    evaluation = evaluate(log, explore=["x", "essay"])
    evaluation.save(tmp_path / "saved")
    assert evaluation.weak_slices().is_empty()
    assert b"secret" not in (tmp_path / "saved").read_bytes()
    assert "No value of “x” or “essay” is common enough" in evaluation.report().to_html()


def test_only_counted_rows_are_searched():
    log = weak_where(list("abcd"), pl.col("x") == "b").with_columns(times=ROW // 8 % 3, w=1.0)
    log = log.with_columns(y_true=pl.when(ROW % 11 > 0).then("y_true"), w=pl.when(ROW % 13 > 0).then("w"))
    found = evaluate(log, explore="x", count="times", weight="w", missing="drop").weak_slices()
    assert found["n"].item() == log.drop_nulls().filter(x="b")["times"].sum()


def test_a_weakness_among_rows_that_weigh_nothing_is_none():
    log = weak_where(list("abcd"), pl.col("x") == "b")
    is_slight = (pl.col("x") == "b") & (pl.col("y_true") != pl.col("y_pred"))
    assert (
        evaluate(log.with_columns(w=pl.when(is_slight).then(0).otherwise(1)), explore="x", weight="w")
        .weak_slices()
        .is_empty()
    )


def test_each_model_has_its_own_slices_up_to_the_limit():
    logs = {
        name: weak_where(list("abcdefgh"), pl.col("x").is_in(list(weak)))
        for name, weak in (("one", "ab"), ("two", "c"))
    }
    evaluation = evaluate(logs, explore="x")
    assert sorted(evaluation.weak_slices().select("model", "slice").rows()) == [
        ("one", "x = a"),
        ("one", "x = b"),
        ("two", "x = c"),
    ]
    assert evaluation.weak_slices(limit=1)["model"].to_list() == ["one", "two"]


def test_saved_shards_merge_into_the_whole(planted, tmp_path):
    options = {"explore": {"country": None, "device": None, "amount": [10, 50]}, "by": "plan"}
    log = planted.sort("country")
    log.head(30_000).write_csv(tmp_path / "first.csv")
    for at, shard in enumerate([tmp_path / "first.csv", log.slice(30_000, 5000), log.slice(35_000)]):
        evaluate(shard, **options).save(tmp_path / f"{at}.zip")
    merged = merge(map(load, tmp_path.glob("*.zip")))
    assert merged.weak_slices().height == 1
    assert_frame_equal(merged.weak_slices(), evaluate(log, **options).weak_slices())


def test_a_value_that_one_shard_pooled_is_pooled_in_all():
    wide = weak_where(["a"] * 300 + ["b", *(f"rare {at}" for at in range(299))], pl.lit(False), 600)
    narrow = weak_where(["a", "b"], pl.lit(False), 600)
    merged = merge(evaluate(shard, explore="x") for shard in (narrow, wide))
    assert [
        each.value
        for each, _ in conditions.of_discretizer(merged._tally.raw.discretizers[0], ())
        if each.value
    ] == ["a"]
    assert_every_condition_selects_its_rows(merged, pl.concat([narrow, wide]))


@pytest.mark.parametrize(
    ("explore", "message"),
    [
        ([f"c{at}" for at in range(51)], "limit is 50"),
        (["x", "x"], "each once"),
        ("y_pred", "by definition"),
        ("model", "by definition"),
        ({"x": [1, 2]}, "cannot be cut"),
        ({"y_true": [float("nan")]}, "finite numbers"),
        ({"y_true": range(200)}, "up to 100"),
    ],
)
def test_refusals(explore, message):
    with pytest.raises(InputError, match=message):
        evaluate(weak_where(["a"], pl.lit(False), 10).with_columns(model=1), explore=explore)


def test_there_must_be_something_to_search():
    with pytest.raises(InputError, match="explore="):
        evaluate(binary(5, 5, 5, 5)).weak_slices()


def test_the_report_names_the_worst_on_page_1_without_sql(planted):
    report = evaluate(planted, explore=COLUMNS).report()
    assert "Weak spot: Where country = country_3 and device = device_1" in report.to_text()
    assert " AND " not in report.to_html()


def test_a_job_explores_all_of_a_period_together(tmp_path):
    site, log = Site(tmp_path), weak_where(range(100), pl.col("x") >= 60).sort("x")
    site.configure(inputs="explore = { x = [] }", gate=None)
    for at, part in enumerate(log.iter_slices(2000)):
        site.write(1, part, f"{at}.parquet")
    result = run_job(site.file, as_of="2026-03-02")
    assert (result.status, "x ≥ 60" in next(site.out.glob("*.html")).read_text(encoding="utf-8")) == (
        "passed",
        True,
    )


def test_a_report_on_a_balanced_log_of_two_models_with_explore():
    assert "m1" in evaluate(scored(share=0.5), explore="region").report().to_html()
