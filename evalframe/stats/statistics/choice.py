"""Which `Statistic` serves a metric."""

from evalframe.counts.design import Design
from evalframe.metrics.kinds import ScoreMetric
from evalframe.metrics.measures import Measure
from evalframe.stats.groups import ModelCases
from evalframe.stats.statistics.average_precision import AveragePrecision
from evalframe.stats.statistics.curve import AtOperatingPoint, LargestGap, PartialRocAuc
from evalframe.stats.statistics.labels import LabelStatistic
from evalframe.stats.statistics.mean_loss import MeanLoss
from evalframe.stats.statistics.proportion import Proportion
from evalframe.stats.statistics.roc_auc import RocAuc
from evalframe.stats.statistics.scores import ScoreStatistic
from evalframe.stats.statistics.statistic import Statistic
from evalframe.stats.statistics.top_k import TopK

_OF_SCORES: dict[str | None, type[Statistic]] = {
    "roc_auc": RocAuc,
    "average_precision": AveragePrecision,
    "mean_loss": MeanLoss,
    "top_k": TopK,
    "operating_point": AtOperatingPoint,
    "partial_auc": PartialRocAuc,
    "ks": LargestGap,
}


def statistic_kind(design: Design, measure: Measure) -> type[Statistic]:
    """Choose the kind of statistic for a measure under a design. This is the only place that does."""
    if isinstance(measure.metric, ScoreMetric):
        return _OF_SCORES[measure.metric.statistic] if measure.has_interval else ScoreStatistic
    return Proportion if measure.is_proportion and not design.is_weighted else LabelStatistic


def statistic_of(cases: ModelCases, measure: Measure) -> Statistic:
    """The statistic of a measure on some cases."""
    return statistic_kind(cases.design, measure).of(cases, measure)
