"""Whole jobs on real files: a healthy year, and a bad night whose log is harmed so that it looks good."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.simulations.claims import Claims
from evalframe.jobs.config import WINDOW, read_job
from evalframe.jobs.history import History
from evalframe.jobs.ledger import open_ledger

claims = Claims(
    "Nights",
    "A year has quiet weekends with more fraud, a daily cycle, 60% growth, busy month ends, and an upgrade "
    "that lifts recall from 0.7 to 0.9. Its gates are a floor and `max_drop` on recall in four countries, "
    "and `max_change` on `n` and `predicted_share`. A harmed night follows three to five healthy weeks with "
    "400 to 1,000 frauds a night. It would fail its floor, and the harm takes a quarter or more of its kind.",
)
FIRST, COUNTRIES = date(2026, 1, 5), {"US": 0.45, "DE": 0.25, "BR": 0.25, "MT": 0.05}
FLOOR = '{ metric = "recall", min = 0.85, by = "country" }'
EVERY_GATE = (
    '{ metric = "recall", min = 0.45, max_drop = 0.05, by = "country" }, { metric = "n", max_change = 0.5 }, '
    '{ metric = "predicted_share", max_change = 0.5 }'
)


@dataclass(frozen=True)
class Traffic:
    """A fraud model's nightly log, and how it is stored."""

    frauds: int
    rows: int
    is_dated_by_path: bool = True
    is_joined: bool = False
    """Whether the truth is in reviews of what was flagged, and in chargebacks for what was missed."""
    spread: float = 0.04
    """The standard deviation, from night to night, of the traffic and of the share of fraud."""
    weekend: float = 0.6
    month_end: float = 1.4
    session: int = 1
    """So many rows come at once."""

    def night(self, rng, day: date, recall: float, model: str = "forest") -> pl.DataFrame:
        is_weekend, is_month_end = day.weekday() >= 5, (day + timedelta(2)).day <= 2
        size = 1.6 ** ((day - FIRST).days / 365) * self.weekend**is_weekend * rng.lognormal(0, self.spread)
        frauds = rng.poisson(self.frauds * size * 1.3**is_weekend * rng.lognormal(0, self.spread))
        rows = frauds + rng.poisson(self.rows * size * self.month_end**is_month_end)
        cycle = 1.1 - np.cos((np.arange(24) - 3 - 2 * is_weekend) * np.pi / 12)
        hours = np.repeat(rng.choice(24, rows // self.session + 1, p=cycle / cycle.sum()), self.session)[
            :rows
        ]
        truth = rng.permutation(rows) < frauds
        return pl.DataFrame(
            {
                "txn": np.arange(rows) + 10**6 * day.toordinal(),
                "ts": np.datetime64(day, "ms") + hours * 3_600_000 + rng.integers(3_600_000, size=rows),
                "model": model,
                "country": rng.choice([*COUNTRIES], rows, p=[*COUNTRIES.values()]),
                "y_true": 1 * truth,
                "y_pred": 1 * (rng.random(rows) < np.where(truth, recall, 0.01)),
            }
        )


class Site:
    """A job's folder. A run records its outcomes, and writes no report."""

    def __init__(self, folder: Path, traffic: Traffic, gates: str) -> None:
        self.folder, self.traffic = folder, traffic
        data, column = (
            ("logs/{date}/*.parquet", "date") if traffic.is_dated_by_path else ("logs/*/*.parquet", "ts")
        )
        truth = 'id = "txn"\ntruth_from = ["reviews/*", "chargebacks/*"]\ntruth_default = 0\n'
        (folder / "job.toml").write_text(
            f'version = 1\nname = "fraud"\ngate = [{gates}]\nperiod = {{ column = "{column}" }}\n'
            f'[input]\ndata = "{data}"\nby = "country"\n{truth * traffic.is_joined}'
        )

    def save(self, name: str, rows: pl.DataFrame) -> Path:
        (path := self.folder / f"{name}.parquet").parent.mkdir(parents=True, exist_ok=True)
        rows.write_parquet(path)
        return path

    def write(self, day: date, rows: pl.DataFrame, name: str = "log") -> Path:
        if self.traffic.is_joined:
            known = rows.filter(pl.any_horizontal("y_true", "y_pred")).unique("txn")
            for source, flag in (("reviews", 1), ("chargebacks", 0)):
                self.save(f"{source}/{day}-{name}", known.filter(y_pred=flag).select("txn", "y_true"))
        return self.save(f"logs/{day}/{name}", rows.drop(["y_true"] * self.traffic.is_joined))

    def run(self, day: date) -> dict:
        job = read_job(self.folder / "job.toml")
        job.folder.mkdir(exist_ok=True)
        with open_ledger(job) as ledger:
            history = History(job, ledger, day)
            history.record(ledger)
            ledger.commit()
        return history.outcomes


@contextmanager
def site_of(traffic: Traffic, gates: str) -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as folder:
        yield Site(Path(folder), traffic, gates)


@cache
def healthy_year(traffic: Traffic, seed: int) -> list:
    """A run catches up on the nights since the last one, as they would have been judged."""
    rng, days = np.random.default_rng(seed), [FIRST + timedelta(at) for at in range(365)]
    upgrade = days[rng.integers(60, 300)]
    with site_of(traffic, EVERY_GATE) as site:
        for at, day in enumerate(days, 1):
            recall, model = (0.7, "forest") if day < upgrade else (0.9, "boosted")
            site.write(day, traffic.night(rng, day, rng.normal(recall, 0.01), model))
            if at % WINDOW == 0 or day == days[-1]:
                outcomes = site.run(day)
    return [outcomes[day] for day in days]


def nights_that(statuses: set[str], traffic: Traffic, seeds: Iterator[int], rng) -> list:
    return [[each.subject_status in statuses] for each in healthy_year(traffic, next(seeds))]


YEARS = {
    "60 frauds a night": Traffic(60, 2000),
    "500 frauds, with truth from reviews and chargebacks": Traffic(500, 5000, is_joined=True),
    "month ends of twice the traffic, in files dated by a column": Traffic(200, 4000, False, month_end=2),
    "traffic that varies by 15% a night, and comes 30 rows at a time": Traffic(
        200, 4000, spread=0.15, session=30
    ),
}
for name, traffic in YEARS.items():
    for verb, statuses, bound in (
        ("fails", {"failed", "bad_data", "no_data"}, 0.03),
        ("warns", {"warned"}, 0.05),
    ):
        # Both rows count the same years.
        draw = partial(nights_that, statuses, traffic, iter(range(1000)))
        claims.seldom(f"A healthy night {verb}: {name}", draw, bound, logs=3, quick=1)


@dataclass(frozen=True)
class BadNight:
    """The last night of a history. Its `rows` are healthy until `failing` is told where they are not."""

    site: Site
    day: date
    rows: pl.DataFrame
    yesterday: pl.DataFrame
    share: float
    rng: np.random.Generator

    @property
    def some(self) -> pl.Expr:
        """A random `share` of the rows."""
        return pl.col("txn").hash(1) % 1000 < 1000 * self.share

    def failing(self, where: pl.Expr) -> pl.DataFrame:
        """Miss every fraud among some rows."""
        rows = self.rows.with_columns(y_pred=pl.when(where, y_true=1).then(0).otherwise("y_pred"))
        assert rows.filter(y_true=1)["y_pred"].mean() < 0.85
        return rows

    def without(self, where: pl.Expr) -> None:
        self.site.write(self.day, self.failing(where).filter(~where))

    def between_runs(self, change: Callable[[list[Path]], object]) -> None:
        """Judge the whole night, which fails in the first of its two files. Then change those."""
        rows = self.failing(self.some)
        paths = [
            self.site.write(self.day, rows.filter(self.some == side), str(side)) for side in (True, False)
        ]
        assert self.site.run(self.day)[self.day].status == "failed"
        change(paths)
        if self.rng.random() < 0.5:
            self.site.run(self.day)

    def add_late_file(self) -> None:
        """Its rows are healthy, and too few to make up for the failure."""
        late = self.site.traffic.night(self.rng, self.day, 0.92).sample(
            fraction=self.rng.uniform(0.02, 0.5), seed=0
        )
        self.site.write(self.day, late.with_columns(pl.col("txn") + 500_000), "late")


def hours_are_lost(night: BadNight) -> None:
    hours = round(24 * night.share)
    first = night.rng.integers(8, 25 - hours) if hours < 16 else 24 - hours
    night.without(pl.col("ts").dt.hour().is_between(first, first + hours - 1))


def a_slice_is_lost(night: BadNight) -> None:
    night.without(pl.col("country") == night.rng.choice(["US", "DE", "BR"]))


def part_of_a_slice_is_lost(night: BadNight) -> None:
    night.without(
        (pl.col("country") == "US") & (pl.col("txn").hash(1) % 1000 < 1000 * max(night.share, 0.35))
    )


def part_of_a_class_is_lost(night: BadNight) -> None:
    night.without(night.some & (pl.col("y_true") == 1))


def a_source_of_truth_is_lost(night: BadNight) -> None:
    night.site.write(night.day, rows := night.failing(night.some))
    kept = rows.filter(~night.some, night.rng.random() < 0.5, y_true=1, y_pred=0)
    night.site.save(f"chargebacks/{night.day}-log", kept.select("txn", "y_true"))


def rows_are_repeated(night: BadNight) -> None:
    good = night.rows.filter(~night.some)
    night.site.write(
        night.day,
        pl.concat([good, good.sample(night.rows.height - good.height, seed=0, with_replacement=True)]),
    )


def yesterdays_rows_are_repeated(night: BadNight) -> None:
    old = night.yesterday.with_columns(pl.col("ts") + timedelta(1))
    old = old.sample(night.rows.filter(night.some).height, seed=0, with_replacement=night.share > 0.4)
    night.site.write(night.day, pl.concat([night.rows.filter(~night.some), old]))


def rows_are_misdated(night: BadNight) -> None:
    """The failing rows are dated tomorrow or, in a dated folder, give way to rows of another day."""
    rows = night.rows if night.site.traffic.is_dated_by_path else night.failing(night.some)
    night.site.write(night.day, rows.with_columns(pl.col("ts") + pl.duration(days=night.some.cast(pl.Int64))))


def a_file_is_deleted(night: BadNight) -> None:
    night.between_runs(lambda paths: [each.unlink() for each in paths[: night.rng.integers(1, 3)]])
    night.add_late_file()


def a_file_is_trimmed(night: BadNight) -> None:
    def trim(paths: list[Path]) -> None:
        left = pl.read_parquet(paths[0]).sample(fraction=night.rng.uniform(0.01, 0.3), seed=0)
        paths[0].unlink()
        left.write_parquet(paths[0].with_stem(night.rng.choice([paths[0].stem, "rotated"])))

    night.between_runs(trim)
    night.add_late_file()


def a_file_never_comes(night: BadNight) -> None:
    night.without(night.some)


HARMS = (
    hours_are_lost,
    a_slice_is_lost,
    part_of_a_slice_is_lost,
    part_of_a_class_is_lost,
    a_source_of_truth_is_lost,
    rows_are_repeated,
    yesterdays_rows_are_repeated,
    rows_are_misdated,
    a_file_is_deleted,
    a_file_is_trimmed,
    a_file_never_comes,
)


def harmed_night(harm: Callable[[BadNight], None], rng) -> str:
    """Return the status of a night that was harmed, after a healthy history."""
    frauds, is_joined = int(rng.integers(400, 1000)), harm is a_source_of_truth_is_lost or rng.random() < 0.3
    traffic = Traffic(frauds, 6 * frauds, rng.random() < 0.5, is_joined, rng.uniform(0, 0.02))
    traffic = replace(traffic, weekend=rng.uniform(0.5, 1.2), month_end=1)
    days = [FIRST + timedelta(at) for at in range(rng.integers(22, 37))]
    with site_of(traffic, FLOOR) as site:
        for day in days[:-1]:
            site.write(day, yesterday := traffic.night(rng, day, 0.92))
        harm(
            BadNight(
                site, days[-1], traffic.night(rng, days[-1], 0.92), yesterday, rng.uniform(0.25, 0.7), rng
            )
        )
        return site.run(days[-1])[days[-1]].subject_status


def is_noticed(harm: Callable[[BadNight], None], rng) -> bool:
    return harmed_night(harm, rng) != "passed"


for harm in HARMS:
    name = f"A harmed night is not [OK]: {harm.__name__.replace('_', ' ').replace('days', 'day’s')}"
    claims.mostly(name, partial(is_noticed, harm), 0.99, logs=20, quick=1)
