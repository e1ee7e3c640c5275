"""Defines `Roles`, the record of which column plays which role."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from evalframe.schema import nested

Head = Callable[[int], Sequence[Sequence[Any]]]
"""A function that gives a source's first rows, up to so many."""

REPEAT_IN_FOLD = r"^Fold[0-9]+[.]Rep([0-9]+)$"
"""This is how R's caret names a resample, with the repeat as its group."""
FLAG_STEMS = {"truth": "truthflag", "prediction": "answerflag"}


@dataclass(frozen=True)
class Roles:
    """The position of each column in use, under the internal name that it will have.

    The names are those of `ONE_COLUMN_ROLES`, `period`, and the numbered `prediction_0`, `score_0`,
    `strata_0`, `slice_0` and `explore_0`. Users' names never reach a query, where some
    are patterns.
    """

    positions: dict[str, int]
    header: tuple[str, ...]
    paths: dict[int, tuple[int, nested.Steps]] = field(default_factory=dict)
    """For each dotted path at the end of the header, the position of its column and the steps into it."""
    score_labels: tuple[str, ...] = ()
    """The class of each score, when every class has one."""
    has_vectors: bool = False
    """Whether the scores are the items of one column."""
    has_repeat_in_fold: bool = False
    has_found_cluster: bool = False
    """Whether the cluster was only found by its name, and so must never make the log fail."""
    borrowed: dict[str, str] = field(default_factory=dict)
    """The columns that `truth_from` must supply, by role."""
    tagged: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The roles that hold sets of tags, each with its labels if it has a 0/1 flag for each."""
    separator: str | None = None
    declared: tuple[str, ...] = ()
    """The request's labels, which name the items of a vector of flags."""
    kept: int = 0
    """So many columns, which are all or none of the source's, are passed on unchanged as `kept_0` onwards."""

    def flags_of(self, role: str) -> list[str]:
        """List the roles of the 0/1 flags that make up the truth or a prediction, if it has any."""
        return self.numbered(FLAG_STEMS[role.partition("_")[0]]) if self.tagged.get(role) else []

    def name(self, role: str) -> str:
        """Return the user's name for a role's column."""
        return self.header[self.positions[role]]

    def source(self, role: str) -> tuple[int, nested.Steps]:
        """Return the position of the column that a role is read from, and the steps that lead into it."""
        return self.paths.get(self.positions[role], (self.positions[role], ()))

    def values_in(self, rows: Iterable[Sequence[Any]], role: str) -> list[Any]:
        """Pick a role's values from some of the source's rows, leaving out those that lack its path."""
        at, steps = self.source(role)
        return nested.found_at([row[at] for row in rows if at < len(row)], steps)

    def path_of(self, role: str) -> list[str]:
        """Return the name of the column that a role is read from, and then the steps into it."""
        at, steps = self.source(role)
        return [self.header[at], *steps]

    @cached_property
    def read(self) -> list[int]:
        """The positions of the columns to read."""
        return sorted({*range(self.kept), *(self.source(role)[0] for role in self.positions)})

    @cached_property
    def unused(self) -> dict[int, str]:
        """The names of the columns that have no role, by position."""
        used = {*self.read, *self.paths}
        return {at: name for at, name in enumerate(self.header) if at not in used}

    @property
    def label_positions(self) -> list[int]:
        """The positions of the truth and the predictions or, if there are none, of every role."""
        labels = [at for role, at in self.positions.items() if role.startswith(("truth", "prediction"))]
        return labels or list(self.positions.values())

    def numbered(self, stem: str) -> list[str]:
        """List the roles of one stem in order, such as `score_0` and `score_1`."""
        roles = (role for role in self.positions if role.startswith(stem + "_"))
        return sorted(roles, key=lambda role: int(role.partition("_")[2]))

    def with_column(self, role: str, name: str) -> "Roles":
        """Add a role whose column is not in the source."""
        return self.joined(Roles({role: 0}, (name,)))

    def joined(self, other: "Roles") -> "Roles":
        """Add another table's roles, with its header after this one. A role that both have is this one's."""
        own = {role: at + len(self.header) for role, at in other.positions.items()}
        shift = len(self.header)
        paths = {at + shift: (base + shift, steps) for at, (base, steps) in other.paths.items()}
        return replace(
            self,
            positions=own | self.positions,
            header=self.header + other.header,
            paths=self.paths | paths,
            tagged=self.tagged | other.tagged,
            has_found_cluster=self.has_found_cluster or other.has_found_cluster,
        )

    def names(self) -> dict[str, list[str]]:
        """Return the names of the columns in use, by the argument that names them."""
        stems = dict.fromkeys(role.partition("_")[0] for role in sorted(self.positions, key=_is_not_truth))
        found = {stem: [self.name(role) for role in self.numbered(stem) or [stem]] for stem in stems}
        for stem, flags in FLAG_STEMS.items():
            if flags in found:
                found[stem] = found.pop(flags)
        return {
            stem.replace("slice", "by"): names if stem == "slice" else list(dict.fromkeys(names))
            for stem, names in found.items()
        }

    def without_cluster(self) -> "Roles":
        """Return the same roles without the cluster."""
        positions = {role: at for role, at in self.positions.items() if role != "cluster"}
        return replace(self, positions=positions, has_found_cluster=False)


def _is_not_truth(role: str) -> bool:
    return role != "truth"


Assign = Callable[[Sequence[str], str, Head], Roles]
"""A function that finds the roles from a header, the name of its source and its first rows."""
