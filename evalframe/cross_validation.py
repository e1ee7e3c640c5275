"""Cross-validate scikit-learn-style estimators, to make a prediction log."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import polars as pl

from evalframe.errors import InputError, UsageError, argument, suggested, warn
from evalframe.folds import ColumnNames, assign_folds, require_columns
from evalframe.options import names_in
from evalframe.sources.frames import to_polars
from evalframe.utils import progress

_UNGROUPED_SPLITTERS = ("KFold", "StratifiedKFold", "RepeatedKFold", "RepeatedStratifiedKFold")
_USUAL_FOLDS = 5


def cross_predict(
    models: Any,
    data: Any,
    *,
    target: str,
    features: Sequence[str] | None = None,
    k: int = 5,
    repeats: int = 1,
    group: ColumnNames = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Fit a fresh copy of each estimator on each stratified fold, and return a log for `evaluate`.

    The log has the columns `id model fold y_true y_pred`, `repeat` when repeated, and `score_<label>` for
    each class, from `predict_proba` or else `decision_function`.

    Args:
        models: A mapping of names to scikit-learn-style estimators.
            Those in a list, or a single one, are named by their class.
        data: The table of features and true labels.
        target: The column of true labels.
        features: The columns to fit on. The default is all but `target` and `group`, and no pandas index.
        k: The number of folds.
        repeats: How many times to repeat the cross-validation, each time with other folds.
        group: The columns that identify a group, whose rows stay in one fold.
            An estimator's own cross-validation keeps groups whole too.
        seed: The seed that assigns rows to folds.
    """
    try:
        from sklearn.base import clone
    except ImportError as error:
        raise UsageError("cross_predict needs evalframe's sklearn extra: pip install scikit-learn") from error
    if not isinstance(repeats, Integral) or repeats < 1:
        raise UsageError(f"{argument('repeats', repeats)} must be a whole number, 1 or more.")
    estimators = _named(models)
    frame = to_polars(data).lazy().collect()
    require_columns(
        frame.columns, {"target": [target], "group": names_in(group), "features": names_in(features)}
    )
    own = frame.columns[: data.shape[1]] if hasattr(data, "iloc") else frame.columns
    columns = names_in(features) or [name for name in own if name not in (target, *names_in(group))]
    truth = frame[target]
    truth = truth.cast(pl.String) if isinstance(truth.dtype, pl.Categorical | pl.Enum) else truth
    if target in columns:
        raise UsageError(
            f"The target {target!r} is among the features, which gives the answer away. Remove it."
        )
    if truth.null_count() or (truth.dtype.is_float() and truth.is_nan().any()):
        raise InputError(f"Column {target!r} has missing values. Drop those rows first.")

    keys = pl.DataFrame(
        [truth.alias("y"), *(frame[name].alias(f"g{at}") for at, name in enumerate(names_in(group)))]
    )
    inputs = {name: _rows_of(data, frame, columns, _reads_text(each)) for name, each in estimators.items()}
    groups = keys.select(pl.struct(keys.columns[1:]).rank("dense")).to_series() if group else None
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
                    _fit(
                        fitted,
                        inputs[name](train),
                        truth.filter(train),
                        None if groups is None else groups.filter(train),
                    )
                    log = {
                        "id": held.arg_true().cast(pl.Int64),
                        "model": name,
                        "fold": fold,
                        "y_true": truth.filter(held),
                    }
                    answers = _predictions(fitted, inputs[name](held), labels, truth.dtype)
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
    if (
        not named
        or len(named) < given
        or not all(hasattr(each, "fit") and not isinstance(each, type) for each in named.values())
    ):
        raise UsageError('Give each estimator a name of its own, as in {"forest": RandomForestClassifier()}.')
    return named


def _reads_text(estimator: Any) -> bool:
    """Return whether an estimator's first step takes a list of documents instead of a table."""
    lists = (getattr(estimator, name, None) for name in ("steps", "transformer_list", "estimators"))
    inner = next((each[0][1] for each in lists if each), getattr(estimator, "estimator", None))
    return hasattr(estimator, "build_analyzer") if inner is None else _reads_text(inner)


