"""An internal table as the caller sees it."""

from collections.abc import Sequence

import polars as pl

from evalframe.counting.tally import Tally
from evalframe.errors import UsageError, argument
from evalframe.metrics.measures import measure

RESULT_COLUMNS = {
    *("model", "n", "label", "support", "tp", "fp", "fn", "tn", "truth", "prediction", "weight"),
    *("metric", "mean", "std", "min", "max", "folds", "pooled", "estimate", "lower", "upper", "method"),
    *("baseline", "difference", "p_value", "p_adjusted"),
    *("threshold", "held_out", "mean_score", "positive_rate"),
}


def check_slice_names(slices: dict[str, str]) -> None:
    """A slice may not take the name of a result column."""
    for column, name in slices.items():
        try:
            taken = name in RESULT_COLUMNS or bool(measure(name))
        except UsageError:
            taken = name in ("fold", "repeat") and column != name
        if taken:
            fix = f"Rename it, as in {argument('by', {column: f'{name}_slice'})}"
            if name == "model":
                fix = f"Results are always by model, so leave it out; or r{fix[1:]}"
            raise UsageError(f"The slice {name!r} has the name of a result column. {fix}.")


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
            columns[at] = tally.classes[column].alias(name)
        elif keys.get(name, name) != name:
            columns[at] = column.alias(keys[name])
    return pl.DataFrame(columns)
