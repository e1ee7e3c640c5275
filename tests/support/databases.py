"""A real PostgreSQL server on loopback, and ways to put a Polars frame into it or into SQLite."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import polars as pl

PASSWORD = "reader's s3cret"
_NUMBERS = count()
_TYPES = {
    **dict.fromkeys((pl.Int8, pl.Int16, pl.UInt8), "smallint"),
    **dict.fromkeys((pl.Int64, pl.UInt32), "bigint"),
    **dict.fromkeys((pl.UInt64, pl.Int128, pl.Decimal), "numeric"),
    **{pl.Int32: "integer", pl.Float32: "real", pl.Float64: "double precision", pl.Boolean: "boolean"},
    **{pl.Date: "date", pl.Time: "time", pl.Duration: "interval", pl.Binary: "bytea"},
    **dict.fromkeys((pl.Struct, pl.Map), "jsonb"),
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _type_of(dtype):
    if dtype in (pl.List, pl.Array):
        return "jsonb" if dtype.inner.is_nested() else _type_of(dtype.inner) + "[]"
    if dtype == pl.Datetime:
        return "timestamptz" if dtype.time_zone else "timestamp"
    return _TYPES.get(dtype.base_type(), "text")


class Postgres:
    """A server with an owner, who loads tables, and a `reader`, who may only select from them."""

    def __init__(self, folder):
        on_path = shutil.which("initdb")
        self._programs = (
            Path(on_path or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
        )
        self._folder = Path(folder)
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.url = f"postgresql://reader@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "--username=owner", "--encoding=UTF8", "--locale=C", "--no-sync")
        (self._folder / "pg_hba.conf").write_text(
            "host all owner 127.0.0.1/32 trust\nhost all reader 127.0.0.1/32 scram-sha-256\n"
        )
        self.start()
        self.execute(
            f"""CREATE ROLE reader LOGIN PASSWORD '{PASSWORD.replace("'", "''")}';
            ALTER ROLE reader SET default_transaction_read_only = on;
            REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC;
            ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
            ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO reader"""
        )

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder, *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self._folder, stdout=subprocess.DEVNULL)

    def start(self):
        settings = (
            f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off -c full_page_writes=off"
        )
        self._run("pg_ctl", "start", "-l", self._folder / "server.log", "-o", settings)

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def as_owner(self):
        import psycopg

        return psycopg.connect(self.url.replace("reader", "owner"), autocommit=True)

    def execute(self, statement):
        with self.as_owner() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def load(self, frame, name=None):
        """Creates a table or adds to it, and returns its name."""
        name, types = name or f"log_{next(_NUMBERS)}", [*map(_type_of, frame.dtypes)]
        columns = ", ".join(
            f"{quoted(column)} {kind}" for column, kind in zip(frame.columns, types, strict=True)
        )
        with self.as_owner() as connection:
            connection.execute(f"CREATE TABLE IF NOT EXISTS {quoted(name)} ({columns})")
            with connection.cursor().copy(f"COPY {quoted(name)} FROM STDIN") as copy:
                for row in frame.iter_rows():
                    pairs = zip(row, types, strict=True)
                    copy.write_row([json.dumps(v) if kind == "jsonb" and v else v for v, kind in pairs])
            connection.execute(f"ANALYZE {quoted(name)}")
        return name

    def as_reader(self):
        import ibis

        return ibis.connect(self.url, password=PASSWORD)


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory(prefix="evalframe-postgres-") as folder:
        server = Postgres(folder)
        try:
            yield server
        finally:
            server.stop()


def load_sqlite(path, frame, name=None):
    """Creates a table or adds to it, and returns its name. Times are text, and lists are JSON."""

    def stored(value):
        if isinstance(value, dict | list):
            return json.dumps(value)
        is_plain = isinstance(value, float | bytes | None) or (isinstance(value, int) and value < 2**63)
        return value if is_plain else str(value)

    name, declared = name or f"log_{next(_NUMBERS)}", {"boolean", "bigint", "integer", "smallint", "real"}
    types = (
        kind if (kind := _type_of(dtype).replace("double precision", "real")) in declared else "text"
        for dtype in frame.dtypes
    )
    columns = ", ".join(f"{quoted(column)} {kind}" for column, kind in zip(frame.columns, types, strict=True))
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE IF NOT EXISTS {quoted(name)} ({columns})")
        insert = f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * frame.width)})"
        connection.executemany(insert, ([*map(stored, row)] for row in frame.iter_rows()))
    return name