def _rows_of(data: Any, frame: pl.DataFrame, columns: list[str], as_text: bool) -> Callable[[pl.Series], Any]:
    """Return a function that selects rows as the caller's kind of table, which pipelines may rely on."""
    if as_text:
        text = [name for name in columns if frame.schema[name] == pl.String]
        if len(columns) > 1 or not text:
            choice = (
                suggested("features", [max(text, key=lambda name: frame[name].str.len_bytes().sum())])
                if text
                else argument("features")
            )
            raise UsageError(
                f"A text pipeline reads one column of text. Name it with {choice}, or start with a "
                "ColumnTransformer."
            )
        return lambda chosen: frame[columns[0]].filter(chosen).to_list()
    if hasattr(data, "iloc") and max(at := [frame.columns.index(name) for name in columns]) < data.shape[1]:
        return lambda chosen: data.iloc[chosen.to_numpy(), at]
    return frame[columns].filter


def _fit(estimator: Any, inputs: Any, truth: pl.Series, groups: pl.Series | None) -> None:
    labels, extra = truth.to_numpy(), {}
    if groups is not None:
        for validator, sees_all_rows in _inner_validators(estimator, True):
            if sees_all_rows:
                validator.cv = list(_by_group(validator.cv).split(labels, labels, groups.to_numpy()))
            else:
                warn(
                    f"{type(validator).__name__} deals its own folds within another estimator, where its "
                    "groups cannot be kept whole. It may tune or calibrate on leaked rows; the outer folds "
                    "do not leak."
                )
        if "groups" in inspect.signature(estimator.fit).parameters:
            extra["groups"] = groups.to_numpy()
    estimator.fit(inputs, labels, **extra)


def _inner_validators(estimator: Any, sees_all_rows: bool) -> Iterator[tuple[Any, bool]]:
    """Yield each estimator that cross-validates by itself, and whether it gets every training row."""
    cv = getattr(estimator, "cv", "none")
    if cv is None or isinstance(cv, Integral) or hasattr(cv, "get_n_splits"):
        yield estimator, sees_all_rows
    passes_rows_on = type(estimator).__module__ in ("sklearn.pipeline", "sklearn.ensemble._voting")
    for value in estimator.get_params(deep=False).values() if hasattr(estimator, "get_params") else ():
        members = (
            [each[1] for each in value if isinstance(each, tuple) and len(each) > 1]
            if isinstance(value, list)
            else [value]
        )
        for member in members:
            if hasattr(member, "fit") and not isinstance(member, type):
                yield from _inner_validators(member, sees_all_rows and passes_rows_on)


def _by_group(cv: Any) -> Any:
    """Replace plain folds with as many that keep groups whole. Any other splitter is left as it is."""
    from sklearn.model_selection import StratifiedGroupKFold

    if hasattr(cv, "get_n_splits") and type(cv).__name__ not in _UNGROUPED_SPLITTERS:
        return cv
    folds = cv.get_n_splits() // getattr(cv, "n_repeats", 1) if hasattr(cv, "get_n_splits") else cv
    return StratifiedGroupKFold(folds or _USUAL_FOLDS)


def _predictions(fitted: Any, inputs: Any, labels: list[Any], dtype: pl.DataType) -> dict[str, Any]:
    predicted = fitted.predict(inputs)
    predicted = predicted.ravel().tolist() if hasattr(predicted, "ravel") else list(predicted)
    if unknown := [each for each in set(predicted) if isinstance(each, float) and each not in labels]:
        raise UsageError(
            f"{type(fitted).__name__} predicted {unknown[0]:.3g}, which is no class. Use a classifier."
        )
    answers: dict[str, Any] = {"y_pred": pl.Series(predicted).cast(dtype)}
    if hasattr(fitted, "predict_proba"):
        scores, unseen = list(fitted.predict_proba(inputs).T), 0.0
    elif hasattr(fitted, "decision_function") and hasattr(fitted, "classes_") and not _scores_pairs(fitted):
        margins = fitted.decision_function(inputs)
        scores, unseen = (
            [-margins, margins] if margins.ndim == 1 else list(margins.T),
            float(margins.min()) - 1,
        )
    else:
        return answers
    # A class that the training folds lacked comes last.
    by_class = dict(zip(list(fitted.classes_), scores, strict=True))
    return answers | {f"score_{label}": by_class.get(label, unseen) for label in labels}


def _scores_pairs(fitted: Any) -> bool:
    """Return whether an SVM is set to score each pair of classes (one-vs-one) instead of each class."""
    settings = fitted.get_params() if hasattr(fitted, "get_params") else {}
    shapes = [value for name, value in settings.items() if name.endswith("decision_function_shape")]
    return "ovo" in shapes and len(fitted.classes_) > 2
