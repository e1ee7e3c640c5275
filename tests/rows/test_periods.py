"""`time=` gives the same periods however the times are held, on every engine."""

from datetime import date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalframe
from evalframe import InputError, UsageError, evaluate

RNG = np.random.default_rng(0)
MOMENTS = [datetime(2026, 1, 28) + timedelta(minutes=int(each)) for each in RNG.integers(0, 14_000, 300)]
LOG = pl.DataFrame({"y_true": RNG.binomial(1, 0.5, 300), "ts": MOMENTS}).with_columns(
    y_pred=pl.col("y_true") ^ pl.Series(RNG.binomial(1, 0.2, 300))
)
STARTS = {
    "hour": lambda moment: moment.replace(minute=0),
    "day": datetime.date,
    "week": lambda moment: moment.date() - timedelta(moment.weekday()),
    "month": lambda moment: moment.date().replace(day=1),
}
TS = pl.col("ts")
SEOUL = TS.dt.replace_time_zone("Asia/Seoul")


def expected(every):
    periods = LOG.with_columns(period=pl.Series(map(STARTS[every], MOMENTS))).group_by("period")
    return periods.agg(pl.len(), (pl.col("y_true") == pl.col("y_pred")).mean()).sort("period").rows()


def found(log, every):
    return evaluate(log, time="ts", every=every).summary(by="period", metrics="accuracy").drop("model").rows()


@pytest.mark.parametrize("every", STARTS)
@pytest.mark.parametrize("held", [TS, TS.dt.strftime("%FT%T%.3f")], ids=["typed", "text"])
def test_each_engine_finds_the_periods(load, held, every):
    assert found(load(LOG.with_columns(held)), every) == expected(every)


@pytest.mark.parametrize("every", ["hour", "day"])
@pytest.mark.parametrize(
    "held",
    [
        SEOUL,
        TS.dt.cast_time_unit("ns"),
        SEOUL.dt.strftime("%+"),
        TS.dt.strftime(" %Y/%-m/%-d %-I:%M %p"),
        TS.dt.strftime("%F %H:%M").cast(pl.Categorical),
    ],
    ids=["zoned", "ns", "offset", "spreadsheet", "categorical"],
)
def test_a_time_is_read_on_its_own_clock(held, every):
    assert found(LOG.with_columns(held), every) == expected(every)


@pytest.mark.parametrize("kind", [list, pd.Series])
def test_a_fixed_offset_is_a_clock_too(kind):
    times = kind([each.replace(tzinfo=timezone(timedelta(hours=5, minutes=30))) for each in MOMENTS])
    assert found(LOG.to_dict() | {"ts": times}, "hour") == expected("hour")


def test_shards_add_up_and_are_saved(tmp_path):
    LOG.head(100).write_csv(tmp_path / "head.csv")
    evaluate(tmp_path / "head.csv", time="ts").save(tmp_path / "head.zip")
    merged = evalframe.merge([evalframe.load(tmp_path / "head.zip"), evaluate(LOG.tail(200), time="ts")])
    assert_frame_equal(merged.intervals(), evaluate(LOG, time="ts").intervals())
    assert merged.summary(by="period")["period"][0] == date(2026, 1, 28)


@pytest.mark.parametrize("text", ["03/04/2026", "soon", "1772323200", "2026-13-01"])
def test_a_time_that_does_not_parse_is_refused(load, text):
    log = LOG.with_columns(
        ts=pl.when(pl.int_range(300) == 250).then(pl.lit(text)).otherwise(TS.cast(pl.String))
    )
    with pytest.raises(InputError, match=f"'{text}', which is ambiguous or unreadable"):
        evaluate(load(log), time="ts")


@pytest.mark.parametrize("blank", [pl.lit(None), pl.lit(" ")])
def test_a_blank_time_is_a_missing_value(blank):
    log = LOG.with_columns(ts=pl.when(pl.int_range(300) < 7).then(blank).otherwise(TS.cast(pl.String)))
    with pytest.raises(InputError, match="'ts' in 7 rows"):
        evaluate(log, time="ts")
    assert evaluate(log, time="ts", missing="drop").summary()["n"].item() == 293


def test_periods_need_a_time():
    with pytest.raises(UsageError, match=r"Name it with `?time"):
        evaluate(LOG, every="week")
    with pytest.raises(UsageError, match=r"as `?time"):
        evaluate(LOG).summary(by="period")
