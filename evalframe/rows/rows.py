"""Defines `Rows`, the one form that a log takes before it is counted, whichever engine holds it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import polars as pl

from evalframe.rows.engines.protocol import AnyFrame, Engine
from evalframe.schema.roles import Roles

Query = Callable[[Any, AnyFrame], AnyFrame]
"""A function from an engine's `ns` and one of its frames to another frame."""


@dataclass(frozen=True, kw_only=True)
class Rows:
    """A lazy frame of predictions whose columns are named by role, and the engine that holds it.

    Each role in `roles` has a column of one plain value per row. Beside those, the frame may have:

    - `unreadable_<role>`, the text that should have been a number and is not;
    - `listed`, whether `truth_from` lists the row's id;
    - `bucket`, the bucket of the row's cluster;
    - `kept_0` onwards, the source's own columns.
    """

    engine: Engine
    frame: AnyFrame
    roles: Roles
    untyped: frozenset[str] = frozenset()
    """The roles that are text only because their source has no types, as in a CSV file."""

    def collect(self, query: Query) -> pl.DataFrame:
        """Run a query on the rows, and return its result."""
        return self.engine.collect(query(self.engine.ns, self.frame))

    @property
    def is_empty(self) -> bool:
        """Whether there are no rows. Finding out runs a query."""
        return self.engine.collect(self.frame.head(1)).is_empty()


SomeRows = TypeVar("SomeRows", bound=Rows)
