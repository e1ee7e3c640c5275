"""Signs that a log pools what should be kept apart: several models, or training rows with test rows.

Any of it may be meant, so each gets a warning.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise, zip_longest
from os.path import commonprefix
from typing import Any

import polars as pl

from evalframe.errors import InputError, listing, suggested, warn
from evalframe.reading.faults import READ_ERRORS
from evalframe.reading.log import Part
from evalframe.reading.names import looks_like, loose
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
_MOST_COMPARED = 3
_TRAINING = re.compile(r"(?<![a-z])(train|training|in.?sample|학습|훈련)(?![a-z])", re.IGNORECASE)
_HELD_OUT = re.compile(
    r"(?<![a-z])(test|val|dev|eval|hold.?out|held.?out|out.?of|oo[tsf]|검증|평가|테스트)", re.IGNORECASE
)
_TRAINING_FLAG = re.compile(r"(is|in|for)?train(ing)?(set|row)?")
_PIECES = re.compile(
    r"[a-uw-z]|parts?|shard|chunk|batch|page|file|rank|worker|node|host|gpu|fold|day|date|dt|hour|week|month|year"
    r"|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?"
    r"|july?|aug(ust)?|sep(tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
_DATE = re.compile(r"(?<!\d)(19|20)\d\d[-_.]?(0[1-9]|1[0-2]|w\d\d)([-_.]?\d\d)?(?!\d)")
_UNIQUE = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|[0-9a-f]{16,}")
_TOKEN = re.compile(r"[^\W\d_]+|\d+")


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
        if not (_mixes_training(values) or (_TRAINING_FLAG.fullmatch(loose(name)) and len(values) == 2)):
            return False
        warn(
            f"Column {name!r} holds {listing(sorted(values, key=str))}, so rows that a model was trained on "
            "seem to be pooled with the others, which flatters it. Filter them out, or see them apart with "
            f"{suggested('by', self._request.with_slice(name, 'part'))}."
        )
        return True

    def check_files(self, files: list[LogFile], roles: Roles, part_of: Callable[[LogFile], Part]) -> None:
        places = {_place(file): file for file in reversed(files)}
        for steps in zip_longest(*places, fillvalue="") if len(places) > 1 else ():
            if _mixes_training(names := sorted(set(steps))):
                return warn(
                    f"The files include {listing(names, 4)}, so rows that a model was trained on seem to be "
                    "pooled with the others, which flatters it. Name only the files of the test rows."
                )
        if self._is_named or not self._may_pool_models(roles) or len(places) < 2:
            return
        first = _place(files[0])
        # Those that differ from the first in one word or number come first.
        others = sorted(
            places.keys() - {first},
            key=lambda place: (_are_pieces(first, place), len(_differing(first, place)), place),
        )
        with suppress(InputError, *READ_ERRORS):
            for other in others[: 1 if _are_pieces(first, others[0]) else _MOST_COMPARED]:
                if _look_like_models(first, other, [part_of(places[each]) for each in (first, other)]):
                    return warn(
                        f"The rows of {files[0].path} and {places[other].path} are pooled as one model. If "
                        "each is a model, name it in the path, as in "
                        f"{_with_model_field(files[0], places[other], files)} (or pass "
                        f"{suggested('model', None)} to pool them)."
                    )


def _mixes_training(values: Sequence[Any]) -> bool:
    names = [str(value) for value in values]
    return any(map(_TRAINING.search, names)) and any(
        _HELD_OUT.search(name) and not _TRAINING.search(name) for name in names
    )


def _place(file: LogFile) -> tuple[str, ...]:
    """The steps of its path, with `{field}` for what is already a column."""
    steps = file.path.replace(os.sep, "/").split("/")
    for field, value in file.fields.items():
        if own := [at for at, step in enumerate(steps) if step.startswith(f"{field}=")]:
            steps[own[-1]] = f"{field}=*"
        elif value and (
            own := [at for at, step in enumerate(steps) if step == value]
            or [at for at, step in enumerate(steps) if value in step]
        ):
            steps[own[-1]] = f"{{{field}}}".join(steps[own[-1]].rsplit(value, 1))
    return tuple(steps)


def _differing(first: Sequence[str], other: Sequence[str]) -> list[tuple[str, str, bool]]:
    """For each word or number that differs: the word that names it on each side, and if it is a folder's."""
    found = []
    for at, pair in enumerate(zip_longest(first, other, fillvalue="")):
        steps = [
            re.sub(
                r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet|pq|arrow|xlsx?|gz|zst|bz2|snappy))+$",
                "",
                step.casefold(),
            )
            for step in pair
        ]
        tokens = [_TOKEN.findall(_UNIQUE.sub("0", _DATE.sub(r" day\g<0>", step))) for step in steps]
        for place, two in enumerate(zip_longest(*tokens, fillvalue="")):
            if two[0] != two[1]:
                one, another = (
                    next((word for word in own[place::-1] if not word.isdigit()), "") if own else ""
                    for own in tokens
                )
                found.append((one, another, at < len(first) - 1))
    return found


