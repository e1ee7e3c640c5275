"""Joins `truth_from` to the log."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from evalframe.doubts import Doubt
from evalframe.errors import InputError
from evalframe.options import Request
from evalframe.rows.ids import KEY, IdKind, id_kind, join_key
from evalframe.rows.log import Log, Part
from evalframe.rows.truth_table import Lookup, lookup_of
from evalframe.sources.exclusions import Exclusion

IS_LISTED = "listed"
"""In a joined log, this column says whether `truth_from` lists the row's id."""


class Truths:
    """A request's `truth_from`. It is read once for each kind of log that it is joined to."""

    def __init__(
        self, read: Callable[[dict[str, str]], AbstractContextManager[Log]], request: Request
    ) -> None:
        self._read, self._request = read, request
        self._lookups: dict[object, Lookup] = {}
        self.sources: list[str] = []
        self.doubts: Sequence[Doubt] = ()
        self.exclusions: list[Exclusion] = []
        self.has_failed = False

    @property
    def size(self) -> int:
        """The number of ids that the table lists."""
        return max((lookup.height for lookup in self._lookups.values()), default=0)

    def joined_to(self, part: Part) -> Part:
        """Add the truth, the borrowed columns and `IS_LISTED` to a part whose ids are tidy."""
        engine, dtype = part.engine, part.frame.collect_schema()["id"]
        lookup, truth = self._lookup(part, id_kind(dtype)), engine.ns.col("truth")
        keyed = part.frame.with_columns(join_key(engine, dtype, lookup.key_type))
        frame = engine.left_join(keyed, lookup.rows, KEY).with_columns(
            truth if lookup.default is None else truth.fill_null(lookup.default),
            (~truth.is_null()).alias(IS_LISTED),
        )
        return replace(
            part,
            frame=frame.drop(KEY),
            roles=part.roles.joined(lookup.roles),
            # Each slice of a join would hash the truths anew.
            kind="lazy" if part.kind == "memory" else part.kind,
            height=None,
            unjoined=part.frame,
            untyped=part.untyped | lookup.untyped,
        )

    def joined_alone(self, part: Part) -> Part:
        """Join this table to a part, in place of the one that was joined to it before."""
        assert part.unjoined is not None
        return self.joined_to(replace(part, frame=part.unjoined))

    def _lookup(self, part: Part, ids: IdKind) -> Lookup:
        """Return the table for a log with this part's roles and this kind of ids."""
        roles = part.roles
        if (key := (*roles.borrowed.items(), ids, "cluster" in roles.positions)) not in self._lookups:
            try:
                with self._read(roles.borrowed) as log:
                    self.sources[:], self.doubts = log.sources, log.doubts
                    own = log.changed(Part.without_cluster) if "cluster" in roles.positions else log
                    stays = part.engine.can_join(log.engine)
                    self._lookups[key] = lookup_of(own, ids, self._request.truth_default, stays)
            except InputError:
                self.has_failed = True
                raise
            self.exclusions = self._lookups[key].exclusions
        return self._lookups[key]
