"""`Tally`: the counts with the label rules applied. Everything after counting is a function of it."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import polars as pl

from evalframe.counting.raw import RawCounts, Settings
from evalframe.errors import UsageError, argument, listing, nearest
from evalframe.reading.request import Label, names_in

T = TypeVar("T")
By = str | Iterable[str] | None

ABSENT = -1
"""The code of a positive class that the log does not hold."""


@dataclass(frozen=True, eq=False)
class Tally:
    """In its tables `model` is an Enum, and a label is a code: its position in `classes`."""

    raw: RawCounts
    models: tuple[str, ...]
    classes: pl.Series
    cells: pl.DataFrame
    positive: Label | None = None
    positive_code: int | None = None
    scores: pl.DataFrame | None = None
    """As in `RawCounts`, but `scored` is the code of the class that the score is for."""
    scored: tuple[int, ...] = ()
    """That code, for each score column of a model."""
    joint: pl.DataFrame | None = None
    probabilities: frozenset[str] = frozenset()
    """Models whose scores all lie from 0 to 1."""
    unpredicted: frozenset[str] = frozenset()
    """Models with scores but no cut-off. Their predictions are null."""
    look_alikes: tuple[list[str], ...] = ()
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def settings(self) -> Settings:
        return self.raw.settings

    @property
    def mass(self) -> str:
        """The column that metrics add up."""
        return "weight" if self.settings.weight else "n"

    def keys(self, by: By) -> dict[str, str]:
        """The grouping columns for a `by` argument, `model` first, with their names in results."""
        settings = self.settings
        roles = [role for role in ("fold", "repeat") if getattr(settings, role)]
        known = {self.raw.origin.column(role): role for role in roles} | {role: role for role in roles}
        known |= {name: f"slice_{at}" for at, name in enumerate(settings.by)}
        keys = {"model": "model"}
        for name in settings.by if by is None else names_in(by):
            if name not in known and name != "model":
                fix = f"Pass it to evaluate, as {argument(name if name in ('fold', 'repeat') else 'by')}."
                raise UsageError(
                    f"There is no slice {name!r}.{nearest(str(name), known)} The choices are: "
                    f"{listing(known)}. {fix}"
                )
            keys[known.get(name, "model")] = name
        return keys

    def label(self, code: int) -> Label:
        label: Label = self.classes[code] if code >= 0 or self.positive is None else self.positive
        return label

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = compute()
        result: T = self._cache[key]
        return result