def _are_pieces(first: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two paths differ as those of shards or of days do."""
    return all(
        not word or _PIECES.fullmatch(word) for *words, _ in _differing(first, other) for word in words
    )


def _look_like_models(first: Sequence[str], other: Sequence[str], parts: list[Part]) -> bool:
    samples = [part.sample(_SAMPLE_ROWS) for part in parts]
    cases = [_cases(part, rows) for part, rows in zip(parts, samples, strict=True)]
    if _are_pieces(first, other):
        # Row numbers repeat in every shard, and a copy is no other model.
        answers = [
            [row[part.roles.source(role)[0]] for row in rows for role in part.roles.numbered("prediction")]
            for part, rows in zip(parts, samples, strict=True)
        ]
        return answers[0] != answers[1] and _are_the_same_cases(*([row[:1] for row in own] for own in cases))
    if _are_the_same_cases(*cases):
        return True
    differing = _differing(first, other)
    is_folder, is_word = (
        any(each[2] for each in differing),
        any(one != another for one, another, _ in differing),
    )
    if not (is_folder or is_word):
        return False
    fewer, more = sorted(part.frame.select(pl.len()).collect().item() for part in parts)
    return bool(fewer >= 0.9 * more if is_folder else fewer >= max(0.99 * more, _FEWEST_CASES))


def _id_positions(roles: Roles) -> list[int]:
    named = [at for at, name in roles.unused.items() if looks_like("id", name)]
    return [roles.source("id")[0]] if "id" in roles.positions else named[:1]


def _cases(part: Part, rows: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    truth = [part.roles.source("truth")[0]] if "truth" in part.roles.positions else []
    return [tuple(row[at] for at in (*truth, *_id_positions(part.roles))) for row in rows]


def _are_the_same_cases(first: list[tuple[Any, ...]], second: list[tuple[Any, ...]]) -> bool:
    """Equal rows, in an order that no plan of sorting or alternating would explain."""
    if first != second or len(first) < _FEWEST_CASES:
        return False
    changes = sum(one != other for one, other in pairwise(first))
    is_sorted = len(first[0]) == 1 and changes < len(set(map(str, first)))
    return not is_sorted and not any(first[step:] == first[:-step] for step in range(1, 11))


def _with_model_field(first: LogFile, other: LogFile, files: list[LogFile]) -> str:
    """`{model}` where the two differ, and * wherever else the files do."""
    steps: list[str] = []
    places = {_place(file) for file in files}
    for at, (ours, theirs) in enumerate(zip(_place(first), _place(other), strict=False)):
        names = sorted({place[at] for place in places if at < len(place)})
        if ours == theirs or "{model}" in "".join(steps):
            steps.append(ours if len(names) == 1 else "*")
            continue
        end = commonprefix([ours[::-1], theirs[::-1]])[::-1]
        end = (
            end[found.start() :]
            if (found := re.search(r"[-_. ]", end)) and at == len(_place(first)) - 1
            else ""
        )
        if not all(name.endswith(end) for name in names):
            end = re.sub(r"\d+", "*", end)
        steps.append("{model}" + end)
    return "/".join(steps)
