"""`plan_audit` draws a stratified sample of a log, for people to label."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import polars as pl

from evalframe.errors import UsageError, argument, public_errors
from evalframe.options import AUTO, Auto, Label, Request, names_in
from evalframe.utils.parallel import check_not_forked

MAX_AUDIT_ROWS = 1_000_000


def plan_audit(
    data: Any,
    rows: int,
    *,
    prediction: str | Sequence[str] | Auto | None = AUTO,
    model: str | Auto | None = AUTO,
    repeat: str | Auto | None = AUTO,
    id: str | None = None,
    strata: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    positive: Label | None = None,
    labels: Iterable[Label] | None = None,
    score: str | Sequence[str] | Mapping[Any, str] | None = None,
    threshold: float | None = None,
    table: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    allow: str | Sequence[str] = (),
    seed: int = 0,
) -> pl.DataFrame:
    """Choose the rows of a log that are the most worth labelling. The log needs no truth.

    The result has the log's own columns, and `stratum` and `weight`, in a random order. Add the truth, and
    pass it to `evaluate` with `weight="weight"` and `strata="stratum"`. Rare answers, scores near the
    threshold and disagreements between models get more than their share of the labels.

    Args:
        data: The log, as `evaluate` takes it.
        rows: How many cases can be labelled. A log with no more than that is returned whole.
        prediction: The column of predicted labels, or a list with one for each model.
        model: The column that names each row's model, or None. Every model's row of a case is returned.
        repeat: The column of training seeds or sampled answers, or None. It is found by name when left out.
        id: The column that identifies a case across models and repeats.
        strata: Other columns that may go with the truth, such as an automatic judge's answer.
        by: The columns of slices, each of which should get labels.
        positive: The positive class, whose score is cut by `threshold`.
        labels: The classes, in the order of a vector of scores.
        score: The column of scores. A list gives one for each model, and a mapping one for each label.
        threshold: The decision threshold, for scores without predictions.
        table: The table or view to read, if the log is in a database.
        encoding: The encoding of text files, if it is not UTF-8.
        sheet: The sheet of a workbook, by name or by its number from 1.
        allow: The code that a refusal gave, to read the log as it stands.
        seed: The seed of the draw.

    >>> todo = plan_audit({"y_pred": [1] * 100 + [0] * 9900}, 200)
    >>> todo.group_by("stratum").agg(pl.len(), pl.col("weight").sum().round()).sort("len").rows()
    [('1', 40, 100.0), ('0', 160, 9900.0)]
    """
    from evalframe.audit.draw import draw
    from evalframe.rows.opening import open_any

    check_not_forked()
    if isinstance(rows, bool) or not (isinstance(rows, Integral) and 1 <= rows <= MAX_AUDIT_ROWS):
        raise UsageError(f"{argument('rows', rows)} must be a whole number from 1 to {MAX_AUDIT_ROWS:,}.")
    if not (isinstance(seed, Integral) and 0 <= seed < 2**31):
        raise UsageError(f"{argument('seed', seed)} must be a whole number, 0 or more and under 2**31.")
    request = Request(
        prediction=prediction,
        model=model,
        id=id,
        strata=list(dict.fromkeys([*names_in(strata), *names_in(by)])),
        positive=positive,
        labels=labels,
        score=score,
        threshold=threshold,
        table=table,
        encoding=encoding,
        sheet=sheet,
        allow=allow,
        fold=None,
        repeat=repeat,
        cluster=None,
        has_truth=False,
        keeps_columns=True,
    )
    with public_errors(), open_any(data, request) as log:
        return draw(log, log.request, int(rows), int(seed))
