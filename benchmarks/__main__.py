"""Every workload beside its peers, as Markdown. Name some to run only those."""

import argparse
import os
import platform
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    baseline,
    data,
    desk,
    floors,
    label_metrics,
    pairs,
    product,
    releases,
    score_metrics,
    slices,
    sources,
    tags,
)
from benchmarks.harness import Prepared, race
from benchmarks.rows import Row, against, flat, floor, memory
from evalframe.stats.methods.resampling import DRAWS
from tests.support.databases import running_postgres

M = 1_000_000
LIBRARIES = ("polars_ds", "rapidstats", "polarbearings", "pycm", "scikit_learn")
WORKLOADS: dict[str, Callable[[], Iterator[Row]]] = {}


def workload(function: Callable[[], Iterator[Row]]) -> Callable[[], Iterator[Row]]:
    WORKLOADS[function.__name__] = function
    return function


def label_race(work: str, path: Path, in_memory: bool, **targets: dict[str, float]) -> Iterator[Row]:
    names = ["evalframe", *targets]
    results = race({name: partial(getattr(label_metrics, name), path, in_memory) for name in names})
    for name, target in targets.items():
        yield against(work, results["evalframe"], name, results[name], **target)
        work = ""


def since(
    commit: str,
    work: str,
    at_most: float,
    prepare: Callable[..., Prepared],
    *given: object,
    least: Callable[[], Prepared] | None = None,
) -> Iterator[Row]:
    contenders = {each: partial(prepare, releases.python_of(each), *given) for each in (None, commit)}
    results = race(contenders | ({"floor": least} if least else {}))
    yield against(work, results[None], f"commit {commit}", results[commit], at_most=at_most)
    if least:
        yield floor(results["floor"], results[commit])


@workload
def in_memory() -> Iterator[Row]:
    libraries = {name: {"faster": 40 if name == "scikit_learn" else 8} for name in LIBRARIES}
    close = {"bare_count": {"at_most": 1.1}, "duckdb": {}}
    yield from label_race("10M rows in memory", data.labels(10 * M), True, **close, **libraries)
    yield from label_race("The same, text labels", data.labels(10 * M, text=True), True, **close)


@workload
def parquet() -> Iterator[Row]:
    targets = {"bare_count": {"at_most": 0.55}, "duckdb": {"at_most": 1}}
    yield from label_race(
        "10M rows from Parquet, text labels", data.labels(10 * M, text=True), False, **targets
    )


@workload
def csv() -> Iterator[Row]:
    path = data.labels(10 * M, text=True, suffix="csv")
    yield from label_race("10M rows from CSV", path, False, bare_count={"at_most": 1.4}, duckdb={})
    sizes = {rows: data.labels(rows * M, text=True, suffix="csv") for rows in (10, 40)}
    results = race(
        {rows: partial(label_metrics.evalframe, path) for rows, path in sizes.items()}, agree=False
    )
    yield flat("40M rows from CSV", results[40], "10M rows", results[10])


@workload
def crowded() -> Iterator[Row]:
    targets = {"bare_count": {"at_most": 1.1}, "duckdb": {"at_most": 1}}
    yield from label_race("10M rows, 10,000 groups", data.labels(10 * M, folds=2500), True, **targets)
    yield from label_race("5M rows, 10,000 classes", data.labels(5 * M, 10_000, 1, 1), True, **targets)


@workload
def files() -> Iterator[Row]:
    folder = data.copies(data.labels(1000, text=True), 10_000)
    yield from label_race("10,000 Parquet files of 1,000 rows", folder, False, bare_count={}, duckdb={})


@workload
def small() -> Iterator[Row]:
    targets = {"scikit_learn": {"faster": 40}, "pycm": {}, "bare_count": {}, "duckdb": {}}
    yield from label_race("1,000 rows in 20 groups", data.labels(1000), True, **targets)
    results = race({name: partial(product.importing, name) for name in ("evalframe", "polars")})
    yield against(
        "`import evalframe`", results["evalframe"], "`import polars`", results["polars"], at_most=1.3
    )


