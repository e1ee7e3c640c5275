"""Some steps that a workload cannot skip, each by a plain library call, and with no result.

What these take estimates a lower bound on the workload. A faster way to do a step would lower it.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Prepared
from benchmarks.label_metrics import CELL
from evalframe.rows.buckets import BUCKETS
from evalframe.stats.methods.resampling import DRAWS
from evalframe.utils.parallel import in_parallel


def verdict_by_id(path: Path, with_scores: bool) -> Prepared:
    """Count, compare the models' ids, tick them off, count the joint answers, and sort any scores."""
    log = pl.read_parquet(path).rechunk()
    models = list(log.iter_slices(log.height // log["model"].n_unique()))

    def work():
        log.lazy().group_by(CELL).len().collect()
        first, *others = (each["id"].to_numpy() for each in models)
        list(in_parallel(lambda ids: np.array_equal(first, ids), others))
        np.zeros(len(first), bool)[first] = True
        answers = [each["y_pred"].alias(str(at)) for at, each in enumerate(models)]
        pl.DataFrame([*models[0]["fold", "y_true"], *answers]).lazy().group_by(pl.all()).len().collect()
        for keys in (["fold", "y_true"], ["y_true"]) if with_scores else ():
            # Held-out thresholds need each fold's scores in order, and the one that is recommended needs all.
            for rows in models:
                lists = rows.lazy().group_by(keys).agg("score").collect(engine="in-memory")["score"]
                list(in_parallel(lambda scores: np.sort(scores.to_numpy()), lists))

    return work, lambda _: None


def score_bins(path: Path) -> Prepared:
    """Count, with the log-odds of each score, and search the unused ids for a copy of the first case."""
    log, score = pl.scan_parquet(path), pl.col("score")

    def work():
        log.group_by(CELL).agg(pl.len(), (score / (1 - score)).log().max()).collect()
        log.select("id").filter(pl.col("id") == log.select("id").head(1).collect().item()).collect()

    return work, lambda _: None


def clusters(path: Path) -> Prepared:
    """Count by bucket, with Polars' own hash, which no other engine has."""
    log = pl.scan_parquet(path).with_columns(
        pl.col("model").cast(pl.Categorical), pl.col("user").hash() % BUCKETS
    )
    return lambda: log.group_by(*CELL, "user").len().collect(), lambda _: None


def draws(slices: int, cases: int) -> Prepared:
    """Draw the random numbers of each slice's bootstrap, posterior and permutation test."""
    shares = np.array([0.8, 0.04, 0.04, 0.02, 0.04, 0.02, 0.02, 0.02])

    def of_slice(seed):
        rng = np.random.default_rng(seed)
        rng.multinomial(cases, shares, DRAWS)
        rng.standard_gamma(cases * shares, (DRAWS, len(shares)))
        rng.standard_gamma(0.5, (2, DRAWS, 2))
        rng.binomial((cases * shares[[1, 2, 5, 6]]).astype(int), 0.5, (2 * DRAWS, 4))

    return lambda: list(in_parallel(of_slice, range(slices))), lambda _: None


def command(page: Path | None) -> Prepared:
    """Start Python, import the libraries that a verdict needs, and lay out any finished page."""
    libraries = "polars, pydantic.types, rich.table, scipy.sparse, scipy.special, typer"
    program = f"import gc; gc.disable(); import {libraries}"
    if page:
        program += f"; import weasyprint; weasyprint.HTML({str(page)!r}).write_pdf(pdf_tags=True)"
    line = [sys.executable, "-I", "-c", f"{program}; gc.freeze()"]
    return lambda: subprocess.run(line, check=True, capture_output=True), lambda _: None
