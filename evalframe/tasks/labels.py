"""The label rules: which spellings are one class, and how a class is shown."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import cast

import polars as pl

from evalframe.counts.raw import RawCounts
from evalframe.errors import InputError, argument, is_redacted, listing, nearest, quoted
from evalframe.options import Label
from evalframe.schema import advice
from evalframe.schema.spellings import BOOLEANS, Key, clean, fold_case, key_of
from evalframe.tasks.tally import ABSENT

_DECORATION = re.compile(
    r"\x1b\[[0-9;]*m|</?\w+>|[\x00-\x1f\u0300-\u036f\u200b-\u200d\ufeff]"  # codes, tags, accents
    r"|^[\"'*`]+|[\"'*`.,;:!]+$|(?<=[^\W\d])[\s_-]+(?=[^\W\d])"  # quotes, stops, marks between words
)


@dataclass(frozen=True)
class Classes:
    """The classes in their order. A class's code is its position."""

    names: pl.Series
    codes: dict[Key, int]
    look_alikes: list[list[str]]

    def find(self, label: object) -> int | None:
        """The code of a label, ignoring its case if that leaves only one match."""
        key = key_of(label)
        if key in self.codes or isinstance(key, int):
            return self.codes.get(key)
        matches = {code for other, code in self.codes.items() if fold_case(other) == key.casefold()}
        return matches.pop() if len(matches) == 1 else None

    @property
    def zero_one(self) -> bool:
        """Whether the classes are 0 and 1, or one of those."""
        return len(self.codes) <= 2 and self.codes.keys() <= {0, 1}


def classes_of(columns: Sequence[Sequence[object]], declared: Sequence[Label] | None) -> Classes:
    """Decide which spellings are one class, from the distinct labels of each column, the truth's first."""
    if declared is None and {type(label) for column in columns for label in column} == {int}:
        # Plain integers have one spelling each, and there may be very many.
        numbers = sorted(cast(set[int], set().union(*columns)))
        if max(-numbers[0], numbers[-1]) < 1 << 63:
            return Classes(pl.Series("label", numbers, pl.Int64), dict(zip(numbers, count())), [])
    spellings: dict[Key, object] = {}
    apart: set[Key] = set()
    for column in [*columns, declared or ()]:
        keyed = {key_of(label): label for label in sorted(column, key=_by_spelling, reverse=True)}
        spellings = keyed | spellings
        folded: dict[str, str] = {}
        for key in keyed:
            if isinstance(key, str) and folded.setdefault(key.casefold(), key) != key:
                apart.add(key.casefold())

    def class_of(key: Key) -> Key:
        return key if (folded := fold_case(key)) in apart else folded

    shown: dict[Key, Key] = {}
    for column in [*columns, declared or ()]:
        for label in column:
            key = key_of(label)
            shown.setdefault(class_of(key), key)
    order = sorted(shown, key=lambda key: (isinstance(key, str), shown[key]))
    if declared is not None:
        order = [class_of(key_of(label)) for label in declared]
        _check_declared(order, declared, [spellings[shown[key]] for key in shown.keys() - set(order)])

    position = {key: code for code, key in enumerate(order)}
    keys = [shown[key] for key in order]
    if all(_is_boolean(label) for column in columns for label in column) and set(keys) <= {0, 1}:
        names = pl.Series("label", map(bool, keys), pl.Boolean)
    elif all(isinstance(key, int) and abs(key) < 1 << 63 for key in keys):
        names = pl.Series("label", keys, pl.Int64)
    else:
        names = pl.Series("label", [clean(spellings[key]) for key in keys], pl.String)
    return Classes(names, {key: position[class_of(key)] for key in spellings}, look_alikes(keys))


def _by_spelling(label: object) -> tuple[int, str]:
    return (len(label), label) if isinstance(label, str) else (0, str(label))


def _is_boolean(label: object) -> bool:
    return isinstance(label, bool) or (isinstance(label, str) and label.strip().lower() in BOOLEANS)


def _check_declared(order: list[Key], declared: Sequence[Label], undeclared: list[object]) -> None:
    if len(set(order)) < len(order):
        raise InputError(f"{argument('labels')} names a class twice: {listing(declared)}. List each once.")
    if undeclared:
        raise InputError(
            f"The log has labels that {argument('labels')} does not declare: "
            f"{quoted(sorted(undeclared, key=str))}. Declared: {listing(declared)}. Add them, or mend the "
            "log."
        )


def look_alikes(keys: list[Key]) -> list[list[str]]:
    """Group the classes that differ only in case, width, accents, quotes or a stray full stop."""
    if all(isinstance(key, int) for key in keys):
        return []
    families = defaultdict(list)
    for key in keys:
        plain = _DECORATION.sub("", unicodedata.normalize("NFKD", str(key)).casefold())
        families[key_of(plain) if plain else key].append(str(key))
    return [family for family in families.values() if len(family) > 1]


def positive_class(counts: RawCounts, classes: Classes) -> tuple[Label | None, int | None]:
    """Find the positive class and its code. For Boolean and 0/1 labels it is 1 unless it was named."""
    settings = counts.settings
    names, wanted = classes.names, settings.positive
    if wanted is None and classes.zero_one:
        wanted = 1
    if wanted is None:
        if settings.score == "single":
            named = advice.for_positive(counts.origin.column("score"), names.to_list())
            raise InputError(
                f"One score column scores one class, and the labels do not say which: {quoted(names)}. Name "
                f"it with {named or argument('positive')}, or give each class its column in "
                f"{argument('score')}."
            )
        return None, None
    if (code := classes.find(wanted)) is not None:
        return names[code], code
    if classes.zero_one and key_of(wanted) in (0, 1):
        return bool(key_of(wanted)) if names.dtype == pl.Boolean else key_of(wanted), ABSENT
    if len(names) == 1 and settings.labels is None and not classes.zero_one:
        return wanted, ABSENT
    raise InputError(
        f"{wanted!r}, given as {argument('positive')}, is not a label of this "
        f"log.{'' if is_redacted() else nearest(str(wanted), map(str, names))} Choose from {quoted(names)} "
        f"or, if it is only absent here, declare it with {argument('labels')}."
    )
