"""Split data into training, validation and test sets, or into folds for cross-validation."""

import re
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TypeVar

import polars as pl

from evalframe.errors import InputError, UsageError, argument, listing, nearest, warn
from evalframe.options import names_in
from evalframe.sources.frames import to_polars

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
ColumnNames = str | Sequence[str] | None

_MASK = (1 << 64) - 1
_REORDERING = re.compile(
    r"JOIN|UNIQUE|AGGREGATE|SORT|UNION|PIVOT|MERGE|PYTHON|python_udf|\.(unique|sample|shuffle|mode|sort_by|top_k|bottom_k|value_counts)"
)
"""Steps of a plan after which the rows may come in another order each time."""


def split(
    data: Frame,
    *,
    test: float = 0.2,
    validation: float = 0.1,
    stratify: ColumnNames = None,
    group: ColumnNames = None,
    seed: int = 0,
) -> Frame:
    """Add a `split` column that assigns each row to "train", "validation" or "test".

    A LazyFrame gives a LazyFrame, and any other table a DataFrame. The defaults give 72%, 8% and 20%.

    Args:
        data: The table to split.
        test: The share of the rows that go to the test set.
        validation: The share of the remaining rows that go to the validation set.
        stratify: The columns whose classes keep their shares in every part.
        group: The columns that identify a group, whose rows stay in one part.
        seed: The seed of the shuffle.
    """
    for name, share in (("test", test), ("validation", validation)):
        if not (isinstance(share, Real) and 0 <= share < 1):
            raise UsageError(f"{argument(name, share)} must be a share from 0 to just under 1, such as 0.2.")
    group = names_in(group) or None
    frame = _validated_frame(data, "split", stratify, group, seed)
    units = _units(frame.lazy(), stratify, group, seed)
    size = pl.col("size").cast(pl.Int64)
    # A unit goes to the part that holds its midpoint.
    place = (size.cum_sum().over("stratum") - size / 2) / size.sum().over("stratum")
    part = (
        pl.when(place < test)
        .then(pl.lit("test"))
        .when(place < test + (1 - test) * validation)
        .then(pl.lit("validation"))
        .otherwise(pl.lit("train"))
    )
    parts = _attach(frame, units.with_columns(value=part), group, "split")
    if isinstance(parts, pl.DataFrame) and parts.height:
        wanted = {"train": 1, "validation": validation, "test": test}
        if empty := [name for name, share in wanted.items() if share and not (parts["split"] == name).any()]:
            warn(
                f"No row went to {listing(empty)}: the classes or groups are too few or too small. Use "
                "assign_folds, or add data."
            )
    return parts


def assign_folds(
    data: Frame, *, k: int = 5, stratify: ColumnNames = None, group: ColumnNames = None, seed: int = 0
) -> Frame:
    """Add a `fold` column, from 0 to k-1, so that every row is validated exactly once.

    A LazyFrame gives a LazyFrame, and any other table a DataFrame.

    Args:
        data: The table to divide.
        k: The number of folds.
        stratify: The columns whose classes are spread evenly over the folds.
        group: The columns that identify a group, whose rows stay in one fold.
        seed: The seed of the shuffle.
    """
    if not isinstance(k, Integral) or k < 2:
        raise UsageError(f"{argument('k', k)} must be a whole number, 2 or more.")
    group = names_in(group) or None
    frame = _validated_frame(data, "fold", stratify, group, seed)
    _check_sizes(frame.lazy(), k, stratify, group)
    units = _units(frame.lazy(), stratify, group, seed)
    turn = pl.int_range(pl.len(), dtype=pl.Int64)
    if group is None:
        return _attach(frame, units.with_columns(value=turn % k), group, "fold")
    assigned = units.map_batches(
        lambda groups: _assign_groups(groups, k),
        schema={**units.collect_schema(), "value": pl.Int64},
        projection_pushdown=False,
        predicate_pushdown=False,
        slice_pushdown=False,
    )
    return _attach(frame, assigned, group, "fold")


def _assign_groups(groups: pl.DataFrame, k: int) -> pl.DataFrame:
    """Assign groups greedily, largest first, to the fold with least of their stratum, then fewest rows."""
    groups = groups.sort("stratum", "held", "size", descending=[False, True, True], maintain_order=True)
    rows, held, current, folds = [0] * k, [0] * k, None, []
    for stratum, of_stratum, size in groups.select("stratum", "held", "size").iter_rows():
        if stratum != current:
            held, current = [0] * k, stratum
        fold = min(range(k), key=lambda each: (held[each], rows[each]))
        held[fold] += of_stratum
        rows[fold] += size
        folds.append(fold)
    return groups.with_columns(value=pl.Series(folds, dtype=pl.Int64))


