"""Sampling error of score metrics, from each case's influence. For ROC AUC this is DeLong's method."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import special

from evalframe.counting import bins
from evalframe.counting.packing import MASSES
from evalframe.counting.raw import score_column
from evalframe.counting.tally import Tally
from evalframe.inference.answers import Basis, Difference, Estimate
from evalframe.inference.dependence import INDEPENDENT, Dependence, Layout, Seeds, is_independent
from evalframe.inference.formulas import mcnemar, student, t_of, wilson, z_of
from evalframe.metrics.kinds import ScoreMetric
from evalframe.metrics.measures import Measure, spans_classes
from evalframe.metrics.ranking import Array, Ranking, Side
from evalframe.metrics.scores import class_shares, score_value, top_share
from evalframe.reading.spellings import in_order, key_of

_ENOUGH_MISRANKED = 5
"""DeLong's interval is too narrow when fewer cases than this are out of order."""
_UNSEEN_CASES = 0.5
"""Jeffreys' prior for a kind of case that the sample does not hold."""
_HEAVIER = 2
"""Negatives are heavy when one weighs more than this many positives."""


def _influence(metric: ScoreMetric, ranking: Ranking, scores: Array, positive: bool) -> Array:
    if metric.loss:
        total = ranking.positives.total + ranking.negatives.total
        return (metric.loss(scores, positive) - (metric.value(ranking) or 0)) / total
    assert metric.influence
    size = (ranking.positives if positive else ranking.negatives).size
    return metric.influence(ranking, scores, positive) * math.sqrt(size / (size - 1) if size > 1 else 1)


def _pulls(metric: ScoreMetric, ranking: Ranking, scores: Array, is_positive: Array) -> tuple[Array, Array]:
    """The influence of some rows, and what each has at stake."""
    pull, stake = np.zeros((2, len(scores)))
    for side, positive in ranking.sides:
        if side.total:
            rows = is_positive == positive
            pull[rows], stake[rows] = _influence(metric, ranking, scores[rows], positive), 1 / side.total
    return pull, stake


def _unseen_drop(metric: ScoreMetric, ranking: Ranking, level: float) -> float:
    """What a heavy negative would cost at the top of the ranking, where a thin sample may show none."""
    positives, negatives = ranking.positives, ranking.negatives
    extra = negatives.unit - _HEAVIER * positives.unit
    if metric.name != "average_precision" or extra <= 0 or not negatives.total:
        return 0
    weight = extra * float(special.gammaincinv(_UNSEEN_CASES, (1 + level) / 2))
    tp, fp = ranking.tp, ranking.fp
    return positives.sum(tp / (tp + fp) - tp / (tp + fp + weight)) / positives.total


def _metric(measure: Measure) -> ScoreMetric:
    assert isinstance(measure.metric, ScoreMetric)
    return measure.metric


