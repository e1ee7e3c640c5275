"""Signs that some labels are no classes, or that one class has two names."""

import re
from collections import Counter

import polars as pl

from evalframe.counting.labels import Classes
from evalframe.counting.tally import NO_ANSWER, Tally
from evalframe.errors import InputError, argument, listing, quoted, suggested, warn
from evalframe.reading.spellings import Key, key_of

_IGNORE_LABELS = (-100, -1, 255, -9, -99, -999, 999, -9999, 9999)
_NO_VALUE = re.compile(r"#?n/?a|<na>|null|none|nil|nat|missing|undefined|\\n|\?|\.", re.IGNORECASE)
_SEPARATOR = re.compile(r"\s*[|;,+]\s*")
_LISTED_TAGS = re.compile(r"\[\s*(['\"]|\d).*,.*\]")


def check_vocabulary(tally: Tally, classes: Classes) -> None:
    """Predictions in another vocabulary than the truth would score zero without a word."""
    answered = tally.cells.filter(pl.col("prediction") != NO_ANSWER)
    true_codes = set(tally.cells["truth"].unique())
    each = answered.group_by("model").agg(pl.col("prediction").unique().sort())
    for model, codes in each.sort("model").rows():
        whose = f" of {model!r}" if len(tally.models) > 1 else ""
        if true_codes.isdisjoint(codes):
            raise InputError(
                f"The truth and the predictions{whose} share no label: "
                f"{quoted(classes.names.gather(sorted(true_codes)), 6)} against "
                f"{quoted(classes.names.gather(codes), 6)}. Use the same names for both or, if every "
                f"prediction really is wrong, declare the classes with {argument('labels')}."
            )
        if not true_codes.issuperset(codes) and (pair := _two_names(tally, model, true_codes, set(codes))):
            true, predicted = map(tally.label, pair)
            return warn(
                f"{true!r} is common in the truth and never predicted, and {predicted!r} is often predicted"
                f"{whose.replace(' of', ' by', 1)} and never true. If the two code their classes "
                f"differently, mend one; if not, declare {argument('labels')}."
            )


def _two_names(tally: Tally, model: str, true: set[int], predicted: set[int]) -> tuple[int, int] | None:
    """A class that is never predicted beside one that never occurs: both common, or as in another coding."""
    unfound, untrue = true - predicted, predicted - true
    if not unfound:
        return None
    if tally.classes.dtype == pl.Int64 and len(true) == len(predicted):
        numbers = [sorted(tally.classes.gather(list(codes))) for codes in (true, predicted)]
        if len(true) == 2 or len({one - other for one, other in zip(*numbers, strict=True)}) == 1:
            return min(unfound), min(untrue)
    cells = tally.cells.filter(model=model)
    sizes = [
        cells.filter(pl.col(side).is_in(list(codes)))
        .group_by(side)
        .agg(pl.col("n").sum())
        .sort("n", side)
        .row(-1)
        for side, codes in (("truth", unfound), ("prediction", untrue))
        if cells[side].is_in(list(codes)).any()
    ]
    least = 10 if len(true) == len(predicted) == 2 else max(int(cells["n"].sum()) / 10, 10)
    return (sizes[0][0], sizes[1][0]) if len(sizes) == 2 and min(n for _, n in sizes) >= least else None


def warn_of_look_alikes(classes: Classes) -> None:
    for family in classes.look_alikes[:5]:
        warn(
            f"The labels {listing(family)} look alike, and count as separate classes. If they are one, "
            "respell them."
        )


def warn_of_strays(tally: Tally, classes: Classes) -> None:
    warn_of_look_alikes(classes)
    if tally.settings.labels is None and len(classes.codes) > 2:
        _warn_of_marks(tally, classes)
        _warn_of_tags([key for key in classes.codes if isinstance(key, str)], classes)


def _warn_of_marks(tally: Tally, classes: Classes) -> None:
    """A label that stands for no value is seldom answered rightly, as a class would be."""
    text = [key for key in classes.codes if isinstance(key, str)]
    is_alone = len(text) == 1
    marks: list[Key] = [key for key in text if is_alone or _NO_VALUE.fullmatch(key)]
    if not text:
        marks = [
            key
            for key in _IGNORE_LABELS
            if key in classes.codes and not {key - 1, key + 1} & classes.codes.keys() - {0}
        ]
    for mark in marks:
        code = classes.codes[mark]
        is_true, is_answer = (tally.cells[side] == code for side in ("truth", "prediction"))
        is_right = tally.settings.prediction == "logged" and (is_true & is_answer).any()
        if (is_right and not is_alone and mark != -100) or (
            mark == -1 and not is_true.any() and len(classes.codes) == 3
        ):
            continue
        cause = (
            "is the only label that is not a number"
            if is_alone
            else "often marks a missing value or a row to ignore"
        )
        fix = f"If it means no answer, pass {suggested('abstain', [mark])}"
        if is_true.any():
            fix = "If those rows have no truth, filter them out"
        warn(
            f"{mark!r} {cause}, and counts as a class. {fix}; if it is a class, declare {argument('labels')}."
        )


def _warn_of_tags(text: list[str], classes: Classes) -> None:
    """Such as "cat|dog" beside "cat" and "dog"."""
    parts = {key: _SEPARATOR.split(key) for key in text}
    uses = Counter(part for own in parts.values() for part in set(own))
    joined = [
        key
        for key, own in parts.items()
        if _LISTED_TAGS.fullmatch(key)
        or (len(own) > 1 and all(part and (uses[part] > 1 or key_of(part) in classes.codes) for part in own))
    ]
    if len(joined) > 1 or (joined and all(key_of(part) in classes.codes for part in parts[joined[0]])):
        marks = Counter(mark.strip() for key in joined for mark in _SEPARATOR.findall(key))
        warn(
            f"Labels such as {listing(joined[:2])} look like several tags, and each combination counts as a "
            f"class. For a multilabel log, pass {suggested('separator', marks.most_common(1)[0][0])}; if "
            f"these are classes, declare {argument('labels')}."
        )
