"""The strata of a partly labelled log, as they are found after the sample was drawn."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalframe.counts.clusters import cluster_size
from evalframe.counts.design import Stratum, effective_size
from evalframe.counts.raw import among
from evalframe.tasks.strata.names import AGREE, name_of
from evalframe.tasks.strata.tree import Node, Tree
from evalframe.tasks.tally import Tally

_MOST_NAMED = 3
"""With up to so many models, their answers name a stratum better than whether they agree."""
IS_LABELLED = pl.col("truth").is_not_null()


class PostStrata:
    """The strata of some examples, which are either one model's cells or the joint cells of all."""

    def __init__(self, tally: Tally, examples: pl.DataFrame) -> None:
        settings, design, self._tally = tally.settings, tally.design, tally
        answers = [name for name in examples.columns if name.startswith("prediction")]
        self._keys = [*among(examples, "model").columns, *settings.key_names, *answers]
        mass, n = pl.col(design.mass), pl.col("n")
        table = examples.group_by(self._keys).agg(
            rows=n.sum(),
            labelled=(n * (IS_LABELLED & (mass > 0))).sum(),
            mass=mass.sum(),
            labelled_mass=(mass * IS_LABELLED).sum(),
            squares=pl.col(design.mass_sq).sum(),
        )
        table = table.with_columns((pl.min_horizontal(answers) == pl.max_horizontal(answers)).alias(AGREE))
        others = [key for key in settings.key_names if key not in settings.strata_keys]
        leaves = self._leaves(table, [settings.strata_keys, [AGREE], answers, others])
        numbers = np.empty(table.height, np.int32)
        for at, (leaf, _) in enumerate(leaves):
            numbers[leaf.cells] = at
        table = table.with_columns(stratum=numbers)
        sums = table.group_by("stratum").agg(
            pl.col("rows", "labelled", "mass", "labelled_mass", "squares").sum()
        )
        factor = pl.when(pl.col("labelled") > 0).then(pl.col("mass") / pl.col("labelled_mass")).otherwise(1)
        self._factors = table.select(*self._keys, "stratum").join(
            sums.select("stratum", factor=factor), "stratum"
        )
        size = effective_size(pl.col("mass").cast(pl.Float64), pl.col("squares")).fill_nan(0)
        self.found = [
            Stratum(name_of(tally, values), rows, labelled, known, {})
            for (_, values), (rows, labelled, known) in zip(
                leaves, sums.sort("stratum").select("rows", "labelled", size).iter_rows(), strict=True
            )
        ]
        self.uneven = frozenset().union(*(leaf.uneven for leaf, _ in leaves))

    def _leaves(
        self, table: pl.DataFrame, tiers: Sequence[Sequence[str]]
    ) -> list[tuple[Node, dict[str, list[object]]]]:
        """The leaves of the tree, each with its values in the columns that lead to it."""
        tally, names = self._tally, [*self._keys, AGREE]
        numbers = {name: table[name].rank("dense").fill_null(0).to_numpy().astype(np.intp) for name in names}
        values = {name: [None, *table[name].unique().drop_nulls().sort()] for name in names}
        tree = Tree(
            [{name: numbers[name] for name in tier} for tier in tiers],
            table["rows"].to_numpy().astype(float),
            table["labelled"].to_numpy().astype(float),
            cluster_size(tally.bucketed_cells.filter(IS_LABELLED)),
        )
        roots = [Node(np.arange(table.height))]
        if "model" in table and len(tally.models) > 1:
            own = numbers["model"]
            roots = [
                Node(np.flatnonzero(own == at), values={"model": np.array([at])}) for at in np.unique(own)
            ]

        def described(leaf: Node) -> dict[str, list[object]]:
            own = dict(leaf.values)
            answers = {name: np.unique(numbers[name][leaf.cells]) for name in tiers[2][: _MOST_NAMED + 1]}
            if AGREE in own and sum(map(len, answers.values())) == len(tiers[2]) <= _MOST_NAMED:
                own = {name: each for name, each in own.items() if name != AGREE} | answers
            return {name: [values[name][at] for at in each] for name, each in own.items()}

        return [(leaf, described(leaf)) for root in roots for leaf in tree.leaves(root)]

    def weighed(self, examples: pl.DataFrame) -> pl.DataFrame:
        """Give examples their `stratum`, and divide their weights by its rate of labelling."""
        design, factor = self._tally.design, pl.col("factor")
        return (
            examples.join(self._factors, self._keys, nulls_equal=True, maintain_order="left")
            .with_columns(weight=pl.col(design.mass) * factor, weight_sq=pl.col(design.mass_sq) * factor**2)
            .drop("factor")
        )
