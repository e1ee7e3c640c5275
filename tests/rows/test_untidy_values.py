"""One list of untidy values, each with its right answer or its refusal, which every engine must give."""

import json
from datetime import date, datetime
from decimal import Decimal
from math import inf, nan

import polars as pl
import pytest

from evalframe import InputError, evaluate
from evalframe.counts import bins
from evalframe.counts.dispatch import count
from evalframe.doubts import CODES
from evalframe.options import Request
from evalframe.rows.opening import open_any
from tests.support.oracles import bucket_of

CASES = {}


def case(name, log, read, expected, **options):
    """`log` is columns by name, or a list of such logs, one for each model."""
    assert name not in CASES
    CASES[name] = log, options, read, expected


def refused(name, log, cause, **options):
    case(name, log, None, cause, **options)


def counts_of(data, options):
    request = Request(**options)
    with open_any(data, request) as log:
        return count(log, request)


def cells(data, options):
    return evaluate(data, allow=CODES, **options).confusion().select("truth", "prediction", "n").rows()


def by_row(table, column):
    """In a log from `numbered`, whose truth is the row's number."""
    found = dict(table.select(pl.col("truth").cast(pl.Int64), column).rows())
    return [found.get(at) for at in range(max(found) + 1)]


def weights(data, options):
    return by_row(counts_of(data, options).cells, "weight")


def buckets(data, options):
    return by_row(counts_of(data, options).cells, "bucket")


def answers(data, options):
    return by_row(counts_of(data, options).cells, "prediction")


def scores(data, options):
    flat = bins.flatten(counts_of(data, options).scores).filter(pl.col("scored") >= 0)
    return flat.sort(pl.col("truth").cast(pl.Int64), "scored")["score"].to_list()


def pairs(data, options):
    """The number of examples that both models answered, and the number that only one did."""
    joint = counts_of(data, options).joint
    both = joint.drop_nulls(pl.selectors.starts_with("prediction"))["n"].sum()
    return both, joint["n"].sum() - both


def tags(data, options):
    return dict(evaluate(data, allow=CODES, **options).per_class().select("label", "support").rows())


def repeats(data, options):
    return by_row(counts_of(data, options).cells, "repeat")


def numbered(**columns):
    height = len(next(iter(columns.values())))
    return {"y_true": list(range(height)), "y_pred": [0] * height} | columns


def zero_one(**columns):
    height = len(next(iter(columns.values())))
    return {"y_true": [at % 2 for at in range(height)], "y_pred": [at % 2 for at in range(height)]} | columns


# Ids in the join to the truth. Each row predicts its own number, and the truth table lists that number.


def joined(name, ours, theirs, matches=None):
    """`matches` has the row of `theirs` for each of `ours`, or None; by default, each has its own."""
    log = {"id": ours, "y_pred": list(range(len(ours)))}
    truths = {"id": theirs, "y_true": list(range(len(theirs)))}
    found = range(len(ours)) if matches is None else matches
    expected = sorted((99 if truth is None else truth, at, 1) for at, truth in enumerate(found))
    case(f"join: {name}", log, cells, expected, id="id", truth_from=truths, truth_default=99)


