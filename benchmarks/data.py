"""Seeded logs, written once to build/bench."""

from inspect import signature
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(__file__).parent.parent / "build" / "bench"


def labels(
    rows: int, classes: int = 10, models: int = 4, folds: int = 5, text: bool = False, suffix: str = "parquet"
) -> Path:
    """Shuffled rows, 80% of them right; a class is as common as one over its rank."""
    path = FOLDER / f"labels-{rows}-{classes}-{models}-{folds}-{text}.{suffix}"
    if not path.exists():
        rng, shares = np.random.default_rng(0), 1 / np.arange(1, classes + 1)
        truth, guess = rng.choice(classes, (2, rows), p=shares / shares.sum())
        log = pl.DataFrame(
            {
                "model": pl.Series([f"model_{at}" for at in range(models)]).gather(
                    rng.integers(0, models, rows)
                ),
                "fold": rng.integers(0, folds, rows),
                "y_true": truth,
                "y_pred": np.where(rng.random(rows) < 0.8, truth, guess),
            }
        )
        _write(_named(log, text), path)
    return path


def _named(log: pl.DataFrame, text: bool) -> pl.DataFrame:
    return log.with_columns(pl.format("class_{}", name).alias(name) for name in ("y_true", "y_pred") if text)


def scores(rows: int) -> Path:
    """Four models on the same examples, in five folds; a tenth are positive."""
    path = FOLDER / f"scores-{rows}.parquet"
    if not path.exists():
        rng = np.random.default_rng(0)
        example, model = np.divmod(rng.permutation(rows), 4)
        truth = (rng.random(rows // 4) < 0.1).astype(np.int64)[example]
        score = 1 / (1 + np.exp(2 - (1.5 + model / 4) * truth - rng.normal(size=rows)))
        names = pl.Series([f"model_{at}" for at in range(4)]).gather(model)
        log = {"model": names, "fold": example % 5, "id": example, "y_true": truth, "score": score}
        _write(pl.DataFrame(log | {"y_pred": (score >= 0.5).astype(np.int64)}), path)
    return path


def sweep(models: int, cases: int) -> Path:
    """Models of rising skill on the same examples, in five folds and a store for every 200."""
    path = FOLDER / f"sweep-{models}-{cases}.parquet"
    if not path.exists():
        rng = np.random.default_rng(0)
        model, example = np.divmod(np.arange(models * cases), cases)
        truth = (rng.random(cases) < 0.1).astype(np.int64)[example]
        score = 1 / (1 + np.exp(2 - (1.5 + model / models) * truth - rng.normal(size=len(model))))
        log = pl.DataFrame({"model": model, "fold": example % 5, "id": example, "store": example // 200})
        log = log.with_columns(model=pl.format("model_{}", "model"), y_true=truth, score=score)
        _write(log.with_columns(y_pred=(pl.col("score") >= 0.5).cast(pl.Int64)), path)
    return path


def partly_labelled(rows: int) -> Path:
    """`scores`, with the truth of one example in a hundred."""
    path = FOLDER / f"partly-labelled-{rows}.parquet"
    if not path.exists():
        is_known = pl.col("id").hash() % 100 == 0
        _write(pl.read_parquet(scores(rows)).with_columns(pl.when(is_known).then("y_true")), path)
    return path


def paired(rows: int, is_shuffled: bool, text: bool) -> Path:
    """`scores`, shuffled or a model at a time. Each model then lists the ids in one order, not sorted."""
    path = FOLDER / f"paired-{rows}-{is_shuffled}-{text}.parquet"
    if not path.exists():
        log = pl.read_parquet(scores(rows))
        log = log if is_shuffled else log.sort("model", pl.col("id").hash())
        _write(log.with_columns(id=pl.format("example-{}", "id")) if text else log, path)
    return path


def with_clusters(source: Path, clusters: int, text: bool) -> Path:
    """Adds a `user`, whose rows lie all over the log. An example keeps one user."""
    path = FOLDER / f"{source.stem}-users-{clusters}-{text}.parquet"
    if not path.exists():
        log = pl.read_parquet(source)
        example = pl.col("id") if "id" in log.columns else pl.int_range(pl.len())
        user = (example.hash() % clusters).cast(pl.Int64)
        _write(log.with_columns(user=pl.format("user-{}", user) if text else user), path)
    return path


def with_times(source: Path, text: bool) -> Path:
    """Adds a `ts` in one of 60 days, in no order."""
    path = FOLDER / f"{source.stem}-times-{text}.parquet"
    if not path.exists():
        log = pl.read_parquet(source)
        seconds = np.random.default_rng(0).integers(0, 60 * 86_400, log.height)
        times = pl.Series(np.datetime64("2026-01-01", "us") + seconds.astype("m8[s]"))
        _write(log.with_columns(ts=times.cast(pl.String) if text else times), path)
    return path


def late_truth(rows: int, truths: int) -> tuple[Path, Path]:
    """One model's shuffled predictions, and the truth of some of them."""
    paths = FOLDER / f"late-{rows}.parquet", FOLDER / f"late-{rows}-truth-{truths}.parquet"
    if not paths[1].exists():
        rng = np.random.default_rng(0)
        _write(
            pl.DataFrame(
                {"txn": np.random.default_rng(1).permutation(rows), "y_pred": rng.binomial(1, 0.1, rows)}
            ),
            paths[0],
        )
        _write(
            pl.DataFrame(
                {"txn": rng.choice(rows, truths, replace=False), "y_true": rng.binomial(1, 0.9, truths)}
            ),
            paths[1],
        )
    return paths


def with_traits(rows: int) -> Path:
    """Ten columns to explore, and one weak pair of values."""
    path = FOLDER / f"traits-{rows}.parquet"
    if not path.exists():
        # The simulations import scikit-learn and pandas, which would count in every contender's peak.
        from benchmarks.simulations import slices

        rng = np.random.default_rng(0)
        _write(slices.answered(rng, slices.traits(rng, rows), slices.PLANTED), path)
    return path


def tags(cases: int, labels: int, as_lists: bool) -> Path:
    """Up to four tags a case, a fifth of them wrong. A label is as common as one over its rank."""
    path = FOLDER / f"tags-{cases}-{labels}-{as_lists}.parquet"
    if not path.exists():
        rng, shares = np.random.default_rng(0), 1 / np.arange(1, labels + 1)
        truth, guess = rng.choice(labels, (2, cases, 4), p=shares / shares.sum())
        is_given, log = rng.random((cases, 4)) < 0.6, {}
        for role, side in (
            ("truth", truth),
            ("prediction", np.where(rng.random((cases, 4)) < 0.8, truth, guess)),
        ):
            side = np.where(is_given, side, -1)
            if as_lists:
                names = pl.format("label_{}", pl.element().filter(pl.element() >= 0))
                log[{"truth": "y_true"}.get(role, "y_pred")] = pl.Series(side).arr.to_list().list.eval(names)
            else:
                log |= {f"{role}_{at}": (side == at).any(axis=1).astype(np.int8) for at in range(labels)}
        _write(pl.DataFrame(log), path)
    return path


def wide_csv(columns: int) -> Path:
    path = FOLDER / f"wide-{columns}.csv"
    if not path.exists():
        cells = np.random.default_rng(0).integers(0, 2, (2000, columns))
        _write(pl.DataFrame(cells, ["y_true", "y_pred", *(f"x{at}" for at in range(columns - 2))]), path)
    return path


def copies(source: Path, count: int) -> Path:
    """A folder of links to one file: many rows on little disk."""
    folder = FOLDER / f"{source.stem}-times-{count}"
    folder.mkdir(exist_ok=True)
    for at in range(count):
        if not (link := folder / f"{at}{source.suffix}").exists():
            link.hardlink_to(source)
    return folder


def allowing_copies(path: Path) -> dict[str, str]:
    """The argument that lets a folder of copies be counted, in a commit that asks for one."""
    from evalframe import evaluate

    return {"allow": "repeated_cases"} if path.is_dir() and "allow" in signature(evaluate).parameters else {}


def ids_as_truth(rows: int) -> Path:
    path = FOLDER / f"ids-{rows}.parquet"
    if not path.exists():
        _write(pl.select(y_true=pl.int_range(rows), y_pred=0), path)
    return path


def _write(log: pl.DataFrame, path: Path) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    getattr(log, f"write_{path.suffix[1:]}")(draft)
    draft.rename(path)
