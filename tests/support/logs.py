"""Logs to test with."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import strategies as st

import evalframe

CASES = Path(__file__).parent.parent / "cases"


def cases(name):
    return json.loads((CASES / f"{name}.json").read_text())


def worked(name):
    case = next(case for case in cases("worked") if case["name"] == name)
    return evalframe.from_matrix(case["matrix"], **case["options"])


def assert_summary(evaluation, expected):
    for model, values in expected.items():
        row = evaluation.summary(metrics=list(values)).filter(model=model).row(0, named=True)
        assert {name: row[name] for name in values} == pytest.approx(values, abs=1e-9)


def binary(tp, fn, fp, tn, **columns):
    rows = [(1, 1)] * tp + [(1, 0)] * fn + [(0, 1)] * fp + [(0, 0)] * tn
    frame = pl.DataFrame(rows, ["y_true", "y_pred"], orient="row")
    return frame.with_columns(pl.lit(value).alias(name) for name, value in columns.items())


def scored(n=600, skills=(2.0, 1.0), share=0.2, folds=5, seed=0):
    """Models m0, m1... on the same examples, with probabilities cut at 0.5."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(n) < share).astype(int)
    shared = {"id": np.arange(n), "fold": np.arange(n) % folds, "y_true": truth}
    shared |= {"region": rng.choice(["north", "south", "서울"], n), "w": rng.integers(0, 4, n) / 2}
    frames = []
    for at, skill in enumerate(skills):
        score = 1 / (1 + np.exp(2 - skill * truth - rng.normal(size=n)))
        columns = {"model": f"m{at}", "score": score, "y_pred": (score >= 0.5).astype(int)}
        frames.append(pl.DataFrame(shared | columns))
    return pl.concat(frames)


TAGS = ["cat", "dog", "eel", "큰 새"]


def flags_of(kind):
    return {tag: f"{kind}_{tag}" for tag in TAGS}


def tagged(n=600, skills=(3.0, 1.5), seed=0):
    """As `scored`, with tags in every shape: lists, text, and the columns of `flags_of` is, said and p."""
    rng, frames = np.random.default_rng(seed), []
    truth = rng.random((n, 1)) * rng.random((n, 4)) > [0.3, 0.4, 0.5, 0.6]
    for log, skill in zip(scored(n, skills).partition_by("model"), skills, strict=True):
        scores = 1 / (1 + np.exp(1.8 - skill * truth - rng.normal(size=truth.shape)))
        for kind, table in (("is", truth * 1), ("said", (scores >= 0.5) * 1), ("p", scores)):
            log = log.hstack(pl.DataFrame(table, list(flags_of(kind).values())))
        for kind, lists, text in (("is", "y_true", "true_text"), ("said", "y_pred", "said_text")):
            tags = pl.concat_list(
                pl.when(pl.col(name) == 1).then(pl.lit(tag)) for tag, name in flags_of(kind).items()
            )
            log = log.with_columns(tags.list.drop_nulls().alias(lists), tags.list.join("|").alias(text))
        frames.append(log.drop("score"))
    return pl.concat(frames)


def visits(patients=150):
    """As `scored`, with eight rows a patient, whose errors go together."""
    rng = np.random.default_rng(0)
    patient = np.arange(8 * patients) // 8
    truth = rng.binomial(1, 0.3, patients)[patient]
    frames = scored(n=len(patient)).partition_by("model")
    for at, skill in enumerate((3.0, 1.0)):
        score = 1 / (1 + np.exp(1.5 - skill * truth - rng.normal(rng.normal(size=patients)[patient], 0.5)))
        frames[at] = frames[at].with_columns(
            patient=patient, y_true=truth, score=score, y_pred=(score >= 0.5) * 1
        )
    return pl.concat(frames)


@st.composite
def grouped_logs(draw, classes=4):
    """Few distinct scores, so ties are heavy; some weights are zero."""
    label = st.integers(0, draw(st.integers(1, classes - 1)))
    row = st.tuples(
        st.sampled_from("ab"),
        st.integers(0, 1),
        label,
        label,
        st.sampled_from([0.0, 0.5, 1.0, 3.0]),
        st.integers(1, 4),
        st.sampled_from([0.0, 0.15, 0.25, 0.55, 0.95, 1.0]),
    )
    names = ["model", "fold", "y_true", "y_pred", "w", "times", "score"]
    return pl.DataFrame(draw(st.lists(row, min_size=1, max_size=50)), names, orient="row")


def graded(n=542, seed=0):
    """Two models' right and wrong answers to the same questions. The better one is weak in law."""
    rng, subject = np.random.default_rng(seed), np.resize(["maths", "law", "history", "physics"], n)
    shared = pl.DataFrame({"id": range(n), "subject": subject, "w": rng.uniform(0.5, 2, n)})
    shared = shared.with_columns(day=pl.date(2026, 3, 1 + pl.col("id") % 15))
    chances = {"new": np.where(subject == "law", 0.45, 0.85), "old": 0.37}
    return pl.concat(
        shared.with_columns(model=pl.lit(model), passed=pl.Series(rng.random(n) < chance))
        for model, chance in chances.items()
    )
