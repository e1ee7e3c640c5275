"""Signs that some labels are no classes, or that one class has two names. Declared labels raise none."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import polars as pl

from evalframe.counts.raw import sizes
from evalframe.doubts import Doubt
from evalframe.errors import argument, listing, suggested
from evalframe.schema.spellings import Key, clean, fold_case, is_fraction, key_of
from evalframe.tasks.labels import look_alikes
from evalframe.tasks.single_label.task import SingleLabel
from evalframe.tasks.tally import NO_ANSWER, Tally
from evalframe.tasks.task import only_for

_PLACEHOLDER_NUMBERS = (-100, -1, 255, -9, -99, -999, 999, -9999, 9999)
_PLACEHOLDER = re.compile(r"(?i:#?n/?a|<na>|null|undefined|\\n)|None|NaT|\?|\.|-+")
_SEPARATOR = re.compile(r"\s*[|;,+]\s*")
_LISTED_TAGS = re.compile(r"[\[{(]\s*(['\"]|\d).*,.*[\]})]")
_FLAGS = re.compile(r"\[\s*(([01](\.0*)?|True|False)[,\s]+)+([01](\.0*)?|True|False)\s*\]")
_DECIMALS = re.compile(r"[+-]?\d+(\.0+)?")
_FEWEST_ROWS = 10


def doubts(tally: Tally) -> Iterator[Doubt]:
    """Check the labels of a log, and the values of its slices, folds and repeats."""
    sides = _Sides(tally)
    for family in tally.look_alikes if tally.settings.labels is None else ():
        # Letters that are classes come in both cases.
        if max(map(len, family)) > 1 or not sides.true >= {*family}:
            yield Doubt(
                "labels_look_alike",
                tuple(family),
                f"The labels {listing(family)} look alike, and would count as separate classes. If they are "
                f"one, respell them; if not, declare the classes with {argument('labels')}.",
            )
    yield from _of_classes(tally, sides) or ()
    yield from _of_keys(tally)


@only_for(SingleLabel)
def _of_classes(tally: Tally, sides: "_Sides") -> Iterator[Doubt]:
    if tally.settings.labels is None:
        words = [key for key in sides.true | sides.answered if isinstance(key, str)]
        yield from _tags(words) if words else ()
        yield from _of_no_cases(tally, sides)
        yield from _recoded(tally, sides) or _placeholders(tally, sides)
    yield from _merged_codes(sides)


class _Sides:
    """The labels as the log has them, before a cut-off makes two classes of them."""

    def __init__(self, tally: Tally) -> None:
        self._tally, self._cells = tally, tally.raw.cells

    @cached_property
    def spellings(self) -> dict[str, list[object]]:
        settings, counts = self._tally.settings, self._tally.raw
        answers = counts.predictions if settings.prediction == "logged" else []
        if settings.may_abstain:
            answers = [each for each in answers if not settings.is_abstention(each)]
        return {"truth": counts.truths, "prediction": answers}

    @cached_property
    def true(self) -> set[Key]:
        return set(map(key_of, self.spellings["truth"]))

    @cached_property
    def answered(self) -> set[Key]:
        return set(map(key_of, self.spellings["prediction"]))

    def is_passed_over(self, key: Key) -> bool:
        """Whether a common truth is never predicted, though the other classes are, and with plain skill."""
        is_own = pl.col("truth").is_in([each for each in self.spellings["truth"] if key_of(each) == key])
        if key not in self.true or self._cells.filter(is_own)["n"].sum() < _FEWEST_ROWS:
            return False
        if not self.answered:
            return True
        n, cells = (
            pl.col("n"),
            self._tally.cells.filter(
                pl.col("truth") != self._tally.classes.cast(pl.String).index_of(str(key))
            ),
        )
        answers = cells.group_by("prediction").agg(
            n.sum(), right=n.filter(pl.col("truth") == pl.col("prediction")).sum()
        )
        classes = (
            cells.group_by(prediction="truth")
            .agg(true=n.sum())
            .join(answers, "prediction", "left")
            .fill_null(0)
        )
        by_chance = n * (pl.col("true") / pl.col("true").sum())
        return bool(
            classes.select(
                (pl.col("right") > by_chance + 2 * by_chance.sqrt()).any() & (n >= _FEWEST_ROWS).all()
            ).item()
        )


def _of_no_cases(tally: Tally, sides: _Sides) -> Iterator[Doubt]:
    """Truths that are a header, the sum of the others, or the numbers of the rows."""
    origin, cells = tally.raw.origin, tally.raw.cells
    names, column = (
        {*origin.columns.get("truth", ()), *origin.columns.get("prediction", ())},
        origin.column("truth"),
    )
    strays = [
        name for name in sorted(names & sides.true) if len(sides.true) > 2 and _is_header(name, names, cells)
    ]
    if tally.classes.dtype == pl.Int64 and len(sides.true) > 2:
        numbers = sorted(key for key in sides.true if isinstance(key, int))
        if numbers[-1] > max(2 * numbers[-2], _FEWEST_ROWS):
            rows = sizes(cells, "truth")
            if sum(int(key_of(label)) * n for (label,), n in rows.items()) == 2 * numbers[-1]:
                strays.append(str(numbers[-1]))
        is_run = numbers[-1] - numbers[0] < 2 * len(numbers) and len(numbers) >= 5 * _FEWEST_ROWS
        if (
            is_run
            and 0 < len(sides.answered) <= _FEWEST_ROWS
            and cells["n"].sum() <= len(numbers) * len(tally.models)
        ):
            yield Doubt(
                "id_as_truth",
                (column,),
                f"Column {column!r} has another number in each row, so it looks like an id and not like the "
                f"truth. Name the true labels with {argument('truth')}.",
            )
    for stray in strays[:1]:
        yield Doubt(
            "summary_row",
            (column,),
            f"The row whose {column!r} is {stray!r} looks like a header or a total, not a prediction. Delete "
            "it, and check that the rows after it have their columns in the same order.",
        )


def _is_header(name: str, names: set[str], cells: pl.DataFrame) -> bool:
    answers = cells.filter(pl.col("truth").cast(pl.String).str.strip_chars() == name)["prediction"]
    return names.issuperset(answers.cast(pl.String).str.strip_chars())


def _placeholders(tally: Tally, sides: _Sides) -> Iterator[Doubt]:
    """A label that often stands for no value, and is not both true and predicted as a class would be."""
    every = sides.true | sides.answered
    words = [key for key in every if isinstance(key, str)]
    is_lone_word = len(words) == 1 and not is_fraction(words[0])
    marks: list[Key] = [key for key in words if _PLACEHOLDER.fullmatch(key) and "+" not in every]
    if is_lone_word and not marks:
        marks = [key for key in words if key in sides.true and key not in sides.answered]
    if not words:
        marks = _numbers_apart([key for key in every if not isinstance(key, str)])
    for mark in sorted(marks, key=str) if len(every) > 2 else ():
        is_true, is_answer = mark in sides.true, fold_case(mark) in map(fold_case, sides.answered)
        if is_true and is_answer and mark != -100 and not is_lone_word:
            continue
        if mark == -1 and not sides.is_passed_over(mark):
            continue
        fix = (
            "If those rows have no truth, filter them out"
            if is_true
            else f"If it means no answer, pass {suggested('abstain', [*tally.settings.abstain, mark])}"
        )
        yield Doubt(
            "placeholder_label",
            (str(mark),),
            f"The label {mark!r} looks like a mark for a missing value or a row to ignore, and would count "
            f"as a class. {fix}; if it is a class, declare the classes with {argument('labels')}.",
        )


def _numbers_apart(labels: Sequence[int]) -> list[Key]:
    """The usual marks that lie far from the other numbers. One among them is a grade, or a class of many."""
    marks, others = set(labels) & set(_PLACEHOLDER_NUMBERS), sorted(set(labels) - set(_PLACEHOLDER_NUMBERS))
    near = 2 * max((high - low for low, high in pairwise(others)), default=1)
    # But -1 beside 0 is the commonest mark of all.
    return [
        mark
        for mark in marks
        if (mark == -1 and -2 not in labels) or all(abs(mark - each) > near for each in others)
    ]


def _recoded(tally: Tally, sides: _Sides) -> list[Doubt]:
    """A class that a model never predicts, beside one that it predicts and that never occurs."""
    if sides.answered <= sides.true or tally.classes.dtype == pl.Boolean:
        return []
    true = tally.cells.group_by("model", label="truth").agg(true=pl.col("n").sum())
    answered = tally.cells.filter(pl.col("prediction") != NO_ANSWER).group_by("model", label="prediction")
    sizes = true.join(answered.agg(answered=pl.col("n").sum()), ["model", "label"], "full", coalesce=True)
    for (model,), own in sizes.fill_null(0).sort("model", "label").group_by("model", maintain_order=True):
        unfound, untrue = (
            own.filter(answered=0).sort("true", "label"),
            own.filter(true=0).sort("answered", "label"),
        )
        if not (unfound.height and untrue.height):
            continue
        pair = tally.label(unfound["label"][-1]), tally.label(untrue["label"][-1])
        rows, rarer = int(own["true"].sum()), min(unfound["true"][-1], untrue["answered"][-1])
        classes = [
            sorted(tally.classes.gather(own.filter(pl.col(side) > 0)["label"]))
            for side in ("true", "answered")
        ]
        is_even = len(classes[0]) == len(classes[1]) > 1
        is_shifted = (
            is_even
            and tally.classes.dtype == pl.Int64
            and rows >= 2 * _FEWEST_ROWS
            and len({a - b for a, b in zip(*classes, strict=True)}) == 1
        )
        least = _FEWEST_ROWS if is_even and len(classes[0]) == 2 else max(rows / 10, _FEWEST_ROWS)
        # A constant model shows no coding, and nor does a test set that lacks most classes.
        is_swapped = rarer >= least and 1 < len(classes[1]) <= len(classes[0])
        if is_shifted or is_swapped or (set(pair) == {-1, 0} and len(classes[0]) <= 2):
            whose = f" by {model!r}" if len(tally.models) > 1 else ""
            refusal = (
                f"{pair[0]!r} is in the truth and is never predicted{whose}, and {pair[1]!r} is predicted "
                "and never true. If the two columns code their classes differently, mend one; if not, "
                f"declare the classes with {argument('labels')}."
            )
            return [Doubt("recoded_labels", tuple(map(str, pair)), refusal)]
    return []


def _tags(words: list[str]) -> Iterator[Doubt]:
    """Such as "cat|dog" beside "cat" and "dog". Pairs such as "red,large" and "red,small" are classes."""
    flags = sorted(word for word in words if _FLAGS.fullmatch(word))
    if any(len(re.findall("1|True", word)) != 1 for word in flags):
        yield Doubt(
            "tags_as_classes",
            tuple(flags[:2]),
            f"Labels such as {listing(flags[:2])} look like a flag for each tag of a multilabel log, and "
            "each combination would count as a class. Save the log as Parquet or JSON Lines, which keep "
            "lists.",
        )
    parts = {word: _SEPARATOR.split(word) for word in sorted({*words} - {*flags})}
    uses, listed = (
        Counter(part for own in parts.values() for part in set(own)),
        set(filter(_LISTED_TAGS.fullmatch, parts)),
    )
    joined = [
        word
        for word, own in parts.items()
        if word in listed
        or (len(own) > 1 and all(part and (uses[part] > 1 or part in parts) for part in own))
    ]
    places = {(part, at, len(own)) for own in parts.values() for at, part in enumerate(own)}
    is_product = len(places) == len(uses) and not listed
    if (
        joined
        and not is_product
        and (len(joined) > 1 or listed or all(part in parts for part in parts[joined[0]]))
    ):
        marks = Counter(mark.strip() for word in joined for mark in _SEPARATOR.findall(word))
        yield Doubt(
            "tags_as_classes",
            tuple(joined[:2]),
            f"Labels such as {listing(joined[:2])} look like several tags, and each combination would count "
            f"as a class. For a multilabel log, pass {suggested('separator', marks.most_common(1)[0][0])}; "
            f"if these are classes, declare them with {argument('labels')}.",
        )


def _merged_codes(sides: _Sides) -> Iterator[Doubt]:
    """Writers add a .0 to whole numbers. But among codes such as 401.9, the zeros of 250.00 matter."""
    if all(isinstance(key, int) for key in sides.true):
        return
    has_codes = any(isinstance(key, str) and re.search(r"\d\.\d", key) for key in sides.true)
    for column in sides.spellings.values() if has_codes else ():
        families = defaultdict(set)
        for label in (clean(each) for each in column if isinstance(each, str)):
            if _DECIMALS.fullmatch(label):
                families[key_of(label)].add(label)
        for family in (sorted(own) for _, own in sorted(families.items(), key=str) if len(own) > 1):
            yield Doubt(
                "codes_merged",
                tuple(family),
                f"One column has the labels {listing(family)}, which would count as one number. If they are "
                "different codes, put a letter before every label.",
            )


def _of_keys(tally: Tally) -> Iterator[Doubt]:
    settings, origin = tally.settings, tally.raw.origin
    names = {key: origin.column(key) for key in settings.keys} | settings.key_names
    for key in (key for key in names if tally.bucketed_cells[key].dtype == pl.String):
        values = sorted(tally.bucketed_cells[key].unique().drop_nulls())
        for family in look_alikes(list(map(key_of, values)))[:1]:
            yield Doubt(
                "slices_look_alike",
                tuple(family),
                f"The values {listing(family)} of {names[key]!r} look alike, and would be kept apart. If "
                "they are one, respell them.",
            )
