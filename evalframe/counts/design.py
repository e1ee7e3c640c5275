"""`Design`: how a log's rows were sampled, which decides how much they count and how much they prove."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from evalframe.counts.raw import RawCounts
from evalframe.language.phrase import Phrase

Note = Literal["clusters", "reweighted", "weighted"]


def effective_size(total: Any, squares: Any) -> Any:
    """Kish's (1965) effective sample size, from the sum of some weights and the sum of their squares."""
    return total**2 / squares


@dataclass(frozen=True)
class Design:
    """The weights, clusters and repeats of a log. `stats.design` estimates what they cost in precision."""

    has_weights: bool = False
    """Whether the log has sampling weights of its own."""
    prevalence: float | None = None
    """The share of the positive class that the rows were reweighted to."""
    cluster: str | None = None
    """The column whose values are sampled whole, such as a patient's id."""
    has_repeats: bool = False
    has_buckets: bool = False
    """Whether tables have a `bucket`: a hash of the cluster or, with repeats alone, of the id."""

    @classmethod
    def of(cls, counts: RawCounts) -> "Design":
        settings = counts.settings
        cluster = counts.origin.column("cluster") if settings.cluster else None
        return cls(settings.weight, settings.prevalence, cluster, settings.repeat, settings.buckets)

    @property
    def is_weighted(self) -> bool:
        """Whether tables have the columns `weight` and `weight_sq`."""
        return self.has_weights or self.prevalence is not None

    @property
    def is_independent(self) -> bool:
        """Whether every row was sampled on its own."""
        return not (self.has_buckets or self.has_repeats)

    @property
    def unit(self) -> Literal["row", "weight", "cluster"]:
        """What limits the number of independent cases in one repeat."""
        return "cluster" if self.cluster else "weight" if self.is_weighted else "row"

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
            "weighted": self.is_weighted and Phrase("front.weighted"),
        }
        return [note for topic in topics or notes if isinstance(note := notes[topic], Phrase)]

    @property
    def sampling_advice(self) -> list[Phrase]:
        """What to add when a reader is told to collect more cases."""
        return [Phrase("verdict.settle.clusters")] if self.cluster else []