joined(
    "text to integers",
    ["1e+05", "7.0", "008", " 9\t", "\xa010\u3000", "+11", "-12", "1.3E1", str(2**63 - 1)],
    [100_000, 7, 8, 9, 10, 11, -12, 13, 2**63 - 1],
)
joined(
    "text that only some engine reads as an integer",
    ["1", "2.5", "3d", "0x4", "5_0", "x", "nan", "inf", str(2**64 + 1)],
    [1, 2, 3, 4, 50, 0],
    [0, *[None] * 8],
)
joined("integers to text", [100_000, 7, 8], ["1e+05", "7.0", "008"])
joined("zeros that tell ids apart", ["007", "7", "+7.0"], ["007", "7", "+7"], [0, 1, None])
joined("words", [" a", "b\n", "환자", "7.0"], ["a", "b ", "환자", "7"])
joined("floats to integers", [1.0, 1e10, 2.5, nan, inf], [1, 10**10, 2, 3], [0, 1, None, None, None])
joined("floats to text", [1.1, 2.0, 1e7, nan, inf], ["1.1", "2", "10000000", "NaN"], [0, 1, 2, None, None])
joined("floats to wide integers", [5.0, 5.5], [str(2**64), "5"], [1, None])
joined("wide decimals", [Decimal(10**25), Decimal("5.50")], [str(10**25), "5", "6"], [0, None])
joined("past 63 bits", pl.Series([2**63, 5], dtype=pl.UInt64), [str(2**63), "5"])
joined("past 64 bits", [str(10**30), str(10**30 + 1)], [str(10**30), str(10**30 + 1)])
joined("decimals", [Decimal("1.00"), Decimal("2.50")], [1, 2], [0, None])
joined("categories", pl.Series([" 1", "2.0"], dtype=pl.Categorical), [1, 2])
joined("times", pl.Series([1000, 2000], dtype=pl.Datetime("us")), pl.Series([1, 2], dtype=pl.Datetime("ms")))
joined("UUIDs", [bytes(range(240, 256))], ["f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff"])
for kind, ids in {"text": ["1.23457E+17", "5"], "a float": [1e17, 5.0]}.items():
    truths = {"id": [5], "y_true": [1]}
    refused(f"join: rounded as {kind}", zero_one(id=ids), "lost its last digits", id="id", truth_from=truths)
case(
    "join: a blank id, and an id that is listed without a truth",
    {"id": ["1", "2", "3", " ", None], "y_pred": [1, 1, 0, 0, 0]},
    cells,
    [(0, 0, 1), (1, 1, 1)],
    id="id",
    truth_from={"id": [1, 2], "y_true": [True, None]},
    truth_default=0,
    missing="drop",
)
case(
    "join: each model's own rows",
    [{"id": ["1e+05", "2"], "y_pred": [1, 0]}, {"id": [100_000, 2], "y_pred": [0, 0]}],
    cells,
    [(0, 0, 1), (1, 1, 1), (0, 0, 1), (1, 0, 1)],
    id="id",
    truth_from={"id": [100_000, 2], "y_true": [1, 0]},
)

# Ids that pair two models.

for kind, ours, theirs, expected in [
    ("integers and floats", [10**7, 2], [1e7, 2.0], (2, 0)),
    ("integers and text", [1, 2, 3, 4], ["1.0", "\u30002\t", "003", "+4"], (2, 4)),
    ("text and categories", ["a", "2"], pl.Series([" a", "2.0"], dtype=pl.Categorical), (2, 0)),
    ("narrow and wide integers", pl.Series([1, 2], dtype=pl.Int8), [1, 2**40], (1, 2)),
]:
    case(f"pairs: {kind}", [zero_one(id=ours), zero_one(id=theirs)], pairs, expected, id="id")
refused("pairs: one id in two spellings", zero_one(id=["7", " 7.0"]), "'7' appears more than once", id="id")
refused("pairs: a blank id", zero_one(id=["7", "\xa0"]), "'id' in 1 row", id="id")

# Types that differ between models.

case(
    "models: labels",
    [zero_one(y_pred=[False, True]), {"y_true": ["0", "1.0"], "y_pred": [0.0, 0.0]}],
    cells,
    [(0, 0, 1), (1, 1, 1), (0, 0, 1), (1, 0, 1)],
)
case(
    "models: slices and weights",
    [zero_one(id=[1, 2], site=[1, 2], w=[1, 2]), zero_one(id=[1, 2], site=[1.0, 2.0], w=["1", "2,0"])],
    pairs,
    (2, 0),
    id="id",
    by="site",
    weight="w",
)
case(
    "models: a 32-bit score at the threshold",
    [{"y_true": [0, 1], "p": pl.Series([0.2, 0.7], dtype=dtype)} for dtype in (pl.Float32, pl.Float64)],
    cells,
    [(0, 0, 1), (1, 1, 1)] * 2,
    score="p",
    threshold=0.7,
)
refused("models: labels and tags", [zero_one(x=[0]), {"y_true": [["a"]], "y_pred": [["a"]]}], "all alike")

# Numbers in text.

