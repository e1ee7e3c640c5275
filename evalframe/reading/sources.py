"""Any source, or one for each model, as a `Log`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from evalframe.errors import UsageError, argument, listing
from evalframe.reading import engines, paths, pooling
from evalframe.reading.assignment import assign, assign_truths
from evalframe.reading.columns import in_roles
from evalframe.reading.faults import reading, unreadable
from evalframe.reading.files import FileParts
from evalframe.reading.formats import Opener
from evalframe.reading.frames import is_table, library_of, open_frame
from evalframe.reading.log import Log, Part, RemoteLog, check_same_roles, check_same_shapes
from evalframe.reading.names import known_names, loose
from evalframe.reading.paths import LogFile
from evalframe.reading.request import Request
from evalframe.reading.roles import Assign
from evalframe.reading.spellings import clean
from evalframe.reading.truths import Truths


@contextmanager
def open_log(data: Any, request: Request, truths: Truths | None = None) -> Iterator[Log]:
    """Logs that share their `truths` read them once."""
    with closing(Opener(request)) as opener:
        if models := _sources_by_model(data, request):
            log = _of_models(models, opener, request)
        else:
            log = _open(data, "The data", opener, request, partial(assign, request), pooling.Lookout(request))
        if not request.has_truth:
            yield log.changed(_without_truth)
        elif request.truth_from is None:
            yield log
        else:
            truths = truths or open_truths(request)
            log = log.changed(truths.joined_to)
            yield replace(log, truth_sources=truths.sources)


def open_remote(data: Any, request: Request) -> RemoteLog | None:
    """None unless all the rows are in one engine that should count them itself."""
    models = _sources_by_model(data, request)
    sources = models or {"": data}
    if not any(map(engines.is_remote, sources.values())):
        return None
    if len(set(map(library_of, sources.values()))) > 1:
        raise UsageError(
            "When one model's source is in Spark or DuckDB, all must be in that engine. Load the others "
            "there."
        )
    assign_own, frames, found = partial(assign, replace(request, model=None) if models else request), {}, []
    for name, source in sources.items():
        where = f"The data of {name!r}" if models else "The data"
        remote = engines.Remote(source, assign_own, where)
        pooling.Lookout(request, bool(models)).check_named(
            remote.roles, partial(remote.values_of, most=pooling.MOST_READ)
        )
        frames[name] = remote.in_roles()
        found.append((where, remote.roles))
    check_same_roles(found)
    check_same_shapes(found)
    roles = found[0][1]
    frame = engines.stacked(frames) if models else frames[""]
    log = RemoteLog(frame, roles.with_column("model", "model") if models else roles, models=tuple(models))
    if request.truth_from is None:
        return log
    truths = open_truths(request)
    lookup = truths.lookup(roles.borrowed, frame.collect_schema()["id"])
    frame, roles = engines.joined(frame, lookup), log.roles.joined(lookup.roles)
    return replace(log, frame=frame, roles=roles, truth_sources=truths.sources, untyped=lookup.untyped)


def open_truths(request: Request) -> Truths:
    @contextmanager
    def read(borrowed: dict[str, str]) -> Iterator[Log]:
        with closing(Opener(request)) as opener:
            yield _open(
                request.truth_from,
                "The truth table",
                opener,
                request,
                partial(assign_truths, request, borrowed),
            )

    return Truths(read, request)


def _without_truth(part: Part) -> Part:
    """One stand-in for every truth, and no value for a slice that only `truth_from` has."""
    slices = {role: name for role, name in part.roles.borrowed.items() if role.startswith("slice")}
    roles = part.roles.with_column("truth", "truth")
    for role, name in slices.items():
        roles = roles.with_column(role, name)
    frame = part.frame.with_columns(truth=pl.lit("?"), **dict.fromkeys(slices, pl.lit(None, pl.String)))
    return replace(part, frame=frame, roles=roles)


def _is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike | LogFile)


def _sources_by_model(data: Any, request: Request) -> dict[str, Any]:
    """Empty unless `data` maps names to whole sources, and not to columns."""

    def is_source(value: Any) -> bool:
        is_list = isinstance(value, list | tuple) and len(value) > 0
        is_named_file = is_list and all(
            _is_path(each) and (not isinstance(each, str) or paths.names_a_log(each)) for each in value
        )
        return _is_path(value) or is_named_file or is_table(value)

    if not isinstance(data, Mapping) or not data or not all(map(is_source, data.values())):
        return {}
    is_columns = not any(isinstance(each, list) and isinstance(each[0], LogFile) for each in data.values())
    if is_columns and len(known_names(request).intersection(loose(str(name)) for name in data)) > 1:
        return {}
    if request.wide_models or isinstance(request.model, str):
        given = argument("model") if isinstance(request.model, str) else "the list of columns"
        raise UsageError(f"A source for each model already names the models. Leave out {given}.")
    models = {clean(name): source for name, source in data.items()}
    if len(models) < len(data) or "" in models:
        raise UsageError(f"Each source needs a model's name of its own, and these have {listing(data)}.")
    return models


def _of_models(models: dict[str, Any], opener: Opener, request: Request) -> Log:
    assign_own, logs = partial(assign, replace(request, model=None)), []
    for name, source in models.items():
        lookout = pooling.Lookout(request, is_named=True)
        log = _open(source, f"The data of {name!r}", opener, request, assign_own, lookout)
        logs.append(log.changed(partial(_of_model, name)))
    check_same_roles([(log.parts[0].where, log.parts[0].roles) for log in logs])
    parts, sources = (
        [part for log in logs for part in log.parts],
        [each for log in logs for each in log.sources],
    )
    return Log(parts, sources=sources, models=tuple(models))


def _of_model(name: str, part: Part) -> Part:
    roles = part.roles.with_column("model", "model")
    return replace(part, frame=part.frame.with_columns(model=pl.lit(name)), roles=roles)


def _open(
    data: Any,
    where: str,
    opener: Opener,
    request: Request,
    assign: Assign,
    lookout: pooling.Lookout | None = None,
) -> Log:
    items = data if isinstance(data, list | tuple) else [data]
    if items and all(map(_is_path, items)):
        files = list(items) if isinstance(items[0], LogFile) else paths.expand(items)
        file_parts = FileParts(opener, request, assign)
        log = Log(file_parts.hopeful(files), sources=[file.path for file in files])
        if lookout:
            lookout.check_files(files, log.parts[0].roles, lambda file: file_parts.hopeful([file])[0])
    else:
        with reading(where[0].lower() + where[1:]):
            log = Log(
                [
                    _in_memory(
                        engines.fetch(data, assign, where) if engines.is_remote(data) else data, where, assign
                    )
                ]
            )
    if lookout:
        lookout.check_parts(log.parts)
    return log


def _in_memory(data: Any, where: str, assign: Assign) -> Part:
    table = open_frame(data)
    roles = assign(table.header, where, table.sample)
    frame, rows = table.scan(roles.read, []), None
    if table.kind == "memory":
        rows = data.height if isinstance(data, pl.DataFrame) else frame.select(pl.len()).collect().item()
    return Part(
        where,
        *in_roles(frame, roles, table),
        table.kind,
        size=1,
        explain=partial(unreadable, where[0].lower() + where[1:]),
        sample=table.sample,
        columns=lambda positions: table.scan(positions, []),
        rows=rows,
    )
