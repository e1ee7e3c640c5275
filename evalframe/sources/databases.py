"""Connects to a database by its URL, finds a table by its name, and reports failures without secrets."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from evalframe.errors import (
    EvalframeError,
    InputError,
    UsageError,
    argument,
    is_redacted,
    listing,
    nearest,
)
from evalframe.sources.stores import is_url, without_secrets
from evalframe.utils.atomic import local_path

_URL = re.compile(
    r"(postgres(?:ql)?|sqlite|bigquery|snowflake|trino|clickhouse)(?:\+\w+)?://(.*)", re.I | re.S
)
"""SQLAlchemy names its driver after a plus."""
_SECRET = re.compile(r"^[^/?@:]*:.*@|[?&][^=&]*(password|passwd|pwd|secret|token)[^=&]*=", re.I | re.S)
_FIXES = {
    r"password|authentication failed|pg_hba": "Check the user in the URL, and the password in PGPASSWORD or "
    "~/.pgpass.",
    r"permission denied": "Ask for the right to SELECT from it.",
    r"terminating connection|closed the connection|connection (is|was) (lost|closed)|consuming input": "The "
    "connection was lost, so nothing was counted. Run again when the server is back.",
    r"connection (failed|timeout|is bad)|resolve host": "Check that the server is running, and the host, "
    "port and database in the URL.",
    r"canceling statement|locked": "Run again when the database is less busy, or allow the query more time.",
}


class DatabaseError(InputError):
    """A database could not be reached, or did not finish a query."""


def is_database(source: object) -> bool:
    """Whether a source is the URL of a database."""
    return isinstance(source, str) and bool(_URL.match(source))


def check_url(url: str) -> None:
    """Refuse a database's URL if it holds a secret, which is not repeated in the message."""
    if (found := _URL.match(url)) and _SECRET.search(unquote(found[2])):
        raise UsageError(
            "The database's URL holds a password. Take it out, and give it where the driver looks for one: "
            "for PostgreSQL, in PGPASSWORD or ~/.pgpass."
        )


def failure(where: str, error: BaseException) -> DatabaseError:
    """Explain a driver's error. A message about a value quotes it, which a job's email must not."""
    detail = without_secrets(str(error)).strip().split("\n")[0][:300] or type(error).__name__
    fix = next((fix for sign, fix in _FIXES.items() if re.search(sign, detail, re.IGNORECASE)), None)
    if fix is None and is_redacted():
        detail = re.split(r"""[:"'`{\[]""", detail)[0].strip() or type(error).__name__
    fix = (
        fix or "If it cannot do that with these columns, read a view that converts them, or export the rows."
    )
    return DatabaseError(f"Cannot read from {without_secrets(where)}: {detail.rstrip('.')}. {fix}")


@contextmanager
def explained(where: str) -> Iterator[None]:
    """Raise any error in a block as the failure of a database."""
    try:
        yield
    except EvalframeError:
        raise
    except Exception as error:  # Each driver has errors of its own.
        raise failure(where, error) from None


@contextmanager
def connected(source: str | os.PathLike[str]) -> Iterator[Any]:
    """Open an Ibis connection to a URL, or to an SQLite file."""
    check_url(url := os.fspath(source))
    scheme, rest = found.groups() if (found := _URL.match(url)) else ("", "")
    scheme = scheme.lower().replace("postgresql", "postgres")
    with explained(url):
        try:
            import ibis

            if scheme == "postgres":
                backend = ibis.postgres.from_connection(_postgres(rest))
            elif scheme in ("", "sqlite"):
                backend = ibis.sqlite.from_connection(_sqlite(sqlite_path(url)))
            else:
                backend = ibis.connect(f"{scheme}://{rest}")
        except ImportError as error:
            raise UsageError(
                f"A database needs evalframe's sql extra: pip install narwhals 'psycopg[binary]' "
                f"'ibis-framework[{scheme or 'sqlite'}]'"
            ) from error
    try:
        yield backend
    finally:
        backend.disconnect()


def _postgres(address: str) -> Any:
    import psycopg

    # Without keepalives, a server that vanishes is waited for over two hours.
    usual: dict[str, Any] = {"keepalives_idle": 60, "fallback_application_name": "evalframe"}
    given: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(f"postgresql://{address}")
    given["client_encoding"] = "utf8"
    return psycopg.connect(**usual | given, autocommit=True)


def sqlite_path(source: str) -> str:
    """Return the path in an SQLite URL, which has a third slash before it, or a path as it is."""
    return (
        found[2].removeprefix("/")
        if (found := _URL.match(source)) and found[1].lower() == "sqlite"
        else source
    )


def _sqlite(source: str) -> Any:
    import sqlite3

    if is_url(source) and not source.startswith("file:"):
        raise UsageError(
            f"{without_secrets(source)} is no database that evalframe connects to. Give a postgresql:// URL, "
            "the path of an SQLite file, or an Ibis table."
        )
    if not (path := local_path(source)).is_file():
        raise InputError(
            f"No SQLite file is at {without_secrets(source)}, from {Path.cwd()}. In a URL, an absolute path "
            "follows sqlite:/// with its own slash."
        )
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


def table_of(backend: Any, name: str | None, where: str, given_as: str) -> Any:
    """Find a table or view by its exact name or else, if that has a dot, by its schema and name."""
    from ibis.common.exceptions import TableNotFound

    schema, _, rest = (name or "").partition(".")
    with explained(where):
        for own, place in [(name or "", None), (rest, (schema,))][: bool(name) + bool(rest)]:
            try:
                return (_sqlite_table if backend.name == "sqlite" else type(backend).table)(
                    backend, own, database=place
                )
            except TableNotFound:
                continue
        names = sorted(backend.list_tables())
    problem = f"has no table {name!r}.{nearest(name, names)}" if name else "is a database."
    raise InputError(
        f"{where} {problem} Name a table with {argument(given_as)}, as schema.table if it is in another "
        f"schema. The tables are {listing(names)}."
    )


def _sqlite_table(backend: Any, name: str, database: tuple[str] | None) -> Any:
    """Ibis would leave out generated columns. The engine finds the real types from the values."""
    import ibis
    from ibis.common.exceptions import TableNotFound
    from ibis.expr.operations import DatabaseTable, Namespace

    (place,) = database or (None,)
    is_attached = place in (None, *(row[1] for row in backend.con.execute("PRAGMA database_list")))
    query = "SELECT name, upper(type) FROM pragma_table_xinfo(?, ?) WHERE hidden <> 1"
    if not (is_attached and (columns := backend.con.execute(query, (name, place)).fetchall())):
        raise TableNotFound(name)
    schema = ibis.schema({own: "boolean" if kind.startswith("BOOL") else "string" for own, kind in columns})
    return DatabaseTable(name, schema, backend, Namespace(database=place)).to_expr()
