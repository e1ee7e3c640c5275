"""The marginal counts by which a period is compared with earlier ones, to see whether rows are missing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import polars as pl

from evalframe.counts.raw import RawCounts, sizes
from evalframe.jobs.config import Gate
from evalframe.jobs.data_profile import DataProfile
from evalframe.jobs.gates import code_of
from evalframe.schema.spellings import Key, key_of
from evalframe.tasks.tally import NO_ANSWER, Tally


class Variable(NamedTuple):
    """Rows are counted for each value of a variable."""

    kind: Literal["slice", "class", "answered", "prediction", "source"]
    """For a `prediction` or a `source` of truth, only the rows that got a truth count."""
    column: str | None = None
    """The name of a slice."""
    label: Key | None = None
    """The true class, if a slice counts only its rows."""


@dataclass
class Margins:
    """These are one model's counts of rows, by each variable that its gates depend on."""

    rows: int
    counts: dict[Variable, dict[Key | None, float]] = field(default_factory=lambda: defaultdict(dict))
    predicted: dict[Key | None, float] = field(default_factory=dict)
    """The rows of each prediction, with a truth or without."""
    positives: float | None = None
    """With a `truth_default`, the rows that have another truth."""

    def knows(self, variable: Variable, value: Key | None) -> bool:
        """Return whether a count was made. A source of truth that the job did not name then has none."""
        is_counted = variable in self.counts and (variable.kind != "source" or value in self.counts[variable])
        return is_counted and self.total(variable, value) > 0

    def total(self, variable: Variable, value: Key | None) -> float:
        """Return the number of rows that a count is a share of."""
        return self.predicted.get(value, 0) if variable.kind == "prediction" else self.rows


def margins_of(
    tally: Tally, profile: DataProfile, gates: Sequence[Gate], has_truth: bool
) -> dict[str, Margins]:
    """Count the margins of each model."""
    cells = tally.all_rows.cells
    found = {model: Margins(rows) for (model,), rows in sizes(cells, "model").items()}
    for variable, table in _tables(tally, gates, has_truth):
        for own in found.values():
            own.counts[variable] = {}
        for model, value, count in _summed(table):
            found[model].counts[variable][_key(tally, variable, value)] = count
    for model, value, count in _summed(cells["model", "prediction", "n"]):
        if (by_prediction := Variable("prediction")) in found[model].counts:
            found[model].predicted[_key(tally, by_prediction, value)] = count
    if tally.raw.joined is not None:
        default = key_of(tally.raw.origin.truth_default)
        listed: dict[Key | None, int] = {None: rows_listed(tally.raw)}
        listed.update(profile.listed.items())
        for own in found.values():
            share = own.rows / int(cells["n"].sum())
            own.counts[Variable("source")] = {name: rows * share for name, rows in listed.items()}
            if tally.raw.origin.truth_default is not None:
                own.positives = sum(
                    n for label, n in own.counts[Variable("class")].items() if label != default
                )
    return found


def _tables(tally: Tally, gates: Sequence[Gate], has_truth: bool) -> Iterator[tuple[Variable, pl.DataFrame]]:
    """Yield each variable with a table of the model, the variable's value and the rows."""
    cells, task = tally.all_rows.cells, tally.task
    # The labelled rows of a class depend on who is audited, and its estimated rows do not.
    mass = tally.mass if tally.settings.estimates else "n"
    for gate in gates:
        code = tally.positive_code if gate.label in (None, "") else code_of(tally, gate.label)
        for name in (name for name in gate.by if name in tally.settings.by):
            (*_, key) = tally.keys([name])
            yield Variable("slice", name), cells["model", key, "n"]
            if has_truth and code is not None and code >= 0:
                rows = task.of_classes(tally.cells, [code])
                yield Variable("slice", name, key_of(tally.label(code))), rows["model", key, mass]
    if tally.settings.may_abstain:
        answered = cells.filter(pl.col("prediction") != NO_ANSWER)
        yield Variable("answered"), answered.select("model", pl.lit(None, pl.Int32), "n")
    if not has_truth:
        return
    yield Variable("class"), task.of_classes(tally.cells, range(len(tally.classes)))["model", "truth", mass]
    if not task.one_vs_rest and (tally.settings.estimates or tally.defaulted is not None):
        tables = [cells.drop_nulls("truth")["model", "prediction", "n"]]
        tables += (
            [] if tally.defaulted is None else [tally.defaulted.select("model", "prediction", -pl.col("n"))]
        )
        yield Variable("prediction"), pl.concat(tables)


def _summed(table: pl.DataFrame) -> Iterator[tuple[Any, ...]]:
    return table.group_by(table.columns[:2]).sum().iter_rows()


def _key(tally: Tally, variable: Variable, value: Any) -> Key | None:
    if value is None or variable.kind == "slice":
        return value if value is None else key_of(value)
    return key_of(tally.label(value)) if value >= 0 else None


def rows_listed(counts: RawCounts) -> int:
    """Return the number of rows whose id was found in `truth_from`."""
    return 0 if counts.joined is None else int(counts.joined.filter("listed")["n"].sum())
