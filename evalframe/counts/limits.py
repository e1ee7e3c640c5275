"""Sets the most that a log may hold of each thing, and words the errors that say so."""

import polars as pl

from evalframe.counts.settings import Settings
from evalframe.errors import InputError, argument, suggested
from evalframe.schema.spellings import is_fraction, key_of

MAX_CLASSES = 100_000
MAX_EXACT_SCORES = 250_000_000
MAX_SLICE_COUNTS = 20_000_000


def too_many_classes(column: str, holds_fractions: bool) -> InputError:
    """Return the error for a label column with so many values that it must be a score or an id."""
    cause = (
        f"scores; pass {suggested('score', column)} {suggested('prediction', None)}"
        if holds_fractions
        else "an id; name the label column"
    )
    return InputError(
        f"Column {column!r} has more than {MAX_CLASSES:,} distinct values, the limit for classes. "
        f"It looks like {cause} instead."
    )


class TooManyCellsError(InputError):
    """A table of counts passed its limit."""


def check_classes(table: pl.DataFrame, names: dict[str, str]) -> None:
    """Refuse counts whose truth or prediction has too many values. `names` has the user's names."""
    for column in ("truth", "prediction"):
        if column in names and _has_too_many_values(table[column]):
            fractions = (is_fraction(key_of(label)) for label in table[column].head(20))
            raise too_many_classes(names[column], any(fractions))


def _has_too_many_values(column: pl.Series) -> bool:
    low, high = (column.min(), column.max()) if column.dtype.is_integer() else (None, None)
    narrow = isinstance(low, int) and isinstance(high, int) and high - low < MAX_CLASSES
    return not narrow and column.n_unique() > MAX_CLASSES


def too_many_cells(settings: Settings, values: str, fix: str) -> InputError:
    """Return the error for too many cells. `values` is what the truth and the prediction hold."""
    keys = "model, fold, slice, bucket of clusters" if settings.buckets else "model, fold, slice"
    return TooManyCellsError(
        f"The log has more than {settings.most_cells:,} combinations of {keys} and {values}, the limit. {fix}"
    )


def too_many_slice_counts() -> InputError:
    """Return the error for an `explore` that makes too many counts."""
    return TooManyCellsError(
        f"{argument('explore')} makes more than {MAX_SLICE_COUNTS:,} combinations of model, slice, labels "
        "and pair of values, the limit. Explore fewer columns, or move a wide one there from "
        f"{argument('by')}."
    )


def too_many_scores(limit: int) -> InputError:
    """Return the error for a log with too many scores to keep exactly."""
    return TooManyCellsError(
        f"The log has more than {limit:,} scores to keep, the limit for exact results. "
        f"Count them on a grid with {suggested('score_bins', True)}."
    )
