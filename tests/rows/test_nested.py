"""Dotted paths, and class probabilities in one column."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import log_loss

from evalframe import InputError, evaluate

RNG = np.random.default_rng(0)
LABELS = ["dog", "cat", "늑대"]
TRUTH = RNG.choice(LABELS, 60).tolist()
CHANCES = RNG.dirichlet(np.ones(3), 60)
ROWS = [
    {
        "doc": {"label": label, "meta": {"it's *": at % 2}},
        "resps": [LABELS[row.argmax()]],
        "out": {"p": row.tolist()},
    }
    for at, (label, row) in enumerate(zip(TRUTH, CHANCES, strict=True))
]
FLAT = pl.DataFrame(CHANCES, LABELS).with_columns(y_true=pl.Series(TRUTH), part=pl.int_range(60) % 2)
EXPECTED = evaluate(FLAT, score={label: label for label in LABELS}, labels=LABELS, by="part")


def sources(folder):
    frame = pl.DataFrame(ROWS)
    frame.write_parquet(folder / "log.parquet")
    frame.write_ndjson(folder / "log.jsonl")
    (folder / "log.json").write_text(json.dumps(ROWS))
    pl.DataFrame([{key: json.dumps(value) for key, value in row.items()} for row in ROWS]).write_csv(
        folder / "log.csv"
    )
    return [
        ROWS,
        frame,
        frame.lazy(),
        frame.to_arrow(),
        frame.to_pandas(),
        pd.DataFrame(ROWS),
        *folder.iterdir(),
    ]


def test_paths_reach_into_every_source(tmp_path):
    roles = {
        "truth": "doc.label",
        "prediction": "resps.0",
        "score": "out.p",
        "by": {"doc.meta.it's *": "part"},
    }
    for source in sources(tmp_path):
        found = evaluate(source, labels=LABELS, **roles).summary().cast({"part": pl.Int64})
        assert_frame_equal(found, EXPECTED.summary())


def test_a_misspelled_path_is_refused_with_the_right_one(tmp_path):
    for source in sources(tmp_path):
        with pytest.raises(InputError, match=r'Did you mean truth="doc\.label"'):
            evaluate(source, truth="doc.lable", prediction="resps.0")


def test_a_column_with_a_dot_in_its_name_comes_first():
    log = {"doc.label": [1, 0], "doc": [{"label": 0}, {"label": 1}], "y_pred": [1, 0]}
    assert evaluate(log, truth="doc.label").summary()["accuracy"].item() == 1


@pytest.mark.parametrize(
    "vectors",
    [
        CHANCES,
        CHANCES.tolist(),
        list(CHANCES),
        pd.DataFrame(CHANCES),
        pd.Series(list(CHANCES)),
        pl.Series(CHANCES),
        pl.Series([{"type": 1, "size": None, "indices": None, "values": row} for row in CHANCES.tolist()]),
    ],
    ids=["matrix", "lists", "arrays", "pandas frame", "pandas column", "Array", "saved by Spark"],
)
def test_a_column_of_vectors(vectors):
    evaluation = evaluate({"y_true": TRUTH, "p": vectors}, score="p", labels=np.array(LABELS))
    assert_frame_equal(evaluation.summary(), EXPECTED.summary(by=[]))
    expected = log_loss([LABELS.index(label) for label in TRUTH], CHANCES)
    assert evaluation.summary(metrics="log_loss")["log_loss"].item() == pytest.approx(expected)


def test_every_vector_needs_a_score_for_each_label():
    with pytest.raises(InputError, match="3 scores a row, and 2 labels"):
        evaluate({"y_true": TRUTH, "p": CHANCES}, score="p", labels=LABELS[:2])
    for odd in ([0.5, 0.5], [0.25] * 4):
        with pytest.raises(InputError, match=f"a vector of {len(odd)} scores"):
            evaluate(
                {"y_true": TRUTH, "p": [*CHANCES[1:].tolist(), odd]}, score="p", labels=LABELS, missing="drop"
            )


def test_odd_keys_and_values_hide_nothing():
    rows = [
        {"y": label, "o": {"gpt-4.1": label, "note": 'a "NaN"', "s": [np.nan, -np.inf]}} for label in "ab"
    ]
    maps = pa.table(
        {
            "y": list("ab"),
            "o": pa.array([[("gpt-4.1", each)] for each in "ab"], pa.map_(pa.string(), pa.string())),
        }
    )
    for source in (rows, pl.DataFrame(maps)):
        assert evaluate(source, prediction="o.gpt-4.1").summary()["accuracy"].item() == 1


def test_vectors_as_numpy_prints_them(write):
    text = pd.DataFrame({"y_true": TRUTH, "p": list(CHANCES)}).to_csv()
    assert_frame_equal(
        evaluate(write("log.csv", text), score="p", labels=LABELS).summary(), EXPECTED.summary(by=[])
    )