case(
    "numbers: spellings",
    numbered(w=["1", " 0.5\t", "0,25", "+2e1", ".5", "3.", "1.234", "1234,5", "\xa07"]),
    weights,
    [1, 0.5, 0.25, 20, 0.5, 3, 1.234, 1234.5, 7],
    weight="w",
)
case(
    "numbers: words for no value",
    numbered(w=["", " NA ", "n/a", "NaN", "-nan", "null", "None", "?", "#N/A", "<NA>", None, "2"]),
    weights,
    [*[None] * 11, 2],
    weight="w",
    missing="drop",
)
case("numbers: infinity", zero_one(s=["-inf", "Infinity"]), scores, [-inf, inf], score="s")
case(
    "numbers: categories",
    numbered(w=pl.Series(["2", "3"], dtype=pl.Categorical)),
    weights,
    [2, 3],
    weight="w",
)
refused("numbers: thousands", numbered(w=["1", "1,234"]), "'1,234'.*without thousands marks", weight="w")
for text in ("1_000", "1d", "50%"):
    refused(f"numbers: {text}", numbered(w=["1", text]), f"holds '{text}'", weight="w", missing="drop")
refused("numbers: NaN", zero_one(s=[0.5, nan]), "'s' in 1 row", score="s")
refused("numbers: a fraction of a count", zero_one(k=["1", "2.7"]), "must be a whole number", count="k")
refused("numbers: a date", zero_one(w=[date(2026, 3, 1)]), "must hold one number", weight="w")

# Labels and other keys.

case(
    "labels: blanks and NaN",
    {"y_true": [0.0, 1.0, nan, None, 1.0, 1.0], "y_pred": [" 0", "1.0", "1", "1", " ", "nan"]},
    cells,
    [(0, 0, 1), (1, 1, 1)],
    missing="drop",
)
case("labels: text as bytes", numbered(y_pred=["늑대".encode(), b"dog"]), answers, ["늑대", "dog"])
case("labels: a hash as bytes", numbered(y_pred=[b"\xff\x00", b"\xab"]), answers, ["ff00", "ab"])
refused("labels: a struct", numbered(y_pred=[{"a": 1}]), "such as y_pred.a reaches inside")
case(
    "repeats: as caret names them",
    numbered(Resample=["Fold1.Rep1", "Fold2.Rep1", " Fold1.Rep02", "Fold2.Rep02\t"]),
    repeats,
    [1, 1, 2, 2],
)

# Clusters.

for kind, names, numbers in [
    ("integers", [0, -1, 7, 2**62 + 1, -(2**63)], None),
    ("unsigned", pl.Series([7, 2**64 - 1], dtype=pl.UInt64), [7, str(2**64 - 1)]),
    ("floats", [nan, 7.0, -0.0, 0.5, 1e15, 1e17], [None, 7, 0, "0.5", 10**15, 10**17]),
    ("decimals", [Decimal("7.00"), Decimal("7.50")], [7, "7.50"]),
    (
        "digits",
        ["", " ", "7", " 7.0 ", "+7", "007", "-7", str(2**63 - 1)],
        [None, None, 7, 7, 7, 7, -7, 2**63 - 1],
    ),
    ("text", ["x", "환자", "it's", "7\n", "1e+05", "a.0", "9" * 30, "long " * 60 + "."], None),
    ("dates", [date(2026, 3, 1), date(1960, 1, 1)], ["2026-03-01", "1960-01-01"]),
    (
        "times",
        [datetime(2026, 3, 1), datetime(2026, 3, 1, 0, 0, 0, 500)],
        ["2026-03-01 00:00:00.000000", "2026-03-01 00:00:00.000500"],
    ),
    ("Booleans", [True, False], ["true", "false"]),
]:
    expected = [None if each is None else bucket_of(each) for each in numbers or names]
    case(f"clusters: {kind}", numbered(user=names), buckets, expected, cluster="user", missing="drop")
case(
    "clusters: a blank in a found one is the example's id",
    numbered(user=["a", None, ""], id=["1", " 2.0", "x"]),
    buckets,
    [bucket_of("a"), bucket_of(2), bucket_of("x")],
    id="id",
)
case("clusters: a found one that is a list", zero_one(user=[[1], [2]]), cells, [(0, 0, 1), (1, 1, 1)])

# Nested paths and vectors.