@dataclass(frozen=True)
class Scored:
    """One model's scores in one group: in order, and still in their buckets and repeats."""

    tally: Tally
    model: str
    by_class: Mapping[int, Ranking]
    cells: Callable[[], pl.DataFrame]
    places: Callable[[], pl.DataFrame]

    @cached_property
    def _cells(self) -> dict[tuple[int, ...], pl.DataFrame]:
        return self.cells().partition_by("scored", as_dict=True)

    def rows(self, code: int) -> pl.DataFrame:
        """A row for each score of one class."""
        return bins.flatten(self._cells[code,]).filter(pl.col(self.tally.mass) > 0)

    def pulls(self, measure: Measure) -> list[tuple[pl.DataFrame, Array, Array]]:
        """Rows, with their influence on the measure and what they have at stake."""
        metric = _metric(measure)
        if metric.top:
            rows = self.places()
            stake = np.full(rows.height, 1 / (float(rows[self.tally.mass].sum()) or 1))
            share = rows.select(top_share(metric.top, pl.col(self.tally.mass))).item() or 0
            return [(rows, ((rows["score"].to_numpy() < metric.top) - share) * stake, stake)]
        if spans_classes(self.tally, measure):
            return [self._loss_pulls(metric, None)]
        found = []
        for code, share in class_shares(self.tally, measure, self.by_class).items():
            rows, pull, stake = self._class_pulls(metric, code)
            found.append((rows, share * pull, share * stake))
        return found

    def _class_pulls(self, metric: ScoreMetric, code: int) -> tuple[pl.DataFrame, Array, Array]:
        rows = self.rows(code)
        return rows, *_pulls(
            metric, self.by_class[code], rows["score"].to_numpy(), rows["truth"].to_numpy() == code
        )

    def of_class(self, metric: ScoreMetric, code: int, level: float) -> Estimate:
        ranking = self.by_class[code]
        if (value := metric.value(ranking)) is None:
            return Estimate.lacking(Basis.UNDEFINED)
        if not (metric.influence or metric.loss):
            return Estimate.lacking(Basis.NO_INTERVAL, value)
        dependence = INDEPENDENT
        if not is_independent(self.tally):
            rows, pull, stake = self._class_pulls(metric, code)
            dependence = Layout(self.tally, rows).dependence(pull, stake)
        effect = dependence.effect(level)
        variance = effect * sum(
            float(np.sum(_influence(metric, ranking, side.scores, positive) ** 2 * side.squared_mass))
            for side, positive in ranking.sides
        )
        rarer = min(side.size for side, _ in ranking.sides) / effect
        if metric.loss:
            return _of_mean_loss(value, variance, rarer, level, dependence)
        if metric.name != "roc_auc":
            cases = ranking.positives.size / effect
            if variance > 1e-30 and 0 < value < 1:
                cases = min(cases, value * (1 - value) / variance)
            low, high = wilson(min(value, 1.0), cases, level)
            drop = _unseen_drop(metric, ranking, level)
            low = value - math.hypot(value - low, drop)
            return Estimate(
                value, low, float(high), Basis.EFFECTIVE_POSITIVES, dependence, heavy_weights=drop > 0
            )
        reach = z_of(level) * math.sqrt(variance)
        lower, upper = max(value - reach, 0.0), min(value + reach, 1.0)
        if rarer * min(value, 1 - value) >= _ENOUGH_MISRANKED:
            return Estimate(value, lower, upper, Basis.DELONG, dependence)
        low, high = wilson(value, 2 * rarer, level)
        return Estimate(
            value, min(lower, float(low)), max(upper, float(high)), Basis.DELONG_WIDENED, dependence
        )

    def estimate(self, measure: Measure, level: float) -> Estimate:
        if measure.top:
            return self._of_top(measure, measure.top, level)
        metric, value = _metric(measure), score_value(self.tally, measure, self.model, self.by_class)
        if value is None:
            return Estimate.lacking(Basis.UNDEFINED)
        if not measure.has_interval:
            return Estimate.lacking(Basis.NO_INTERVAL, value)
        if spans_classes(self.tally, measure):
            variance, cases, dependence = self.loss_variance(metric, level)
            return _of_mean_loss(value, variance, cases, level, dependence)
        shares = class_shares(self.tally, measure, self.by_class)
        parts = [(share, self.of_class(metric, code, level)) for code, share in shares.items()]
        if not measure.average:
            return parts[0][1]
        # The counts do not say how the classes' errors correlate, so assume the worst.
        lower, upper = (sum(share * (part.bounds[end] or 0) for share, part in parts) for end in (0, 1))
        if self.tally.sets:
            lower, upper = self._of_labels(measure, value, parts, level, (lower, upper))
        dependence = max((part.dependence for _, part in parts), key=lambda each: each.effect(level))
        spread = sum(share * math.sqrt(each.variance) for share, part in parts for each in part.seeds)
        dependence = replace(dependence, seeds=(Seeds(spread**2, dependence.repeats),) if spread else ())
        is_heavy = any(part.heavy_weights for _, part in parts)
        return Estimate(
            value, min(lower, value), max(upper, value), Basis.CLASS_AVERAGE, dependence, is_heavy
        )

    def _of_top(self, measure: Measure, count: int, level: float) -> Estimate:
        ((rows, pull, stake),) = self.pulls(measure)
        if (value := rows.select(top_share(count, pl.col(self.tally.mass))).item()) is None:
            return Estimate.lacking(Basis.UNDEFINED)
        layout = Layout(self.tally, rows)
        dependence = layout.dependence(pull, stake)
        cases = layout.mass.sum() ** 2 / layout.mass_sq.sum() / dependence.effect(level)
        return Estimate(value, *wilson(min(value, 1), cases, level), Basis.WILSON, dependence)

    def _of_labels(
        self,
        measure: Measure,
        value: float,
        parts: list[tuple[float, Estimate]],
        level: float,
        widest: tuple[float, float],
    ) -> tuple[float, float]:
        """Labels err together only within a case or a cluster, which bounds how far their errors add up."""
        pulls = self.pulls(measure)
        rows = pl.concat(own.drop("score").with_columns(pull=pull, stake=stake) for own, pull, stake in pulls)
        layout, pull = Layout(self.tally, rows), rows["pull"].to_numpy()
        squares = rows.with_columns(square=pull**2 * layout.mass_sq)
        if self.tally.settings.cluster:
            together = layout.dependence(pull, rows["stake"].to_numpy()).effect(level) * float(
                squares["square"].sum()
            )
            alone = sum(
                part.dependence.effect(level) * float(own**2 @ Layout(self.tally, table).mass_sq)
                for (_, part), (table, own, _) in zip(parts, pulls, strict=True)
            )
        else:
            # Cauchy and Schwarz's bound, among the cases that have one set of tags.
            norms = squares.group_by("set", "scored").agg(pl.col("square").sum().sqrt())
            together = float((norms.group_by("set").agg(pl.col("square").sum())["square"] ** 2).sum())
            alone = float(squares["square"].sum())
        factor = math.sqrt(max(together / alone, 1)) if alone else math.inf
        down, up = (
            math.hypot(*(share * ((part.bounds[end] or 0) - (part.value or 0)) for share, part in parts))
            for end in (0, 1)
        )
        return max(value - factor * (down or 1), widest[0]), min(value + factor * (up or 1), widest[1])

    def loss_variance(
        self, metric: ScoreMetric, level: float, rival: Mapping[int, float] | None = None
    ) -> tuple[float, float, Dependence]:
        """Of a mean loss, or of its gap to always giving the `rival` scores; with the cases behind it."""
        rows, pull, stake = self._loss_pulls(metric, rival)
        layout = Layout(self.tally, rows)
        dependence = layout.dependence(pull, stake)
        effect = dependence.effect(level)
        commonest = max(side.size for each in self.by_class.values() for side, own in each.sides if own)
        sizes = [side.size for side, _ in next(iter(self.by_class.values())).sides]
        cases = min(sizes) if len(self.by_class) == 1 else sum(sizes) - commonest
        return effect * float(pull**2 @ layout.mass_sq), cases / effect, dependence

    def _loss_pulls(
        self, metric: ScoreMetric, rival: Mapping[int, float] | None
    ) -> tuple[pl.DataFrame, Array, Array]:
        """The counts keep each class's scores apart, so a case's other classes are taken at their worst."""
        if len(self.by_class) == 1:
            (code,) = self.by_class
            rows = self.rows(code)
            is_true = rows["truth"].to_numpy() == code
        else:
            own = (self.rows(code).filter(truth=code) for code in self.by_class)
            rows = pl.concat(own)
            is_true = np.ones(rows.height, bool)

        def losses(scores: Array) -> Array:
            assert metric.loss_of_classes
            chance = np.where(is_true, scores, 1 - scores)
            spread = np.column_stack([chance, 1 - chance, 0 * chance][: max(len(self.by_class), 2)])
            return metric.loss_of_classes(spread, np.arange(spread.shape[1]) == 0)

        loss, mass = losses(rows["score"].to_numpy()), rows[self.tally.mass].cast(pl.Float64).to_numpy()
        if rival is not None:
            loss = loss - losses(rows["scored"].replace_strict(rival, return_dtype=pl.Float64).to_numpy())
        stake = np.full(rows.height, 1 / mass.sum())
        return rows, (loss - loss @ mass / mass.sum()) * stake, stake


