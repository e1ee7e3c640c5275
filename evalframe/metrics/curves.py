"""The tables that follow one class's score from end to end."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from evalframe.errors import InputError, argument, quoted
from evalframe.metrics.measures import require_scores
from evalframe.metrics.outcomes import label_metrics
from evalframe.metrics.presenting import presented
from evalframe.metrics.ranking import rankings
from evalframe.tasks.tally import By, Tally


def positive_code(tally: Tally, purpose: str) -> int:
    """The code of the class whose score a cut-off applies to. A log without one is refused."""
    require_scores(tally, purpose)
    if tally.positive_code is None or tally.positive_code not in tally.scored:
        raise InputError(
            f"{purpose} follows the score of one class. Name it with {argument('positive')}: one of "
            f"{quoted(tally.classes)}."
        )
    return tally.positive_code


def for_each_label(
    tally: Tally, table_of: Callable[[Tally], pl.DataFrame], keys: Collection[str]
) -> pl.DataFrame:
    """A table of one class's score. A multilabel log with no `positive` gets every label's."""
    if not (codes := tally.task.one_vs_rest) or tally.positive is not None:
        return table_of(tally)
    require_scores(tally, "A cut-off")
    tables = [table_of(tally.about(code)) for code in codes]
    labels = tally.classes.gather(np.repeat(np.arange(len(tables)), list(map(len, tables))))
    table = pl.concat(tables).insert_column(len(keys), labels.alias("label"))
    order = pl.int_range(pl.len()).min().over(table.columns[: len(keys)])
    return table.sort(order, maintain_order=True)


def thresholds(tally: Tally, by: By) -> pl.DataFrame:
    """Build the table of `Evaluation.thresholds`, for the positive class."""
    code, keys = positive_code(tally, "thresholds"), tally.keys(by)
    tables = []
    for at, (_, by_class) in enumerate(rankings(tally, list(keys))):
        ranking = by_class[code]
        cuts = ranking.thresholds()
        columns = {
            "threshold": cuts,
            "tp": ranking.positives.at_least(cuts),
            "fp": ranking.negatives.at_least(cuts),
        }
        # The last row flags every case, so these reach exactly 0 even with weights.
        columns |= {"fn": columns["tp"][-1:] - columns["tp"], "tn": columns["fp"][-1:] - columns["fp"]}
        tables.append(pl.DataFrame({"group": np.full(len(cuts), at), **columns}))
    tp, fp, fn, tn = map(pl.col, ("tp", "fp", "fn", "tn"))
    rates = {"precision": tp / (tp + fp), "recall": tp / (tp + fn), "fpr": fp / (fp + tn)}
    table = pl.concat(tables).with_columns(rate.fill_nan(None).alias(name) for name, rate in rates.items())
    return with_keys(tally, keys, table)


def with_keys(tally: Tally, keys: dict[str, str], table: pl.DataFrame) -> pl.DataFrame:
    """Replace a table's `group`, which numbers the groups in order, with their keys."""
    groups = label_metrics(tally, list(keys), []).select(list(keys))
    return presented(tally, keys, groups[table["group"]].hstack(table.drop("group")))
