"""Metrics that users define, from the `tp fp fn tn` of one class."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from evalframe.errors import UsageError
from evalframe.metrics.kinds import COUNTS, LabelMetric, Operand, Outcomes
from evalframe.metrics.measures import AVERAGES, is_built_in
from evalframe.metrics.presenting import is_reserved
from evalframe.metrics.registry import REGISTRY

_LONGEST = 500
_WORDS = "abs sqrt ln exp pow power least greatest nullif coalesce case when then else end and or not"
_TOKEN = re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|(?P<word>\w+)|--|/\*|[^-+*/()<>=,\s]")
_PROBE = pl.DataFrame(
    [[7, 2, 3, 40], [5, 11, 13, 170], [14, 4, 6, 80]],
    dict.fromkeys(COUNTS, pl.Float64),
    orient="row",
)


def define_metric(name: str, expression: pl.Expr | str, *, higher_is_better: bool = True) -> None:
    """Add a metric of one class. It then works wherever a built-in one does, until the program ends.

    Args:
        name: The metric's name: up to 60 letters, digits and underscores, with no digit first.
            It cannot be the name of a built-in metric or column, `cost` or an average (`macro`, `weighted`,
            `micro`), nor start with an average or `slice` and an underscore. Defining it again replaces it.
        expression: The formula over the columns `tp fp fn tn`, as a Polars expression or SQL arithmetic.
        higher_is_better: Whether a higher value is better. It is False for a loss.

    >>> define_metric("profit", pl.col("tp") * 40 - pl.col("fp") * 3)
    """
    if not (isinstance(name, str) and re.fullmatch(r"[^\W\d]\w{0,59}", name)):
        raise UsageError(
            f"{name!r} cannot name a metric. Use letters, digits and underscores, as in net_profit."
        )
    if is_built_in(name) or is_reserved(name) or name == "cost" or name.partition("_")[0] in AVERAGES:
        raise UsageError(f"{name!r} is the name of a built-in metric or column. Choose another.")
    if not isinstance(higher_is_better, bool):
        raise UsageError(f"higher_is_better of {name!r} must be true or false.")
    formula = _from_sql(name, expression) if isinstance(expression, str) else expression
    values = _tried(name, formula)

    value = formula.cast(pl.Float64).fill_null(math.nan)
    finite = pl.when(value.is_finite()).then(value).otherwise(math.nan)

    def computed(counts: pl.DataFrame) -> pl.Series:
        return counts.with_columns(value=finite)["value"]

    def of(c: Outcomes) -> Operand:
        counts = {name: c.column(name) for name in COUNTS}
        if not isinstance(c.tp, pl.Expr):
            return c.tp.map_table(computed, counts)
        return pl.struct(**counts).map_batches(
            lambda each: computed(each.struct.unnest()), pl.Float64, is_elementwise=True
        )

    text = expression.lower() if isinstance(expression, str) else _spelled(formula)
    REGISTRY[name] = LabelMetric(
        name=name,
        title=name.replace("_", " "),
        meaning=f"A {'high' if higher_is_better else 'low'} value of your own formula",
        formula=re.sub(r"\b(tp|fp|fn|tn)\b", r"{\1}", re.sub("[{}]", "", text)).replace("*", "×"),
        sklearn="none",
        higher_is_better=higher_is_better,
        range=(-math.inf, math.inf),
        per_class=True,
        expression=of,
        undefined_as=0 if higher_is_better else math.nan,
        family="defined",
        is_total=not math.isclose(values[0], values[2]),
    )


def _from_sql(name: str, text: str) -> pl.Expr:
    allowed = [*COUNTS, *_WORDS.split()]
    for token in _TOKEN.finditer(text := text.lower()):
        if len(text) > _LONGEST or not (token[1] or token["word"] in allowed):
            raise UsageError(
                f"The formula of {name!r} may hold only numbers, + - * /, brackets, comparisons and the "
                f"words {' '.join(allowed)}, in up to {_LONGEST} characters. Mend it at "
                f"{text[token.start() :][:20]!r}."
            )
    try:
        return pl.sql_expr(text)
    except pl.exceptions.PolarsError as error:
        raise UsageError(
            f"The formula of {name!r} is not SQL ({error}). Write it as 40 * tp - 3 * fp."
        ) from None


def _tried(name: str, formula: pl.Expr) -> list[float]:
    """Its values for some counts, of which the last are twice the first."""
    try:
        together, *apart = (
            each.with_columns(value=formula)["value"] for each in (_PROBE, *_PROBE.iter_slices(1))
        )
        is_sound = (
            together.dtype.is_numeric() and together.equals(pl.concat(apart)) and formula.meta.root_names()
        )
    except (pl.exceptions.PolarsError, TypeError, AttributeError):
        is_sound = False
    if not is_sound:
        raise UsageError(
            f"{name!r} must be a number worked out from one row of the columns tp, fp, fn and tn, such as "
            'pl.col("tp") * 40 - pl.col("fp") * 3.'
        )
    return [value or 0.0 for value in together.fill_nan(None)]


def _spelled(formula: pl.Expr) -> str:
    text = re.sub(
        r'\(?col\("(\w+)"\)\)?|\(dyn \w+: ([^()]+)\)', lambda found: found[1] or found[2], str(formula)
    )
    text = re.sub(r"\(\[|\[", "(", re.sub(r"\]\)|\]", ")", text))
    return (
        text[1:-1] if text.startswith("(") and text.endswith(")") and str(formula).startswith("[") else text
    )


@contextmanager
def temporarily() -> Iterator[None]:
    """What is defined within this is gone after it."""
    before = dict(REGISTRY)
    try:
        yield
    finally:
        REGISTRY.clear()
        REGISTRY.update(before)
