"""A partly labelled log, as its labelled rows with weights that make them stand for all."""

from dataclasses import replace

import numpy as np
import polars as pl

from evalframe.counts import bins
from evalframe.counts.raw import MASSES, add_up, answer_column, score_column, score_columns
from evalframe.tasks.strata.given import answers_by_stratum
from evalframe.tasks.strata.pairing import unpaired_labels
from evalframe.tasks.strata.post_strata import IS_LABELLED, PostStrata
from evalframe.tasks.tally import Tally, is_among


def reweighted(tally: Tally) -> Tally:
    """Find the strata of a tally whose unlabelled rows have a null truth, and weigh its labelled ones.

    A label may be due to any model's answer, so the strata are of paired examples where the log has those.
    """
    joint, keys = tally.joint, tally.settings.keys
    joint = joint if joint is not None and set(keys) <= set(joint.columns) else None
    examples = tally.bucketed_cells if joint is None else add_up(joint.drop(score_columns(joint)))
    strata = PostStrata(tally, examples)
    weighed = strata.weighed(examples)
    cells = weighed if joint is None else add_up(_by_model(tally, weighed))
    if tally.unpredicted:
        cells = cells.with_columns(prediction=pl.when(~is_among(tally.unpredicted)).then("prediction"))
    answers = answers_by_stratum(cells)
    found = tuple(each._replace(answers=answers[at]) for at, each in enumerate(strata.found))
    unlabelled = cells.filter(
        pl.col("stratum").is_in([at for at, each in enumerate(found) if not each.labelled])
    )
    cells = cells.filter(IS_LABELLED)
    joint = None if joint is None else strata.weighed(joint.filter(IS_LABELLED))

    tables = {} if joint is None or not score_columns(joint) else _paired_scores(tally, joint)
    # The other tables know one model's answer alone, so each of its cells gets its mean weight.
    rough = [
        name
        for name in ("scores", "true_ranks", "slice_counts")
        if name not in tables and getattr(tally, name) is not None
    ]
    tables |= {name: _like(tally, getattr(tally, name), cells) for name in rough}
    return replace(
        tally,
        bucketed_cells=cells,
        joint=joint,
        strata=found,
        unweighted=tally,
        unlabelled=unlabelled if unlabelled.height else None,
        score_ranges=None if tally.score_ranges is None else tally.score_ranges.filter(IS_LABELLED),
        ranked={},
        doubts=unpaired_labels(tally, None if joint is None else examples, strata.uneven, rough),
        **tables,  # type: ignore[arg-type]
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
    keys = ["model", *(key for key in tally.settings.key_names if key in table), "truth", "answer"]
    stratum = pl.col("stratum")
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
    rows = table.filter(IS_LABELLED)
    rows = (
        (bins.flatten(rows) if is_nested else rows)
        .with_columns(answer)
        .join(factors.fill_nan(0), keys, nulls_equal=True)
    )
    rows = rows.with_columns(
        weight=pl.col(design.mass) * pl.col("factor"), weight_sq=pl.col(design.mass_sq) * pl.col("factor_sq")
    ).drop("answer", "factor", "factor_sq")
    return bins.nest(rows) if is_nested else rows
