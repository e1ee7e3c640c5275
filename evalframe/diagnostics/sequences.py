"""Detects lists of labels that are batches of cases or the tokens of a sentence, and not sets of tags."""

from collections.abc import Iterator

from evalframe.diagnostics.sampling import RowSample
from evalframe.doubts import Doubt

_ROWS = 200


def doubts(sample: RowSample) -> Iterator[Doubt]:
    """Yield a doubt if each true list is as long as its prediction, and many repeat a label."""
    roles, sides = sample.roles, ("truth", "prediction_0")
    if not all(roles.tagged.get(side) == () and side in roles.positions for side in sides):
        return
    rows = sample.probe.sample(_ROWS)
    truths, answers = (roles.values_in(rows, side) for side in sides)
    pairs = [
        pair
        for pair in zip(truths, answers, strict=False)
        if all(isinstance(each, list | tuple) for each in pair)
    ]
    repeating = sum(len({*map(str, truth)}) < len(truth) for truth, _ in pairs)
    if repeating > len(pairs) / 4 and all(len(truth) == len(answer) for truth, answer in pairs):
        yield Doubt(
            "sequences_as_tags",
            (roles.name("truth"),),
            f"The lists in {roles.name('truth')!r} repeat their labels and are as long as the predicted "
            "ones, as batches or tokens are. Each would count as one set of tags. Give each item a row of "
            "its own, as `explode` does. If a list has a flag for each label, give each label a column of 0 "
            "and 1.",
        )
