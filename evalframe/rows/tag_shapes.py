"""Recognises the columns that hold sets of tags, and checks that the request suits a multilabel log."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evalframe.errors import InputError, UsageError, argument, quoted, suggested
from evalframe.options import Request
from evalframe.rows.engines.protocol import AnyType
from evalframe.rows.tags import NO_WORDS, TELLING_ROWS, YES_WORDS, not_a_flag
from evalframe.schema.numbers import NO_VALUE
from evalframe.schema.roles import FLAG_STEMS, Head, Roles
from evalframe.schema.spellings import is_fraction, is_missing, key_of
from evalframe.sources.formats.records import Fraction
from evalframe.sources.table import SourceTable

_SAMPLE_ROWS = 50


def is_multilabel(request: Request, roles: Roles) -> bool:
    """Whether a log is multilabel. If it is, refuse any part of the request that does not suit one."""
    if not (roles.tagged or request.separator or isinstance(request.truth, Mapping)):
        return False
    if request.abstentions or request.missing == "abstain":
        raise UsageError(
            "In a multilabel log, no answer is an empty list of tags. Write it so, and leave out "
            f"{argument('abstain' if request.abstentions else 'missing')}."
        )
    if request.strata or request.estimates or (request.keeps_columns and not request.has_truth):
        raise UsageError(
            "Audits, strata and estimates need one label in each row, and this log is multilabel. Take each "
            "tag as a log of its own."
        )
    if request.score is not None and not roles.score_labels:
        raise UsageError(
            f"A multilabel log needs a score for each label. Give {argument('score')} a mapping of label to "
            "column."
        )
    answers = roles.numbered("prediction")
    for role in [*(["truth"] if request.has_truth else []), *answers]:
        if role not in roles.tagged:
            raise InputError(
                f"Column {roles.name(role)!r} holds one label a row, and the other side holds several. If it "
                f"is text of tags, give the mark between them as {argument('separator')}. To judge only the "
                "first of a list, name it by a path such as answers.0."
            )
    flags = roles.tagged[answers[0]] if answers else ()
    if len(answers) > 1 and any(roles.tagged[role] for role in answers):
        raise UsageError(
            "A list of columns cannot hold a matrix of flags for each model. Give each model its own source, "
            "as in "
            '{"old": old_log, "new": new_log}.'
        )
    if flags and set(flags) != set(roles.score_labels or flags):
        raise UsageError(
            f"{argument('prediction')} and {argument('score')} must name the same labels. Mend one."
        )
    return True


def recognised(roles: Roles, types: dict[str, AnyType], table: SourceTable) -> Roles:
    """Mark the truth and the predictions that hold lists as `tagged`, by their types and first rows.

    A source of text or of Python objects may have turned its lists into JSON, so there only the rows tell.
    """
    for role in [*({"truth"} & roles.positions.keys()), *roles.numbered("prediction")]:
        kind = str(types[role])
        if roles.tagged.get(role):
            _check_flags(roles, role, table.sample)
        elif getattr(types[role], "shape", None) == (1,):
            continue
        elif kind.startswith(("List", "Array")) or (kind == "String" and table.kind in ("text", "memory")):
            lists = [
                [float(item) if isinstance(item, Fraction) else item for item in each]
                for each in roles.values_in(table.sample(_SAMPLE_ROWS), role)
                if isinstance(each, list | tuple)
            ]
            if lists or kind != "String":
                roles = _with_lists(roles, role, lists, kind.startswith("Array"))
    return roles


def _check_flags(roles: Roles, role: str, sample: Head) -> None:
    for flag in roles.flags_of(role):
        for value in roles.values_in(sample(_SAMPLE_ROWS), flag):
            if (
                not is_missing(value)
                and key_of(value) not in (0, 1)
                and str(value).strip().lower() not in (*NO_WORDS, *YES_WORDS, *NO_VALUE)
            ):
                raise not_a_flag(f"Column {roles.name(flag)!r} holds {quoted([value])}")


def _with_lists(roles: Roles, role: str, lists: list[list[Any]], is_matrix: bool) -> Roles:
    """Take lists for tags, or for flags if all are 0s and 1s of one length. Others stay unrecognised."""
    items = [each for own in lists for each in own if each is not None]
    if any(
        isinstance(each, list | dict) or (isinstance(each, float) and is_fraction(key_of(each)))
        for each in items
    ):
        return roles
    (width, alike), labels = Counter(map(len, lists or [[]])).most_common(1)[0], roles.declared
    are_named = len(labels) == width and not any(isinstance(key_of(label), int) for label in labels)
    # 0s and 1s that repeat in a row, or have other names, are no tags, so an uneven row is a fault.
    are_no_tags = are_named or any(len(set(own)) < len(own) for own in lists if len(own) == width)
    are_even = alike == len(lists) or (are_no_tags and alike > len(lists) / 2)
    are_flags = width > 1 and are_even and all(each in (0, 1) for each in items)
    if not (are_flags and (is_matrix or are_named or len(lists) >= TELLING_ROWS)):
        return replace(roles, tagged=roles.tagged | {role: ()})
    if all(sum(filter(None, own)) == 1 for own in lists) and role == "truth":
        return roles
    if len(labels) != width:
        raise InputError(
            f"Column {roles.name(role)!r} holds {width} flags a row. If a row is a batch of cases, give "
            "each case a row of its own. If it is one case of a multilabel log, name the label of each flag, "
            f"as in {suggested('labels', list(range(width)))}."
        )
    flags = {f"{FLAG_STEMS[role.partition('_')[0]]}_{at}": roles.positions[role] for at in range(width)}
    return replace(roles, positions=roles.positions | flags, tagged=roles.tagged | {role: labels})