DOCUMENTS = [{"a b": {"it's *": [label], "1": label}, "gpt-4.1": label} for label in "xy"]
for path in ("a b.it's *.0", "a b.1", "gpt-4.1"):
    for kind, column in {"struct": DOCUMENTS, "JSON": [*map(json.dumps, DOCUMENTS)]}.items():
        case(f"paths: {path} in {kind}", numbered(o=column), answers, ["x", "y"], prediction=f"o.{path}")
case(
    "paths: JSON that is cut short, lacks the key, or is Python's",
    numbered(o=['{"a": "x"}', '{"a": ', '{"b": 1}', '{"a": null}', '{"s": [NaN, -Infinity], "a": "y"}']),
    answers,
    ["x", None, None, None, "y"],
    prediction="o.a",
    missing="drop",
)
case(
    "paths: a map",
    numbered(o=pl.Series([{"k": "x"}, {"k": "y"}], dtype=pl.Map(pl.String, pl.String))),
    answers,
    ["x", "y"],
    prediction="o.k",
)
case(
    "paths: a short list",
    numbered(o=[["x"], [], ["y"]]),
    answers,
    ["x", None, "y"],
    prediction="o.0",
    missing="drop",
)
VECTORS, BY_CLASS = [[0.75, 0.25], [0.125, 0.875]], {"score": "p", "labels": [0, 1]}
for kind, column in {
    "lists": VECTORS,
    "arrays": pl.Series(VECTORS, dtype=pl.Array(pl.Float64, 2)),
    "JSON and NumPy's text": ['["0.75", 0.25]', "[0.125  0.875]"],
    "Spark's structs": [{"type": 1, "size": 2, "indices": [0], "values": each} for each in VECTORS],
}.items():
    case(f"vectors: {kind}", zero_one(p=column), scores, [0.75, 0.25, 0.125, 0.875], **BY_CLASS)
case("vectors: blank text", zero_one(p=["[0.5, 0.5]", " "]), scores, [0.5, 0.5], missing="drop", **BY_CLASS)
refused("vectors: too long", zero_one(p=[[0.5, 0.5], [0.2] * 3]), "a vector of 3 scores", **BY_CLASS)
refused("vectors: a word", zero_one(p=["[0.5, 0.5]", "[0.5, x]"]), "holds 'x'", **BY_CLASS)

# Tags.


def both(column):
    return {"y_true": column, "y_pred": column}


case("tags: lists", both([["a", "b"], [], None, ["b", None]]), tags, {"a": 1, "b": 2}, missing="drop")
case("tags: JSON", both(['["a", "b"]', "[]", None, '["b"]']), tags, {"a": 1, "b": 2}, separator=",")
case("tags: text", both(["a| b", "", None, "b|b"]), tags, {"a": 1, "b": 2}, separator="|")
case(
    "tags: a column of flags for each",
    {
        "a": [" Yes", "0", "1.0", "NA"],
        "b": [True, True, False, True],
        "c": [1.0, nan, 0.0, 1.0],
        "y_pred": [["a"]] * 4,
    },
    tags,
    {"a": 2, "b": 1, "c": 1},
    truth={tag: tag for tag in "abc"},
    missing="drop",
)
FLAGS = [[1, 1, 0]] * 60
case(
    "tags: lists of flags",
    both([*FLAGS, None]),
    tags,
    {"a": 60, "b": 60, "c": 0},
    labels=[*"abc"],
    missing="drop",
)
refused("tags: too many flags", both([*FLAGS, [1, 0, 0, 1]]), "vector of 4 flags", labels=[*"abc"])
refused("tags: no flag", {"a": [1] * 60 + [2], "y_pred": [["a"]] * 61}, "must hold 0 or 1", truth={"a": "a"})


@pytest.mark.filterwarnings("ignore::evalframe.EvalframeWarning")
@pytest.mark.parametrize("name", CASES)
def test_every_engine_gives_the_right_answer(load, name):
    log, options, read, expected = CASES[name]
    if isinstance(log, list):
        data = {f"it's {at}": load(pl.DataFrame(each)) for at, each in enumerate(log)}
    else:
        data = load(pl.DataFrame(log))
    if read is None:
        with pytest.raises(InputError, match=expected):
            evaluate(data, allow=CODES, **options)
    else:
        assert read(data, options) == expected
