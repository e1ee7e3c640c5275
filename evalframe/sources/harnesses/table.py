"""Puts the runs of a harness into one table, and gives the arguments that such a table implies."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from evalframe.doubts import Doubt
from evalframe.errors import InputError, argument, listing, quoted
from evalframe.options import AUTO, Request, names_in
from evalframe.schema.names import known_names, loose
from evalframe.schema.nested import as_json_text
from evalframe.sources.faults import reading
from evalframe.sources.harnesses import inspect_ai, lm_eval
from evalframe.sources.harnesses.files import is_run
from evalframe.sources.harnesses.run import Run
from evalframe.sources.paths import LogFile


class HarnessLog(NamedTuple):
    """The graded answers of some runs."""

    table: pl.DataFrame
    request: Request
    """The caller's request, with the roles of the table's columns."""
    read: list[LogFile]
    retried: list[LogFile]
    doubts: list[Doubt]


def read_runs(files: Sequence[LogFile], request: Request) -> HarnessLog:
    """Read the logs of a harness. `correct` may name a score or, in a list, one for each kind of task."""
    wanted = known_names(request)
    details = [
        name
        for name in (*lm_eval.DETAILS, *inspect_ai.DETAILS)
        if request.keeps_columns or loose(name) in wanted
    ]
    every = [_read(file, details) for file in files]
    runs = _renumbered(_told_apart(_latest(every)))
    doubts = [*_doubts(runs)]
    for run in (run for run in runs if not run.scores):
        raise InputError(
            f"{run.file.path} has no scored answer. Let its run finish, score it with `inspect score`, or "
            "leave the file out."
        )
    chosen = _chosen_scores(runs, request)
    column = chosen[0] if len(set(chosen)) == 1 else "correct"
    table = pl.concat(
        [_rows(run, score, column) for run, score in zip(runs, chosen, strict=True)], how="diagonal"
    )
    has_repeats = table["epoch"].n_unique() > 1
    table = table if has_repeats else table.drop("epoch")
    # A harness leaves unscored answers out, but then it also weighs a sample's other epochs more.
    scored = table.group_by("model", "id").agg(some=pl.col(column).is_not_null().n_unique() > 1)
    implied: dict[str, Any] = {
        "correct": column,
        "id": request.id or "id",
        "by": request.by or "task",
        "repeat": "epoch" if has_repeats and request.repeat is AUTO else request.repeat,
        "missing": "drop" if request.missing == "raise" and not scored["some"].any() else request.missing,
    }
    read = [run.file for run in runs]
    retried = [run.file for run in every if run.file not in read]
    return HarnessLog(table, replace(request, **implied), read, retried, doubts)


def _read(file: LogFile, details: list[str]) -> Run:
    if not is_run(file):
        raise InputError(
            f"{file.path} lies among the logs of a harness, and is none. Narrow the path to those."
        )
    # A damaged archive raises an error of its decompressor, and a record of another shape a KeyError.
    with reading(file.path, Exception):
        run: Run = (lm_eval if file.name.endswith(".jsonl") else inspect_ai).read(file, details)
    return replace(run, model=file.fields.get("model") or run.model, task=file.fields.get("task") or run.task)


def _latest(runs: list[Run]) -> list[Run]:
    """Keep the last attempt at each run. Inspect's retry holds the answers of the attempts before it."""
    last: dict[object, Run] = {}
    for run in sorted(runs, key=lambda run: (run.is_finished, run.attempt or ())):
        last[(run.attempt[0], run.model, *run.file.fields.values()) if run.attempt else run.file.path] = run
    return sorted(last.values(), key=lambda run: run.file.path)


def _told_apart(runs: list[Run]) -> list[Run]:
    """Name the variants of a task by the arguments in which they differ, and refuse two runs of one."""
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for task, name in {(run.task, name) for run in runs for name in run.arguments}:
        values[task, name] = {json.dumps(run.arguments.get(name)) for run in runs if run.task == task}
    seen: dict[object, Run] = {}
    for run in runs:
        own = [
            f"{name}={value}"
            for name, value in sorted(run.arguments.items())
            if len(values[run.task, name]) > 1
        ]
        run = replace(run, task=f"{run.task} ({', '.join(own)})") if own else run
        if (first := seen.setdefault((run.model, run.task, *run.file.fields.values()), run)) is not run:
            raise InputError(
                f"{first.file.path} and {run.file.path} are both runs of {run.model!r} on {run.task!r}. Keep "
                "one, or put them in two folders and write {model} or {repeat} in the path in place of those."
            )
    return [*seen.values()]


