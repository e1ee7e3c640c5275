"""`Design`: how a log's rows were sampled, which decides how much they count and how much they prove."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import polars as pl

from evalframe.counts.raw import RawCounts
from evalframe.language.phrase import Phrase

Note = Literal["clusters", "reweighted", "weighted"]
ENOUGH_LABELS = 20
"""Cochran's (1977) size for a post-stratum. With fewer labels, its own variance is too poorly known."""


def effective_size(total: Any, squares: Any) -> Any:
    """Kish's (1965) effective sample size, from the sum of some weights and the sum of their squares."""
    return total**2 / squares


class Stratum(NamedTuple):
    """Rows among which the labelled ones are a random sample."""

    name: Phrase
    rows: float
    """Its rows in the whole log or, if the log has only the labelled ones, their weight."""
    labelled: int
    size: float
    """The number of rows from which its share of the log is known."""
    answers: Mapping[str, frozenset[int]]
    """The codes that each model may answer in it, whether or not a labelled row shows them."""


@dataclass(frozen=True)
class Design:
    """A log's weights, strata, clusters, repeats and periods. `stats.design` estimates what they cost."""

    has_weights: bool = False
    """Whether the log has sampling weights of its own."""
    prevalence: float | None = None
    """The share of the positive class that the rows were reweighted to."""
    cluster: str | None = None
    """The column whose values are sampled whole, such as a patient's id."""
    has_repeats: bool = False
    has_buckets: bool = False
    """Whether tables have a `bucket`: a hash of the cluster or, with repeats alone, of the id."""
    strata: tuple[Stratum, ...] = ()
    """If rows were not all as likely to be labelled, the strata that the tables' `stratum` numbers."""
    counts_rows: bool = False
    """Whether a weight is the number of the log's rows that a labelled one stands for."""
    odds_shift: float = 1
    """The factor by which `prevalence` multiplies the weight of a positive, over that of a negative."""
    has_periods: bool = False
    """Whether tables have a `period`. Rows that are close in time may then err together."""

    @classmethod
    def of(cls, counts: RawCounts, strata: tuple[Stratum, ...] = (), odds_shift: float = 1) -> "Design":
        settings = counts.settings
        cluster = counts.origin.column("cluster") if settings.cluster else None
        counts_rows = (
            bool(strata and (settings.strata if settings.weight else settings.estimates))
            and not (settings.prevalence or (settings.weight and settings.estimates))
            and all(each.rows > each.labelled - 1e-6 for each in strata)
        )
        return cls(
            settings.weight,
            settings.prevalence,
            cluster,
            settings.repeat,
            settings.buckets,
            strata,
            counts_rows,
            odds_shift,
            settings.every is not None,
        )

    @property
    def is_weighted(self) -> bool:
        """Whether tables have the columns `weight` and `weight_sq`."""
        return self.has_weights or self.prevalence is not None or bool(self.strata)

    @property
    def unlabelled_strata(self) -> list[Stratum]:
        """The strata that have no label at all, the largest first."""
        return sorted((each for each in self.strata if not each.labelled), key=lambda each: -each.rows)

    @property
    def is_independent(self) -> bool:
        """Whether every row was sampled on its own."""
        return not (self.has_buckets or self.has_repeats or self.has_periods)

    @property
    def unit(self) -> Literal["row", "weight", "cluster"]:
        """What limits the number of independent cases in one repeat."""
        return "cluster" if self.cluster else "weight" if self.is_weighted and not self.strata else "row"

    @property
    def is_simple(self) -> bool:
        """Whether the rows are a simple random sample, so that each is one case."""
        return self.is_independent and not self.is_weighted

    @property
    def mass(self) -> str:
        """The column that metrics add up."""
        return "weight" if self.is_weighted else "n"

    @property
    def mass_sq(self) -> str:
        """The column that sums the rows' squared masses, which variances add up."""
        return "weight_sq" if self.is_weighted else "n"

    @property
    def mass_type(self) -> type[pl.DataType]:
        return pl.Float64 if self.is_weighted else pl.Int64

    @property
    def effective_rows(self) -> pl.Expr:
        """Aggregates rows into their effective sample size, as far as weights go."""
        if not self.is_weighted:
            return pl.col("n").sum().cast(pl.Float64)
        size: pl.Expr = effective_size(pl.col("weight").sum(), pl.col("weight_sq").sum())
        return size.fill_nan(0)

    def repeats_in(self, rows: pl.DataFrame) -> float:
        """How many times over some rows hold their cases: their number over that of the largest repeat."""
        if not self.has_repeats or rows.is_empty():
            return 1
        sizes: list[int] = rows.group_by("repeat").agg(pl.col("n").sum())["n"].to_list()
        return sum(sizes) / max(sizes)

    def distinct_cases(self, rows: pl.DataFrame) -> pl.Expr:
        """Aggregates any group of these rows into a cautious count: one repeat, and a case a bucket."""
        cases = pl.col("n").cast(pl.Float64).sum() / self.repeats_in(rows)
        return pl.min_horizontal(cases, pl.col("bucket").n_unique()) if self.cluster else cases

    def notes(self, *topics: Note) -> list[Phrase]:
        """What a reader must be told about the design, on these topics or on all."""
        notes = {
            "clusters": self.cluster and Phrase("front.clusters", column=self.cluster),
            "reweighted": self.prevalence and Phrase("front.reweighted", share=self.prevalence),
            "weighted": self.is_weighted
            and Phrase("front.estimated" if self.counts_rows else "front.weighted"),
        }
        return [note for topic in topics or notes if isinstance(note := notes[topic], Phrase)]

    @property
    def sampling_advice(self) -> list[Phrase]:
        """What to add when a reader is told to collect more cases."""
        advice = {"verdict.settle.clusters": self.cluster, "verdict.settle.strata": self.strata}
        return [Phrase(key) for key, applies in advice.items() if applies]
