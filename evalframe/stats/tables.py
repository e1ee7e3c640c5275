"""The public tables of intervals, tests and cut-offs."""

from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from evalframe.errors import InputError, UsageError, argument, warn
from evalframe.language import say
from evalframe.metrics.measures import Wanted, for_classes, for_groups
from evalframe.metrics.outcomes import class_table
from evalframe.metrics.presenting import presented
from evalframe.metrics.tables import fold_keys, group_sizes, metric_table, require_model
from evalframe.stats.answers import Estimate, Method, method_of
from evalframe.stats.evidence import evidence_of
from evalframe.stats.methods.multiplicity import holm
from evalframe.stats.methods.normal import check_level
from evalframe.stats.thresholds.goals import Confusion, Goal
from evalframe.tasks.tally import By, Tally
from evalframe.utils import progress
from evalframe.utils.parallel import in_parallel

METHODS = ("auto", "examples", "folds")


def _check_level(level: float, seed: int) -> None:
    check_level(level)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise UsageError(f"{argument('seed', seed)} must be a whole number, 0 or more.")


def intervals(
    tally: Tally, by: By, metrics: Wanted, level: float, per_class: bool, seed: int
) -> pl.DataFrame:
    """Build the table of `Evaluation.intervals`."""
    _check_level(level, seed)
    keys, measures = tally.keys(by), (for_classes if per_class else for_groups)(tally, metrics or None)
    found = evidence_of(tally).intervals(measures, list(keys)[1:], level, per_class, seed)
    rows = (
        class_table(tally, list(keys))[*keys, "label"]
        if per_class
        else group_sizes(tally, list(keys)).drop("n")
    )
    lacking = Estimate.lacking(Method.UNDEFINED)
    estimates = [
        (each.name, found.get((group, each.name), lacking)) for group in rows.iter_rows() for each in measures
    ]
    values = [
        (name, each.value, *each.bounds, say(method_of(each, tally.design))) for name, each in estimates
    ]
    schema = {
        "metric": pl.String,
        **dict.fromkeys(("estimate", "lower", "upper"), pl.Float64),
        "method": pl.String,
    }
    table = rows[np.repeat(np.arange(rows.height), len(measures))].hstack(
        pl.DataFrame(values, schema, orient="row")
    )
    return presented(tally, keys, table, ["label"])


def compare(
    tally: Tally, baseline: str | None, by: By, metrics: Wanted, method: str, level: float, seed: int
) -> pl.DataFrame:
    """Build the table of `Evaluation.compare`."""
    _check_level(level, seed)
    _check_method(tally, method)
    keys, measures = tally.keys(by), for_groups(tally, metrics or None)
    if not metrics:
        measures = [each for each in measures if each.without_predictions is None]
    pairs = [(model, base) for base, model in combinations(tally.models, 2)]
    if baseline is not None:
        baseline = require_model(tally, baseline, "baseline")
        pairs = [(model, baseline) for model in tally.models if model != baseline]

    comparer = evidence_of(tally).comparer(measures, list(keys)[1:], level, seed)
    groups = metric_table(tally, list(keys), []).select(list(keys))
    position = {group: at for at, group in enumerate(groups.iter_rows())}
    slices = list(dict.fromkeys(group[1:] for group in position))
    rows = []
    with progress.task("Comparing", len(slices) * len(pairs)) as advance:
        for group in slices:
            there = [pair for pair in pairs if all((model, *group) in position for model in pair)]
            found = in_parallel(partial(comparer.tests, group=group, method=method), there)
            tested = {}
            for pair, tests in zip(there, found, strict=True):
                tested[pair] = tests
                advance(len(pairs) / len(there))
            for at, each in enumerate(measures):
                adjusted = holm([tests[at].p_value for tests in tested.values()])
                for ((model, base), tests), p_adjusted in zip(tested.items(), adjusted, strict=True):
                    test, order = tests[at], (position[model, *group], tally.models.index(base), at)
                    numbers = test.value, *test.bounds, test.p_value, p_adjusted
                    rows.append(
                        (
                            order,
                            (base, each.name, *numbers, say(method_of(test, tally.design)), test.n),
                        )
                    )
    rows.sort()
    figures = dict.fromkeys(("difference", "lower", "upper", "p_value", "p_adjusted"), pl.Float64)
    schema = {"baseline": pl.String, "metric": pl.String, **figures, "method": pl.String, "n": pl.Int64}
    leading = groups.select(pl.all().gather(pl.Series([order[0] for order, _ in rows], dtype=pl.UInt32)))
    return presented(
        tally, keys, leading.hstack(pl.DataFrame([row for _, row in rows], schema, orient="row"))
    )


def _check_method(tally: Tally, method: str) -> None:
    if method not in METHODS:
        raise UsageError(f"{argument('method', method)} is not a choice. Use one of {', '.join(METHODS)}.")
    if method == "folds":
        fold_keys(tally, argument("method", method))
    if method == "examples" and tally.joint is None and len(tally.models) > 1:
        cause = "Its table of joint answers passed the cap, so use 'auto'"
        if not tally.raw.pairs_dropped:
            cause = f"Name the column that identifies an example with {argument('id')}"
        raise InputError(
            f"{argument('method', method)} needs paired examples, and this log has none. {cause}."
        )


def best_threshold(tally: Tally, goal: Goal) -> pl.DataFrame:
    """Build the table of `Evaluation.best_threshold`, for one class's score."""
    rows: list[tuple[object, ...]] = []
    for model, cutoff in evidence_of(tally).cutoffs(goal).items():
        if cutoff.threshold is None:
            surely = " surely enough" if goal.floor and goal.floor.level else ""
            whose = f" for {tally.positive!r}" if tally.task.one_vs_rest else ""
            warn(f"No cut-off of {model!r}{whose} meets the goal{surely}, so its row is null. Ask for less.")
            rows.append((model, None, None, None, None, None, cutoff.held_out))
        elif cutoff.held_out and cutoff.logged and goal.measure and not cutoff.gain(goal) > 1e-14:
            rows.append((model, None, *cutoff.logged, True))
        else:
            rows.append((model, cutoff.threshold, *cutoff.tuned, cutoff.held_out))
    counts = dict.fromkeys(Confusion._fields, tally.design.mass_type)
    return pl.DataFrame(
        rows, {"model": pl.String, "threshold": pl.Float64, **counts, "held_out": pl.Boolean}, orient="row"
    )
