"""The doubt that a row's label is due to an answer that its own stratum does not show."""

from collections.abc import Collection

import polars as pl

from evalframe.doubts import Doubt
from evalframe.errors import argument
from evalframe.tasks.strata.names import AGREE
from evalframe.tasks.tally import Tally

_FEW_ABSENT = 0.01


def unpaired_labels(
    tally: Tally, joint: pl.DataFrame | None, uneven: Collection[str], rough: Collection[str]
) -> tuple[Doubt, ...]:
    """Raise it if labels follow the `uneven` columns, and some counts are not paired with those.

    `joint` has the examples that the strata were made of, if they were paired. `rough` names the tables that
    were weighted by one model's answers alone.
    """
    answers = [name for name in uneven if name not in tally.settings.key_names]
    is_alone = len(tally.models) < 2
    fix = f"Add a column that says why each row was labelled, and name it with {argument('strata')}."
    if uneven and joint is None and tally.joint is not None:
        roles = ", ".join(map(argument, ("fold", "by", "strata")))
        problem = f"they differ for one case in a column of {roles}. Leave that column out."
    elif not answers:
        return ()
    elif tally.design.has_repeats:
        problem = f"each repeat is counted on its own, so one's answer may have chosen another's label. {fix}"
    elif is_alone:
        return ()
    elif joint is None and tally.raw.pairs_dropped:
        problem = f"the log is too large to pair them. {fix}"
    elif joint is None:
        problem = f"their rows are not paired. If they share their cases, pair them with {argument('id')}."
    elif _are_partly_absent(joint, answers):
        problem = f"the log lacks some cases of a model whose answers did so. {fix}"
    elif rough:
        cause = (
            f"the slices of {argument('explore')}"
            if "slice_counts" in rough
            else "binned or very many scores"
        )
        problem = f"{cause} are counted for one model at a time. {fix}"
    else:
        return ()
    refusal = f"Which rows have a truth depends on what the models answered, and {problem}"
    return (Doubt("unpaired_labels", tally.models, refusal),)


def _are_partly_absent(joint: pl.DataFrame, uneven: Collection[str]) -> bool:
    """Whether one of these answers is unknown for many cases, though the models share others."""
    every, n = [name for name in joint.columns if name.startswith("prediction")], pl.col("n")
    is_shared = pl.sum_horizontal(pl.col(every).is_not_null()) > 1
    absent = (n.filter(pl.col(name).is_null()).sum() for name in (every if AGREE in uneven else uneven))
    shares = joint.select(
        absent=pl.max_horizontal(absent) / n.sum(), shared=n.filter(is_shared).sum() / n.sum()
    )
    return bool(min(shares.row(0)) > _FEW_ABSENT)
