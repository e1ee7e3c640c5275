"""Opens any source, or one for each model, as a `Log` of finished `Rows`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from evalframe.doubts import resolved
from evalframe.errors import UsageError, argument, listing
from evalframe.options import Request
from evalframe.rows.connections import Connections
from evalframe.rows.engines import engine_of
from evalframe.rows.files import FileParts
from evalframe.rows.log import Log, Part, check_same_roles
from evalframe.rows.normalize import normalize
from evalframe.rows.prepare import prepare, with_one_cluster
from evalframe.rows.probes import Probe
from evalframe.rows.truth_join import Truths
from evalframe.schema.assignment import assign, assign_truths
from evalframe.schema.names import known_names, loose
from evalframe.schema.roles import Assign
from evalframe.schema.spellings import clean
from evalframe.sources import paths
from evalframe.sources.databases import is_database
from evalframe.sources.faults import reading, unreadable
from evalframe.sources.formats.opener import Opener
from evalframe.sources.frames import is_table, rereadable
from evalframe.sources.harnesses.files import are_runs
from evalframe.sources.listing import exclusions_of, sorted_out, unchanged
from evalframe.sources.paths import LogFile
from evalframe.sources.table import at_end


@contextmanager
def open_any(data: Any, request: Request) -> Iterator[Log]:
    """Open whatever `evaluate` accepts: one source, or a mapping with a source for each model."""
    data, truths = map(rereadable, (data, request.truth_from))
    request = request if truths is request.truth_from else replace(request, truth_from=truths)
    models = {} if request.table else _sources_by_model(data, request)
    with Connections() as connections, _Session(request, connections) as session:
        log = _of_sources(models or {"": data}, "The data", session, request)
        log = replace(log, reopen=partial(open_any, data))
        yield prepare(log, open_truths(request, connections, next(iter(models.values()), data)))


@contextmanager
def open_log(
    data: Any, request: Request, truths: Truths | None = None, table: str | None = None
) -> Iterator[Log]:
    """Open one source, which may be some rows of a `table`. Logs with the same `truths` read them once."""
    with Connections() as connections, _Session(request, connections) as session:
        log = _of_sources({"": data}, f"The table {table!r}" if table else "The data", session, request)
        log = replace(log, sources=[table]) if table else log
        yield prepare(log, truths or open_truths(request, connections, data))


def open_truths(request: Request, connections: Connections, data: Any = None) -> Truths:
    """Prepare the request's `truth_from`, which is read when it is first joined to a log."""

    @contextmanager
    def read(borrowed: dict[str, str]) -> Iterator[Log]:
        source = data if request.has_truth_beside else request.truth_from
        with _Session(request, connections) as session:
            assign_own = partial(assign_truths, request, borrowed)
            yield with_one_cluster(session.open(source, "The truth table", assign_own, "truth_table"))

    return Truths(read, request)


def _is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike | LogFile)


def is_files(data: object) -> bool:
    """Whether a source is a path, or a list of them."""
    items = data if isinstance(data, list | tuple) else [data]
    return bool(items) and all(map(_is_path, items))


def _sources_by_model(data: Any, request: Request) -> dict[str, Any]:
    """Return the source of each model if `data` maps names to whole sources, and otherwise nothing."""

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
    models = {clean(name): source for name, source in data.items()}
    if len(models) < len(data) or "" in models:
        raise UsageError(f"Each source needs a model's name of its own, and these have {listing(data)}.")
    return models


def _listed(data: Any) -> list[LogFile]:
    items = data if isinstance(data, list | tuple) else [data]
    return [*items] if isinstance(items[0], LogFile) else paths.expand(items)


def _is_in_database(data: Any, table: str | None) -> bool:
    items = data if isinstance(data, list | tuple) else [data]
    return bool(table) or (is_files(data) and any(map(is_database, items)))


def _of_sources(sources: dict[str, Any], where: str, session: "_Session", request: Request) -> Log:
    """Open the source of each model, or the one source, whose key is blank."""
    if all(is_files(each) and not _is_in_database(each, request.table) for each in sources.values()):
        sources = {name: _listed(each) for name, each in sources.items()}
        if not request.names_answers and all(map(are_runs, sources.values())):
            return _of_harness(sources, session, request)
    if "" in sources:
        return session.open(sources[""], where, partial(assign, request), "table")
    return _of_models(sources, session, request)