@workload
def scores() -> Iterator[Row]:
    targets = {"polars_ds": 4, "rapidstats": 0, "polarbearings": 0, "scikit_learn": 8}
    path, work = data.scores(10 * M), "ROC AUC and average precision, 10M scores"
    results = race({name: partial(getattr(score_metrics, name), path) for name in ("evalframe", *targets)})
    for at, (name, faster) in enumerate(targets.items()):
        yield against(work * (not at), results["evalframe"], name, results[name], faster=faster)
    yield memory("", results["evalframe"], 500, whole=False)


@workload
def score_bins() -> Iterator[Row]:
    path = data.scores(10 * M)
    contenders = {
        "ours": score_metrics.on_a_grid,
        "bare": label_metrics.bare_count,
        "floor": floors.score_bins,
    }
    results = race({name: partial(prepare, path) for name, prepare in contenders.items()}, agree=False)
    yield against(
        "`score_bins`, 10M rows from Parquet", results["ours"], "bare_count", results["bare"], at_most=2.5
    )
    yield floor(results["floor"], results["bare"])
    results = race(
        {
            "bins": partial(score_metrics.on_spark, path, score="score", score_bins=True),
            "labels": partial(score_metrics.on_spark, path),
            "bare": partial(score_metrics.bare_bins_on_spark, path),
        }
    )
    yield against("The same on Spark", results["bins"], "labels on Spark", results["labels"], at_most=3)
    yield against("", results["bins"], "Spark's bare count by bin", results["bare"])


@workload
def pairing() -> Iterator[Row]:
    for work, is_shuffled, is_text, targets in (
        ("Pairing 4 models on 2.5M ids, in one order", False, False, {"bare_count": 4, "duckdb": 1}),
        ("The same, text ids", False, True, {"duckdb": 1}),
        ("The same, rows shuffled, integer ids", True, False, {"duckdb": 1}),
        ("The same, rows shuffled, text ids", True, True, {"duckdb": 1.5}),
    ):
        path = data.paired(10 * M, is_shuffled, is_text)
        results = race({name: partial(getattr(pairs, name), path) for name in ("evalframe", *targets)})
        for at, (name, at_most) in enumerate(targets.items()):
            rival = "DuckDB's pairing" if name == "duckdb" else name
            yield against(work * (not at), results["evalframe"], rival, results[name], at_most=at_most)
    paths = {rows: data.scores(rows * M) for rows in (100, 10)}
    results = race({rows: partial(pairs.evalframe, path, False) for rows, path in paths.items()}, agree=False)
    yield against(
        "Pairing 100M shuffled rows from Parquet", results[100], "10M rows", results[10], at_most=12
    )
    yield memory("", results[100], 2048)


@workload
def to_pdf() -> Iterator[Row]:
    log = data.scores(10 * M)
    work = "10M scores with ids, from Parquet to a PDF"
    yield from since(releases.FIRST, work, 1 / 3, releases.to_pdf, log, "id")
    yield from since(releases.FIRST, "The same, without ids", 2 / 3, releases.to_pdf, log, None)


@workload
def verdicts() -> Iterator[Row]:
    path = data.paired(10 * M, False, False)
    contenders = {each: partial(product.verdict_by_id, path, each) for each in (None, "score")}
    contenders |= {("floor", each): partial(floors.verdict_by_id, path, bool(each)) for each in contenders}
    results = race(contenders | {"bare": partial(pairs.bare_count, path)}, agree=False)
    for work, score, at_most in (
        ("Labels and 2.5M ids of 4 models, to a verdict", None, 2.5),
        ("The same, with scores", "score", 10),
    ):
        yield against(work, results[score], "bare_count", results["bare"], at_most)
        yield floor(results["floor", score], results["bare"])


