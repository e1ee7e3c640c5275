"""What the simulations share: ways to make answers, and to read a result."""

import numpy as np
import polars as pl

from evalframe import Evaluation, Verdict


def flagging(rng: np.random.Generator, truth: np.ndarray, recall: float, fpr: float) -> np.ndarray:
    return rng.binomial(1, np.where(truth, recall, fpr))


def answering(rng: np.random.Generator, truth: np.ndarray, accuracy: float | np.ndarray) -> np.ndarray:
    return truth ^ (rng.random(len(truth)) >= accuracy)


def long_log(models: dict[str, dict], **shared: object) -> pl.DataFrame:
    return pl.concat(pl.DataFrame({**shared, **columns, "model": name}) for name, columns in models.items())


def covered(evaluation: Evaluation, truth: dict[str, float]) -> np.ndarray:
    lower, upper = evaluation.intervals(metrics=list(truth), by=[]).select("lower", "upper").to_numpy().T
    return (lower <= list(truth.values())) & (list(truth.values()) <= upper)


def widths(evaluation: Evaluation, metrics: list[str]) -> np.ndarray:
    table = evaluation.intervals(metrics=metrics)
    return (table["upper"] - table["lower"]).to_numpy()


def any_winner(verdict: Verdict) -> bool:
    return verdict.kind == "best"


def a_wins(verdict: Verdict) -> bool:
    return (verdict.kind, verdict.model) == ("best", "a")
