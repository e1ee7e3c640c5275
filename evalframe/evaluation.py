"""The public object. It documents and delegates; the heavier parts load when first used."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from evalframe.counts import raw
from evalframe.decisions.criteria import Criteria
from evalframe.doubts import codes_in, refusal_of, resolved
from evalframe.errors import UsageError
from evalframe.language.voice import Language, Voice
from evalframe.metrics import tables
from evalframe.metrics.measures import Names
from evalframe.metrics.presenting import check_slice_names
from evalframe.options import Arguments, Label, Request
from evalframe.tasks.prevalence import at_prevalence
from evalframe.tasks.tally import By, Tally
from evalframe.utils import atomic
from evalframe.utils.atomic import PathLike
from evalframe.utils.declarations import takes
from evalframe.utils.parallel import check_not_forked

if TYPE_CHECKING:
    from evalframe.decisions.results import Finding, Verdict
    from evalframe.reporting.check import Check
    from evalframe.reporting.report import Report


class Evaluation:
    """The counts of a prediction log, and all that follows from them.

    Get one from `evaluate`, `from_matrix`, `merge` or `load`. Tables are Polars DataFrames in a fixed
    order, with `model` and the slices first. `by=None` means the slices given to `evaluate`, `by=[]`
    none, and `by="fold"` or `"repeat"` each of those. `metrics` replaces the default metrics. 0/0 is null.
    """

    def __init__(self, tally: Tally) -> None:
        self._tally = tally

    def _apart(self, by: By) -> Tally:
        """The tally, for a result that keeps only these slices apart."""
        check_not_forked()
        tally = self._tally
        for doubt in (doubt for doubt in tally.doubts if doubt.slice):
            if doubt.slice not in tally.keys(by).values():
                raise refusal_of(doubt, tally.raw.origin.allowed)
        return tally

    @property
    def models(self) -> list[str]:
        """The models' names."""
        return list(self._tally.models)

    @property
    def labels(self) -> list[Label]:
        """The classes, in the order of every table."""
        return self._tally.classes.to_list()

    @property
    def positive(self) -> Label | None:
        """The class that `precision`, `recall` and `f1` describe in the summary."""
        return self._tally.positive

    @property
    def cluster(self) -> str | None:
        """The column whose clusters the counts allow for. None if none was named, or found and used."""
        return self._tally.raw.origin.column("cluster") if self._tally.settings.cluster else None

    def summary(self, *, by: By = None, metrics: Names = None) -> pl.DataFrame:
        """A row for each model: `n` and the metrics, with folds pooled."""
        return tables.summary(self._apart(by), by, metrics)

    def per_class(self, *, by: By = None, metrics: Names = None) -> pl.DataFrame:
        """A row for each class that occurs in a group: `label support tp fp fn tn` and the metrics."""
        return tables.per_class(self._apart(by), by, metrics)

    def confusion(self, *, by: By = None) -> pl.DataFrame:
        """A row for each non-empty cell: `truth prediction n`, and the mean `weight` if weighted."""
        return tables.confusion(self._apart(by), by)

    def matrix(self, model: str | None = None) -> pl.DataFrame:
        """One model's confusion matrix: a row for each true class, a column for each predicted one."""
        return tables.matrix(self._apart([]), model)

    def fold_summary(self, *, by: By = None, metrics: Names = None) -> pl.DataFrame:
        """Each metric's `mean std min max` over the `folds` that define it, and its `pooled` value."""
        return tables.fold_summary(self._apart(by), by, metrics)

    def intervals(
        self,
        *,
        by: By = None,
        metrics: Names = None,
        level: float = 0.95,
        per_class: bool = False,
        seed: int = 0,
    ) -> pl.DataFrame:
        """Each metric's `estimate lower upper`, and the `method`, which gives the reason for a null.

        Args:
            level: The confidence of the two-sided intervals.
            per_class: Whether each class gets its own rows, with a `label`.
            seed: Of the resampling.
        """
        from evalframe.stats.tables import intervals

        return intervals(self._apart(by), by, metrics, level, per_class, seed)

    def compare(
        self,
        *,
        baseline: str | None = None,
        by: By = None,
        metrics: Names = None,
        method: Literal["auto", "examples", "folds"] = "auto",
        level: float = 0.95,
        seed: int = 0,
    ) -> pl.DataFrame:
        """Test each model against `baseline`, or every pair. `difference` is model minus baseline.

        `"auto"` uses paired examples if the log has them, else folds, else an unpaired test.
        `p_adjusted` is Holm's, over the pairs of one metric. `n` counts the paired rows or folds.
        The columns are `model baseline metric difference lower upper p_value p_adjusted method n`.
        """
        from evalframe.stats.tables import compare

        return compare(self._apart(by), baseline, by, metrics, method, level, seed)

    def thresholds(self, *, by: By = None) -> pl.DataFrame:
        """The counts for `score >= threshold` at each distinct score, highest first."""
        from evalframe.metrics.curves import for_each_label, thresholds

        return for_each_label(self._apart(by), lambda tally: thresholds(tally, by), self._tally.keys(by))

    def best_threshold(
        self,
        *,
        metric: str | None = None,
        miss_cost: float | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        min_specificity: float | None = None,
        max_flagged: float | None = None,
        level: float | None = None,
    ) -> pl.DataFrame:
        """Each model's best cut-off for one goal; macro F1 by default, or each label's F1 if multilabel.

        Give one goal at most. A minimum or a maximum holds for the estimate or, with `level`, for its
        one-sided bound. With folds the counts are `held_out`: each fold is cut where the others suggest. A
        null `threshold` beside counts means that this did no better than the logged predictions: leave the
        cut-off alone.

        Args:
            metric: The label metric to make the best of.
            miss_cost: How many false alarms one miss is worth. The goal is the lowest cost.
            min_recall: The goal is the fewest false alarms at this recall or more.
            min_precision: The goal is the most catches at this precision or more.
            min_specificity: The same, at this specificity or more.
            max_flagged: The same, while at most this share of the cases is flagged.
        """
        from evalframe.metrics.curves import for_each_label
        from evalframe.stats.tables import best_threshold
        from evalframe.stats.thresholds.goals import goal_of

        floors = {
            "min_recall": min_recall,
            "min_precision": min_precision,
            "min_specificity": min_specificity,
        }
        goal = goal_of(metric, miss_cost, level, **floors, max_flagged=max_flagged).on(self._tally)
        return for_each_label(self._apart([]), lambda tally: best_threshold(tally, goal), ["model"])

    def calibration(self, *, by: By = None, bins: int = 10) -> pl.DataFrame:
        """The `mean_score` and `positive_rate` in equal bins from 0 to 1, each closed on the left."""
        from evalframe.metrics.curves import calibration, for_each_label

        return for_each_label(
            self._apart(by), lambda tally: calibration(tally, by, bins), self._tally.keys(by)
        )

    def at_prevalence(self, share: float) -> "Evaluation":
        """This evaluation, reweighted so that the positive class has that share of the cases.

        It says what precision would be in production, when the test set was balanced. Intervals rest on the
        real counts, and `n` stays the rows.
        """
        return Evaluation(at_prevalence(self._apart(None), share))

    def findings(
        self,
        *,
        rank_by: str | None = None,
        miss_cost: float | None = None,
        margin: float | None = None,
        tune: bool | None = None,
    ) -> tuple["Finding", ...]:
        """What a reader of these numbers should know, the most serious first. See `verdict`."""
        from evalframe.decisions.leaderboard import rank_models
        from evalframe.decisions.results import findings_of

        return findings_of(rank_models(self._apart([]), Criteria(rank_by, miss_cost, margin, tune)))

    def verdict(
        self,
        *,
        rank_by: str | None = None,
        miss_cost: float | None = None,
        margin: float | None = None,
        tune: bool | None = None,
    ) -> "Verdict":
        """Which model to use.

        Args:
            rank_by: A metric. The default is macro F1; average precision if a model has only scores that
                are no probabilities; or micro F1 if a model often gives tags that no case has.
            miss_cost: How many false alarms one miss of the positive class is worth. It ranks by the cost
                per case, so it excludes `rank_by`.
            margin: The smallest gap that matters, in the ranking metric's own units.
            tune: Whether a cut-off may move. By default it may, unless `threshold` was given, a model
                abstains, or flagging all or nothing would win the ranking metric.
        """
        from evalframe.decisions.leaderboard import rank_models
        from evalframe.decisions.results import verdict_of

        return verdict_of(rank_models(self._apart([]), Criteria(rank_by, miss_cost, margin, tune)))

    def check(
        self, candidate: str, baseline: str, *, metrics: Names = None, margin: float = 0.01, by: By = None
    ) -> "Check":
        """May the candidate replace the baseline? Predictions are judged as logged.

        A metric passes when the candidate is shown, one-sided at 95%, to be no worse than the margin. It
        fails when the drop is larger than the margin and beyond noise. The check fails if any metric does, on
        the whole log or in a slice, and passes if all pass on the whole log. Anything else is unsure.

        Args:
            metrics: The default is the one that `verdict` ranks by.
            margin: The largest drop that does not matter, in each metric's own units.
        """
        from evalframe.decisions.release import check_release
        from evalframe.reporting.check import Check

        return Check(check_release(self._apart([]), candidate, baseline, metrics, margin, by))

    def weak_slices(self, *, limit: int = 10) -> pl.DataFrame:
        """Where each model fails, among the columns of `explore` and `by`: up to `limit` each, surest first.

        The columns are `model slice where kind label n errors expected p_adjusted`. `where` is the SQL that
        selects the slice's `n` rows. `kind` is the `misses` or the `false_alarms` of `label`, which is null
        for the misses of every class. `expected` is at the rate of the same classes elsewhere.
        """
        from evalframe.decisions.tables import weak_slices

        return weak_slices(self._apart([]), limit)

    def gaps(self, column: str, *, metrics: Names = None, level: float = 0.95) -> pl.DataFrame:
        """How far apart the groups of a column of `by` are.

        The columns are `model metric lowest highest difference ratio lower upper p_adjusted`. The interval is
        of the difference, and allows for having picked the extremes. A group whose value is undefined is left
        out.
        """
        from evalframe.decisions.tables import gaps

        return gaps(self._apart(column), column, metrics, level)

    def report(
        self,
        path: PathLike | None = None,
        *,
        title: str | None = None,
        rank_by: str | None = None,
        miss_cost: float | None = None,
        template: PathLike | None = None,
        margin: float | None = None,
        tune: bool | None = None,
        language: Language = "en",
        names: Mapping[Any, str] | None = None,
    ) -> "Report":
        """The explained comparison; saved to `path`, if given, as .html, .pdf, .json or .md.

        `rank_by`, `miss_cost`, `margin` and `tune` are as in `verdict`.

        Args:
            template: A Jinja file that extends `report.html.j2`.
            language: English or Korean.
            names: What to call some labels, such as `{1: "fraud"}`. They are for display only.
        """
        from evalframe.reporting.report import Report

        criteria, voice = Criteria(rank_by, miss_cost, margin, tune), Voice(language, names or {})
        report = Report(self._apart([]), criteria, title=title, template=template, voice=voice)
        if path is not None:
            report.save(path)
        return report

    def save(self, path: PathLike, *, key: str | None = None) -> None:
        """Write the counts, for `load` and `merge`. The file is not anonymous.

        It holds the labels, the values of the columns of `by` and `explore`, the first few paths of the log
        and, without `score_bins`, every score. If the models are paired, each example's truth, answers and
        exact scores lie side by side. It holds no `id` or `cluster`, unless that is one of those columns.

        Args:
            key: A secret. Given to `load` too, it lets `merge` match this shard's clusters with another's.
                Whoever has it and a list of names can look up their truths.
        """
        from evalframe.counts import storage

        check_not_forked()
        storage.save(self._tally.stored, atomic.output_path(path, self._tally.raw.inputs), key)

    def __repr__(self) -> str:
        metrics = ["accuracy", "majority_accuracy", "balanced_accuracy", "macro_f1"]
        if self._tally.sets:
            metrics = ["accuracy", "hamming_loss", "micro_f1", "macro_f1"]
        if self._tally.unpredicted:
            metrics = ["roc_auc", "average_precision"]
        facts = f"{'labels' if self._tally.sets else 'classes'}: {len(self._tally.classes):,}"
        if self.cluster:
            facts += f"; clusters: {self.cluster!r}"
        elif self._tally.raw.origin.predates_clusters:
            facts += "; saved in format 1, so it knows no clusters"
        with pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True, float_precision=3):
            return f"Evaluation ({facts})\n{self.summary(by=self._doubted_slices, metrics=metrics)}"

    def _repr_html_(self) -> str | None:
        return None if self._doubted_slices else self.report()._repr_html_()

    @property
    def _doubted_slices(self) -> list[str]:
        return [doubt.slice for doubt in self._tally.doubts if doubt.slice]