@workload
def decisions() -> Iterator[Row]:
    for work, at_most, prepare, log in (
        (
            "`compare` of 4 models on 2.5M ids, with scores",
            0.3,
            releases.compare,
            data.paired(10 * M, False, False),
        ),
        (
            "100 models with scores on 10,000 ids, to a verdict",
            0.5,
            releases.verdict,
            data.sweep(100, 10_000),
        ),
    ):
        yield from since(releases.LATEST, work, at_most, prepare, log)
    work, least = "`check` with 1,000 slices", partial(floors.draws, 1000, 200)
    yield from since(releases.LATEST, work, 0.1, releases.check, data.sweep(2, 200_000), least=least)


@workload
def commands() -> Iterator[Row]:
    demo = "report reports/caravan.csv --positive buyer --score score_buyer --id id --miss-cost 10"
    work = "The demo's report, from the command line to a PDF"
    arguments = *demo.split(), "-o", data.FOLDER / "demo.pdf"
    least = partial(floors.command, releases.PROJECT / "reports" / "report.html")
    yield from since(releases.LATEST, work, 0.55, releases.command, *arguments, least=least)
    summary = partial(releases.command, releases.python_of(None), "summary", data.labels(5000, suffix="csv"))
    results = race(
        {
            "ours": summary,
            "polars": partial(product.importing, "polars"),
            "floor": partial(floors.command, None),
        }
    )
    yield against(
        "`evalframe summary` on 5,000 rows", results["ours"], "`import polars`", results["polars"], 3
    )
    yield floor(results["floor"], results["polars"])


@workload
def billion() -> Iterator[Row]:
    kinds = {
        "A billion Parquet rows": (label_metrics.evalframe, data.labels(10 * M, text=True)),
        "The same, with `score_bins`": (score_metrics.on_a_grid, data.scores(10 * M)),
    }
    for work, (prepare, path) in kinds.items():
        results = race({count: partial(prepare, data.copies(path, count)) for count in (10, 100)})
        yield against(work, results[100], "a tenth of the rows", results[10], at_most=11)
        yield memory("", results[100], 400)


@workload
def uncertainty() -> Iterator[Row]:
    path = data.labels(M, models=1)
    results = race({"ours": partial(product.interval, path), "scipy": partial(product.scipy_bootstrap, path)})
    results["scipy"].seconds *= DRAWS / product.SCIPY_RESAMPLES
    rival = f"SciPy's bootstrap ({product.SCIPY_RESAMPLES} resamples timed, scaled to {DRAWS:,})"
    yield against("A macro F1 interval, 1M rows", results["ours"], rival, results["scipy"], faster=1000)
    for work, prepare, at_most in (
        ("All intervals, 1,000 classes", partial(product.all_intervals, data.labels(M, 1000, 1)), 1024),
        ("Comparing 4 models on 2.5M ids", partial(product.pairing, data.scores(10 * M)), 2048),
        ("The same, with scores", partial(product.pairing, data.scores(10 * M), "score"), 2048),
        (
            "Refusing an id as the truth, 100M rows",
            partial(product.refusal, data.ids_as_truth(100 * M)),
            1024,
        ),
    ):
        yield memory(work, race({work: prepare})[work], at_most)


@workload
def clusters() -> Iterator[Row]:
    labels, scores = data.labels(10 * M, classes=2, folds=1), data.scores(10 * M)
    for work, source, text, options in (
        ("A verdict on 10M Parquet rows in 1M clusters", labels, False, {}),
        ("The same, clusters named by text", labels, True, {}),
        ("The same, 10 classes in 5 folds", data.labels(10 * M), False, {}),
        ("The same, with scores", scores, False, {"score": "score"}),
        ("The same, with scores and ids", scores, False, {"score": "score", "id": "id"}),
    ):
        path = data.with_clusters(source, M, text)
        is_hard = text or source not in (labels, scores)
        contenders = {
            each: partial(product.verdict, path, cluster=each, **options) for each in ("user", None)
        }
        results = race(contenders | ({"floor": partial(floors.clusters, path)} if is_hard else {}))
        yield against(work, results["user"], "no clusters", results[None], at_most=3.5 if is_hard else 3)
        if is_hard:
            yield floor(results["floor"], results[None])
    paths = {count: data.with_clusters(labels, count, False) for count in (5 * M, 10_000)}
    results = race({count: partial(product.verdict, path, cluster="user") for count, path in paths.items()})
    yield flat("The same, in 5M clusters", results[5 * M], "10,000 clusters", results[10_000])


