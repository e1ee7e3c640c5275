"""Splitting data for training and cross-validation."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

import polars as pl

from evalframe import progress
from evalframe.errors import InputError, UsageError, argument, listing, nearest, warn
from evalframe.reading.frames import to_polars
from evalframe.reading.request import names_in

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
Columns = str | Sequence[str] | None

_MASK = (1 << 64) - 1


def split(
    data: Frame,
    *,
    test: float = 0.2,
    validation: float = 0.1,
    stratify: Columns = None,
    group: Columns = None,
    seed: int = 0,
) -> Frame:
    """Add a `split` column of "train", "validation" and "test". Lazy in, lazy out.

    `validation` is a share of what the test set leaves, so the default is 72, 8 and 20%. `stratify` keeps
    each class's share in every part, and `group` keeps a group's rows in one part.
    """
    for name, share in (("test", test), ("validation", validation)):
        if not (isinstance(share, Real) and 0 <= share < 1):
            raise UsageError(f"{argument(name, share)} must be a share from 0 to just under 1, such as 0.2.")
    frame = _checked(data, "split", stratify, group, seed)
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
    return _attach(frame, units.with_columns(value=part), group, "split")


def assign_folds(
    data: Frame, *, k: int = 5, stratify: Columns = None, group: Columns = None, seed: int = 0
) -> Frame:
    """Add a `fold` column, 0 to k-1, so that every row is validated exactly once. Lazy in, lazy out.

    `stratify` spreads each class evenly over the folds, and `group` keeps a group's rows in one fold.
    """
    if not isinstance(k, Integral) or k < 2:
        raise UsageError(f"{argument('k', k)} must be a whole number, 2 or more.")
    frame = _checked(data, "fold", stratify, group, seed)
    _check_sizes(frame.lazy(), k, stratify, group)
    units = _units(frame.lazy(), stratify, group, seed)
    turn = pl.int_range(pl.len(), dtype=pl.Int64)
    if group is None:
        return _attach(frame, units.with_columns(value=turn % k), group, "fold")
    dealt = units.map_batches(
        lambda groups: _deal(groups, k),
        schema={**units.collect_schema(), "value": pl.Int64},
        projection_pushdown=False,
        predicate_pushdown=False,
        slice_pushdown=False,
    )
    return _attach(frame, dealt, group, "fold")


def _deal(groups: pl.DataFrame, k: int) -> pl.DataFrame:
    """Largest first, each group goes to the fold that has least of its stratum, and then fewest rows."""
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


def _checked(data: Frame, added: str, stratify: Columns, group: Columns, seed: int) -> Frame:
    if not isinstance(seed, Integral):
        raise UsageError(f"{argument('seed', seed)} must be a whole number.")
    frame: Frame = to_polars(data)
    columns = frame.collect_schema().names()
    _require(columns, {"stratify": names_in(stratify), "group": names_in(group)})
    if added in columns:
        raise InputError(f"The data already has a column {added!r}. Drop or rename it first.")
    return frame


def _require(columns: list[str], wanted: dict[str, list[str]]) -> None:
    for role, names in wanted.items():
        for name in names:
            if name not in columns:
                raise InputError(
                    f"The data has no column {name!r}, given as "
                    f"{argument(role)}.{nearest(str(name), columns)} Its columns are {listing(columns, 40)}."
                )


def _key(names: Columns) -> pl.Expr:
    return pl.struct(pl.selectors.by_name(names_in(names))) if names else pl.repeat(0, pl.len())


def _shuffled(index: pl.Expr, seed: int) -> pl.Expr:
    """SplitMix64, spelled out because Polars' own shuffle and hash may change between versions."""

    def constant(value: int) -> pl.Expr:
        return pl.lit(value & _MASK, pl.UInt64)

    mixed = (index.cast(pl.UInt64) + constant((int(seed) + 1) * 0xD1342543DE82EF95)) * constant(
        0x9E3779B97F4A7C15
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed // constant(1 << shift))) * constant(factor)
    return mixed


def _units(frame: pl.LazyFrame, stratify: Columns, group: Columns, seed: int) -> pl.LazyFrame:
    """The rows or groups to deal out, by stratum and then at random. `row` is a unit's first row."""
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


def _attach(frame: Frame, units: pl.LazyFrame, group: Columns, name: str) -> Frame:
    values = units.sort("row")
    if group is not None:
        rows = frame.lazy().select(of_group=_key(group))
        values = rows.join(units, on="of_group", how="left", nulls_equal=True, maintain_order="left")
    result = pl.concat([frame.lazy(), values.select(pl.col("value").alias(name))], how="horizontal")
    return result if isinstance(frame, pl.LazyFrame) else result.collect()


def _check_sizes(frame: pl.LazyFrame, k: int, stratify: Columns, group: Columns) -> None:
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


def cross_predict(
    models: Any,
    data: Any,
    *,
    target: str,
    features: Sequence[str] | None = None,
    k: int = 5,
    repeats: int = 1,
    group: Columns = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Fit a fresh copy of each estimator on each stratified fold, and return a log for `evaluate`.

    `models` maps names to scikit-learn-style estimators; a list or a single one is named by its class.
    `features` defaults to every column but `target` and `group`. The log has `id model fold y_true y_pred`,
    `repeat` when repeated, and `score_<label>` for each class, null for a model without `predict_proba`.
    """
    try:
        from sklearn.base import clone
    except ImportError as error:
        raise UsageError("cross_predict needs evalframe's sklearn extra: pip install scikit-learn") from error
    if not isinstance(repeats, Integral) or repeats < 1:
        raise UsageError(f"{argument('repeats', repeats)} must be a whole number, 1 or more.")
    estimators = _named(models)
    frame = to_polars(data).lazy().collect()
    _require(frame.columns, {"target": [target], "group": names_in(group), "features": names_in(features)})
    columns = names_in(features) or [name for name in frame.columns if name not in (target, *names_in(group))]
    truth = frame[target]
    truth = truth.cast(pl.String) if truth.dtype in (pl.Categorical, pl.Enum) else truth
    if target in columns:
        raise UsageError(
            f"The target {target!r} is among the features, which gives the answer away. Remove it."
        )
    if truth.null_count() or (truth.dtype.is_float() and truth.is_nan().any()):
        raise InputError(f"Column {target!r} has missing values. Drop those rows first.")

    keys = pl.DataFrame(
        [truth.alias("y"), *(frame[name].alias(f"g{at}") for at, name in enumerate(names_in(group)))]
    )
    inputs = _rows_of(data, frame, columns)
    labels, logs = truth.unique().sort().to_list(), []
    with progress.task("Fitting", len(estimators) * k * repeats) as advance:
        for repeat in range(repeats):
            fold_of = assign_folds(
                keys, k=k, stratify="y", group=keys.columns[1:] or None, seed=seed + repeat
            )["fold"]
            for name, estimator in estimators.items():
                for fold in range(k):
                    train, held = ((fold_of == fold) == side for side in (False, True))
                    fitted = clone(estimator, safe=False)
                    fitted.fit(inputs(train), truth.filter(train).to_numpy())
                    log = {
                        "id": held.arg_true().cast(pl.Int64),
                        "model": name,
                        "fold": fold,
                        "y_true": truth.filter(held),
                    }
                    answers = _answers(fitted, inputs(held), labels, truth.dtype)
                    log |= {"y_pred": answers.pop("y_pred")} | ({"repeat": repeat} if repeats > 1 else {})
                    logs.append(pl.DataFrame(log | answers))
                    advance(1)
    return pl.concat(logs, how="diagonal_relaxed").cast(
        {pl.selectors.by_name("fold", "repeat", require_all=False): pl.Int64}
    )


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named, given = {str(name): each for name, each in models.items()}, len(models)
    else:
        listed = models if isinstance(models, list | tuple) else [models]
        named, given = {type(each).__name__: each for each in listed}, len(listed)
    if not named or len(named) < given or not all(hasattr(each, "fit") for each in named.values()):
        raise UsageError('Give each estimator a name of its own, as in {"forest": RandomForestClassifier()}.')
    return named


def _rows_of(data: Any, frame: pl.DataFrame, columns: list[str]) -> Any:
    """Estimators get the kind of table that the caller has, so pipelines can pick columns by name."""
    if hasattr(data, "iloc") and set(columns) <= set(data.columns):
        return lambda chosen: data[columns][chosen.to_numpy()]
    return frame[columns].filter


def _answers(fitted: Any, inputs: Any, labels: list[Any], dtype: pl.DataType) -> dict[str, Any]:
    predicted = fitted.predict(inputs)
    answers: dict[str, Any] = {
        "y_pred": pl.Series(predicted.tolist() if hasattr(predicted, "tolist") else predicted).cast(dtype)
    }
    if hasattr(fitted, "predict_proba"):
        # A class that the training folds lacked has probability 0.
        by_class = dict(zip(list(fitted.classes_), fitted.predict_proba(inputs).T, strict=True))
        answers |= {f"score_{label}": by_class.get(label, 0.0) for label in labels}
    return answers
