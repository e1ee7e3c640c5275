"""Work that has no peer to race: intervals, pairing, refusals, reports and jobs."""

import compileall
import shutil
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from benchmarks import data
from benchmarks.harness import Prepared

SCIPY_RESAMPLES = 10
"""scipy is timed on this many resamples, and scaled up to as many as evalframe draws."""


def _nothing(_: object) -> float:
    return 0


def importing(module: str) -> Prepared:
    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(data.FOLDER.parent.parent / "evalframe", quiet=1)
    return lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True), _nothing


def interval(path: Path) -> Prepared:
    from evalframe import evaluate

    log = pl.read_parquet(path)
    return lambda: evaluate(log).intervals(metrics="macro_f1"), lambda table: table["estimate"].item()


def scipy_bootstrap(path: Path) -> Prepared:
    from scipy.stats import bootstrap
    from sklearn.metrics import f1_score

    labels = tuple(pl.read_parquet(path, columns=["y_true", "y_pred"]).to_numpy().T)
    options = {"paired": True, "vectorized": False, "method": "percentile", "n_resamples": SCIPY_RESAMPLES}

    def macro_f1(truth, prediction):
        return f1_score(truth, prediction, average="macro")

    return lambda: bootstrap(labels, macro_f1, **options), lambda _: macro_f1(*labels)


def all_intervals(path: Path) -> Prepared:
    from evalframe import evaluate

    return lambda: [evaluate(path).intervals(per_class=each) for each in (False, True)], _nothing


def pairing(path: Path, score: str | None = None) -> Prepared:
    from evalframe import evaluate

    metric = "roc_auc" if score else "macro_f1"
    return lambda: evaluate(path, id="id", score=score).compare(metrics=metric), _nothing


def verdict(path: Path, **options: str | None) -> Prepared:
    from evalframe import evaluate

    def work():
        evaluation = evaluate(path, **options)
        evaluation.verdict()
        return evaluation

    return work, lambda evaluation: evaluation.summary()["macro_f1"].sum()


def verdict_by_id(path: Path, score: str | None) -> Prepared:
    from evalframe import evaluate

    log = pl.read_parquet(path).drop([] if score else "score")
    return lambda: evaluate(log, id="id", score=score).verdict(), lambda _: None


def audit(path: Path, engine: str = "polars") -> Prepared:
    from benchmarks.score_metrics import in_spark
    from evalframe import plan_audit

    log: object = path
    if engine == "duckdb":
        import duckdb

        log = duckdb.read_parquet(f"{path}/*.parquet")
    elif engine == "spark":
        log = in_spark(path)
    return lambda: plan_audit(log, 1000, score="score", model=None), lambda todo: todo["weight"].sum()


def leaderboard(models: int, cases: int = 10_000) -> Prepared:
    import numpy as np

    from evalframe import evaluate

    rng = np.random.default_rng(0)
    truth = rng.binomial(1, 0.2, cases)
    answers = {f"m{at}": truth ^ (rng.random(cases) > 0.85 - 0.05 * at / models) for at in range(models)}
    log = pl.DataFrame(answers | {"y_true": truth})
    return lambda: evaluate(log, prediction=list(answers)).leaderboard(), _nothing


def refusal(path: Path) -> Prepared:
    from evalframe import InputError, evaluate

    def work():
        try:
            evaluate(path)
        except InputError as error:
            return error
        raise AssertionError("The log was accepted.")

    return work, _nothing


def pdf(classes: int, with_scores: bool) -> Prepared:
    from evalframe import evaluate

    log, score = pl.read_parquet(data.labels(50_000, classes)), None
    if with_scores:
        score = {label: f"p{label}" for label in range(classes)}
        noise = {label: pl.int_range(pl.len()).hash(label) / 2**65 for label in score}
        odds = {name: (pl.col("y_pred") == at) / 2 + noise[at] for at, name in score.items()}
        log = log.with_columns(
            (own / pl.sum_horizontal(*odds.values())).alias(name) for name, own in odds.items()
        )
    return lambda: evaluate(log, score=score).report().to_pdf(), _nothing


def night(number: int) -> Prepared:
    """A whole `evalframe run` on one new file of 100,000 rows, with every earlier night in its ledger."""
    from evalframe import run_job

    folder, first = data.FOLDER / f"job-{number}-{Path.cwd().name}", date(2025, 1, 1)
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "logs").mkdir(parents=True)
    (job := folder / "job.toml").write_text(
        'version = 1\nname = "bench"\ninput = { data = "logs/{date}.parquet" }\n'
        'period = { column = "date" }\ngate = [{ metric = "recall", max_drop = 0.05 }]'
    )
    log = pl.read_parquet(data.labels(100_000 + number, classes=2, models=1)).drop("fold")
    for at in range(number):
        log.slice(at, 100_000).write_parquet(folder / "logs" / f"{first + timedelta(at)}.parquet")
    # Each run catches up on the nights since the last.
    for at in [*range(60, number - 1, 60), number - 1]:
        run_job(job, as_of=first + timedelta(at))
    ledger = folder / "out" / "ledger.sqlite"
    before = ledger.read_bytes()

    def work():
        ledger.write_bytes(before)
        command = [sys.executable, "-m", "evalframe", "run", job, "--as-of", str(first + timedelta(number))]
        subprocess.run(command, check=True, capture_output=True)

    return work, _nothing
