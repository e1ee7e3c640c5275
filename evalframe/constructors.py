"""`evaluate` and its siblings, which make an `Evaluation`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from evalframe.counts import raw
from evalframe.counts.settings import plain
from evalframe.doubts import codes_in, resolved
from evalframe.errors import UsageError, public_errors
from evalframe.evaluation import Evaluation
from evalframe.metrics.presenting import check_slice_names
from evalframe.options import AUTO, ArrayLike, Auto, Edge, Label, Missing, PeriodLength, Request
from evalframe.utils import atomic
from evalframe.utils.atomic import PathLike
from evalframe.utils.parallel import check_not_forked


def evaluate(
    data: Any,
    y_pred: Any = None,
    *,
    # Which columns
    truth: str | Mapping[Any, str] | Auto = AUTO,
    prediction: str | Sequence[str] | Mapping[Any, str] | Auto | None = AUTO,
    correct: str | Sequence[str] | None = None,
    model: str | ArrayLike | Auto | None = AUTO,
    fold: str | ArrayLike | Auto | None = AUTO,
    repeat: str | ArrayLike | Auto | None = AUTO,
    id: str | ArrayLike | None = None,
    weight: str | ArrayLike | None = None,
    count: str | ArrayLike | None = None,
    cluster: str | ArrayLike | Auto | None = AUTO,
    strata: str | Sequence[str] | ArrayLike = (),
    # Labels and missing values
    positive: Label | None = None,
    labels: Iterable[Label] | None = None,
    missing: Missing = "raise",
    abstain: Label | Iterable[Label] = (),
    separator: str | None = None,
    # Scores
    score: str | Sequence[str] | Mapping[Any, str] | ArrayLike | None = None,
    threshold: float | Mapping[Any, float | None] | None = None,
    score_bins: bool = False,
    # Slices
    by: str | Sequence[str] | Mapping[str, str] | ArrayLike = (),
    explore: str | Sequence[str] | Mapping[str, Sequence[Edge] | None] | ArrayLike = (),
    time: str | ArrayLike | None = None,
    every: PeriodLength = "day",
    # Truth from elsewhere
    truth_from: str | Sequence[str] | Any | None = None,
    truth_table: str | None = None,
    truth_default: Label | None = None,
    truth_time: str | None = None,
    # Reading sources
    table: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    # Doubts
    allow: str | Sequence[str] = (),
) -> Evaluation:
    """Read a prediction log, and return an `Evaluation` that gives its metrics, verdict and report.

    Columns with usual names, such as `y_true` and `y_pred`, are found without being named. The log is reduced
    to counts here, and only `Evaluation.errors` reads it again.

    With `y_pred`, or with values as `score`, every keyword that would name a column takes an array instead.
    A mapping or a frame of arrays names the models, the classes of `score`, or the slices.

    Args:
        data: The log, as a table, as files, or as a mapping of model names to either; or the true labels.
            A table is a Polars, pandas, Arrow, DuckDB, Spark or Ibis one, or a mapping of columns to values.
            Files are a path, folder, glob or list of them, local or in an object store. `{fields}` in a path
            become columns. With `table`, it is a database's URL, or the path of an SQLite file.
        y_pred: The predicted labels, if `data` is the true ones. A mapping has those of each model.
        truth: The column of true labels or lists of tags, or a mapping of each tag to its column of 0 and 1.
            It is found by name when left out.
        prediction: The column of predicted labels or tags, which is found by name when left out.
            A list gives one column for each model, and a mapping one for each tag. With None, predictions
            come from the scores.
        correct: The column that says whether each answer is right, in a log that has no classes.
            A list gives one column for each model. In the logs of lm-evaluation-harness and Inspect, it names
            the score, or one for each kind of task.
        model: The column that names each row's model, or None. It is found by name when left out.
        fold: The column of cross-validation folds, or None. It is found by name when left out.
        repeat: The column of training seeds, sampled answers or rounds of cross-validation, or None.
            It is found by name when left out.
        id: The column that identifies an example across models, for paired tests.
        weight: The column of sample weights. They change the metrics, but not `n`.
        count: The column that says how many identical rows each row stands for.
        cluster: The column of patients, users or documents that rows share, or None.
            Confidence intervals and tests allow for it. It is found by name when left out.
        strata: The columns within whose values the labelled rows are a random sample.
            Give `weight` too if the log has only those rows, and otherwise estimate the missing truth.
        positive: The positive class. It is inferred only for Boolean or 0/1 labels.
        labels: The classes, in the order for results. Any other label is an error.
        missing: Whether a row that lacks a value is an error or is dropped.
            With abstain, a blank prediction means that the model gave no answer.
            With estimate, rows without a truth stay, and the labelled rows of their stratum stand for them.
        abstain: The predictions that mean no answer. Each counts as a miss of its true class.
        separator: The text between the tags of a multilabel log, such as the bar in cat|dog.
        score: The column of the positive class's scores, or of vectors in the order of `labels`.
            A list gives one column for each model, and a mapping one for each label.
        threshold: The decision threshold, for scores without predictions.
            A row is positive when `score >= threshold`. A mapping gives each tag of a multilabel log its own,
            and otherwise each model, whose scores are then cut in place of any logged predictions.
        score_bins: Count scores on a fixed grid, which bounds memory and makes their metrics approximate.
        by: The columns to slice results by. A mapping renames them.
        explore: The columns to search for weak slices. A mapping gives the bin edges of a number or a date.
        time: The column of dates or times, which gives results by period.
            Confidence intervals and tests then allow for bad periods that come in runs.
        every: The length of a period. Weeks start on Monday, and a time is read on its own clock.
        truth_from: Another file, table or database that holds the true labels, which is joined on `id`.
        truth_table: The table of true labels, in the database of `truth_from` or else in the log's.
        truth_default: The true label of an id that `truth_from` does not list.
        truth_time: The time column of `truth_from`. Where an id is listed twice, its latest row wins.
        table: The table or view to read, if the log is in a database. It may be written as schema.table.
        encoding: The encoding of text files, if it is not UTF-8.
        sheet: The sheet of a workbook, by name or by its number from 1.
        allow: The code that a refusal gave, to evaluate the log as it stands.
            The doubt then becomes a finding.

    Raises:
        UsageError: An argument is wrong, whatever the data holds.
        InputError: The log cannot be read, or cannot give a trustworthy result.

    >>> evaluate({"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 0, 0]}).summary(metrics=["recall"]).rows()
    [('model', 4, 0.5)]
    >>> evaluate([1, 1, 0, 0], [1, 0, 0, 0]).to_dict(metrics=["recall", "precision"])
    {'recall': 0.5, 'precision': 1.0}
    """
    # This comes first, while the parameters are the only locals.
    keywords = {name: value for name, value in locals().items() if name not in ("data", "y_pred")}

    from evalframe.diagnostics.checks import counted
    from evalframe.rows.opening import is_files, open_any
    from evalframe.sources import arrays

    check_not_forked()
    in_memory = {}
    if arrays.are_arrays(y_pred, score):
        data, keywords = arrays.as_log(data, y_pred, keywords)
        in_memory["log"] = data
    if truth_from is not None and not is_files(truth_from):
        in_memory["truth_from"] = truth_from
    request = Request(**keywords)
    check_slice_names(request.slices)
    with public_errors(), open_any(data, request) as log:
        counts = counted(log, log.request)
    return _new(counts, plain(request.changed | dict.fromkeys(in_memory.keys() - {"log"})), in_memory)


def _new(
    counts: raw.RawCounts, arguments: dict[str, Any] | None = None, in_memory: Mapping[str, Any] | None = None
) -> Evaluation:
    from evalframe.diagnostics.checks import checked

    origin = replace(counts.origin, tokens=(os.urandom(8).hex(),), arguments=arguments)
    return Evaluation(checked(replace(counts, origin=origin)), in_memory)


def from_matrix(
    matrix: Any,
    *,
    rows: Literal["truth", "prediction"],
    labels: Iterable[Label] | None = None,
    positive: Label | None = None,
) -> Evaluation:
    """Evaluate a confusion matrix, or a mapping of model names to matrices.

    Args:
        matrix: A square table of counts, or a mapping of model names to such tables.
        rows: Whether the matrix has a row for each true class or for each predicted one.
            It is required because matrices are printed both ways, and the wrong one swaps precision with
            recall.
        labels: The classes, in the matrix's order.
        positive: The positive class.

    >>> from_matrix([[90, 0], [6, 4]], rows="truth").summary(metrics=["accuracy", "recall"]).rows()
    [('model', 100, 0.94, 0.4)]
    """
    from evalframe.counts.matrix import count_matrices

    check_not_forked()
    return _new(count_matrices(matrix, rows, labels, positive))


def merge(evaluations: Iterable[Evaluation], *, allow: str | Iterable[str] = ()) -> Evaluation:
    """Combine the evaluations of a log's shards, as if the shards had been concatenated.

    Evaluations keep no ids, so examples are paired only within a shard. A shard that is given twice is
    refused, as are shards with an `id` that plainly overlap.

    Args:
        evaluations: The evaluations to combine, all made with the same arguments.
        allow: The codes of doubts to accept, as in `evaluate`. Those that a shard allowed still hold.
    """
    from evalframe.counts.merge import merge as merge_counts
    from evalframe.diagnostics import checks, shards

    check_not_forked()
    given = list(evaluations)
    if not given or not all(isinstance(each, Evaluation) for each in given):
        raise UsageError("merge takes a list of one or more evaluations. Open saved ones with load.")
    counts = [each._tally.stored for each in given]
    merged = merge_counts(counts)
    doubts = resolved(shards.doubts(counts, merged), codes := codes_in(allow))
    shown = (doubt.code for each in given for doubt in each._tally.doubts if not doubt.refusal)
    origin = replace(
        merged.origin,
        doubts=merged.origin.doubts + doubts,
        allowed=tuple(dict.fromkeys([*merged.origin.allowed, *shown, *codes])),
    )
    return Evaluation(checks.checked(replace(merged, origin=origin)))


def load(path: PathLike, *, key: str | None = None) -> Evaluation:
    """Open an evaluation that `Evaluation.save` wrote, in this release or an earlier one.

    Args:
        path: The saved file, or its URL in an object store.
        key: The secret that was given to `save`, if `merge` is to match this shard's clusters with another's.
    """
    from evalframe.counts import storage
    from evalframe.diagnostics.checks import reopened
    from evalframe.sources import outputs

    check_not_forked()
    return Evaluation(reopened(storage.load(outputs.url_in(path) or atomic.local_path(path), key)))
