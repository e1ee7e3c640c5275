"""The ledger is a job's SQLite database of its files' counts, its periods' outcomes and its messages.

Older formats are migrated as they are read, so no other module needs to know of them.
"""

import hashlib
import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, astuple, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from evalframe.counts import storage
from evalframe.counts.raw import RawCounts
from evalframe.errors import RenderError, UsageError
from evalframe.jobs.config import Job
from evalframe.jobs.data_profile import DataProfile
from evalframe.jobs.delivery import Content, Message, RecipientStatus, RecipientStatuses
from evalframe.jobs.outcome import GateResult, PeriodOutcome

FORMAT = 4
NAME = "ledger.sqlite"
_SCHEMA = f"""
BEGIN;
CREATE TABLE owner (name TEXT, file TEXT);
CREATE TABLE files (path TEXT PRIMARY KEY, stamp TEXT, identity TEXT, periods TEXT, undated INTEGER);
CREATE TABLE counts (identity TEXT, period TEXT, content BLOB, profile TEXT, PRIMARY KEY (identity, period));
CREATE TABLE periods (every TEXT, start TEXT, outcome TEXT, PRIMARY KEY (every, start));
CREATE TABLE messages (id TEXT PRIMARY KEY, period TEXT, topic TEXT, audience TEXT, channel TEXT);
CREATE TABLE outbox (id TEXT PRIMARY KEY, subject TEXT, text TEXT, html TEXT, pdf BLOB, filename TEXT);
CREATE TABLE deliveries (
    id TEXT, address TEXT, state TEXT, detail TEXT, retry_at REAL, PRIMARY KEY (id, address)
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
"""In `counts`, the column `identity` holds their key."""

_HASHED_KEY_ORDER = (
    *("truth", "prediction", "model", "fold", "repeat", "by", "id", "weight", "count", "score", "threshold"),
    *("score_bins", "positive", "labels", "missing", "encoding", "sheet", "cluster", "abstain", "truth_from"),
    *("truth_default", "truth_time", "separator"),
)
"""The order in which stored ledgers hashed the keys of [input]. Never change it: new keys follow by name."""


def fingerprint(*values: object) -> str:
    """Hash some values to a short text that is the same in every run and release."""
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:32]


def settings_fingerprint(job: Job) -> str:
    """Hash the keys of a job that decide how a file is counted. When this changes, files are recounted."""
    given = job.input.model_dump(exclude={"data", "explore", "allow"}, exclude_defaults=True)
    ordered = {key: given[key] for key in (*_HASHED_KEY_ORDER, *sorted(given)) if key in given}
    period = job.period and job.period.model_dump(
        exclude={"min_rows", "lag", "lookback"}, exclude_defaults=True
    )
    return fingerprint(ordered, period)


class FileRecord(NamedTuple):
    """The ledger keeps this record of each file that has been counted."""

    stamp: str
    """It changes when the file or the way of counting does."""
    identity: str
    """A fingerprint of the content, which is the same for two names of one file."""
    periods: dict[str, str]
    """The key of its counts in each period. It stays the same while those counts do."""
    undated: int
    """The number of rows that had no date."""


@contextmanager
def _parsing() -> Iterator[None]:
    """Report a value that does not parse as damage. SQLite has no checksums that would find it sooner."""
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        raise sqlite3.DataError("a value in it is damaged") from error


def _outcome_from(values: dict[str, Any]) -> PeriodOutcome:
    """Rebuild an outcome from its JSON."""
    checks = [GateResult(**each) for each in values["checks"]]
    runs = [_outcome_from(each) for each in values.get("runs", ())]
    # Format 1 keyed counts by the files' fingerprints. Its outcomes live on in migrated ledgers.
    contents = values.get("contents") or values["files"]
    return replace(PeriodOutcome(**values), checks=checks, runs=runs, contents=contents)


class Ledger:
    """An open ledger reads and writes a job's state. Get one from `open_ledger`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def commit(self) -> None:
        """Keep the changes since the last commit. A kill before this loses all of them together."""
        self._db.commit()

    def files(self) -> dict[str, FileRecord]:
        """Return the record of every counted file, by path."""
        rows = self._db.execute("SELECT path, stamp, identity, periods, undated FROM files")
        with _parsing():
            return {
                path: FileRecord(stamp, identity, dict(json.loads(periods)), n)
                for path, stamp, identity, periods, n in rows
            }

    def add_file(
        self, path: str, file: FileRecord, counts: Mapping[str, tuple[RawCounts, DataProfile]]
    ) -> None:
        """Record a file with its counts and profile for each period, unless their key is stored already."""
        row = (path, file.stamp, file.identity, json.dumps(file.periods), file.undated)
        self._db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", row)
        for period, (own, profile) in counts.items():
            key, query = file.periods[period], "SELECT 1 FROM counts WHERE identity = ? AND period = ?"
            if not self._db.execute(query, (key, period)).fetchone():
                stored = key, period, storage.to_bytes(own), profile.to_json()
                self._db.execute("INSERT INTO counts VALUES (?, ?, ?, ?)", stored)

    def counts(self, key: str, period: str) -> RawCounts:
        """Load the counts that are stored under a key for one period."""
        query = "SELECT content FROM counts WHERE identity = ? AND period = ?"
        with _parsing():
            return storage.from_bytes(
                self._db.execute(query, (key, period)).fetchone()[0], "a table of counts"
            )

    def profile(self, key: str, period: str) -> DataProfile:
        """Load the profile of the rows that were counted under a key."""
        query = "SELECT profile FROM counts WHERE identity = ? AND period = ?"
        with _parsing():
            return DataProfile.from_json(self._db.execute(query, (key, period)).fetchone()[0])

    def forget_all_but(self, paths: set[str]) -> None:
        """Drop the rows of files that are gone, and counts that no file or period refers to."""
        files = self.files()
        self._db.executemany("DELETE FROM files WHERE path = ?", ((path,) for path in files.keys() - paths))
        kept = {key for path, file in files.items() if path in paths for key in file.periods.values()}
        for (text,) in self._db.execute("SELECT outcome FROM periods"):
            with _parsing():
                outcome = json.loads(text)
                runs = (each["files"] for each in outcome.get("runs", ()))
                kept.update(*(outcome.get(name, ()) for name in ("files", "held", "first_seen")), *runs)
        stored = {key for (key,) in self._db.execute("SELECT identity FROM counts")}
        self._db.executemany("DELETE FROM counts WHERE identity = ?", ((each,) for each in stored - kept))

    def outcomes(self, track: str) -> dict[date, PeriodOutcome]:
        """Return a track's recorded outcomes, by the first day of each period."""
        rows = self._db.execute("SELECT start, outcome FROM periods WHERE every = ?", (track,))
        with _parsing():
            return {date.fromisoformat(start): _outcome_from(json.loads(text)) for start, text in rows}

    def set_outcome(self, track: str, start: date, outcome: PeriodOutcome) -> None:
        """Record a period's outcome on a track, in place of any earlier one."""
        row = (track, start.isoformat(), json.dumps(asdict(outcome)))
        self._db.execute("REPLACE INTO periods VALUES (?, ?, ?)", row)

    def messages(self, channel: str) -> list[Message]:
        """Return all that a channel was given to send, oldest first."""
        rows = self._db.execute("SELECT * FROM messages WHERE channel = ? ORDER BY rowid", (channel,))
        return [Message(*row) for row in rows]

    def adopt_renamed(self, channels: Collection[str]) -> None:
        """Give a webhook whose variable has a new name the messages of the one of its kind that is gone."""
        known = [name for (name,) in self._db.execute("SELECT DISTINCT channel FROM messages")]
        gone = {name.split()[0]: name for name in known if name not in channels}
        for name in channels:
            if name not in known and (old := gone.pop(name.split()[0], None)):
                own = "id IN (SELECT id FROM messages WHERE channel = ?)"
                self._db.execute(f"UPDATE deliveries SET address = ? WHERE {own}", (name.split()[-1], old))
                self._db.execute("UPDATE messages SET channel = ? WHERE channel = ?", (name, old))

    def post(self, message: Message, content: Content) -> None:
        """Record a message, and put its content in the outbox."""
        self._db.execute("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?, ?)", astuple(message))
        self._db.execute("REPLACE INTO outbox VALUES (?, ?, ?, ?, ?, ?)", (message.id, *astuple(content)))

    def outbox(self, channel: str) -> list[tuple[Message, Content]]:
        """Return the messages that a channel has still to send, oldest first."""
        query = "SELECT * FROM messages JOIN outbox USING (id) WHERE channel = ? ORDER BY messages.rowid"
        return [(Message(*row[:5]), Content(*row[5:])) for row in self._db.execute(query, (channel,))]

    def close_message(self, message: Message) -> None:
        """Take a message out of the outbox. Its record stays, so that it is not sent again."""
        self._db.execute("DELETE FROM outbox WHERE id = ?", (message.id,))

    def statuses(self, message: Message) -> RecipientStatuses:
        """Return the delivery status of a message for each recipient that has been tried."""
        rows = self._db.execute(
            "SELECT address, state, detail, retry_at FROM deliveries WHERE id = ?", (message.id,)
        )
        return {address: RecipientStatus(*status) for address, *status in rows}

    def set_statuses(self, message: Message, statuses: RecipientStatuses) -> None:
        """Record delivery statuses, and commit at once so that a kill cannot lose them."""
        rows = ((message.id, address, *status) for address, status in statuses.items())
        self._db.executemany("REPLACE INTO deliveries VALUES (?, ?, ?, ?, ?)", rows)
        self.commit()


