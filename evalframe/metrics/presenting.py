"""An internal table as the caller sees it."""

import re
from collections.abc import Sequence

import polars as pl

from evalframe.errors import UsageError, suggested
from evalframe.tasks.tally import NO_ANSWER, Tally

_RESERVED = re.compile(
    "model|n|label|support|tp|fp|fn|tn|truth|prediction|weight|metric|mean|std|min|max|folds|pooled|estimate"
    "|lower|upper|method|baseline|difference|p_value|p_adjusted|threshold|held_out|mean_score|positive_rate"
    "|(majority_|balanced_)?accuracy|mcc|kappa|f1_of_macro|(macro_|weighted_|micro_)?(precision|recall"
    "|specificity|npv|fpr|fnr|jaccard|f(?=.*[1-9])[0-9]{1,4}([.][0-9]{1,6})?|roc_auc|average_precision|log_loss|brier|ece)"
)
"""Names that no slice ever could have. Add none: a newer column clashes only in a table that holds it."""


def is_reserved(name: str) -> bool:
    """Whether a name is that of a column of results or of an internal table."""
    return (
        bool(_RESERVED.fullmatch(name))
        or name in ("fold", "repeat", "rows", "draw", "is_positive", "bucket")
        or name.startswith("slice_")
    )


def check_slice_names(slices: dict[str, str]) -> None:
    """Refuse a slice whose name is that of a result column."""
    for column, name in slices.items():
        if _RESERVED.fullmatch(name) or (name in ("fold", "repeat") and column != name):
            raise _name_taken(slices, column)


def _name_taken(slices: dict[str, str], column: str) -> UsageError:
    name = slices[column]
    fix = f"Rename it, as in {suggested('by', slices | {column: f'{name}_slice'})}"
    if name == "model":
        fix = f"Results are always by model, so leave it out; or r{fix[1:]}"
    return UsageError(f"The slice {name!r} has the name of a result column. {fix}.")


def presented(
    tally: Tally, keys: dict[str, str], table: pl.DataFrame, labels: Sequence[str] = ()
) -> pl.DataFrame:
    """Give keys their names, the model its text, and the `labels` columns their classes."""
    columns = table.get_columns()
    for at, column in enumerate(columns):
        name = column.name
        if name == "model":
            columns[at] = column.cast(pl.String)
        elif name in labels:
            codes = column.replace(NO_ANSWER, None) if tally.settings.may_abstain else column
            # Indexing plans no query, and takes no null.
            columns[at] = (tally.classes.gather(codes) if codes.has_nulls() else tally.classes[codes]).alias(
                name
            )
        elif keys.get(name, name) != name:
            if keys[name] in table.columns:
                slices = dict(zip(tally.raw.origin.columns["by"], tally.settings.by, strict=True))
                raise _name_taken(slices, list(slices)[tally.settings.by.index(keys[name])])
            columns[at] = column.alias(keys[name])
    return pl.DataFrame(columns)
