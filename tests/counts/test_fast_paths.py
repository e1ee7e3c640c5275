"""Every fast way of counting, against a plain one."""

from collections import Counter
from datetime import date
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from evalframe import InputError, evaluate, load
from evalframe.counts import bins, raw
from evalframe.counts.dispatch import count
from evalframe.counts.fast import examples, ids, numbering, pieces
from evalframe.counts.raw import add_up
from evalframe.options import Request
from evalframe.rows.engines.polars import bytes_modulo
from evalframe.rows.opening import open_log
from tests.support.logs import grouped_logs, scored

THOROUGH = settings(max_examples=5 * settings().max_examples)
VALUES = {
    pl.Int8: st.integers(-128, 127),
    pl.UInt8: st.sampled_from([0, 1, 254, 255]),
    pl.Int64: st.sampled_from([-(2**63), -4000, -1, 0, 255, 256, 4000, 2**63 - 1]),
    pl.Int32: st.integers(70_000, 70_300),
    pl.UInt64: st.sampled_from([0, 3, 2**64 - 1]),
    pl.Boolean: st.booleans(),
    pl.Float64: st.sampled_from([0.0, -0.0, 0.5, float("inf"), float("nan")]),
    pl.Date: st.sampled_from([date(1969, 1, 1), date(2026, 3, 1)]),
    pl.String: st.text("ab늑", max_size=3),
    pl.Categorical: st.sampled_from(["x", "y", ""]),
    pl.Enum(["z", "a", "m"]): st.sampled_from(["a", "m"]),
}


def counts_of(data, request):
    with open_log(data, request) as log:
        return count(log, request)


@st.composite
def tables(draw):
    height, types = (
        draw(st.integers(0, 30)),
        draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=7)),
    )
    columns = {}
    for at, dtype in enumerate(types):
        values = VALUES[dtype] | st.none() if draw(st.booleans()) else VALUES[dtype]
        columns[f"key_{at}"] = pl.Series(
            draw(st.lists(values, min_size=height, max_size=height)), dtype=dtype
        )
    return pl.DataFrame(columns)


@THOROUGH
@given(tables())
@example(pl.DataFrame({f"key_{at}": [0, 4000, 0, 4000 * (at % 2)] for at in range(12)}))
@example(pl.DataFrame({"key": ["usual"] * 999 + ["rare", None]}))
@example(pl.DataFrame({"key": [*range(256), None]}))
def test_numbering_groups_as_polars_does(table):
    plain = table.cast({pl.selectors.categorical(): pl.String})
    groups = numbering.Numbering.of(table, table.columns)
    assert_frame_equal(groups.legend[pl.Series(groups.numbers)], plain)
    weight = pl.Series("weight", np.arange(table.height) / 2)
    expected = (
        plain.with_columns(weight).group_by(table.columns).agg(pl.sum("weight"), n=pl.len().cast(pl.Int64))
    )
    for found in (
        groups.totals(weight.to_frame()),
        numbering.grouped(table.with_columns(weight), table.columns),
    ):
        assert_frame_equal(found, expected, check_row_order=False, check_column_order=False)


@given(tables())
def test_a_long_column_has_the_distinct_values_of_a_short_one(table):
    with patch.object(raw, "_WORTH_NUMBERING", 0):
        for column in table:
            assert sorted(map(repr, raw.distinct(column))) == sorted(map(repr, column.unique()))


@given(st.lists(st.text(max_size=20) | st.text(min_size=100, max_size=140) | st.none()))
def test_texts_are_reduced_eight_bytes_at_a_time_as_whole_numbers_are(texts):
    expected = [int.from_bytes(each.encode()) % 2_038_074_743 if each else None for each in texts]
    assert bytes_modulo(pl.Series(texts, dtype=pl.String), 2_038_074_743).to_list() == expected


@given(st.lists(st.floats() | st.floats(0, 1) | st.none(), max_size=20))
@example([0.0, 1e-300, 1e-7, 1.2e-7, 0.5, 1 - 1.2e-7, 1 - 1e-7, 1.0, -0.5, 3.0])
def test_the_short_way_to_a_bin(scores):
    scores = pl.Series("score", scores, pl.Float64).fill_nan(None)
    assert bins.bins_of(scores).to_list() == bins.with_bins(pl, scores.to_frame())["bin"].to_list()


@given(grouped_logs(), st.booleans(), st.sampled_from([{}, {"weight": "w"}, {"count": "times"}]))
def test_scores_in_pieces(monkeypatch, log, score_bins, masses):
    monkeypatch.setattr(pieces, "HELD_ROWS", 7)
    log = log.with_columns(pl.col("score") * (1 - pl.col("times") / 1e5))
    counts = counts_of(log, Request(score="score", score_bins=score_bins, **masses))
    rows = log.rename({"y_true": "truth", "y_pred": "prediction"})
    rows = bins.with_bins(pl, rows) if score_bins else rows.with_columns(bin="score")
    sums = {"n": pl.sum("times") if "count" in masses else pl.len().cast(pl.Int64), "score": pl.min("score")}
    sums |= {"high": pl.max("score")} if score_bins else {}
    sums |= {"weight": pl.sum("w")} if "weight" in masses else {}
    expected = rows.group_by("model", "fold", "truth", "prediction", "bin").agg(**sums).drop("bin")
    assert_frame_equal(bins.flatten(counts.scores)[expected.columns], expected, check_row_order=False)


DAMAGE = ["none", "swapped pair", "missing row", "other id", "duplicate id", "truth", "fold", "weight", "gap"]
SPELLINGS = {
    "integer": pl.col("id") * 1_000_003 - 5,
    "text": pl.format("case {}", "id"),
    "float": pl.col("id") * 1.0,
}


