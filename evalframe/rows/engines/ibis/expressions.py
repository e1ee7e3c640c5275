"""Builds the Ibis expressions that Ibis has no method for: a dialect's own functions, and SQL text."""

import operator
from collections.abc import Callable
from functools import cache, reduce
from inspect import Parameter, Signature
from typing import Any, TypeAlias

import ibis
import sqlglot
from sqlglot import exp

Value: TypeAlias = Any
"""An Ibis expression of one column."""
Table: TypeAlias = Any
"""An Ibis table."""

_TYPES = {"TEXT": "string", "DOUBLE": "float64", "BIGINT": "int64", "TIMESTAMP": "timestamp"}
_FUNCTIONS: dict[type[exp.Expression], Callable[..., Value]] = {
    exp.Paren: lambda value: value,
    exp.Neg: operator.neg,
    exp.Not: operator.invert,
    exp.Or: operator.or_,
    exp.Mul: operator.mul,
    exp.EQ: lambda one, other: one.isnan() if _is_nan(other) else one == other,
    exp.NEQ: lambda one, other: ~one.isnan() if _is_nan(other) else one != other,
    exp.LT: operator.lt,
    exp.Is: lambda value, _: value.isnull(),
    exp.Null: ibis.null,
    exp.In: lambda value, *options: value.isin(options),
    exp.DPipe: lambda one, other: one.concat(other),
    exp.Lower: lambda text: text.lower(),
    exp.Trim: lambda text: text.re_replace("^ +| +$", ""),
    exp.Replace: lambda text, old, new: text.replace(old, new),
    exp.Substring: lambda text, start, length: text.substr(start.op().value - 1, length),
}


def call(name: str, returns: str, *arguments: object) -> Value:
    """Call a function of the database by its name."""
    values: list[Value] = [each if isinstance(each, ibis.Expr) else ibis.literal(each) for each in arguments]
    return _builtin(name, tuple(each.type() for each in values), returns)(*values)


@cache
def _builtin(name: str, types: tuple[Any, ...], returns: str) -> Any:
    def stub() -> None: ...

    names = [Parameter(f"argument_{at}", Parameter.POSITIONAL_OR_KEYWORD) for at in range(len(types))]
    stub.__signature__ = Signature(names)  # type: ignore[attr-defined]
    return ibis.udf.scalar.builtin(stub, name=name, signature=(types, returns))


def of_sql(text: str, table: Table, to_float: Callable[[Value], Value]) -> Value:
    """Translate the SQL that `Engine.sql` accepts. `to_float` parses text, and stands for TRY_CAST."""

    def built(node: Any) -> Value:
        match node:
            case exp.Column():
                return table[node.name]
            case exp.Literal() | exp.Boolean():
                value = node.to_py()
                return ibis.literal(value if isinstance(value, int | str) else float(value))
            case exp.Add():
                return reduce(operator.add, map(built, node.flatten()))
            case exp.Case():
                branches = [(built(each.this), built(each.args["true"])) for each in node.args["ifs"]]
                return ibis.cases(*branches, else_=built(node.args.get("default") or exp.null()))
            case exp.TryCast():
                return to_float(built(node.this))
            case exp.Cast() if node.this.is_string and node.is_type("double"):
                return ibis.literal(float(node.name))
            case exp.Cast():
                return built(node.this).cast(_TYPES[node.to.this.name])
        return _FUNCTIONS[type(node)](*map(built, node.iter_expressions()))

    return built(sqlglot.parse_one(text))


def _is_nan(value: Value) -> bool:
    """Whether a value is the constant NaN, which equals itself only in some databases."""
    constant = getattr(value.op(), "value", None)
    return isinstance(constant, float) and constant != constant
