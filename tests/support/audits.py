"""Partly labelled logs, and the weights that their labelled rows should get."""

import numpy as np
import polars as pl


def fully_labelled(rows=6000, seed=0):
    """Two models with scores, on cases of which a tenth are positive."""
    rng = np.random.default_rng(seed)
    truth = rng.binomial(1, 0.1, rows)
    scores = {
        f"p_{name}": 1 / (1 + np.exp(2.5 - gap * truth - rng.normal(size=rows)))
        for name, gap in (("old", 2.5), ("new", 3.5))
    }
    answers = {name: (scores[f"p_{name}"] >= 0.5).astype(int) for name in ("old", "new")}
    others = {"region": rng.choice(["east", "west"], rows), "chance": rng.random(rows)}
    return pl.DataFrame({"id": np.arange(rows), "y_true": truth, **answers, **scores, **others})


def queue(audit=0.1, **options):
    """Reviewers saw the old model's flags, and a share of the rest."""
    is_seen = (pl.col("old") == 1) | (pl.col("chance") < audit)
    return fully_labelled(**options).with_columns(pl.when(is_seen).then("y_true")).drop("chance")


def weighted(log, *strata):
    """The labelled rows, each with the rows of its stratum over the labelled ones."""
    return log.with_columns(w=(pl.len() / pl.col("y_true").count()).over(strata)).drop_nulls("y_true")


def long(log):
    shared = log.drop("old", "new", "p_old", "p_new")
    return pl.concat(
        shared.with_columns(model=pl.lit(name), y_pred=log[name], p=log[f"p_{name}"])
        for name in ("new", "old")
    )
