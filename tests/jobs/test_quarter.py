"""A fraud team's quarter, with the manual's job file: each event gets the right email on its day, once."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support.jobs import day

MANUAL = Path(__file__).parents[2] / "docs/jobs.md"
DAYS, LAG, ROWS = 90, 30, 3000
OUTAGE, REGRESSION, NEW_MODEL = 38, range(45, 47), 52


def a_day(number, rng):
    """The predictions, and the chargebacks that they will bring, each with the day that it arrives."""
    # The healthy rates are steady, since how often chance fails a gate is for the simulations to show.
    row = np.arange(ROWS)
    is_fraud, country = row % 20 == 0, np.array(["FR"] * 5 + ["ES"] * 4 + ["BR"])[row * 10 // ROWS]
    is_caught = ((row // 20 + number) % 10 > 0) & ~((country == "BR") & (number in REGRESSION))
    log = pl.DataFrame(
        {
            "txn": np.arange(ROWS) + number * ROWS,
            "model": "boosted" if number >= NEW_MODEL else "forest",
            "country": country,
            "y_pred": np.where(is_fraud, is_caught, rng.random(ROWS) < 0.01) * 1,
        }
    )
    late = rng.integers(1, LAG + 1, is_fraud.sum())
    return log, log.filter(is_fraud).select("txn", is_fraud=1, arrives=number + pl.Series(late))


@pytest.mark.slow
@pytest.mark.xdist_group("s3")
@pytest.mark.usefixtures("plain_pdfs")
def test_a_quarter(site, inbox, put):
    job = re.search(r'title="fraud.toml"\n(.*?)```', MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
    server = f'host = "127.0.0.1"\nport = {inbox.port}\nsecurity = "none"'
    site.file.write_text(re.sub(r"host = .*\ntoken_env = .*", server, job))
    (site.folder / "chargebacks").mkdir()
    rng, pending, told = np.random.default_rng(0), [], {}
    # Quiet stretches are caught up on, which gives the same outcomes.
    runs = {1, 2, 8, 31, 32, 37, 38, 39, 40, 52, 53, 67, 68, 69, 74, 75, 76, 77, 82, 90}
    for number in range(1, DAYS + 1):
        if number != OUTAGE:
            log, chargebacks = a_day(number, rng)
            put(f"fraud/{day(number)}/0.parquet", log)
            pending.append(chargebacks)
        arrived = pl.concat(pending).filter(arrives=number)
        arrived.write_parquet(site.folder / f"chargebacks/{day(number)}.parquet")
        if number in runs:
            inbox.messages.clear()
            site.judge(number)
            told |= {number: [subject.split(":")[0] for subject in inbox.subjects]} if inbox.messages else {}

    def about(tag, number):
        return [f"[{tag}] fraud {day(number - LAG)}"]

    assert told == {
        1: about("WARN", 1),  # No truth is due, and there is no baseline.
        31: about("WARN", 31),  # The first truth has no baseline either.
        OUTAGE: about("NO DATA", OUTAGE),
        OUTAGE + 1: about("OK", OUTAGE + 1),
        OUTAGE + LAG: about("WARN", OUTAGE + LAG),  # The outage's own truth cannot be judged.
        REGRESSION[0] + LAG: about("FAILED", REGRESSION[0] + LAG),
        REGRESSION[-1] + 1 + LAG: about("OK", REGRESSION[-1] + 1 + LAG),
    }
    assert "country = BR" in (site.out / f"fraud-{day(REGRESSION[0])}.html").read_text()
    assert "boosted has taken the place of forest" in (site.out / f"fraud-{day(NEW_MODEL)}.html").read_text()