@takes(Arguments)
def evaluate(data: Any, arguments: Arguments) -> Evaluation:
    """Count a prediction log. The source is never read again.

    Args:
        data: A Polars, pandas, Arrow, DuckDB or Spark table; a mapping of column names to values; a file,
            folder, glob or list of them, here or in a store; or a mapping of model names to any of these.
            `{fields}` in a path become columns.
        {arguments}

    >>> evaluate({"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 0, 0]}).summary(metrics=["recall"]).rows()
    [('model', 4, 0.5)]
    """
    from evalframe.diagnostics.checks import counted
    from evalframe.rows.opening import open_any

    check_not_forked()
    request = Request(**vars(arguments))
    check_slice_names(request.slices)
    with open_any(data, request) as log:
        counts = counted(log, request)
    return _new(counts)


def _new(counts: raw.RawCounts) -> Evaluation:
    from evalframe.diagnostics.checks import checked

    return Evaluation(checked(replace(counts, origin=replace(counts.origin, tokens=(os.urandom(8).hex(),)))))


def from_matrix(
    matrix: Any,
    *,
    rows: Literal["truth", "prediction"],
    labels: Iterable[Label] | None = None,
    positive: Label | None = None,
) -> Evaluation:
    """Evaluate a confusion matrix, or a mapping of model names to matrices.

    `rows` is required: matrices are printed both ways, and the wrong one swaps precision with recall.
    `labels` names the classes in the matrix's order, and `positive` is the class of interest.

    >>> from_matrix([[90, 0], [6, 4]], rows="truth").summary(metrics=["accuracy", "recall"]).rows()
    [('model', 100, 0.94, 0.4)]
    """
    from evalframe.counts.matrix import count_matrices

    check_not_forked()
    return _new(count_matrices(matrix, rows, labels, positive))


def merge(evaluations: Iterable[Evaluation], *, allow: str | Iterable[str] = ()) -> Evaluation:
    """Evaluate shards as if their logs were concatenated.

    Shards keep no ids, so examples are paired only within a shard. One that is given twice is refused, as are
    shards with an `id` that plainly overlap. `allow` is as in `evaluate`, and a shard's own still holds.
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
    """Open what `Evaluation.save` wrote, in this release or an earlier one. `key` is the one given there."""
    from evalframe.counts import storage
    from evalframe.diagnostics.checks import reopened

    check_not_forked()
    return Evaluation(reopened(storage.load(atomic.local_path(path), key)))
