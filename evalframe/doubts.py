"""A doubt is a sign that a log does not mean what it seems to. It is refused unless the caller allows it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

from evalframe.errors import InputError, UsageError, argument, nearest, suggested

Code = Literal[
    "pooled_models",
    "repeated_cases",
    "training_rows",
    "uneven_repeats",
    "misaligned_index",
    "no_header",
    "summary_row",
    "stray_quotes",
    "merged_cells",
    "delta_files",
    "unfinished_run",
    "unscored_run",
    "placeholder_label",
    "recoded_labels",
    "labels_look_alike",
    "slices_look_alike",
    "codes_merged",
    "tags_as_classes",
    "sequences_as_tags",
    "id_as_truth",
    "reversed_scores",
    "confidence_scores",
    "unnormalized_scores",
    "mixed_scales",
    "coarse_bins",
    "overlapping_shards",
    "unmatched_clusters",
    "unused_clusters",
    "selective_labels",
    "default_after_review",
    "unpaired_labels",
    "labels_follow_scores",
    "uneven_weights",
    "unused_weights",
    "weighted_twice",
]
CODES: tuple[Code, ...] = get_args(Code)


@dataclass(frozen=True)
class Doubt:
    """A sign that a log does not mean what it seems to, such as two models pooled under one name."""

    code: Code
    names: tuple[str, ...]
    """The columns, files, labels or models that it is about. A report shows them."""
    refusal: str = ""
    """The error message, with the evidence and each fix. It is empty if the doubt is only a finding."""
    slice: str | None = None
    """The slice column, if only the results that pool its values are in doubt."""


def codes_in(allow: str | Iterable[str] | None) -> tuple[str, ...]:
    """Validate an `allow` argument, and return its codes."""
    codes = tuple(allow) if isinstance(allow, Iterable) and not isinstance(allow, str) else (allow,)
    for code in codes if allow else ():
        if code not in CODES:
            raise UsageError(
                f"{argument('allow')} takes the code that a refusal gives, and {code!r} is "
                f"none.{nearest(str(code), CODES)} The codes are {', '.join(CODES)}."
            )
    return tuple(map(str, codes)) if allow else ()


def resolved(doubts: Iterable[Doubt], allowed: Collection[str]) -> tuple[Doubt, ...]:
    """Raise for the first doubt that is not allowed, and otherwise return the doubts without duplicates.

    A doubt about a slice is kept, and is refused only when a result pools that slice.
    """
    kept: dict[object, Doubt] = {}
    for doubt in doubts:
        own = replace(doubt, refusal="", slice=None) if doubt.code in allowed else doubt
        if own.refusal and own.slice is None:
            raise refusal_of(own, allowed)
        kept.setdefault((own.code, own.names), own)
    return tuple(kept.values())


def refusal_of(doubt: Doubt, allowed: Collection[str]) -> InputError:
    """Build the error for a doubt. Its message ends with the `allow` argument that would accept it."""
    allow = [*allowed, doubt.code] if allowed else doubt.code
    return InputError(f"{doubt.refusal} If it is meant as it stands, pass {suggested('allow', allow)}.")