@contextmanager
def open_ledger(job: Job, as_copy: bool = False) -> Iterator[Ledger]:
    """Open a job's ledger, creating or migrating it as needed. With `as_copy`, no change is kept."""
    path = job.folder / NAME
    try:
        _keep_private(path)
        with closing(sqlite3.connect(path)) as connection, closing(sqlite3.connect("")) as copy:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise UsageError(f"{path} is in format {version}, from a newer evalframe. Upgrade evalframe.")
            if version not in (0, *_MIGRATIONS, FORMAT):
                raise sqlite3.DataError(f"no release of evalframe wrote its format, {version}")
            if not version:
                connection.executescript(_SCHEMA)
            if as_copy:
                connection.backup(copy)
                connection = copy
            if version in _MIGRATIONS:
                connection.execute("BEGIN")
                with _parsing():
                    for migrate in (each for old, each in _MIGRATIONS.items() if old >= version):
                        migrate(connection)
                connection.execute(f"PRAGMA user_version = {FORMAT}")
                connection.commit()
            _check_owner(connection, job)
            yield Ledger(connection)
    except sqlite3.Error as error:
        raise RenderError(
            f"Cannot use the ledger {path}: {error}. Check that its folder is writable and has room. If it "
            "is damaged, restore it, or move it away to rebuild the history from the logs."
        ) from error


