"""Detects rows that a model was trained on, among those that test it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from os.path import commonprefix

from evalframe.doubts import Doubt
from evalframe.errors import quoted, suggested
from evalframe.options import Request
from evalframe.schema.names import loose, words_of
from evalframe.sources.paths import LogFile

_SPLIT = re.compile("(data)?(split|set|subset|partition|stage|phase|usage)(name|type)?")
_TRAINING_FLAG = re.compile("(is|in|for)(train(ing)?|test|holdout)(set|row)?|train")
_TRAINING = re.compile(r"\b(train|training|trainset|in sample|학습|훈련)\b")
_HELD_OUT = re.compile(
    r"\b(test|testing|testset|val|valid|validation|dev|eval|evaluation|hold ?out|held ?out|out of \w+|oo[tsf]"
    r"|검증|평가|테스트)\b"
)


def is_split(column: str) -> bool:
    """Whether a column's name says that it tells training rows from the others."""
    return bool(_SPLIT.fullmatch(loose(column)) or _TRAINING_FLAG.fullmatch(loose(column)))


def are_mixed(column: str, values: Collection[object]) -> bool:
    """Whether a column holds both training rows and others.

    Under a split's name, one value for training is enough. Under any other, all must be parts of a split.
    """
    parts = [
        " ".join(words_of(str(value))) for value in islice(values, 100) if str(value or "").strip() != column
    ]
    parts = [part for part in parts if part not in ("", "none")]
    if _TRAINING_FLAG.fullmatch(loose(column)):
        return len(set(parts)) == 2
    others = [part for part in parts if not _TRAINING.search(part)]
    return 0 < len(others) < len(parts) and (is_split(column) or all(map(_HELD_OUT.search, others)))


def of_column(column: str, values: Iterable[object], request: Request, slice: str | None = None) -> Doubt:
    """Return the doubt about a column that mixes training rows with others."""
    apart = (
        "read them apart, by that slice"
        if slice
        else f"see them apart with {suggested('by', request.with_slice(column, 'part'))}"
    )
    return Doubt(
        "training_rows",
        (column,),
        f"Column {column!r} holds {quoted(sorted(values, key=str), 4)}, so rows that a model was trained on "
        f"would be pooled with the others, which flatters it. Filter them out, or {apart}.",
        slice,
    )


def of_file_names(files: Sequence[LogFile]) -> Iterator[Doubt]:
    """Yield a doubt if the files' names show both training and test rows. Fields are judged as columns."""
    start = commonprefix([file.path for file in files]).rfind("/") + 1
    sides: dict[bool, LogFile] = {}
    if not any("train" in file.path[start:].lower() or not file.path.isascii() for file in files):
        return
    words = [words_of(file.path[start:]) for file in files]
    shared = set(words[0]).intersection(*words)
    named = {tuple(own): file for file, own in zip(files, words, strict=True)}
    for file, own in zip(files, words, strict=True):
        fields = {word for value in file.fields.values() for word in words_of(value or "")}
        text = " ".join(word for word in own if word not in shared and word not in fields)
        if (is_training := bool(_TRAINING.search(text))) or _HELD_OUT.search(text):
            sides.setdefault(is_training, file)
        # As preds.csv stands beside preds_train.csv.
        if is_training and (plain := named.get(tuple(word for word in own if not _TRAINING.search(word)))):
            sides.setdefault(False, plain)
    if len(sides) == 2:
        yield Doubt(
            "training_rows",
            (sides[True].path[start:],),
            f"The files include {sides[True].path} and {sides[False].path}, so rows that a model was trained "
            "on would be pooled with the others, which flatters it. Name only the files of the test rows.",
        )
