"""Defines `Run`, what a harness logged of one model on one task."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evalframe.sources.paths import LogFile


class Grade(NamedTuple):
    """The value of one score for one answer."""

    sample: str
    epoch: int
    value: Any
    """It is 1 for right, 0 for wrong and None for unscored. Any other value is as it was logged."""
    details: Mapping[str, Any]
    """The question, its answer key and the like, by the harness's names."""


@dataclass(frozen=True)
class Run:
    """One model's graded answers on one task."""

    file: LogFile
    model: str
    task: str
    scores: dict[str, list[Grade]]
    """The grades under each score, by the name that the harness prints."""
    is_finished: bool
    questions: Mapping[str, str]
    """By the id of each sample, a text that tells its question from others."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """The task's own arguments, which tell its variants apart."""
    attempt: tuple[str, str] | None = None
    """An id that a run shares with its retries, and the time at which it started."""
    is_graded_here: bool = False
    """Whether the harness left the answers unscored, and its scorer's rule was applied on reading."""