def _of_harness(sources: dict[str, list[LogFile]], session: "_Session", request: Request) -> Log:
    from evalframe.sources.harnesses.table import read_runs

    named = [
        replace(file, fields=file.fields | {"model": name}) if name else file
        for name, own in sources.items()
        for file in own
    ]
    files, skipped = sorted_out(named, request)
    with unchanged(files):
        runs = read_runs(files, request)
    return replace(
        session.open(runs.table, "The harness's log", partial(assign, runs.request), "table"),
        request=runs.request,
        sources=[file.path for file in runs.read],
        doubts=resolved(runs.doubts, request.allow),
        skipped=exclusions_of([*skipped, *(replace(file, skipped="retried") for file in runs.retried)]),
    )


def _of_models(models: dict[str, Any], session: "_Session", request: Request) -> Log:
    if request.wide_models or isinstance(request.model, str):
        given = argument("model") if isinstance(request.model, str) else "the list of columns"
        raise UsageError(f"A source for each model already names the models. Leave out {given}.")
    first, *others = map(engine_of, models.values())
    if not all(each is first or first.can_join(each) for each in others):
        raise UsageError(
            "When one model's source is in Spark, DuckDB or a database, all must be in that engine, on one "
            "connection. Load the others there."
        )
    assign_own = partial(assign, replace(request, model=None))
    logs = [
        session.open(source, f"The data of {name!r}", assign_own, "table").changed(
            partial(Part.with_constant, role="model", name="model", value=name)
        )
        for name, source in models.items()
    ]
    check_same_roles([(log.parts[0].where, log.roles) for log in logs])
    joined: dict[str, Any] = {
        name: [each for log in logs for each in getattr(log, name)]
        for name in ("parts", "sources", "probes", "doubts", "skipped")
    }
    return Log(**joined, request=request, models=tuple(models))


class _Session(ExitStack):
    """Opens sources. As it ends, it removes their temporary copies, and checks that no file has changed."""

    def __init__(self, request: Request, connections: Connections) -> None:
        super().__init__()
        self._connections = connections
        self._request, self._opener = request, self.enter_context(closing(Opener(request)))

    def open(self, data: Any, where: str, assign: Assign, table_key: str) -> Log:
        """Open one source as a log whose parts are normalized, but not yet prepared.

        `table_key` is the argument that names the source's table, if it is a database.
        """
        files, skipped, tables = list[LogFile](), list[LogFile](), list[str]()
        if _is_in_database(data, name := getattr(self._request, table_key)):
            source = data[0] if isinstance(data, list | tuple) and len(data) == 1 else data
            data, where, tables = (
                self._connections.table(source, name, table_key),
                f"The table {name!r}",
                [name],
            )
        if is_files(data):
            files, skipped = sorted_out(_listed(data), self._request)
            self.enter_context(unchanged(files))
            parts = FileParts(self._opener, self._request, assign).hopeful(files)
        else:
            self.enter_context(engine_of(data).snapshot())
            with reading(where[0].lower() + where[1:]):
                parts = [_of_table(data, where, assign)]
        return Log(
            parts,
            self._request,
            sources=tables or [file.path for file in files],
            probes=[Probe(parts)],
            doubts=resolved((doubt for part in parts for doubt in part.doubts), self._request.allow),
            skipped=exclusions_of(skipped),
        )


def _of_table(data: Any, where: str, assign: Assign) -> Part:
    engine = engine_of(data)
    table = engine.open(data)
    roles = assign(table.header, where, table.sample)
    frame, height = table.scan(roles.read, []), None
    if table.kind == "memory":
        height = data.height if isinstance(data, pl.DataFrame) else frame.select(pl.len()).collect().item()

    def columns(positions: list[int], count: int | None = None, file: LogFile | None = None) -> pl.LazyFrame:
        return (
            table.ends(positions, count) if table.ends and count else at_end(table.scan(positions, []), count)
        )

    frame, found = normalize(engine, frame, roles, table)
    return Part(
        engine=engine,
        frame=frame,
        roles=found,
        where=where,
        kind=table.kind,
        size=1,
        explain=partial(unreadable, where[0].lower() + where[1:]),
        sample=table.sample,
        columns=columns,
        height=height,
        doubts=[*table.doubts(roles)],
        untyped=frozenset(role for role in found.positions if table.is_untyped(found.source(role)[0])),
    )
