"""The tally as it would be if some models used their held-out cut-offs."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from evalframe.counting.raw import MASSES, answer_column, score_column
from evalframe.counting.tally import Tally
from evalframe.inference.cutoffs import Cutoff
from evalframe.metrics.ranking import rankings
from evalframe.metrics.tables import fold_keys


def can_retune(tally: Tally) -> bool:
    """A cut-off decides between two classes."""
    code = tally.positive_code
    return code is not None and code >= 0 and code in tally.scored and len(tally.classes) == 2


def retuned(tally: Tally, cutoffs: Mapping[str, Cutoff]) -> Tally:
    """The result keeps folds and repeats, but no slices."""
    if not cutoffs:
        return tally
    assert tally.positive_code is not None
    yes, no = tally.positive_code, 1 - tally.positive_code
    keys, masses = fold_keys(tally), [name for name in MASSES if name in tally.cells.columns]
    extra = ["repeat"] * (tally.settings.repeat and not keys)
    rows = []
    for group, by_class in rankings(tally, ["model", *keys, *extra]):
        if group[0] in cutoffs:
            cut, ranking = cutoffs[group[0]].by_fold[group[1 : 1 + len(keys)]], by_class[yes]
            for truth, side in ((yes, ranking.positives), (no, ranking.negatives)):
                for prediction, chosen in ((yes, side.scores >= cut), (no, side.scores < cut)):
                    rows.append(
                        (
                            *group,
                            truth,
                            prediction,
                            *(side.column(name)[chosen].sum().item() for name in masses),
                        )
                    )
    kept = tally.cells.select("model", *keys, *extra, "truth", "prediction", *masses)
    moved = pl.DataFrame(rows, kept.schema, orient="row").filter(pl.col("n") > 0)
    cells = pl.concat([kept.filter(~pl.col("model").cast(pl.String).is_in(list(cutoffs))), moved])
    return replace(
        tally, cells=cells, joint=_joint(tally, cutoffs), unpredicted=tally.unpredicted - cutoffs.keys()
    )


def _joint(tally: Tally, cutoffs: Mapping[str, Cutoff]) -> pl.DataFrame | None:
    joint, keys = tally.joint, fold_keys(tally)
    assert tally.positive_code is not None
    for model, cutoff in cutoffs.items() if joint is not None else ():
        assert joint is not None
        answer, score = answer_column(model), score_column(model, tally.scored.index(tally.positive_code))
        if not {score, *keys} <= set(joint.columns):
            # Without its scores and folds, this model's new answers cannot be paired.
            joint = joint.drop(answer, strict=False)
            continue
        schema = pl.Schema({**joint.select(keys).schema, "cut": pl.Float64()})
        cuts = pl.DataFrame([(*fold, cut) for fold, cut in cutoff.by_fold.items()], schema, orient="row")
        joined = (
            joint.join(cuts, on=keys, how="left", nulls_equal=True)
            if keys
            else joint.with_columns(cut=cuts.item())
        )
        flagged = (
            pl.when(pl.col(score) >= pl.col("cut"))
            .then(tally.positive_code)
            .otherwise(1 - tally.positive_code)
        )
        joint = joined.with_columns(pl.when(pl.col(answer).is_not_null()).then(flagged).alias(answer)).drop(
            "cut"
        )
    return joint
