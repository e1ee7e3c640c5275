"""Signs that a log pools what should be kept apart: several models, or training rows with test rows.

Any of it may be meant, so each gets a warning.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise, zip_longest
from typing import Any

import polars as pl

from evalframe.errors import InputError, listing, suggested, warn
from evalframe.reading.faults import READ_ERRORS
from evalframe.reading.log import Part
from evalframe.reading.names import looks_like
from evalframe.reading.paths import LogFile
from evalframe.reading.request import AUTO, Request
from evalframe.reading.roles import Roles

_MOST_VALUES = 50
"""A column with more is no list of models."""
MOST_READ = _MOST_VALUES + 3
_SMALL_ROWS = 100_000
"""Up to here, columns of any name are searched."""
_MOST_SEARCHED = 10
_SAMPLE_ROWS = 100
_FEWEST_CASES = 20
_TRAINING = re.compile(r"(?<![a-z])(train|training|in.?sample|학습|훈련)(?![a-z])", re.IGNORECASE)
_PIECES = re.compile(
    r"[a-uw-z]|parts?|shard|chunk|batch|page|file|rank|worker|node|host|gpu|fold|day|date|dt|hour|week|month|year"
    r"|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?"
    r"|july?|aug(ust)?|sep(tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
_DATE = re.compile(r"(19|20)\d\d[-_./]?(0[1-9]|1[0-2]|w\d)|^(19|20)\d\d$")
_WORD = re.compile(r"[^\W\d_]+")


class Lookout:
    def __init__(self, request: Request, is_named: bool = False) -> None:
        """`is_named` is for the source of one model, whose files need no names of their own."""
        self._request, self._is_named = request, is_named

    def _may_pool_models(self, roles: Roles) -> bool:
        request = self._request
        return request.model is AUTO and "model" not in roles.positions and not request.wide_models

    def check_named(self, roles: Roles, values_of: Callable[[int], list[Any]]) -> bool:
        """Look at the unused columns whose names suggest it. Returns whether one did."""
        for at, name in roles.unused.items():
            may_be_model = self._may_pool_models(roles) and looks_like("model", name)
            if may_be_model or looks_like("split", name):
                values = [
                    value
                    for value in values_of(at)
                    if value is not None and str(value).strip() not in ("", name)
                ]
                if self._warned_of_training(name, values):
                    return True
                if may_be_model and 1 < len(values) <= _MOST_VALUES:
                    self._warn_of_models(f"Column {name!r} holds {listing(sorted(values, key=str), 4)}", name)
                    return True
        return False

    def check_parts(self, parts: list[Part]) -> None:
        first = parts[0]

        def values_of(at: int) -> list[Any]:
            name = first.roles.header[at]
            having = (
                part.columns([part.roles.header.index(name)]) for part in parts if name in part.roles.header
            )
            frames = [frame.select(value=pl.first().cast(pl.String)) for frame in having]
            return pl.concat(frames).unique().head(MOST_READ).collect().to_series().to_list()

        # The count itself reports what cannot be read.
        with suppress(InputError, *READ_ERRORS):
            if first.roles.unused and not self.check_named(first.roles, values_of) and len(parts) == 1:
                self._search(first)

    def _search(self, part: Part) -> None:
        """Whatever its name, a column of models has the same cases under each value."""
        roles, is_large = part.roles, (part.rows or part.size / 100) > _SMALL_ROWS
        if is_large or not self._may_pool_models(roles) or "truth" not in roles.positions or roles.paths:
            return
        sample = part.sample(_SAMPLE_ROWS)
        kinds = {at: {type(row[at]) for row in sample} for at in list(roles.unused)[: 20 * _MOST_SEARCHED]}
        searched = [
            at
            for kind in (str, int)
            for at in kinds
            if kinds[at] == {kind} and len({row[at] for row in sample}) <= max(len(sample) / 5, 1)
        ][:_MOST_SEARCHED]
        if not searched:
            return
        truth, ids = roles.positions["truth"], _id_positions(roles)
        rows = part.columns(sorted({truth, *ids, *searched})).head(_SMALL_ROWS + 1).collect()
        for at in searched if rows.height <= _SMALL_ROWS else ():
            cases = [pl.col(str(each)) for each in dict.fromkeys([truth, *ids]) if each != at]
            ordered = rows.sort(cases[1:]) if cases[1:] else rows
            groups = ordered.drop_nulls(str(at)).group_by(str(at)).agg(cases)
            name, values = roles.header[at], groups.to_series().sort().to_list()
            if self._warned_of_training(name, values):
                return
            first_two = [list(zip(*group[1:], strict=True)) for group in groups.head(2).iter_rows()]
            if 1 < len(values) <= _MOST_VALUES and _are_the_same_cases(*first_two):
                return self._warn_of_models(
                    f"Column {name!r} holds {listing(values, 4)}, each with the same cases", name
                )

    def _warn_of_models(self, sign: str, name: str) -> None:
        fix = f"If those are models, pass {suggested('model', name)}"
        if self._is_named or name.casefold() == "seed":
            fix = f"Keep them apart with {suggested('by', self._request.with_slice(name))}"
        warn(
            f"{sign}, and their rows are pooled as one model. {fix} (or {suggested('model', None)} to pool "
            "them)."
        )

    def _warned_of_training(self, name: str, values: list[Any]) -> bool:
        training = [value for value in values if _TRAINING.search(str(value))]
        is_flag = bool(_TRAINING.search(name)) and len(values) == 2
        if not (is_flag or 0 < len(training) < len(values) <= 6):
            return False
        warn(
            f"Column {name!r} holds {listing(sorted(values, key=str))}, so rows that a model was trained on "
            "seem to be pooled with the others, which flatters it. Filter them out, or see them apart with "
            f"{suggested('by', self._request.with_slice(name, 'part'))}."
        )
        return True

    def check_files(self, files: list[LogFile], roles: Roles, part_of: Callable[[LogFile], Part]) -> None:
        first = files[0]
        other = next((file for file in files if _place(file) != _place(first)), None)
        if other is None or self._request.model is None:
            return
        at, names = next(
            (at, pair)
            for at, pair in enumerate(zip_longest(_place(first), _place(other), fillvalue=""))
            if pair[0] != pair[1]
        )
        values = sorted({place[at] for place in map(_place, files) if at < len(place)})
        if 0 < sum(bool(_TRAINING.search(value)) for value in values) < len(values):
            return warn(
                f"The files include {listing(values, 4)}, so rows that a model was trained on seem to be "
                "pooled with the others, which flatters it. Name only the files of the test rows."
            )
        if self._is_named or not self._may_pool_models(roles) or _are_pieces(names):
            return
        other = next(file for file in files if _place(file)[at : at + 1] != _place(first)[at : at + 1])
        is_folder, words = at < len(_place(first)) - 1, [_WORD.findall(name.casefold()) for name in names]
        with suppress(InputError, *READ_ERRORS):
            parts = [part_of(file) for file in (first, other)]
            if (
                (is_folder and any(words))
                or _are_the_same_cases(*map(_first_cases, parts))
                or (words[0] != words[1] and _are_of_one_size(parts))
            ):
                warn(
                    f"The rows of {listing(values, 4)} are pooled as one model. If each is a model, name it "
                    f"in the path, as in {_with_model_field(files, at)} (or pass {suggested('model', None)} "
                    "to pool them)."
                )


def _place(file: LogFile) -> list[str]:
    """The steps of its path, without its suffix and those that are columns."""
    *folders, name = file.path.replace(os.sep, "/").split("/")
    name = re.sub(r"(\.[a-zA-Z][a-zA-Z0-9]{0,7})+$", "", name)
    values = [value for value in file.fields.values() if value]
    return [
        "" if "=" in step or any(value in step for value in values) else step for step in (*folders, name)
    ]


def _are_pieces(names: Sequence[str]) -> bool:
    """Whether two names are those of shards or of days."""
    first, second = (
        re.findall(r"[^\W\d_]+|\d+", re.sub(r"[0-9a-f-]{16,}", "0", name.casefold())) for name in names
    )
    at = next((at for at, pair in enumerate(zip_longest(first, second)) if pair[0] != pair[1]), 0)
    naming = [
        next((word for word in each[at::-1] if not word.isdigit()), "") for each in (first, second) if each
    ]
    return (all(map(_DATE.search, names)) and not any(word.isalpha() for word in first[at : at + 1])) or all(
        map(_PIECES.fullmatch, naming)
    )


def _id_positions(roles: Roles) -> list[int]:
    named = [at for at, name in roles.unused.items() if looks_like("id", name)]
    return [roles.source("id")[0]] if "id" in roles.positions else named[:1]


def _first_cases(part: Part) -> list[tuple[Any, ...]]:
    truth = [part.roles.source("truth")[0]] if "truth" in part.roles.positions else []
    return [
        tuple(row[at] for at in (*truth, *_id_positions(part.roles))) for row in part.sample(_SAMPLE_ROWS)
    ]


def _are_the_same_cases(first: list[tuple[Any, ...]], second: list[tuple[Any, ...]]) -> bool:
    """Equal rows, in an order that no plan of sorting or alternating would explain."""
    if first != second or len(first) < _FEWEST_CASES:
        return False
    changes = sum(one != other for one, other in pairwise(first))
    is_sorted = len(first[0]) == 1 and changes < len(set(map(str, first)))
    return not is_sorted and not any(first[step:] == first[:-step] for step in range(1, 11))


def _are_of_one_size(parts: list[Part]) -> bool:
    sizes = [part.frame.select(pl.len()).collect().item() for part in parts]
    return bool(min(sizes) >= max(0.99 * max(sizes), _FEWEST_CASES))


def _with_model_field(files: list[LogFile], at: int) -> str:
    paths = [file.path.replace(os.sep, "/").split("/") for file in files]
    steps = [own[0] if len(set(own)) == 1 else "*" for own in zip(*paths, strict=False)]
    suffixes = {
        path[at][len(_place(file)[at]) :] for path, file in zip(paths, files, strict=True) if at < len(path)
    }
    steps[at : at + 1] = ["{model}" + (suffixes.pop() if len(suffixes) == 1 else ".*")]
    return "/".join(steps)
