"""Reduces each example's id to a 64-bit key, and checks that no model answered an example twice."""

from collections.abc import Mapping

import polars as pl

from evalframe.counts import pairing, sketches
from evalframe.counts.query import ModelColumns, Plan
from evalframe.errors import InputError, argument
from evalframe.rows.ids import fits_int64
from evalframe.schema.spellings import as_text, clean, may_repeat, stack

MAX_ROWS_WITH_IDS = 500_000_000


class OtherKeysError(Exception):
    """Two different ids got the same key, so the log must be read again with another seed."""


class Ids:
    """Makes and checks the keys of ids. With a `seed` of 0 an integer is its own key; others are hashed."""

    def __init__(self, seed: int) -> None:
        self._seed, self._rows = seed, 0
        self._watched: list[tuple[Plan, pl.LazyFrame]] = []
        self._keys: list[pl.DataFrame] = []
        self.sketches: dict[str, str] = {}
        """A sketch of each model's ids."""

    def with_keys(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Add the `key` of each row's tidy `id`. Each repeat of an example has a key of its own."""
        schema = frame.collect_schema()
        if "id" not in schema:
            return frame
        dtype = schema["id"]
        key = _hashed(text := as_text("id", dtype), self._seed)
        if not self._seed:
            key = (
                pl.col("id").cast(pl.Int64)
                if fits_int64(dtype)
                else pl.when(text < ":").then(_whole(text, key)).otherwise(key)
            )
        if "repeat" in schema:
            key ^= _hashed(as_text("repeat", schema["repeat"]), self._seed + 1)
        return frame.with_columns(key=key)

    def watch(self, plan: Plan, frame: pl.LazyFrame) -> None:
        """Note some rows with keys. They are read again only if a key repeats."""
        self._watched.append((plan, frame))

    def make_room(self, rows: int) -> None:
        """Count more rows whose keys are held in memory, and refuse the log if they pass the limit."""
        self._rows += rows
        if self._rows > MAX_ROWS_WITH_IDS:
            raise InputError(
                f"{argument('id')} pairs at most {MAX_ROWS_WITH_IDS:,} rows on one machine. Leave it out, "
                "use Spark, or evaluate shards that split by id and merge them."
            )

    def keep(self, keys: pl.DataFrame) -> None:
        """Keep the keys of a log with one model, for `check_kept`."""
        self.make_room(keys.height)
        self._keys.append(keys)

    def check_kept(self, plan: Plan) -> None:
        """Refuse the log if an id among the kept keys repeats, and sketch them."""
        if not self._keys:
            return
        if may_repeat(keys := pl.concat(self._keys)):
            self.check(plan, keys["key"].filter(keys.is_duplicated()).unique())
        self.sketches[plan.model_columns[0].model or "model"] = sketches.of_keys(keys["key"])

    def check(self, plan: Plan, suspects: pl.Series) -> None:
        """Refuse the log if an id with one of these keys really repeats."""
        is_suspect = pl.col("key").is_in(suspects.implode())
        counted = (
            _counted(own, columns, frame.filter(is_suspect))
            for own, frame in self._watched
            for columns in own.model_columns
        )
        rows = stack(pl.collect_all(counted)).drop_nulls("model")
        models = {name: clean(name) for name in rows["model"].unique()}
        rows = rows.with_columns(pl.col("model").replace(models)).filter(pl.col("model") != "")
        if (repeated := rows.filter(rows.is_duplicated())).height:
            raise pairing.repeated_id(plan, repeated["id"][0])


def model_of(columns: ModelColumns, schema: Mapping[str, pl.DataType]) -> pl.Expr:
    """Select the model's name as text, not yet stripped."""
    return pl.lit(columns.model) if columns.model else as_text("model", schema["model"])


def _counted(plan: Plan, columns: ModelColumns, frame: pl.LazyFrame) -> pl.LazyFrame:
    rows: pl.LazyFrame = plan.masses.nonzero(plan.rows(frame, columns)).filter(pl.col("gap").is_null())
    return rows.select(*plan.example_keys, model=model_of(columns, plan.schema))


def _hashed(text: pl.Expr, seed: int) -> pl.Expr:
    return text.hash(seed).reinterpret(signed=True)


def _whole(text: pl.Expr, otherwise: pl.Expr) -> pl.Expr:
    """Give the integer that a text spells in its plainest form, since 007 and +7 are other ids than 7."""
    is_plain = (text >= "1") | (text == "0") | text.is_between(pl.lit("-1"), pl.lit("-:"))
    return pl.when(is_plain).then(text.cast(pl.Int64, strict=False)).fill_null(otherwise)
