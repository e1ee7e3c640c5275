"""Axes, and the marks of charts that are one table row high."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from evalframe.language import formatting, say
from evalframe.reporting.blocks import Cell, Column, Mark, Strip

_MARGIN = 3
"""Percent of a strip left free at each end, so that a dot on the edge is whole."""


def plain_number(value: float) -> str:
    """Spell an axis's tick."""
    return formatting.compact(value) if value >= 1000 else f"{value:.6g}".replace("-", "−")


def percentage(value: float) -> str:
    """Spell an axis's tick as a percentage."""
    return f"{value * 100:.6g}%"


@dataclass(frozen=True)
class Scale:
    """A linear axis, with its ticks."""

    low: float
    high: float
    ticks: Sequence[float]
    spell: Callable[[float], str] = plain_number

    @classmethod
    def around(
        cls, values: Iterable[float | None], spell: Callable[[float], str] = plain_number, steps: int = 3
    ) -> "Scale":
        """The round range that holds the values, in about so many steps."""
        known = [round(value, 12) for value in values if value is not None and math.isfinite(value)] or [0.0]
        low, high = min(known), max(known)
        if high - low <= 1e-6 * max(abs(low), abs(high), 1e-6):
            low, high = (0, 1) if 0 <= low <= 1 else (low - abs(low) / 10, high + abs(high) / 10)
        rough = high / steps - low / steps
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough * (1 - 1e-9))
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls(first * step, last * step, [at * step for at in range(first, last + 1)], spell)

    def share(self, value: float) -> float:
        """The position of a value, from 0 to 1. One NaN in an SVG blanks the rest of a PDF page, so none may
        pass.
        """
        assert not math.isnan(value)
        return min(max((value - self.low) / (self.high - self.low), 0), 1)

    def _at(self, value: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * self.share(value), 1)

    def column(self, title: str = "") -> Column:
        """A column headed by this axis. A phone has room to label only its ends, and 0."""
        labelled = {self.low: "start", self.high: "end"}
        if 0.3 < self.share(0) < 0.7:
            labelled[0] = "middle"
        marks = [
            Mark("text", self._at(at), text=self.spell(at), anchor=side) for at, side in labelled.items()
        ]
        alt = say("chart.axis", low=self.spell(self.low), high=self.spell(self.high))
        return Column(title, "strip", Strip(marks, alt))

    def dots(
        self,
        color: int,
        value: float | None,
        bounds: Sequence[float | None] = (),
        others: Iterable[float | None] = (),
        rule: float | None = None,
    ) -> Cell:
        """A dot for `value`, a line between `bounds`, rings for `others` and a rule to compare with."""
        marks = [Mark("grid", self._at(tick)) for tick in self.ticks]
        marks += [Mark("rule", self._at(rule))] if rule is not None else []
        ends = [bound for bound in bounds if bound is not None]
        alt = say("chart.value", value=value)
        if len(ends) == 2:
            marks.append(Mark("range", self._at(ends[0]), self._at(ends[1]) - self._at(ends[0])))
            alt = say("chart.interval", value=value, low=ends[0], high=ends[1])
        rings = sorted({round(self._at(other)) for other in others if other is not None})
        marks += [Mark("ring", at) for at in rings]
        marks += [Mark("dot", self._at(value))] if value is not None else []
        return Cell(strip=Strip(marks, alt, color))


SHARES = Scale(0, 1, (0, 0.25, 0.5, 0.75, 1), percentage)


def bar(color: int, value: float, whole: float, track: bool = True, rule: float | None = None) -> Cell:
    """Draw `value` as a part of `whole`. Anything above 0 stays visible."""
    width = max(round(100 * value / whole, 1), 0.6) if value and whole else 0
    marks = [Mark("track", 0, 100)] if track else []
    marks += [Mark("bar", 0, min(width, 100)), Mark("grid", 0)]
    marks += [Mark("rule", min(round(100 * rule / whole, 1), 99.7))] if rule is not None and whole else []
    return Cell(strip=Strip(marks, say("chart.part", value=value, whole=whole), color))