def _renumbered(runs: list[Run]) -> list[Run]:
    """Where ids are positions, and runs put other questions at them, number the questions alike in all."""
    asked: dict[tuple[str, str], str] = {}
    shuffled = {
        run.task
        for run in runs
        for sample, question in run.questions.items()
        if sample.isdigit() and asked.setdefault((run.task, sample), question) != question
    }
    numbers: dict[str, dict[tuple[str, int], int]] = defaultdict(dict)

    def renumbered(run: Run) -> Run:
        seen, known, ids = Counter[str](), numbers[run.task], {}
        for sample, question in sorted(run.questions.items(), key=lambda each: (len(each[0]), each[0])):
            seen[question] += 1
            ids[sample] = str(known.setdefault((question, seen[question]), len(known) + 1))
        scores = {
            name: [grade._replace(sample=ids[grade.sample]) for grade in grades]
            for name, grades in run.scores.items()
        }
        return replace(run, scores=scores)

    return [renumbered(run) if run.task in shuffled else run for run in runs]


def _doubts(runs: list[Run]) -> Iterator[Doubt]:
    if graded := [run.file.name for run in runs if run.is_graded_here]:
        yield Doubt("unscored_run", tuple(graded[:3]))
    if cut := [run.file for run in runs if not run.is_finished]:
        yield Doubt(
            "unfinished_run",
            tuple(file.name for file in cut[:3]),
            f"{cut[0].path} is of a run that was cut short, so its questions may "
            "be the quick or the easy ones. Finish the run, or leave the file out.",
        )


def _chosen_scores(runs: list[Run], request: Request) -> list[str]:
    """Choose each run's score: the first of `correct` that it has, or else its only one."""
    wanted = [name.removesuffix(",none") for name in names_in(request.correct)]
    choices = [[name for name in wanted if name in run.scores][:1] or [*run.scores] for run in runs]
    if unknown := [name for name in wanted if not any(name in run.scores for run in runs)]:
        raise _listed(runs, f"No task has the score {unknown[0]!r}.")
    by_task: dict[str, set[str]] = defaultdict(set)
    for run, own in zip(runs, choices, strict=True):
        by_task[run.task].update(own)
    if several := [task for task, names in by_task.items() if len(names) > 1]:
        raise _listed(runs, f"The task {several[0]!r} has several scores.")
    for run, (score,) in zip(runs, choices, strict=True):
        if others := _neither(run, score):
            problem = f"The score {score!r} of {run.task!r} holds {quoted(others, 1)}"
            raise _listed(runs, f"{problem}, which is neither right nor wrong.")
    return [score for (score,) in choices]


def _neither(run: Run, score: str) -> list[Any]:
    return [grade.value for grade in run.scores[score] if grade.value not in (0, 1, None)]


def _listed(runs: list[Run], problem: str) -> InputError:
    """Return an error that lists the scores of each kind of task."""
    kinds: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for run in runs:
        kinds[tuple(f"{name!r}{' (not right or wrong)' * bool(_neither(run, name))}" for name in run.scores)][
            run.task
        ] = None
    scores = "; ".join(
        f"{', '.join(names)} for {listing(tasks, 3)}" for names, tasks in [*kinds.items()][:12]
    )
    return InputError(
        f"{problem} The scores are {scores}. Choose one with {argument('correct')}, which takes several if "
        "the tasks differ, and leave out the files of a task that has none that is right or wrong."
    )


def _rows(run: Run, score: str, column: str) -> pl.DataFrame:
    grades, fields = (
        run.scores[score],
        {k: v for k, v in run.file.fields.items() if k not in ("model", "task")},
    )
    repeat = fields.pop("repeat", None)
    texts = {
        "id": [f"{run.task}/{grade.sample}" for grade in grades],
        "epoch": [f"{repeat}/{grade.epoch}" if repeat else str(grade.epoch) for grade in grades],
    }
    for name in dict.fromkeys(name for grade in grades for name in grade.details):
        texts[name] = [as_json_text(grade.details.get(name)) for grade in grades]  # type: ignore[misc]
    constants = {"model": run.model, "task": run.task} | fields
    return pl.DataFrame(texts, dict.fromkeys(texts, pl.String)).select(
        *(pl.lit(value, pl.String).alias(name) for name, value in constants.items()),
        pl.col("id"),
        pl.col("epoch").cast(pl.String if repeat else pl.Int64),
        pl.Series(column, [None if each.value is None else bool(each.value) for each in grades], pl.Boolean),
        pl.exclude("id", "epoch"),
    )
