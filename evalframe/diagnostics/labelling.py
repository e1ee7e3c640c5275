"""Doubts about which rows have a truth: whether they can stand for those that have none."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from evalframe.counts.clusters import cluster_size
from evalframe.counts.design import effective_size
from evalframe.diagnostics import labelled_scores
from evalframe.doubts import Doubt
from evalframe.errors import argument, suggested
from evalframe.options import Request
from evalframe.schema.roles import Roles
from evalframe.tasks.strata.rates import log_likelihood_ratio
from evalframe.tasks.tally import NO_ANSWER, Tally

_ALPHA = 1e-3
"""Chernoff's bound is cautious, so that honest logs are refused far less often than this."""
_MATERIAL_RATE = 1.05
"""The least ratio of two rates of labelling that matters."""
_NOISE = 4
"""In standard errors."""
_N = pl.col("n").sum()


def doubts(tally: Tally) -> Iterator[Doubt]:
    """Yield each doubt about how the rows of a tally came to be labelled."""
    if tally.dropped is not None and "prediction" in tally.dropped:
        yield from _of_dropped(tally, tally.dropped.drop_nulls("prediction"))
    if tally.defaulted is not None:
        yield from _of_defaulted(tally, tally.defaulted.drop_nulls())
    if tally.unweighted and tally.design.has_weights:
        yield from _of_own_weights(tally)
    if tally.unweighted and tally.scores is not None:
        yield from labelled_scores.of_estimate(tally)


def unused_weights(roles: Roles, request: Request) -> Iterator[Doubt]:
    """Yield a doubt if a log has the two columns that `plan_audit` adds, and its weights are not used."""
    if request.weight is None and request.has_truth and {"stratum", "weight"} <= set(roles.header):
        fix = f"{suggested('weight', 'weight')} {suggested('strata', 'stratum')}"
        if request.truth_from is not None:
            fix += f" {suggested('missing', 'drop')}"
        yield Doubt(
            "unused_weights",
            ("weight",),
            "The columns 'stratum' and 'weight' show a sample that favours some rows, so its metrics are not "
            f"those of the whole log. Weigh them with {fix}.",
        )


class _Uneven(NamedTuple):
    """A model's answer, with its rate of labelling and that of the model's other answers."""

    model: str
    answer: int
    rate: float
    other_rate: float

    def words(self, tally: Tally) -> str:
        who = repr(self.model) if len(tally.models) > 1 else "the model"
        answer = "gives no answer" if self.answer == NO_ANSWER else f"answers {tally.label(self.answer)!r}"
        return f"{self.rate:.1%} of the rows where {who} {answer}, and for {self.other_rate:.1%} of the rest"


def _most_uneven(tally: Tally, labelled: pl.DataFrame, unlabelled: pl.DataFrame) -> _Uneven | None:
    """The answer whose rate of labelling differs most plainly, if any does materially and beyond noise."""
    sides = (
        rows.select("model", "prediction", "n", labelled=pl.col("n") * at)
        for at, rows in enumerate((unlabelled, labelled))
    )
    table = pl.concat(sides).drop_nulls().group_by("model", "prediction").sum().sort("model", "prediction")
    noise = cluster_size(tally.bucketed_cells) * math.log(max(table.height, 1) / _ALPHA)
    found = []
    for (model,), own in table.group_by("model", maintain_order=True):
        rows, known = (own[name].to_numpy().astype(float) for name in ("n", "labelled"))
        evidence = log_likelihood_ratio(known, rows, known.sum(), rows.sum())
        for at in (abs(evidence) > noise).nonzero()[0]:
            rates = known[at] / rows[at], (known.sum() - known[at]) / (rows.sum() - rows[at])
            if max(rates) > _MATERIAL_RATE * min(rates):
                found.append(
                    (
                        round(abs(evidence[at]), 6),
                        rates[0],
                        _Uneven(model, own["prediction"][int(at)], *rates),
                    )
                )
    return max(found)[2] if found else None


def _weights_undo(tally: Tally, labelled: pl.DataFrame, unlabelled: pl.DataFrame) -> bool:
    """Whether the labelled rows' own weights give each answer the share that it has of all the rows."""
    if not tally.design.has_weights:
        return False
    both = pl.concat([labelled, unlabelled["model", "prediction", "n"]], how="diagonal").drop_nulls(
        "prediction"
    )
    table = both.group_by("model", "prediction").agg(_N, pl.col("weight", "weight_sq").sum())
    size, stands_for = effective_size(pl.col("weight"), pl.col("weight_sq")), pl.col("weight") / pl.col("n")
    usual = (pl.col("weight").sum() / _N).over("model")
    errors = table.select(
        error=(stands_for / usual).log().abs() - _NOISE * (cluster_size(tally.bucketed_cells) / size).sqrt()
    )
    return bool((errors["error"].fill_nan(None) < math.log(_MATERIAL_RATE)).all())


def _of_own_weights(tally: Tally) -> Iterator[Doubt]:
    labelled, unlabelled = (
        tally.all_rows.cells.filter(pl.col("truth").is_null() == side) for side in (False, True)
    )
    if _most_uneven(tally, labelled, unlabelled) and _weights_undo(tally, labelled, unlabelled):
        weight = tally.raw.origin.column("weight")
        yield Doubt(
            "weighted_twice",
            (weight,),
            f"Column {weight!r} already makes the labelled rows stand for the rest, and an estimate would "
            f"weigh them again. Leave out the rest with {suggested('missing', 'drop')}.",
        )


def _of_dropped(tally: Tally, unlabelled: pl.DataFrame) -> Iterator[Doubt]:
    uneven = _most_uneven(tally, tally.cells, unlabelled) if unlabelled.height else None
    if uneven and not _weights_undo(tally, tally.cells, unlabelled):
        yield Doubt(
            "selective_labels",
            (tally.raw.origin.column("truth"),),
            f"There is a truth for {uneven.words(tally)}, so leaving out the others would distort the "
            f"metrics. Let the labelled rows stand for them, with {suggested('missing', 'estimate')}.",
        )


def _of_defaulted(tally: Tally, defaulted: pl.DataFrame) -> Iterator[Doubt]:
    """A table of reviews shows nothing about the rows that it does not list. One of chargebacks does."""
    if defaulted.is_empty():
        return
    default, cell = defaulted["truth"][0], ["model", "truth", "prediction"]
    listed = pl.concat([tally.cells[*cell, "n"], defaulted.select(*cell, -pl.col("n"))]).group_by(cell).sum()
    is_negative, is_unflagged = pl.col("truth") == default, pl.col("prediction") == default
    if not listed.filter(is_negative)["n"].sum() or not (uneven := _most_uneven(tally, listed, defaulted)):
        return
    unflagged = (
        listed.filter(is_unflagged).group_by("model").agg(_N, negatives=(pl.col("n") * is_negative).sum())
    )
    # Other models' flags are among those that one model did not flag.
    missed_by_all = 1
    if tally.joint is not None:
        answers = pl.selectors.starts_with("prediction")
        missed_by_all = tally.joint.filter(
            ~is_negative, pl.all_horizontal(answers.fill_null(default) == default)
        ).height
    if not missed_by_all or (2 * unflagged["negatives"] >= unflagged["n"]).all():
        yield Doubt(
            "default_after_review",
            (tally.raw.origin.column("truth"),),
            f"{argument('truth_from')} has a truth for {uneven.words(tally)}, and some are "
            f"{tally.label(default)!r}. So it looks like a table of reviews, which says nothing of the other "
            "rows. Estimate those with "
            f"{suggested('truth_default', None)} {suggested('missing', 'estimate')}.",
        )
