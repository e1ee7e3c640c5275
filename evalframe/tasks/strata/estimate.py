"""A partly labelled log, as its labelled rows with weights that make them stand for all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evalframe.counts import bins
from evalframe.counts.clusters import cluster_size
from evalframe.counts.design import Stratum, effective_size
from evalframe.counts.raw import MASSES, add_up, among, answer_column, score_column, score_columns
from evalframe.tasks.strata.given import answers_by_stratum
from evalframe.tasks.strata.names import AGREE, name_of
from evalframe.tasks.strata.pairing import unpaired_labels
from evalframe.tasks.strata.tree import Node, Tree
from evalframe.tasks.tally import Tally, is_among

_MOST_NAMED = 3
"""With up to so many models, their answers name a stratum better than whether they agree."""
_IS_LABELLED = pl.col("truth").is_not_null()


def reweighted(tally: Tally) -> Tally:
    """Find the strata of a tally whose unlabelled rows have a null truth, and weigh its labelled ones.

    A label may be due to any model's answer, so the strata are of paired examples where the log has those.
    """
    joint, keys = tally.joint, tally.settings.keys
    joint = joint if joint is not None and set(keys) <= set(joint.columns) else None
    examples = tally.bucketed_cells if joint is None else add_up(joint.drop(score_columns(joint)))
    strata = _Strata(tally, examples)
    weighed = strata.weighed(examples)
    cells = weighed if joint is None else add_up(_by_model(tally, weighed))
    if tally.unpredicted:
        cells = cells.with_columns(prediction=pl.when(~is_among(tally.unpredicted)).then("prediction"))
    answers = answers_by_stratum(cells)
    found = tuple(each._replace(answers=answers[at]) for at, each in enumerate(strata.found))
    unlabelled = cells.filter(
        pl.col("stratum").is_in([at for at, each in enumerate(found) if not each.labelled])
    )
    cells, joint = (
        cells.filter(_IS_LABELLED),
        None if joint is None else strata.weighed(joint.filter(_IS_LABELLED)),
    )

    # These tables know one model's answer alone, so each of its cells gets its mean weight.
    rough = {
        name: table
        for name in ("scores", "true_ranks", "slice_counts")
        if (table := getattr(tally, name)) is not None
    }
    tables = {} if joint is None or not score_columns(joint) else _paired_scores(tally, joint)
    rough = {name: table for name, table in rough.items() if name not in tables}
    tables |= {name: _like(tally, table, cells) for name, table in rough.items()}
    return replace(
        tally,
        bucketed_cells=cells,
        joint=joint,
        strata=found,
        unweighted=tally,
        unlabelled=unlabelled if unlabelled.height else None,
        score_ranges=None if tally.score_ranges is None else tally.score_ranges.filter(_IS_LABELLED),
        ranked={},
        doubts=unpaired_labels(tally, None if joint is None else examples, strata.uneven, rough),
        **tables,  # type: ignore[arg-type]
    )


class _Strata:
    """The strata of some examples, which are either one model's cells or the joint cells of all."""

    def __init__(self, tally: Tally, examples: pl.DataFrame) -> None:
        settings, design, self._tally = tally.settings, tally.design, tally
        answers = [name for name in examples.columns if name.startswith("prediction")]
        self._keys = [*among(examples, "model").columns, *settings.key_names, *answers]
        mass, n = pl.col(design.mass), pl.col("n")
        table = examples.group_by(self._keys).agg(
            rows=n.sum(),
            labelled=(n * (_IS_LABELLED & (mass > 0))).sum(),
            mass=mass.sum(),
            labelled_mass=(mass * _IS_LABELLED).sum(),
            squares=pl.col(design.mass_sq).sum(),
        )
        table = table.with_columns((pl.min_horizontal(answers) == pl.max_horizontal(answers)).alias(AGREE))
        leaves = self._leaves(table, [settings.strata_keys, [AGREE], answers, settings.slice_keys])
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
        tally, names = (
            self._tally,
            [*among(table, "model").columns, *(name for tier in tiers for name in tier)],
        )
        numbers = {name: table[name].rank("dense").fill_null(0).to_numpy().astype(np.intp) for name in names}
        values = {name: [None, *table[name].unique().drop_nulls().sort()] for name in names}
        tree = Tree(
            [{name: numbers[name] for name in tier} for tier in tiers],
            table["rows"].to_numpy().astype(float),
            table["labelled"].to_numpy().astype(float),
            cluster_size(tally.bucketed_cells.filter(_IS_LABELLED)),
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


def _by_model(tally: Tally, joint: pl.DataFrame, scored: int | None = None) -> pl.DataFrame:
    """Stack each model's side of the joint table, with one of its scores if asked."""
    shared = joint.select(*tally.settings.keys, "stratum", "truth", *MASSES)

    def side(model: str) -> pl.DataFrame:
        own: dict[str, pl.Expr | pl.Series] = {
            "model": pl.lit(model, pl.Enum(tally.models)),
            "prediction": joint[answer_column(model)],
        }
        own |= {} if scored is None else {"score": joint[score_column(model, scored)]}
        return shared.with_columns(**own).drop_nulls("prediction")

    return pl.concat(map(side, tally.models))


def _paired_scores(tally: Tally, joint: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Remake the tables of scores from the joint table, in which each score has its own example's weight."""
    sides = [
        _by_model(tally, joint, at).with_columns(scored=pl.lit(code, pl.Int32))
        for at, code in enumerate(tally.scored)
    ]
    tables = {"scores": bins.nest(pl.concat(sides))}
    if tally.true_ranks is not None:
        scores = np.column_stack([side["score"] for side in sides])
        own = scores[np.equal.outer(sides[0]["truth"].to_numpy(), tally.scored)][:, None]
        above, tied = (scores > own).sum(axis=1), (scores == own).sum(axis=1)
        tables["true_ranks"] = bins.nest(
            sides[0].with_columns(score=above.astype(float), scored=-tied.astype(np.int32))
        )
    return tables


def _like(tally: Tally, table: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """Weigh the labelled rows of another table so that each of its cells adds up as it does in `cells`."""
    design, is_nested = tally.design, "score" in table
    # Scores keep the answers of a provisional cut, which the cells of a model without one have lost.
    answer = pl.when(~is_among(tally.unpredicted)).then("prediction").alias("answer")
    keys, stratum = ["model", *tally.settings.key_names, "truth", "answer"], pl.col("stratum")
    before = (
        tally.cells.with_columns(answer)
        .group_by(keys)
        .agg(mass=pl.col(design.mass).sum(), squares=pl.col(design.mass_sq).sum())
    )
    after = (
        cells.with_columns(answer)
        .group_by(keys)
        .agg(
            pl.col("weight", "weight_sq").sum(),
            stratum=pl.when(stratum.n_unique() == 1).then(stratum.first()),
        )
    )
    factors = before.join(after, keys, nulls_equal=True).select(
        *keys,
        "stratum",
        factor=pl.col("weight") / pl.col("mass"),
        factor_sq=pl.col("weight_sq") / pl.col("squares"),
    )
    rows = table.filter(_IS_LABELLED)
    rows = (
        (bins.flatten(rows) if is_nested else rows)
        .with_columns(answer)
        .join(factors.fill_nan(0), keys, nulls_equal=True)
    )
    rows = rows.with_columns(
        weight=pl.col(design.mass) * pl.col("factor"), weight_sq=pl.col(design.mass_sq) * pl.col("factor_sq")
    ).drop("answer", "factor", "factor_sq")
    return bins.nest(rows) if is_nested else rows
