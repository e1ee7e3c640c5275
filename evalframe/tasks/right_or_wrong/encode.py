"""Encoding the grades of a right-or-wrong log, and refusing a value that is neither."""

from collections.abc import Sequence

import polars as pl

from evalframe.counts.raw import RawCounts
from evalframe.errors import InputError, argument, quoted
from evalframe.options import Label
from evalframe.schema.spellings import Key, fold_case, key_of
from evalframe.tasks.encoder import Encoder
from evalframe.tasks.labels import Classes
from evalframe.tasks.right_or_wrong.task import RIGHT, WRONG, RightOrWrong
from evalframe.tasks.tally import Tally

_GRADES: dict[Key, int] = {
    **dict.fromkeys((1, "yes", "y", "t", "c", "correct", "right", "pass", "passed"), RIGHT),
    **dict.fromkeys((0, "no", "n", "f", "i", "incorrect", "wrong", "fail", "failed"), WRONG),
}
_LETTERS = ({"y", "n"}, {"t", "f"}, {"c", "i"})


def encode(counts: RawCounts) -> Tally:
    """Encode every table by whether its answers are right."""
    keys = {key_of(each) for each in counts.predictions if not counts.settings.is_abstention(each)}
    letters = {str(fold_case(key)) for key in keys if isinstance(key, str) and len(key) == 1}
    # A letter among others is more likely the answer to a multiple-choice question.
    stray = set() if any(letters <= pair for pair in _LETTERS) else letters
    if others := sorted((key for key in keys if fold_case(key) not in _GRADES.keys() - stray), key=str):
        raise InputError(
            f"Column {counts.origin.column('prediction')!r}, given as {argument('correct')}, holds "
            f"{quoted(others, 4)}. It must say whether each answer is right, as true or false, or 1 or 0. If "
            "it gives partial credit, decide first how much counts as right."
        )
    codes = {key: _GRADES[fold_case(key)] for key in keys} | dict.fromkeys(map(key_of, counts.truths), RIGHT)
    classes = Classes(pl.Series("label", [True, False]), codes, [])
    return Encoder(counts, classes, None).tally(RightOrWrong(2), None, None)


def with_stand_in_truth(counts: RawCounts, wanted: Sequence[Label | None]) -> RawCounts:
    """Return the counts, whose truth is a stand-in already."""
    return counts