def _validated_frame(data: Frame, added: str, stratify: ColumnNames, group: ColumnNames, seed: int) -> Frame:
    if not isinstance(seed, Integral):
        raise UsageError(f"{argument('seed', seed)} must be a whole number.")
    frame: Frame = to_polars(data)
    columns = frame.collect_schema().names()
    require_columns(columns, {"stratify": names_in(stratify), "group": names_in(group)})
    if added in columns:
        raise InputError(f"The data already has a column {added!r}. Drop or rename it first.")
    if isinstance(frame, pl.LazyFrame) and _REORDERING.search(frame.explain(optimized=False)):
        # Rows are assigned by position, so their order must be fixed first.
        return frame.collect().lazy()
    return frame


def require_columns(columns: list[str], wanted: dict[str, list[str]]) -> None:
    """Raise unless the data has every column in `wanted`, which maps arguments to the names given."""
    for role, names in wanted.items():
        for name in names:
            if name not in columns:
                raise InputError(
                    f"The data has no column {name!r}, given as "
                    f"{argument(role)}.{nearest(str(name), columns)} Its columns are {listing(columns, 40)}."
                )


def _key(names: ColumnNames) -> pl.Expr:
    return pl.struct(pl.selectors.by_name(names_in(names))) if names else pl.repeat(0, pl.len())


def _shuffled(index: pl.Expr, seed: int) -> pl.Expr:
    """Hash row numbers with SplitMix64. Polars' own shuffle and hash may change between versions."""

    def constant(value: int) -> pl.Expr:
        return pl.lit(value & _MASK, pl.UInt64)

    mixed = (index.cast(pl.UInt64) + constant((int(seed) + 1) * 0xD1342543DE82EF95)) * constant(
        0x9E3779B97F4A7C15
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed // constant(1 << shift))) * constant(factor)
    return mixed


def _units(frame: pl.LazyFrame, stratify: ColumnNames, group: ColumnNames, seed: int) -> pl.LazyFrame:
    """List the rows or groups to assign, by stratum and then at random. `row` is a unit's first row."""
    rows = frame.select(of_class=_key(stratify), of_group=_key(group)).with_row_index("row")
    # Strata are numbered by rarity. A group belongs to its rarest class, the one that most needs spreading.
    rarity = pl.len().over("of_class").cast(pl.UInt64) * (1 << 32) + pl.col("row").min().over("of_class")
    rows = rows.with_columns(stratum=rarity, size=pl.lit(1, pl.Int64))
    if group is not None:
        stratum = pl.col("stratum")
        rows = rows.group_by("of_group").agg(
            pl.col("row").min(), stratum.min(), pl.col("size").sum(), held=(stratum == stratum.min()).sum()
        )
    return rows.sort("stratum", _shuffled(pl.col("row"), seed))


def _attach(frame: Frame, units: pl.LazyFrame, group: ColumnNames, name: str) -> Frame:
    values = units.sort("row")
    if group is not None:
        rows = frame.lazy().select(of_group=_key(group))
        values = rows.join(units, on="of_group", how="left", nulls_equal=True, maintain_order="left")
    result = pl.concat([frame.lazy(), values.select(pl.col("value").alias(name))], how="horizontal")
    return result if isinstance(frame, pl.LazyFrame) else result.collect()


def _check_sizes(frame: pl.LazyFrame, k: int, stratify: ColumnNames, group: ColumnNames) -> None:
    rows = frame.select(of_class=_key(stratify), of_group=_key(group))
    units, unit = (pl.len(), "rows") if group is None else (pl.col("of_group").n_unique(), "groups")
    total, small = pl.collect_all(
        [rows.select(units), rows.group_by("of_class").agg(n=units).filter(pl.col("n") < k)]
    )
    if total.item() < k:
        raise InputError(f"{total.item()} {unit} cannot fill {k} folds. Lower {argument('k')}, or add data.")
    if stratify and small.height:
        names = sorted((" / ".join(map(str, each.values())) for each in small["of_class"]), key=str)
        warn(
            f"Some classes have fewer {unit} than the {k} folds, so some folds will lack them: "
            f"{listing(names)}. Lower {argument('k')}, or read the pooled metrics rather than the fold "
            "means."
        )
