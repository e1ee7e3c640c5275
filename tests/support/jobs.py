"""A folder with a job file and nightly logs. Days are in March 2026."""

import json
import sqlite3
from contextlib import closing
from datetime import date, timedelta

from evalframe import run_job
from tests.support.logs import binary

GATE = 'metric = "recall"\nmin = 0.4\nmax_drop = 0.05'


def day(number):
    return date(2026, 2, 28) + timedelta(number)


class Site:
    def __init__(self, folder, port=None):
        self.folder, self.port = folder, port
        self.file, self.out = folder / "job.toml", folder / "out"
        self.configure()

    def configure(
        self, name="fraud", data="logs/{date}/*.parquet", inputs="", period="", gate=GATE, email=""
    ):
        tables = [f"version = 1\nname = {json.dumps(name)}", f'[input]\ndata = "{data}"\n{inputs}']
        tables += [f'[period]\ncolumn = "date"\n{period}'] * (period is not None)
        tables += [f"[[gate]]\n{gate}"] * bool(gate)
        if self.port:
            tables.append(
                f'[email]\nhost = "127.0.0.1"\nport = {self.port}\nsecurity = "none"\n'
                f'sender = "reports@example.com"\nto = ["a@example.com", "b@example.com"]\n{email}'
            )
        self.file.write_text("\n\n".join(tables), encoding="utf-8")

    def write(self, number, log, name="log.parquet"):
        path = self.folder / "logs" / str(day(number)) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        getattr(log, f"write_{path.suffix[1:]}")(path)
        return path

    def night(self, number, caught=55, cases=60, name="log.parquet", **columns):
        return self.write(number, binary(caught, cases - caught, 10, 900 + number, **columns), name)

    def nights(self, last):
        for number in range(1, last + 1):
            self.night(number)

    def judge(self, number, **options):
        return run_job(self.file, as_of=day(number + 1), **options)

    def status(self):
        return json.loads((self.out / "status.json").read_text(encoding="utf-8"))

    def history(self):
        with closing(sqlite3.connect(self.out / "ledger.sqlite")) as ledger:
            assert ledger.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            rows = ledger.execute("SELECT start, outcome FROM periods ORDER BY start").fetchall()
        return {start: json.loads(outcome)["status"] for start, outcome in rows}
