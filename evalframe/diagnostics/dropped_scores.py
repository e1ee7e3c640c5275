"""Whether the rows that were dropped for lack of a truth have other scores than the rest."""

import math
from collections.abc import Iterator
from typing import Any

import polars as pl

from evalframe.counts.bins import with_bins
from evalframe.counts.clusters import cluster_size
from evalframe.counts.raw import RawCounts
from evalframe.doubts import Doubt
from evalframe.errors import argument
from evalframe.options import Request
from evalframe.rows.log import Log
from evalframe.rows.numbers import number
from evalframe.schema.spellings import is_missing
from evalframe.tasks.strata.rates import log_likelihood_ratio

_ALPHA, _MATERIAL_RATIO = 1e-4, 1.25
_MOST_SCORES, _BINS_JOINED = 4, 16


def doubts(log: Log, request: Request, counts: RawCounts) -> Iterator[Doubt]:
    """Scores without a threshold have no answers by which `labelling` could tell. This reads them again."""
    settings, dropped = counts.settings, counts.dropped
    is_cut = settings.score == "single" and settings.prediction == "cut" and settings.threshold is None
    if request.missing != "drop" or request.is_piece or dropped is None or not is_cut or settings.weight:
        return
    if not dropped["prediction"].count():
        return
    for role in log.roles.numbered("score")[:_MOST_SCORES]:

        def by_bin(ns: Any, frame: Any, role: str = role) -> Any:
            rows = with_bins(ns, frame.select("truth", score=number(ns, role)).drop_nulls("score"))
            return rows.with_columns(ns.col("bin") // _BINS_JOINED).group_by("truth", "bin").agg(n=ns.len())

        table = log.collect(by_bin)
        known = [each for each in table["truth"].unique() if not is_missing(each, settings.labels or ())]
        n = pl.col("n").cast(pl.Float64)
        bins = table.group_by("bin").agg(n.sum(), labelled=n.filter(pl.col("truth").is_in(known)).sum())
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
