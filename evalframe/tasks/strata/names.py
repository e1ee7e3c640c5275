"""Words for a stratum, from the values that its rows have."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalframe.language.phrase import Phrase
from evalframe.tasks.tally import NO_ANSWER, Tally

AGREE = "agree"
"""A column that says whether all the models gave one answer."""


def name_of(tally: Tally, values: Mapping[str, Sequence[Any]]) -> Phrase:
    """Describe the rows that have one of these values in each of some columns of a tally's tables."""
    owners = values.get("model") or tally.models
    conditions = [_condition(tally, column, own, owners[0]) for column, own in values.items()]
    return Phrase("stratum.all_of", conditions=conditions) if conditions else Phrase("stratum.all")


def _condition(tally: Tally, column: str, values: Sequence[Any], owner: str) -> Phrase:
    if column == AGREE:
        return Phrase("stratum.agree" if values[0] else "stratum.disagree")
    if column == "model":
        return Phrase("stratum.model", model=owner)
    if not column.startswith("prediction"):
        name, known = tally.settings.key_names[column], [each for each in values if each is not None]
        form = "blank" if not known else "value" if len(known) == len(values) else "value_or_blank"
        return Phrase(f"stratum.{form}", name=name, values=known)
    labels = [tally.label(code) for code in values if code not in (None, NO_ANSWER)]
    form = "silent" if not labels else "answer" if len(labels) == len(values) else "answer_or_silent"
    return Phrase(f"stratum.{form}", model=column.partition(":")[2] or owner, labels=labels)