@workload
def truth() -> Iterator[Row]:
    paths = data.late_truth(10 * M, M)
    results = race({name: partial(getattr(sources, name), *paths) for name in ("truth_from", "bare_join")})
    work, rival = "`truth_from`, 10M predictions and 1M truths", "a bare join and count"
    yield against(work, results["truth_from"], rival, results["bare_join"], at_most=1.5)


@workload
def postgres() -> Iterator[Row]:
    with running_postgres() as server:
        url = server.url.replace("reader", "owner")
        with server.as_owner() as owner:
            owner.execute("CREATE TABLE large (model text, fold integer, y_true text, y_pred text)")
            with owner.cursor().copy("COPY large FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(data.labels(10 * M, text=True, suffix="csv").read_bytes())
            owner.execute("CREATE TABLE small AS SELECT * FROM large LIMIT 1000000")
            owner.execute("VACUUM ANALYZE")
        contenders = {
            "ours": partial(sources.in_postgres, url, "large"),
            "bare": partial(sources.bare_group_by, url, "large"),
        }
        results = race(contenders)
        yield against(
            "10M rows in PostgreSQL", results["ours"], "its bare group-by", results["bare"], at_most=1.3
        )
        small = race({"small": partial(sources.in_postgres, url, "small")})["small"]
        yield flat("", results["ours"], "1M rows", small)


@workload
def weak_slices() -> Iterator[Row]:
    small, large = data.with_traits(100_000), data.with_traits(10 * M)
    results = race(
        {name: partial(getattr(slices, name), small) for name in ("search", "sliceline", "bare_group_bys")}
    )
    work = "Weak slices in 100,000 rows and 10 columns"
    yield against(work, results["search"], "sliceline", results["sliceline"], faster=10)
    yield against("", results["search"], "55 bare group-bys", results["bare_group_bys"])
    results = race({name: partial(getattr(slices, name), large) for name in ("search", "bare_group_bys")})
    yield against(
        "The same in 10M rows", results["search"], "55 bare group-bys", results["bare_group_bys"], at_most=2
    )
    results = race({count: partial(slices.search, data.copies(large, count), False) for count in (3, 1)})
    yield flat("The same in 30M Parquet rows", results[3], "10M rows", results[1])
    results = race({name: partial(getattr(slices, name), small) for name in ("gaps", "fairlearn")})
    rival = f"fairlearn with {slices.FAIRLEARN_DRAWS} draws"
    yield against(
        "Gaps between 10 groups, 100,000 rows", results["gaps"], rival, results["fairlearn"], faster=50
    )


@workload
def multilabel() -> Iterator[Row]:
    for work, as_lists in (("1M cases with 50 labels, as columns", False), ("The same, as lists", True)):
        path = data.tags(M, 50, as_lists)
        results = race({name: partial(getattr(tags, name), path) for name in ("evalframe", "scikit_learn")})
        yield against(work, results["evalframe"], "scikit_learn", results["scikit_learn"], faster=10)
    results = race({"ours": partial(tags.evalframe, path), "theirs": partial(tags.scikit_learn, path, True)})
    yield against("", results["ours"], "scikit-learn on sparse matrices", results["theirs"], faster=10)
    results = race(
        {count: partial(tags.evalframe, data.tags(M, count, True)) for count in (10_000, 50)}, agree=False
    )
    yield against("The same, 10,000 labels", results[10_000], "50 labels", results[50], at_most=2)


@workload
def growth() -> Iterator[Row]:
    for work, prepare, usual in (
        ("A CSV of {:,} columns", sources.columns, 1000),
        ("A report on {:,} leave-one-out folds", sources.folds, 400),
        ("A report on the scores of {:,} classes", sources.classes, 100),
    ):
        results = race({size: partial(prepare, size) for size in (usual, 10 * usual)})
        larger, smaller = results[10 * usual], results[usual]
        yield against(work.format(10 * usual), larger, "a tenth as many", smaller, at_most=12)
        yield memory("", larger, 12 * smaller.added, whole=False)


@workload
def sweep() -> Iterator[Row]:
    results = race({models: partial(product.leaderboard, models) for models in (100, 1000)})
    work = "A leaderboard of 1,000 paired models on 10,000 cases"
    yield against(work, results[1000], "100 models", results[100], at_most=12)
    yield memory("", results[1000], 2048)


@workload
def few_labels() -> Iterator[Row]:
    logs = {"estimate": data.partly_labelled(10 * M), "raise": data.scores(10 * M)}
    for work, options in (
        ("A verdict on 10M rows with ids, of which 1% are labelled", {"id": "id"}),
        ("The same, with scores", {"id": "id", "score": "score"}),
        ("The same, with neither", {}),
    ):
        results = race(
            {each: partial(product.verdict, path, missing=each, **options) for each, path in logs.items()},
            agree=False,
        )
        yield against(work, results["estimate"], "all labelled", results["raise"], at_most=1.5)
    paths = {count: data.copies(logs["raise"], count) for count in (10, 1)}
    results = race({count: partial(product.audit, path) for count, path in paths.items()}, agree=False)
    yield flat("`plan_audit` on 100M Parquet rows", results[10], "10M rows", results[1])
    results = race({name: partial(product.audit, paths[1], name) for name in ("polars", "duckdb", "spark")})
    yield against("The same on 10M rows, in DuckDB", results["duckdb"], "Polars", results["polars"])
    yield against("The same in Spark", results["spark"], "Polars", results["polars"])


@workload
def reports() -> Iterator[Row]:
    results = race({1000: partial(product.pdf, 1000, False), 4: partial(product.pdf, 4, True)})
    yield against("A PDF of 1,000 classes", results[1000], "4 classes with scores", results[4], at_most=2)


@workload
def nights() -> Iterator[Row]:
    results = race({number: partial(product.night, number) for number in (365, 8)})
    yield against("Night 365 of a job", results[365], "night 8", results[8], at_most=1.5)


@workload
def arrays() -> Iterator[Row]:
    results = race({"ours": desk.of_arrays, "theirs": desk.classification_report})
    rival = "`classification_report`"
    yield against("Arrays of 1,000 rows, to a summary", results["ours"], rival, results["theirs"], at_most=1)


@workload
def errors() -> Iterator[Row]:
    # Polars reads a few files ahead, so one file alone takes less.
    paths = {count: data.copies(data.scores(10 * M), count) for count in (10, 4)}
    results = race({count: partial(desk.errors, path) for count, path in paths.items()})
    yield flat("`errors(limit=100)` on 100M Parquet rows", results[10], "40M rows", results[4])


@workload
def periods() -> Iterator[Row]:
    works = {
        "10M rows with `time`, over 60 days": (False, False),
        "The same, with intervals": (False, True),
        "The same times as text": (True, False),
    }
    for work, (text, with_intervals) in works.items():
        path = data.with_times(data.labels(10 * M, classes=2, folds=1), text)
        results = race({time: partial(desk.accuracy, path, time, with_intervals) for time in ("ts", None)})
        yield against(work, results["ts"], "without `time`", results[None], at_most=2)


def main() -> None:
    global race
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=", ".join(WORKLOADS))
    parser.add_argument("--against", metavar="COMMIT", help="race an earlier commit, and no peers")
    given = parser.parse_args()
    if unknown := set(given.workloads) - WORKLOADS.keys():
        parser.error(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(WORKLOADS)}.")
    if given.against:
        race = partial(baseline.race, given.against)
    packages = ("polars", "duckdb", "pyspark", "scikit-learn", "polars-ds", "rapidstats", "polarbearings")
    packages += ("pycm", "fairlearn", "sliceline")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}", end="; ")
    print(", ".join(f"{name} {version(name)}" for name in packages), end="\n\n")
    print("| work | evalframe | against | result | target |\n| --- | --- | --- | --- | --- |")
    for name in given.workloads or WORKLOADS:
        for row in WORKLOADS[name]():
            if not given.against:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