def _keep_private(path: Path) -> None:
    """Let only its owner read the ledger. If that fails, SQLite's error follows, or the file is another's."""
    with suppress(OSError):
        path.chmod(0o600) if path.exists() else path.touch(0o600)


def _from_format_1(connection: sqlite3.Connection) -> None:
    """Give each file a key for each period. In format 1, its identity was the key in all of them."""
    rows = connection.execute("SELECT path, identity, periods FROM files").fetchall()
    keys = (
        (json.dumps(dict.fromkeys(json.loads(periods), identity)), path) for path, identity, periods in rows
    )
    connection.executemany("UPDATE files SET periods = ? WHERE path = ?", keys)


def _from_format_3(connection: sqlite3.Connection) -> None:
    """Add profiles, channels and times to retry. A changed stamp has each recent file profiled once."""
    connection.execute("ALTER TABLE counts ADD COLUMN profile TEXT DEFAULT '{}'")
    connection.execute("ALTER TABLE messages ADD COLUMN channel TEXT DEFAULT 'email'")
    connection.execute("ALTER TABLE deliveries ADD COLUMN retry_at REAL DEFAULT 0")
    connection.execute("UPDATE files SET stamp = stamp || ' without a profile'")


_MIGRATIONS = {1: _from_format_1, 3: _from_format_3}
"""Each brings a ledger from a released format to the next. No release wrote format 2."""


def _check_owner(connection: sqlite3.Connection, job: Job) -> None:
    """Refuse a second job in one folder. A job may change its name or its file's name, but not both."""
    ours, theirs = (job.name, job.file.name), connection.execute("SELECT name, file FROM owner").fetchone()
    if theirs and theirs[0] != ours[0] and theirs[1] != ours[1]:
        raise UsageError(
            f"{job.folder} belongs to the job {theirs[0]!r}. Give this one its own `folder` under [report]."
        )
    if theirs != ours:
        connection.execute("DELETE FROM owner")
        connection.execute("INSERT INTO owner VALUES (?, ?)", ours)
        connection.commit()
