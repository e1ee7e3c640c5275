"""Whether the rows that have a truth have other scores than those that are dropped or estimated."""

import math
from collections.abc import Iterator
from typing import Any

import polars as pl

from evalframe.counts.bins import flatten, with_bins
from evalframe.counts.clusters import cluster_size
from evalframe.counts.design import effective_size
from evalframe.counts.raw import RawCounts, among
from evalframe.doubts import Doubt
from evalframe.errors import argument
from evalframe.options import Request
from evalframe.rows.log import Log
from evalframe.rows.numbers import number
from evalframe.schema.spellings import is_missing
from evalframe.tasks.strata.rates import log_likelihood_ratio
from evalframe.tasks.tally import Tally

_ALPHA, _ESTIMATE_ALPHA, _MATERIAL_RATIO = 1e-4, 1e-3, 1.25
MOST_SCORES, _BINS_JOINED = 4, 16
_TAILS = (0.002, 0.01, 0.05, 0.2, 0.5)
_MOST_SAMPLED, _MOST_ANSWERS = 200_000, 10


def of_dropped(log: Log, request: Request, counts: RawCounts) -> Iterator[Doubt]:
    """Scores without a threshold have no answers by which `labelling` could tell. This reads them again."""
    settings, dropped = counts.settings, counts.dropped
    is_cut = settings.score == "single" and settings.prediction == "cut" and request.threshold is None
    if request.missing != "drop" or request.is_piece or dropped is None or not is_cut or settings.weight:
        return
    if not dropped["prediction"].count():
        return
    for role in log.roles.numbered("score")[:MOST_SCORES]:

        def by_bin(ns: Any, frame: Any, role: str = role) -> Any:
            n = number(ns, "count") if "count" in log.roles.positions else ns.lit(1.0)
            rows = with_bins(ns, frame.select("truth", score=number(ns, role), n=n).drop_nulls("score"))
            return (
                rows.with_columns(ns.col("bin") // _BINS_JOINED)
                .group_by("truth", "bin")
                .agg(ns.col("n").sum())
            )

        table = log.collect(by_bin)
        known = [each for each in table["truth"].unique() if not is_missing(each, settings.labels or ())]
        n = pl.col("n").cast(pl.Float64)
        bins = (
            table.group_by("bin")
            .agg(n.sum(), labelled=n.filter(pl.col("truth").is_in(known)).sum())
            .filter(n > 0)
        )
        labelled, rows = bins.sort("bin")["labelled", "n"].to_numpy().cumsum(axis=0).T
        if _is_uneven(labelled, rows, cluster_size(counts.cells)):
            yield Doubt(
                "selective_labels",
                (counts.origin.column("truth"),),
                f"Whether a row has a truth depends on its {log.roles.name(role)!r}, so leaving out the "
                f"others would distort the metrics. Give the {argument('threshold')} from which rows were "
                f"sent for a label, and set {argument('missing')} to estimate the rest.",
            )
            return


def _is_uneven(labelled: Any, rows: Any, cluster: float) -> bool:
    """Whether the rate of labelling differs on the two sides of any cut, given running totals."""
    if len(rows) < 2:
        return False
    evidence = abs(log_likelihood_ratio(labelled[:-1], rows[:-1], labelled[-1], rows[-1]))
    below, above = labelled[:-1] / rows[:-1], (labelled[-1] - labelled[:-1]) / (rows[-1] - rows[:-1])
    is_material = (below > _MATERIAL_RATIO * above) | (above > _MATERIAL_RATIO * below)
    return bool((is_material & (evidence > cluster * math.log(len(rows) / _ALPHA))).any())


def of_estimate(tally: Tally) -> Iterator[Doubt]:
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
    # The labelled rows of an answer do not stand for those in a stratum without labels.
    unknown = set() if tally.unlabelled is None else set(tally.unlabelled["model", "prediction"].rows())
    groups = [each for each in groups if unknown.isdisjoint([each, (each[0], None)])]
    groups = groups[: _MOST_ANSWERS * len(tally.models)]
    noise = cluster_size(tally.bucketed_cells) * math.log(
        2 * len(_TAILS) * max(len(groups), 1) / _ESTIMATE_ALPHA
    )
    for group in groups:
        if _evidence_of_shift(_sampled(labelled[group]), _sampled(every[group]), tally.all_rows.mass) > noise:
            yield Doubt(
                "labels_follow_scores",
                (column := tally.raw.origin.column("score"),),
                f"Among the rows that {group[0]!r} answers alike, the labelled ones differ from the rest in "
                f"{column!r}, so they are no random sample. Add a column that says how each row could be "
                f"chosen, such as its queue or its band of scores, and name it with {argument('strata')}. If "
                f"plan_audit chose them, evaluate its own rows, with their {argument('weight')}.",
            )
            return


def _sampled(scores: pl.DataFrame) -> pl.DataFrame:
    """A row for each score or, if very many count once each, for a random share of them."""
    rows = flatten(among(scores, "score", "n", "weight", "weight_sq"))
    is_plain = "weight" not in rows and rows.height == rows["n"].sum()
    return (
        rows.sample(_MOST_SAMPLED, with_replacement=True, seed=0)
        if is_plain and rows.height > _MOST_SAMPLED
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
    if "weight" in every:
        # The labelled rows may lack the few that carry most of the weight.
        whole = effective_size(every["weight"].sum(), every["weight_sq"].sum() or 1)
        size = min(size, whole * labelled["n"].sum() / every["n"].sum())
    size = 1 / (1 / (size or 1) + (every.height == _MOST_SAMPLED) / _MOST_SAMPLED)
    with np.errstate(all="ignore"):
        terms = np.nan_to_num(
            [found * np.log(found / known), (1 - found) * np.log((1 - found) / (1 - known))], posinf=0
        )
    is_material = np.maximum(found, known) > _MATERIAL_RATIO * np.minimum(found, known)
    return float(size * np.max(terms.sum(axis=0) * is_material))