def _of_mean_loss(
    value: float, variance: float, cases: float, level: float, dependence: Dependence
) -> Estimate:
    """On the scale of logarithms, since a few confident errors carry a mean loss."""
    reach = t_of(level, max(cases - 1, 1)) * math.sqrt(variance)
    factor = math.exp(min(reach / value, 50)) if value else 1
    return Estimate(value, value / factor, value * factor, Basis.MEAN_LOSS, dependence)


def paired_test(
    tally: Tally, measure: Measure, joint: pl.DataFrame, models: Sequence[str], level: float
) -> tuple[Difference, Dependence] | None:
    """None where the examples cannot give a test."""
    metric = _metric(measure)
    if not measure.has_interval or not {score_column(model, 0) for model in models} <= set(joint.columns):
        return None
    n, joint = int(joint["n"].sum()), joint.filter(pl.col(tally.mass) > 0)
    first, second = (_on_examples(tally, measure, joint, model, level) for model in models)
    if first is None or second is None:
        return None
    layout, pull = Layout(tally, joint), first.pull - second.pull
    dependence = INDEPENDENT if is_independent(tally) else layout.dependence(pull, first.stake)
    effect, difference = dependence.effect(level), first.value - second.value
    error = math.sqrt(effect * float(pull**2 @ layout.mass_sq))
    freedom = math.inf if metric.name == "roc_auc" else max(first.cases / effect - 1, 1)
    down, up = (math.hypot(error, each.unseen_drop / t_of(level, freedom)) for each in (first, second))
    if abs(difference) < 1e-12 and error < 1e-12:
        difference = down = up = 0.0
    elif error < 1e-12 or (first.cases < 2 and not measure.average):
        return None
    basis = (
        Basis.PAIRED_LOSS
        if metric.loss_of_classes
        else Basis.PAIRED_DELONG
        if freedom == math.inf
        else Basis.PAIRED_INFLUENCE
    )
    lower, upper, p_value = student(difference, (down, up), freedom, level)
    if metric.top:
        # A t-test is too bold on the few cases that only one model has near the top.
        cases, gains = layout.mass**2 / layout.mass_sq / effect, pull / first.stake + difference
        p_value = max(p_value, mcnemar(cases[gains > 0.5].sum(), cases[gains < -0.5].sum()))
    # Models that agree on every case seen may still differ on the next few.
    unseen = _UNSEEN_CASES * -math.log(1 - level) * effect / max(first.cases, 1)
    unseen *= max(first.value, second.value) if metric.loss else 1
    bounds = min(lower, difference - unseen), max(upper, difference + unseen), p_value
    test = Difference(
        difference, *bounds, basis, n, (first.value, second.value), heavy_weights=first.unseen_drop > 0
    )
    return test, dependence


