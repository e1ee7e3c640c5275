"""Any source, or one for each model, as a `Log`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import polars as pl

from evalframe.doubts import resolved
from evalframe.errors import UsageError, argument, listing
from evalframe.options import Request
from evalframe.rows import engines
from evalframe.rows.files import FileParts
from evalframe.rows.log import AnyLog, Log, Part, RemoteLog, check_same_roles, check_same_shapes
from evalframe.rows.normalize import in_roles
from evalframe.rows.probes import LocalProbe
from evalframe.rows.truth_join import Truths
from evalframe.schema.assignment import assign, assign_truths
from evalframe.schema.names import known_names, loose
from evalframe.schema.roles import Assign
from evalframe.schema.spellings import clean
from evalframe.sources import paths
from evalframe.sources.faults import reading, unreadable
from evalframe.sources.formats.opener import Opener
from evalframe.sources.frames import is_table, library_of, open_frame
from evalframe.sources.listing import exclusions_of, sorted_out, unchanged
from evalframe.sources.paths import LogFile
from evalframe.sources.table import at_end

L = TypeVar("L", bound=AnyLog)


@contextmanager
def open_any(data: Any, request: Request) -> Iterator[AnyLog]:
    """The log stays in Spark or DuckDB if that holds its rows."""
    models = _sources_by_model(data, request)
    if any(map(engines.is_remote, (models or {"": data}).values())):
        yield _open_remote(data, models, request)
    else:
        with open_log(data, request) as log:
            yield log


@contextmanager
def open_log(data: Any, request: Request, truths: Truths | None = None) -> Iterator[Log]:
    """Logs that share their `truths` read them once."""
    with _Session(request) as session:
        if models := _sources_by_model(data, request):
            log = _of_models(models, session, request)
        else:
            log = session.open(data, "The data", partial(assign, request))
        if not request.has_truth:
            log = log.changed(_without_truth)
        elif request.truth_from is not None:
            truths = truths or open_truths(request)
            log = _noting(truths, log.changed(truths.joined_to), request)
        yield _with_one_cluster(log)


def _open_remote(data: Any, models: dict[str, Any], request: Request) -> RemoteLog:
    sources = models or {"": data}
    if len(set(map(library_of, sources.values()))) > 1:
        raise UsageError(
            "When one model's source is in Spark or DuckDB, all must be in that engine. Load the others "
            "there."
        )
    assign_own, frames, remotes = partial(assign, replace(request, model=None) if models else request), {}, {}
    for name, source in sources.items():
        where = f"The data of {name!r}" if models else "The data"
        remotes[where] = engines.Remote(source, assign_own, where)
        frames[name] = remotes[where].in_roles()
    found = [(where, remote.roles) for where, remote in remotes.items()]
    check_same_roles(found)
    check_same_shapes(found)
    roles = max((roles for _, roles in found), key=lambda roles: roles.has_found_cluster)
    log = RemoteLog(
        engines.stacked(frames) if models else frames[""],
        roles=roles.with_column("model", "model") if models else roles,
        models=tuple(models),
        probes=[*remotes.values()],
    )
    if request.truth_from is None:
        return log
    truths = open_truths(request)
    lookup = truths.lookup(roles, log.frame.collect_schema()["id"])
    frame, roles = engines.joined(log.frame, lookup), log.roles.joined(lookup.roles)
    return _noting(truths, replace(log, frame=frame, roles=roles, untyped=lookup.untyped), request)


def open_truths(request: Request) -> Truths:
    @contextmanager
    def read(borrowed: dict[str, str]) -> Iterator[Log]:
        with _Session(request) as session:
            assign_own = partial(assign_truths, request, borrowed)
            yield _with_one_cluster(session.open(request.truth_from, "The truth table", assign_own))

    return Truths(read, request)


def _noting(truths: Truths, log: L, request: Request) -> L:
    """The log, with what reading its truths showed. A job's many files share that, so it is none's own."""
    skipped = [*log.skipped, *(() if request.is_piece else truths.exclusions)]
    return replace(
        log,
        truth_sources=truths.sources,
        truth_ids=truths.size,
        doubts=[*log.doubts, *truths.doubts],
        skipped=skipped,
    )


def _with_one_cluster(log: Log) -> Log:
    """Where only some parts have a column that was found as the cluster, it is blank in the others."""
    found = next((part.roles.name("cluster") for part in log.parts if part.roles.has_found_cluster), None)

    def matched(part: Part) -> Part:
        if part.roles.has_found_cluster == bool(found):
            return part
        if found is None:
            return replace(part, frame=part.frame.drop("cluster"), roles=part.roles.without_cluster())
        roles = replace(part.roles.with_column("cluster", found), has_found_cluster=True)
        return replace(part, frame=part.frame.with_columns(cluster=pl.lit(None, pl.String)), roles=roles)

    return log.changed(matched)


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


def _of_models(models: dict[str, Any], session: "_Session", request: Request) -> Log:
    assign_own = partial(assign, replace(request, model=None))
    logs = [
        session.open(source, f"The data of {name!r}", assign_own).changed(partial(_of_model, name))
        for name, source in models.items()
    ]
    check_same_roles([(log.parts[0].where, log.roles) for log in logs])
    joined: dict[str, Any] = {
        name: [each for log in logs for each in getattr(log, name)]
        for name in ("parts", "sources", "probes", "doubts", "skipped")
    }
    return Log(**joined, roles=logs[0].roles, models=tuple(models))


def _of_model(name: str, part: Part) -> Part:
    roles = part.roles.with_column("model", "model")
    return replace(part, frame=part.frame.with_columns(model=pl.lit(name)), roles=roles)


class _Session(ExitStack):
    """Opens sources. As it ends, it removes their temporary copies, and checks that no file has changed."""

    def __init__(self, request: Request) -> None:
        super().__init__()
        self._request, self._opener = request, self.enter_context(closing(Opener(request)))

    def open(self, data: Any, where: str, assign: Assign) -> Log:
        items = data if isinstance(data, list | tuple) else [data]
        files, skipped = list[LogFile](), list[LogFile]()
        if items and all(map(_is_path, items)):
            listed = items if isinstance(items[0], LogFile) else paths.expand(items)
            files, skipped = sorted_out(listed, self._request)
            self.enter_context(unchanged(files))
            parts = FileParts(self._opener, self._request, assign).hopeful(files)
        else:
            with reading(where[0].lower() + where[1:]):
                table = engines.fetch(data, assign, where) if engines.is_remote(data) else data
                parts = [_in_memory(table, where, assign)]
        return Log(
            parts,
            roles=parts[0].roles,
            sources=[file.path for file in files],
            probes=[LocalProbe(parts)],
            doubts=resolved((doubt for part in parts for doubt in part.doubts), self._request.allow),
            skipped=exclusions_of(skipped),
        )


def _in_memory(data: Any, where: str, assign: Assign) -> Part:
    table = open_frame(data)
    roles = assign(table.header, where, table.sample)
    frame, rows = table.scan(roles.read, []), None
    if table.kind == "memory":
        rows = data.height if isinstance(data, pl.DataFrame) else frame.select(pl.len()).collect().item()

    def columns(positions: list[int], count: int | None = None, file: LogFile | None = None) -> pl.LazyFrame:
        return (
            table.ends(positions, count) if table.ends and count else at_end(table.scan(positions, []), count)
        )

    return Part(
        where,
        *in_roles(frame, roles, table),
        table.kind,
        size=1,
        explain=partial(unreadable, where[0].lower() + where[1:]),
        sample=table.sample,
        columns=columns,
        rows=rows,
        doubts=[*table.doubts(roles)],
    )
