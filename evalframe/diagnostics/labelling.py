"""Doubts about which rows have a truth: whether they can stand for those that have none."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from evalframe.counts import bins
from evalframe.counts.clusters import cluster_size
from evalframe.counts.design import effective_size
from evalframe.counts.raw import among
from evalframe.doubts import Doubt
from evalframe.errors import argument, suggested
from evalframe.options import Request
from evalframe.schema.roles import Roles
from evalframe.tasks.strata.rates import log_likelihood_ratio
from evalframe.tasks.tally import NO_ANSWER, Tally

_ALPHA = 1e-3
"""Chernoff's bound is cautious, so that honest logs are refused far less often than this."""
_MATERIAL_RATE, _MATERIAL_SHARE = 1.05, 1.25
"""The least ratio that matters: of two rates of labelling, and of two shares of the rows."""
_NOISE = 4
"""In standard errors."""
_TAILS = (0.002, 0.01, 0.05, 0.2, 0.5)
_MOST_SCORES, _MOST_ANSWERS = 200_000, 10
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
        yield from _of_scores(tally)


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


def _of_scores(tally: Tally) -> Iterator[Doubt]:
    """Once weighted, the labelled rows of each answer must have the scores that all its rows have."""
    assert tally.scores is not None
    assert tally.all_rows.scores is not None
    code = tally.positive_code if tally.positive_code in tally.scored else None
    is_wanted = pl.col("scored") == (pl.col("prediction") if code is None else code)
    labelled, every = (
        scores.filter(is_wanted).partition_by("model", "prediction", as_dict=True)
        for scores in (tally.scores, tally.all_rows.scores)
    )
    groups = sorted(labelled, key=lambda group: -labelled[group]["score"].list.len().sum())
    groups = groups[: _MOST_ANSWERS * len(tally.models)] if tally.unlabelled is None else []
    noise = cluster_size(tally.bucketed_cells) * math.log(2 * len(_TAILS) * max(len(groups), 1) / _ALPHA)
    for group in groups:
        if _evidence_of_shift(_sampled(labelled[group]), _sampled(every[group]), tally.all_rows.mass) > noise:
            yield Doubt(
                "labels_follow_scores",
                (tally.raw.origin.column("score"),),
                f"Among the rows that {group[0]!r} answers alike, the labelled ones have other scores than "
                "the rest, so they are no random sample. Add a column that says how each row could be "
                f"chosen, such as its queue or its band of scores, and name it with {argument('strata')}.",
            )
            return


def _sampled(scores: pl.DataFrame) -> pl.DataFrame:
    """A row for each score or, if very many count once each, for a random share of them."""
    rows = bins.flatten(among(scores, "score", "n", "weight", "weight_sq"))
    is_plain = "weight" not in rows and rows.height == rows["n"].sum()
    return (
        rows.sample(_MOST_SCORES, with_replacement=True, seed=0)
        if is_plain and rows.height > _MOST_SCORES
        else rows
    )


def _evidence_of_shift(labelled: pl.DataFrame, every: pl.DataFrame, mass: str) -> float:
    """The largest log-likelihood ratio by which a tail of the scores has too many labels, or too few."""
    import numpy as np

    def running(rows: pl.DataFrame, column: str) -> tuple[Any, Any]:
        rows = rows.sort("score")
        return rows["score"].to_numpy(), np.append(0, rows[column].cum_sum() / (rows[column].sum() or 1))

    (scores, shares), (own_scores, own_shares) = running(every, mass), running(labelled, "weight")
    cuts = scores[
        np.searchsorted(shares[1:], [*_TAILS, *(1 - each for each in _TAILS)]).clip(max=len(scores) - 1)
    ]
    known, found = shares[np.searchsorted(scores, cuts)], own_shares[np.searchsorted(own_scores, cuts)]
    known, found = np.append(known, 1 - known).clip(0, 1), np.append(found, 1 - found).clip(0, 1)
    size = effective_size(labelled["weight"].sum(), labelled["weight_sq"].sum() or 1)
    size = 1 / (1 / (size or 1) + (every.height == _MOST_SCORES) / _MOST_SCORES)
    with np.errstate(all="ignore"):
        terms = np.nan_to_num(
            [found * np.log(found / known), (1 - found) * np.log((1 - found) / (1 - known))], posinf=0
        )
    is_material = np.maximum(found, known) > _MATERIAL_SHARE * np.minimum(found, known)
    return float(size * np.max(terms.sum(axis=0) * is_material))