@dataclass(frozen=True)
class _OnExamples:
    value: float
    pull: Array
    stake: Array
    cases: float
    """Of the scarcest class that the value rests on."""
    unseen_drop: float = 0


def _on_examples(
    tally: Tally, measure: Measure, joint: pl.DataFrame, model: str, level: float
) -> _OnExamples | None:
    metric, truth = _metric(measure), joint["truth"].to_numpy()
    masses = {name: joint[name].to_numpy() for name in MASSES if name in joint.columns}
    scores = {code: joint[score_column(model, at)].to_numpy() for at, code in enumerate(tally.scored)}
    is_true = {code: tally.holds(truth, [code]) for code in scores}
    by_class = {code: _ranking(values, is_true[code], masses) for code, values in scores.items()}
    if metric.loss_of_classes and spans_classes(tally, measure):
        if metric.needs_probabilities and model not in tally.probabilities:
            return None
        labels = dict(zip(tally.scored, tally.settings.score_labels, strict=True))
        order = sorted(scores, key=lambda code: in_order(key_of(labels[code])))
        loss = metric.loss_of_classes(
            *(np.column_stack([each[code] for code in order]) for each in (scores, is_true))
        )
        stake = np.full(len(truth), 1 / masses[tally.mass].sum())
        mean, sizes = (
            float(loss @ (masses[tally.mass] * stake)),
            [each.positives.size for each in by_class.values()],
        )
        return _OnExamples(mean, (loss - mean) * stake, stake, sum(sizes) - max(sizes))
    if (value := score_value(tally, measure, model, by_class)) is None:
        return None
    shares, (pull, stake) = class_shares(tally, measure, by_class), np.zeros((2, len(truth)))
    for code, share in shares.items():
        own_pull, own_stake = _pulls(metric, by_class[code], scores[code], is_true[code])
        pull += share * own_pull
        stake += share * own_stake
    drop = sum(share * _unseen_drop(metric, by_class[code], level) for code, share in shares.items())
    return _OnExamples(value, pull, stake, min(by_class[code].positives.size for code in shares), drop)


def _ranking(scores: Array, is_positive: Array, masses: dict[str, Array]) -> Ranking:
    return Ranking(
        *(
            Side.of(scores[rows], {name: mass[rows] for name, mass in masses.items()})
            for rows in (is_positive, ~is_positive)
        )
    )
