"""Do intervals, verdicts and gates keep their promises? The tests run these with fewer logs."""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

import evalframe
from evalframe.jobs import gates
from evalframe.jobs.config import Gate

SCENARIOS = json.loads((Path(__file__).parent.parent / "tests/cases/coverage.json").read_text())
METRICS = ["balanced_accuracy", "macro_f1"]


class Rate(NamedTuple):
    hits: int
    logs: int

    @property
    def share(self) -> float:
        return self.hits / self.logs

    def allows(self, target: float, at_least: bool) -> bool:
        """Whether the target is met, give or take two standard errors of the simulation."""
        slack = 2 * math.sqrt(target * (1 - target) / self.logs)
        return self.share >= target - slack if at_least else self.share <= target + slack


def true_values(matrices: np.ndarray) -> np.ndarray:
    """Balanced accuracy and macro F1 of matrices shaped (..., truth, prediction), without evalframe."""
    tp, support, named = np.diagonal(matrices, 0, -2, -1), matrices.sum(-1), matrices.sum(-2)
    with np.errstate(invalid="ignore"):
        return np.stack([np.nanmean(tp / support, -1), np.nanmean(2 * tp / (support + named), -1)], -1)


def _draw(shares: np.ndarray, n: int, rng: np.random.Generator, size: tuple[int, ...] = ()) -> np.ndarray:
    return rng.multinomial(n, shares.ravel() / shares.sum(), size).reshape(*size, *shares.shape)


def _covers(evaluation: evalframe.Evaluation, metrics: list[str], truth: np.ndarray) -> np.ndarray:
    bounds = evaluation.intervals(metrics=metrics).select("lower", "upper").to_numpy()
    return (bounds[:, 0] <= truth) & (truth <= bounds[:, 1])


def coverage(scenario: dict, logs: int) -> list[Rate]:
    rng, shares = np.random.default_rng(0), np.array(scenario["shares"])
    samples = (evalframe.from_matrix(_draw(shares, scenario["n"], rng), rows="truth") for _ in range(logs))
    hits = sum(_covers(sample, METRICS, true_values(shares)) for sample in samples)
    return [Rate(int(each), logs) for each in hits]


def weighted_coverage(scenario: dict, logs: int) -> list[Rate]:
    """Weights are log-normal, and an error weighs twice as much as a right answer."""
    rng, shares = np.random.default_rng(0), np.array(scenario["shares"])
    classes, hits = len(shares), np.zeros(2, int)
    truth = true_values(shares * (2 - np.eye(classes)))
    for _ in range(logs):
        y_true, y_pred = np.divmod(
            rng.choice(classes**2, scenario["n"], p=shares.ravel() / shares.sum()), classes
        )
        log = {
            "y_true": y_true,
            "y_pred": y_pred,
            "w": rng.lognormal(0, 0.75, len(y_true)) * (1 + (y_true != y_pred)),
        }
        hits += _covers(evalframe.evaluate(log, weight="w"), METRICS, truth)
    return [Rate(int(each), logs) for each in hits]


def score_coverage(positives: int, separation: float, logs: int) -> list[Rate]:
    """ROC AUC and average precision of normal scores, with ten negatives for each positive."""
    rng, hits = np.random.default_rng(0), np.zeros(2, int)
    recalls = (np.arange(100_000) + 0.5) / 100_000
    precisions = recalls / (recalls + 10 * special.ndtr(special.ndtri(recalls) - separation))
    truth = np.array([special.ndtr(separation / math.sqrt(2)), precisions.mean()])
    y_true = np.repeat([1, 0], [positives, 10 * positives])
    for _ in range(logs):
        log = {"y_true": y_true, "s": rng.normal(separation * y_true)}
        hits += _covers(evalframe.evaluate(log, score="s"), ["roc_auc", "average_precision"], truth)
    return [Rate(int(each), logs) for each in hits]


def width_over_bootstrap(support: list[int], recall: float, logs: int) -> np.ndarray:
    """Mean width over that of a percentile bootstrap, for each of METRICS."""
    rng, classes = np.random.default_rng(0), len(support)
    rates = np.where(np.eye(classes), recall, (1 - recall) / (classes - 1))
    ours, theirs = np.zeros(2), np.zeros(2)
    for _ in range(logs):
        matrix = rng.multinomial(support, rates)
        intervals = evalframe.from_matrix(matrix, rows="truth").intervals(metrics=METRICS)
        ours += (intervals["upper"] - intervals["lower"]).to_numpy()
        resampled = true_values(_draw(matrix, sum(support), rng, (2000,)))
        theirs += np.diff(np.quantile(resampled, [0.025, 0.975], axis=0), axis=0)[0]
    return ours / theirs


