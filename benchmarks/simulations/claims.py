"""A claim is a way to draw logs, and a bound on how often something happens in them."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binom

Draw = Callable[[np.random.Generator], Any]
"""Says whether an event happened in one log; a list tells of several events."""


class Result(NamedTuple):
    text: str
    holds: bool
    means: np.ndarray
    draws: int

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Claim:
    name: str
    draw: Draw
    bound: float
    is_floor: bool
    logs: int
    quick_logs: int
    is_ratio: bool = False

    @property
    def target(self) -> str:
        bound = f"{self.bound}x" if self.is_ratio else f"{100 * self.bound:g}%"
        return f"{'at least' if self.is_floor else 'at most'} {bound}"

    def faults(self, rates: np.ndarray | float) -> np.ndarray:
        return np.subtract(1, rates) if self.is_floor else np.asarray(rates)

    def run(self, logs: int, chance: float = 0.025) -> Result:
        """A rate misses when one that is truly at its bound would come out as badly with this `chance`."""
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        events = np.vstack([self.draw(rng) for _ in range(logs)])
        means = events.mean(axis=0)
        if self.is_ratio:
            holds = means.max() <= self.bound
        else:
            faults = round(self.faults(means).max() * len(events))
            holds = binom.sf(faults - 1, len(events), self.faults(self.bound)) > chance
        text = " / ".join(
            f"{x:.2f}x" if self.is_ratio else f"{x:.{2 if self.bound < 0.01 else 1}%}" for x in means
        )
        return Result(text, bool(holds), means, len(events))


class Claims:
    def __init__(self, title: str, note: str) -> None:
        self.title, self.note = title, note
        self.all: list[Claim] = []

    def seldom(self, name: str, draw: Draw, at_most: float = 0.05, logs: int = 400, quick: int = 30) -> None:
        self.all.append(Claim(name, draw, at_most, False, logs, quick))

    def mostly(self, name: str, draw: Draw, at_least: float = 0.9, logs: int = 100, quick: int = 6) -> None:
        self.all.append(Claim(name, draw, at_least, True, logs, quick))

    def covers(self, name: str, draw: Draw, at_least: float = 0.93, quick: int = 25, logs: int = 400) -> None:
        self.mostly(f"Coverage: {name}", draw, at_least, logs, quick)

    def ratio(self, name: str, draw: Draw, at_most: float, logs: int = 20, quick: int = 4) -> None:
        self.all.append(Claim(name, draw, at_most, False, logs, quick, is_ratio=True))