@st.composite
def almost_in_order(draw):
    """Rows as dictionaries. Each model lists the same ids in the same order, but for one fault."""
    label, order = st.integers(0, 2), draw(st.permutations(range(draw(st.integers(2, 12)))))
    cases = [{"id": each, "fold": each % 2, "y_true": draw(label), "w": each % 3 / 2} for each in order]
    models = "abcd"[: draw(st.integers(2, 4))]
    rows = [
        case | {"model": model, "y_pred": draw(label), "score": draw(st.integers(0, 9)) / 9}
        for model in models
        for case in cases
    ]
    at, damage = draw(st.integers(0, len(rows) - 2)), draw(st.sampled_from(DAMAGE))
    row = rows[at]
    rows[at : at + 2] = {
        "swapped pair": [rows[at + 1], row],
        "missing row": [rows[at + 1]],
        "duplicate id": [row, row | {"y_pred": 0}, rows[at + 1]],
    }.get(damage, rows[at : at + 2])
    row |= {
        "other id": {"id": 99},
        "truth": {"y_true": (row["y_true"] + 1) % 3},
        "fold": {"fold": None},
        "weight": {"w": 7.0},
        "gap": {"w": None},
    }.get(damage, {})
    layout = draw(st.sampled_from(["by model", "by id", "shuffled"]))
    if layout == "by id":
        rows.sort(key=lambda each: [*order, 99].index(each["id"]))
    return draw(st.permutations(rows)) if layout == "shuffled" else rows


def paired_plainly(rows, with_scores):
    """How many examples have each fold, truth and answers, and their weight; or what the error says."""
    by_id, models = {}, sorted({row["model"] for row in rows})
    for row in (row for row in rows if row["w"] is not None):
        if by_id.setdefault(row["id"], {}).setdefault(row["model"], row) is not row:
            return "more than once"
    differs = {
        name: any(len({row[name] for row in own.values()}) > 1 for own in by_id.values())
        for name in ("w", "y_true", "fold")
    }
    if differs["w"] or differs["y_true"]:
        return "'w' differs" if differs["w"] else "truth differs"
    found = []
    for own in by_id.values():
        one = next(iter(own.values()))
        joint = {"truth": one["y_true"], "n": 1, "weight": one["w"], "weight_sq": one["w"] ** 2}
        joint |= {} if differs["fold"] else {"fold": one["fold"]}
        for column, name in [("y_pred", "prediction"), ("score", "score0")][: 1 + with_scores]:
            joint |= {f"{name}:{model}": own.get(model, {}).get(column) for model in models}
        found.append(joint)
    return add_up(pl.DataFrame(found))


@pytest.mark.slow
@THOROUGH
@given(almost_in_order(), st.sampled_from(list(SPELLINGS)), st.booleans(), st.sampled_from([5, 1000]))
def test_pairing_logs_that_are_almost_in_order(monkeypatch, rows, spelling, with_scores, size):
    monkeypatch.setattr(pieces, "HELD_ROWS", size)
    monkeypatch.setattr(examples, "_SHARE_ROWS", size)
    log = pl.DataFrame(rows).with_columns(id=SPELLINGS[spelling])
    request = Request(id="id", weight="w", score="score" if with_scores else None, missing="drop")
    if isinstance(expected := paired_plainly(rows, with_scores), str):
        with pytest.raises(InputError, match=expected):
            counts_of(log, request)
    else:
        joint = add_up(counts_of(log, request).joint).cast({pl.Int8: pl.Int64})
        assert_frame_equal(joint, expected, check_row_order=False, check_column_order=False)


@pytest.mark.parametrize("models", [["m0"], ["m0", "m1"]])
def test_ids_that_share_a_hash_are_still_told_apart(monkeypatch, models):
    log = scored().filter(pl.col("model").is_in(models)).with_columns(id=pl.format("case {}", "id"))
    expected, hashed = evaluate(log, id="id")._tally.raw, ids._hashed
    monkeypatch.setattr(ids, "_hashed", lambda text, seed: hashed(text, seed) % (1 << 62 if seed else 50))
    for name, table in evaluate(log, id="id")._tally.raw.tables.items():
        assert_frame_equal(table, expected.tables[name], check_row_order=False)
    with pytest.raises(InputError, match="'case 7' appears more than once"):
        evaluate(pl.concat([log, log.slice(7, 1)]), id="id")


def test_distinct_scores_are_paired_row_by_row_and_saved_in_no_order(tmp_path):
    log = scored(n=3000)
    evaluation = evaluate(log, id="id", score="score")
    wide = log.pivot("model", index=["id", "y_true"], values="score")
    joint = evaluation._tally.raw.joint["truth", "score0:m0", "score0:m1"]
    assert Counter(joint.rows()) == Counter(wide.drop("id").rows())
    evaluation.save(tmp_path / "saved.zip")
    saved = load(tmp_path / "saved.zip")._tally.raw.joint
    assert saved["score0:m0"].to_list() != wide["m0"].to_list()


def test_rows_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(ids, "MAX_ROWS_WITH_IDS", 1199)
    with pytest.raises(InputError, match="pairs at most 1,199 rows"):
        evaluate(scored(), id="id")


def test_a_row_that_counts_for_nothing_moves_no_bin():
    log = {"y": [1, 1, 0, 0], "s": [0.7001, 0.7004, 0.2, 0.3], "times": [0, 5, 5, 1]}
    assert evaluate(log, score="s", count="times", score_bins=True).thresholds()["threshold"][0] == 0.7004