def named_best(recalls: list[float], positives: int, logs: int, basis: str = "examples") -> Rate:
    """Models with 2% false alarms on 1,000 cases, compared on "examples", "folds", "nothing" or "scores"."""
    rng, hits = np.random.default_rng(0), 0
    y_true = np.repeat([1, 0], [positives, 1000 - positives])
    shared = {"y_true": y_true, "id": np.arange(1000)}
    shared |= {"fold": np.arange(1000) % 5} if basis in ("folds", "scores") else {}
    options = {"examples": {"id": "id"}, "scores": {"id": "id", "score": "s"}}.get(basis, {})
    for _ in range(logs):
        frames = []
        for at, recall in enumerate(recalls):
            score = rng.normal(special.ndtri(np.where(y_true, recall, 0.02)))
            frames.append(pl.DataFrame({**shared, "model": f"m{at}", "s": score, "y_pred": (score >= 0) * 1}))
        hits += evalframe.evaluate(pl.concat(frames), **options).verdict().kind == "best"
    return Rate(hits, logs)


def gate_fails(recall: float, nights: int) -> Rate:
    """60 positives a night. The baseline is the last 7 passing nights, whose true recall is 0.9."""
    rng, gate = np.random.default_rng(0), Gate(metric="recall", max_drop=0.05)

    def night(recall: float):
        caught = rng.binomial(60, recall)
        return evalframe.from_matrix([[930, 10], [60 - caught, caught]], rows="truth")._tally

    passed, failures = [night(0.9).raw for _ in range(gates.BASELINE_PERIODS)], 0
    for _ in range(nights):
        steady = night(0.9)
        failed = next(gates.check(gate, steady, passed)).failed
        failures += failed if recall == 0.9 else next(gates.check(gate, night(recall), passed)).failed
        passed = passed if failed else [*passed[1:], steady.raw]
    return Rate(failures, nights)


def _rows(logs: int) -> Iterator[tuple[str, str, str, bool]]:
    def row(name: str, rates: list[Rate], target: float, at_least: bool) -> tuple[str, str, str, bool]:
        result = " / ".join(f"{rate.share:.1%}" for rate in rates)
        met = all(rate.allows(target, at_least) for rate in rates)
        return name, result, f"{'at least' if at_least else 'at most'} {target:.0%}", met

    for scenario in SCENARIOS:
        yield row(f"Coverage: {scenario['name']}", coverage(scenario, logs), 0.92, True)
        yield row("The same, weighted", weighted_coverage(scenario, logs), 0.92, True)
    for positives, separation in ((10, 1.5), (10, 3), (100, 1.5), (100, 3)):
        name = f"Coverage of ROC AUC / average precision: {positives} positives, {separation} sd apart"
        yield row(name, score_coverage(positives, separation, logs), 0.92, True)
    for support, recall in (
        ([900, 100], 0.9),
        ([100] * 4, 0.8),
        ([2000, *[100] * 9], 0.9),
        ([100] * 30, 0.7),
    ):
        ratios = width_over_bootstrap(support, recall, logs // 20)
        name = f"Width over the bootstrap's: {len(support)} classes, {sum(support):,} rows"
        yield name, " / ".join(f"{each:.2f}x" for each in ratios), "at most 1.15x", ratios.max() <= 1.15
    for basis in ("examples", "folds", "nothing", "scores"):
        rates = [named_best([0.7] * 2, 10, logs, basis), named_best([0.7] * 2, 100, logs, basis)]
        rates.append(named_best([0.7] * 10, 100, logs // 4, basis))
        yield row(f"`best` among equal models, paired on {basis}", rates, 0.05, False)
    yield row(
        "`best` at recall 0.9 against 0.5, 100 paired positives",
        [named_best([0.9, 0.5], 100, logs)],
        0.9,
        True,
    )
    yield row("`max_drop = 0.05` fails at a steady recall of 0.9", [gate_fails(0.9, 5 * logs)], 0.05, False)
    yield row("The same gate fails on a fall to 0.6", [gate_fails(0.6, 5 * logs)], 0.95, True)


def main() -> None:
    logs = int(sys.argv[1]) if sys.argv[1:] else 400
    print("| simulation | result | target |\n| --- | --- | --- |")
    for name, result, target, met in _rows(logs):
        print(f"| {name} | {result} | {target}{'' if met else ' (missed)'} |", flush=True)


if __name__ == "__main__":
    main()
