"""Keeps one connection to each database, so that a log and its truth are read in one snapshot."""

import os
from contextlib import ExitStack
from typing import Any

from evalframe.errors import UsageError, argument
from evalframe.rows.engines import engine_of
from evalframe.sources import databases
from evalframe.sources.frames import library_of


class Connections(ExitStack):
    """Opens the tables of databases. As it ends, it closes the connections that it made."""

    def __init__(self) -> None:
        super().__init__()
        self._backends: dict[str, Any] = {}

    def table(self, source: Any, name: str | None, given_as: str) -> Any:
        """Return a table of the database that a URL or a path names, or that an Ibis table is in."""
        if library_of(source) == "ibis":
            import ibis

            return databases.table_of(ibis.get_backend(source), name, "The database", given_as)
        if not isinstance(source, str | os.PathLike):
            raise UsageError(
                f"{argument(given_as)} names a table in one database. Give its URL or the path of an SQLite "
                f"file, or leave out {argument(given_as)}."
            )
        if (where := os.fspath(source)) not in self._backends:
            self._backends[where] = self.enter_context(databases.connected(where))
        table = databases.table_of(self._backends[where], name, where, given_as)
        engine: Any = engine_of(table)
        self.enter_context(engine.snapshot())
        return engine.typed(table)
