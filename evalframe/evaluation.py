"""`Evaluation`, whose methods delegate to modules that load on use."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from evalframe.decisions.criteria import Criteria
from evalframe.doubts import refusal_of
from evalframe.errors import InputError
from evalframe.language.locale import Language, Locale
from evalframe.metrics import tables
from evalframe.metrics.measures import Names, measure, priced
from evalframe.options import Label
from evalframe.tasks.prevalence import at_prevalence
from evalframe.tasks.tally import By, Tally
from evalframe.utils import progress
from evalframe.utils.atomic import PathLike
from evalframe.utils.cache import memoized
from evalframe.utils.parallel import check_not_forked

if TYPE_CHECKING:
    from evalframe.decisions.leaderboard import Leaderboard
    from evalframe.decisions.results import Finding, Verdict
    from evalframe.reporting.check import Check
    from evalframe.reporting.figure import Figure
    from evalframe.reporting.report import Report


class Evaluation:
    """An evaluation holds the counts of a prediction log, and computes metrics, tests and reports from them.

    Get one from `evaluate`, `from_matrix`, `merge` or `load`. Its tables are Polars DataFrames in a fixed
    order, with `model` and the slices first. A metric that would be 0/0 is null.

    In every method, `by=None` means the slices given to `evaluate`, `by=[]` means none, and `by="fold"`,
    `by="repeat"` or `by="period"` gives rows for each of those. `metrics` takes a name or a list, in place of
    the defaults.
    """

    def __init__(self, tally: Tally, in_memory: Mapping[str, Any] | None = None) -> None:
        self._tally, self._in_memory = tally, in_memory or {}
        """The arrays or the truth table that `evaluate` was given, which `errors` cannot be given again."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_in_memory": {}}

    def _apart(self, by: By) -> Tally:
        """The tally, for a result that keeps only these slices apart."""
        check_not_forked()
        tally = self._tally
        for doubt in (doubt for doubt in tally.doubts if doubt.slice):
            if doubt.slice not in tally.keys(by).values():
                raise refusal_of(doubt, tally.raw.origin.allowed)
        return tally

    def _counted(self, by: By) -> Tally:
        """The same, for a result that has no way to show what strata without labels leave unknown."""
        tally = self._apart(by)
        if strata := tally.design.unlabelled_strata:
            from evalframe.decisions.verdict import labels_needed
            from evalframe.language import say

            raise InputError(
                " ".join([*map(say, labels_needed(strata)), "Until then, `intervals` gives bounds."])
            )
        return tally

    def _leaderboard(self, criteria: Criteria) -> "Leaderboard":
        check_not_forked()
        # A metric that is defined again keeps its name, so its definition is part of the key.
        return self._ranked(criteria, criteria.rank_by and measure(str(criteria.rank_by)))

    @memoized
    def _ranked(self, criteria: Criteria, definition: object) -> "Leaderboard":
        from evalframe.decisions.leaderboard import rank_models

        with progress.task("Ranking"):
            return rank_models(self._apart([]), criteria)

    @property
    def models(self) -> list[str]:
        """The names of the models in the log."""
        return list(self._tally.models)

    @property
    def labels(self) -> list[Label]:
        """The class labels, in the order that every table uses. A log of `correct` has none."""
        return self._tally.classes.to_list() if self._tally.task.has_classes else []

    @property
    def positive(self) -> Label | None:
        """The positive class, which `precision`, `recall` and `f1` describe, or None if there is none."""
        return self._tally.positive

    @property
    def cluster(self) -> str | None:
        """The column of clusters that confidence intervals and tests allow for, or None."""
        return self._tally.design.cluster

    def summary(
        self, *, by: By = None, metrics: Names = None, miss_cost: float | None = None
    ) -> pl.DataFrame:
        """Return a row for each model and slice, with its number of rows, `n`, and its metrics.

        Folds are pooled. If the missing truth is estimated, `labelled` counts the rows that have one.

        Args:
            by: The slices to keep apart. The default is those given to `evaluate`, and `[]` pools them.
            metrics: A metric's name or a list of them, in place of the defaults.
            miss_cost: How many false positives one false negative is worth, for the metric `cost`.
        """
        return tables.summary(self._apart(by), by, priced(self._tally, metrics, miss_cost))

    def to_dict(
        self, model: str | None = None, *, metrics: Names = None, miss_cost: float | None = None
    ) -> dict[str, float]:
        """Return one model's metrics on the whole log, as an experiment tracker takes them.

        A metric that is undefined is left out.

        Args:
            model: The model's name, which may be left out if the log has only one.
            metrics: A metric's name or a list of them, in place of the defaults.
            miss_cost: How many false positives one false negative is worth, for the metric `cost`.
        """
        return tables.to_dict(self._apart([]), model, priced(self._tally, metrics, miss_cost))

    def per_class(self, *, by: By = None, metrics: Names = None) -> pl.DataFrame:
        """Return a row of counts and metrics for each class that occurs in each model and slice.

        The counts are in the columns `label support tp fp fn tn`.

        Args:
            by: The slices to keep apart. The default is those given to `evaluate`, and `[]` pools them.
            metrics: A metric's name or a list of them, in place of the defaults.
        """
        return tables.per_class(self._counted(by), by, metrics)

    def confusion(self, *, by: By = None) -> pl.DataFrame:
        """Return the confusion matrices in long form, with a row for each cell that is not empty.

        The columns are `truth prediction n` and, in a weighted log, the mean `weight`.

        Args:
            by: The slices to keep apart. The default is those given to `evaluate`, and `[]` pools them.
        """
        return tables.confusion(self._counted(by), by)

    def matrix(self, model: str | None = None) -> pl.DataFrame:
        """Return one model's confusion matrix, with true classes as rows and predicted ones as columns.

        Args:
            model: The model's name, which may be left out if the log has only one.
        """
        return tables.matrix(self._counted([]), model)

    def fold_summary(
        self, *, by: By = None, metrics: Names = None, miss_cost: float | None = None
    ) -> pl.DataFrame:
        """Return how each metric varies over the cross-validation folds.

        `mean std min max` are over the `folds` in which the metric is defined. `pooled` is its value on all
        rows together.

        Args:
            by: The slices to keep apart. The default is those given to `evaluate`, and `[]` pools them.
            metrics: A metric's name or a list of them, in place of the defaults.
            miss_cost: How many false positives one false negative is worth, for the metric `cost`.
        """
        return tables.fold_summary(self._counted(by), by, priced(self._tally, metrics, miss_cost))

    def intervals(
        self,
        *,
        by: By = None,
        metrics: Names = None,
        level: float = 0.95,
        per_class: bool = False,
        seed: int = 0,
        miss_cost: float | None = None,
    ) -> pl.DataFrame:
        """Return each metric's estimate with a confidence interval.

        The columns are `metric estimate lower upper method`. Where the bounds are null, `method` gives the
        reason.

        Args:
            by: The slices to keep apart. The default is those given to `evaluate`, and `[]` pools them.
            metrics: A metric's name or a list of them, in place of the defaults.
            level: The confidence level of the two-sided intervals.
            per_class: Whether each class gets its own rows, with a `label`.
            seed: The seed of the bootstrap and of any other resampling.
            miss_cost: How many false positives one false negative is worth, for the metric `cost`.
        """
        from evalframe.stats.tables import intervals

        return intervals(
            (self._counted if per_class else self._apart)(by),
            by,
            priced(self._tally, metrics, miss_cost),
            level,
            per_class,
            seed,
        )

    def compare(
        self,
        *,
        baseline: str | None = None,
        by: By = None,
        metrics: Names = None,
        method: Literal["auto", "examples", "folds"] = "auto",
        level: float = 0.95,
        seed: int = 0,
        miss_cost: float | None = None,
    ) -> pl.DataFrame:
        """Test the differences between models, and give each a confidence interval and a p-value.

        The columns are `model baseline metric difference lower upper p_value p_adjusted method n`.
        `difference` is model minus baseline. `p_adjusted` has Holm's correction over the pairs of one metric,
        and `n` counts the paired rows or folds.

        Args:
            baseline: The model to test each other one against. The default is to test every pair.
            by: The slices to keep apart. The default is those given to `evaluate`, and `[]` pools them.
            metrics: A metric's name or a list of them, in place of the defaults.
            method: Whether the test pairs examples or folds.
                "auto" uses examples if the log pairs them, else folds, else an unpaired test.
            level: The confidence level of the two-sided intervals.
            seed: The seed of the bootstrap and of any other resampling.
            miss_cost: How many false positives one false negative is worth, for the metric `cost`.
        """
        from evalframe.stats.tables import compare

        return compare(
            self._apart(by), baseline, by, priced(self._tally, metrics, miss_cost), method, level, seed
        )

    def thresholds(self, *, by: By = None) -> pl.DataFrame:
        """Return the counts and rates for `score >= threshold` at each distinct score, highest first.

        These are the points of the ROC and precision-recall curves.

        Args:
            by: The slices to keep apart. The default is those given to `evaluate`, and `[]` pools them.
        """
        from evalframe.metrics.curves import for_each_label, thresholds

        return for_each_label(self._counted(by), lambda tally: thresholds(tally, by), self._tally.keys(by))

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
        """Return each model's best decision threshold for one goal.

        Give one goal at most. The default is macro F1, or each label's F1 in a multilabel log. With folds the
        counts are `held_out`: each fold uses the threshold that the others chose. A null `threshold` beside
        counts means that tuning did no better than the logged predictions, so keep those.

        Args:
            metric: The label metric to optimize.
            miss_cost: How many false positives one false negative is worth. The goal is the lowest cost.
            min_recall: The goal is the fewest false positives at this recall or more.
            min_precision: The goal is the highest recall at this precision or more.
            min_specificity: The goal is the highest recall at this specificity or more.
            max_flagged: The goal is the highest recall while at most this share of the cases is flagged.
            level: The confidence level at which a minimum or maximum must hold, one-sided.
                Without it, only the estimate must meet the goal.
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
        return for_each_label(self._counted([]), lambda tally: best_threshold(tally, goal), ["model"])

    def calibration(
        self,
        *,
        by: By = None,
        bins: int = 10,
        strategy: Literal["uniform", "quantile"] = "uniform",
        level: float = 0.95,
    ) -> pl.DataFrame:
        """Return the reliability curve: the `mean_score` and the `positive_rate` in each bin of scores.

        `lower` and `upper` are a bin's edges, and `rate_lower` and `rate_upper` the confidence interval of
        its rate.

        Args:
            by: The slices to keep apart. The default is those given to `evaluate`, and `[]` pools them.
            bins: The number of bins.
            strategy: Whether the bins are equally wide or equally full.
                Wide ones are closed on the left. Full ones are closed on the right, and left out if tied
                scores leave them empty.
            level: The confidence level of the intervals.
        """
        from evalframe.metrics.curves import for_each_label
        from evalframe.stats.calibration import calibration

        return for_each_label(
            self._counted(by),
            lambda tally: calibration(tally, by, bins, strategy, level),
            self._tally.keys(by),
        )

    def at_prevalence(self, share: float) -> "Evaluation":
        """Return this evaluation reweighted so that the positive class has another prevalence.

        It says what precision would be in production when the test set was balanced. Confidence intervals
        rest on the real counts, and `n` is still the number of rows.

        Args:
            share: The share of the cases that are positive, between 0 and 1.
        """
        return Evaluation(at_prevalence(self._counted(None), share), self._in_memory)

    def findings(
        self,
        *,
        rank_by: str | None = None,
        miss_cost: float | None = None,
        margin: float | None = None,
        tune: bool | None = None,
        planned_cases: int | None = None,
    ) -> tuple["Finding", ...]:
        """Return what a reader of these metrics should know, such as class imbalance, most serious first.

        The arguments are those of `verdict`.
        """
        from evalframe.decisions.results import findings_of

        return findings_of(self._leaderboard(Criteria(rank_by, miss_cost, margin, tune, planned_cases)))

    def verdict(
        self,
        *,
        rank_by: str | None = None,
        miss_cost: float | None = None,
        margin: float | None = None,
        tune: bool | None = None,
        planned_cases: int | None = None,
    ) -> "Verdict":
        """Decide which model to use, and say how sure that choice is.

        Args:
            rank_by: The metric to rank models by. The default is usually macro_f1.
                It is average_precision if a model has only scores that are not probabilities, and micro_f1 if
                a model often gives tags that no case has. In a log of `correct`, it is accuracy.
            miss_cost: How many false positives one false negative is worth.
                Models are then ranked by their cost per case, so it excludes `rank_by`.
            margin: The smallest gap between models that matters, in the ranking metric's own units.
            tune: Whether a model's threshold may be tuned.
                By default it may, unless `threshold` was given, a model abstains, or flagging all or nothing
                would win the ranking metric.
            planned_cases: The number of cases at which a growing log will stop.
                With it, the error rates hold however often the log is judged on the way.
        """
        from evalframe.decisions.results import verdict_of

        return verdict_of(self._leaderboard(Criteria(rank_by, miss_cost, margin, tune, planned_cases)))

    def leaderboard(
        self,
        *,
        rank_by: str | None = None,
        miss_cost: float | None = None,
        margin: float | None = None,
        tune: bool | None = None,
        planned_cases: int | None = None,
    ) -> pl.DataFrame:
        """Return the models in the order that `verdict` ranks them, with its values, thresholds and tests.

        The columns are `rank model threshold value lower upper difference p_adjusted contender`. `difference`
        is the model minus the leader. The leader's confidence interval allows for its having been picked. The
        arguments are those of `verdict`.
        """
        from evalframe.decisions.tables import leaderboard_table

        return leaderboard_table(
            self._leaderboard(Criteria(rank_by, miss_cost, margin, tune, planned_cases))
        ).clone()

    def check(
        self,
        candidate: str,
        baseline: str,
        *,
        metrics: Names = None,
        margin: float | Mapping[str, float] = 0.01,
        by: By = None,
        planned_cases: int | None = None,
        miss_cost: float | None = None,
    ) -> "Check":
        """Test whether a candidate model may replace its baseline, on the predictions as logged.

        A metric passes a non-inferiority test when the candidate is shown, one-sided at 95%, to be worse by
        no more than the margin. It fails when the drop is larger than the margin and statistically
        significant. The check fails if any metric does, on the whole log or in a slice, and passes if all
        pass on the whole log. Anything else is unsure.

        Args:
            candidate: The name of the model to release.
            baseline: The name of the model that it would replace.
            metrics: The metrics to check. The default is the one that `verdict` ranks by.
            margin: The largest drop that does not matter, in each metric's own units.
                A mapping gives each metric its own, and names the metrics.
            by: The slices to check as well. The default is those given to `evaluate`.
            planned_cases: The number of cases at which a growing log will stop.
                With it, the error rates hold however often the log is judged on the way.
            miss_cost: How many false positives one false negative is worth, for the metric `cost`.
                That is then the default metric.
        """
        from evalframe.decisions.release import check_release
        from evalframe.reporting.check import Check

        return Check(
            check_release(self._apart([]), candidate, baseline, metrics, margin, miss_cost, by, planned_cases)
        )

    def errors(
        self,
        log: Any = None,
        model: str | None = None,
        *,
        baseline: str | None = None,
        limit: int | None = None,
    ) -> Any:
        """Return the rows that were counted as wrong, with the log's own columns, the most confident first.

        The result is a Polars DataFrame, or a lazy table of DuckDB, Spark or Ibis. It gains the truth if that
        was joined, and a `prediction` if that came from the scores. Without scores, rows keep their order.

        Args:
            log: The log that was evaluated, since an evaluation keeps no rows. Another one is refused.
                After arrays, leave it out: the result then has those, and each one's position as `row`.
            model: The model's name, which may be left out if the log has only one.
            baseline: Another model. Only the rows that it gets right are returned.
            limit: The most rows to return.
        """
        from evalframe.misclassified import misclassified

        check_not_forked()
        return misclassified(self._tally, self._in_memory, log, model, baseline, limit)

    def weak_slices(self, *, limit: int = 10) -> pl.DataFrame:
        """Find the slices in which each model makes too many errors, among the columns of `explore` and `by`.

        The columns are `model slice where kind label n errors expected p_adjusted`. `where` is the SQL that
        selects the slice's `n` rows. `kind` is the `misses` or the `false_alarms` of `label`, which is null
        for the misses of every class. `expected` is the number of errors at the rate of the same classes
        elsewhere.

        Args:
            limit: The most slices for each model. The most significant come first.
        """
        from evalframe.decisions.tables import weak_slices

        return weak_slices(self._counted([]), limit)

    def gaps(self, column: str, *, metrics: Names = None, level: float = 0.95) -> pl.DataFrame:
        """Return the gap in each metric between the highest and the lowest group of a slice column.

        The columns are `model metric lowest highest difference ratio lower upper p_adjusted`. The confidence
        interval is of the difference, and allows for having picked the extremes. A group whose value is
        undefined is left out.

        Args:
            column: One of the columns that `evaluate` was given as `by`.
            metrics: A metric's name or a list of them, in place of the defaults.
            level: The confidence level of the intervals.
        """
        from evalframe.decisions.tables import gaps

        return gaps(self._counted(column), column, metrics, level)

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
        planned_cases: int | None = None,
    ) -> "Report":
        """Build a report that compares the models and explains the verdict.

        `rank_by`, `miss_cost`, `margin` and `tune` are as in `verdict`.

        Args:
            path: A .html, .pdf, .json or .md file to save the report to, here or in an object store.
            title: The title, which is shown above the verdict.
            template: A Jinja file that extends `report.html.j2`.
            language: The report's language, English or Korean.
            names: What to call some labels or models, such as `{1: "fraud"}`. They are for display only.
        """
        from evalframe.reporting.report import Report

        criteria, locale = (
            Criteria(rank_by, miss_cost, margin, tune, planned_cases),
            Locale(language, names or {}),
        )
        report = Report(self._leaderboard(criteria), title=title, template=template, locale=locale)
        if path is not None:
            report.save(path)
        return report

    def plot(
        self,
        name: str = "front",
        *,
        rank_by: str | None = None,
        miss_cost: float | None = None,
        tune: bool | None = None,
        language: Language = "en",
        names: Mapping[Any, str] | None = None,
    ) -> "Figure":
        """Return one chart of the report, which shows itself in a notebook.

        The keywords are as in `report`.

        Args:
            name: The chart, such as `matrix`, `roc`, `precision_recall`, `calibration` or `time`.
                A name that this log has no chart for is refused with a list of those that it has.
        """
        from evalframe.reporting.figure import figure_of

        report = self.report(rank_by=rank_by, miss_cost=miss_cost, tune=tune, language=language, names=names)
        return figure_of(report, name)

    def save(self, path: PathLike, *, key: str | None = None) -> None:
        """Save the counts to a file, for `load` and `merge`. The file is not anonymous.

        It holds the labels, the values of `by`, `strata` and `explore`, the first few paths of the log
        and, without `score_bins`, every score. If the models are paired, each example's truth, answers and
        exact scores lie side by side. It holds no `id` or `cluster`, unless that is one of those columns.

        Args:
            path: The zip archive to write, on this machine or in an object store.
            key: A secret that, given to `load` too, lets `merge` match clusters between shards.
                Whoever has it and a list of names can look up their true labels.
        """
        from evalframe.counts import storage
        from evalframe.sources import outputs

        check_not_forked()
        storage.save(self._tally.stored, outputs.destination(path, self._tally.raw.inputs), key)

    def __repr__(self) -> str:
        tally = self._tally
        task = tally.task
        facts = f"{task.plural}: {len(tally.classes):,}" if task.has_classes else task.name
        if self.cluster:
            facts += f"; clusters: {self.cluster!r}"
        with pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True, float_precision=3):
            return (
                f"Evaluation ({facts})\n{self.summary(by=self._doubted_slices, metrics=self._brief_metrics)}"
            )

    def _repr_html_(self) -> str | None:
        return None if self._doubted_slices else self.report()._in_brief(self._brief_metrics)

    @property
    def _brief_metrics(self) -> tuple[str, ...]:
        tally = self._tally
        if tally.unpredicted:
            return "roc_auc", "average_precision"
        if tally.is_binary and tally.positive is not None:
            return "recall", "precision", "accuracy", "majority_accuracy", "macro_f1"
        return tally.task.brief_metrics

    @property
    def _doubted_slices(self) -> list[str]:
        return [doubt.slice for doubt in self._tally.doubts if doubt.slice]
