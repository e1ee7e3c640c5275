"""Declared arguments as flags that several commands share."""

import glob
import inspect
import re
from collections import Counter
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any, Literal, get_origin

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from evalframe.decisions.criteria import Criteria
from evalframe.errors import UsageError
from evalframe.evaluation import evaluate
from evalframe.options import Arguments
from evalframe.sources.paths import LogFile, expand
from evalframe.utils.declarations import Argument, Purpose, declared_in

_USUAL_PURPOSES = {Criteria: Purpose.JUDGING, Arguments: Purpose.COLUMNS}
_DATA = Annotated[
    list[str],
    typer.Argument(
        help="Files, folders or globs. A {field} in a path becomes a column. "
        "NAME=PATH gives a model its own source."
    ),
]


class Program(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _for_help(super().get_params(ctx))


class Command(TyperCommand):
    """Refuses a flag that takes one value and was given several."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _for_help(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(args=list(args))
        for flag, times in Counter(given).items():
            if times > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                raise _repeated(flag.opts[0], times)
        return super().parse_args(ctx, args)


def _for_help(parameters: list[Any]) -> list[Any]:
    """In the order of their panels, and without Python's types, which Typer has no setting to hide."""
    for each in parameters:
        each.display_type_rich = partial(_placeholder, each)
    places = {purpose: at for at, purpose in enumerate(Purpose)}
    return sorted(parameters, key=lambda each: places.get(each.rich_help_panel, -1))


def _placeholder(parameter: Any, ctx: Any) -> str | None:
    if not isinstance(parameter, TyperOption) or parameter.is_flag:
        return None
    return parameter.metavar or "|".join(parameter.type_descriptor.choices or ["TEXT"])


def reads_a_log(*judging: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace a command's first parameters with DATA and flags.

    The first gets a function that evaluates the log. One for each of `judging` gets its keyword arguments.
    """
    owners = [*judging, Arguments]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(data: list[str], **values: Any) -> None:
            *criteria, arguments = (_take(owner, values) for owner in owners)
            command(lambda: evaluate(_sources(data), **arguments), *criteria, **values)

        own = list(inspect.signature(command).parameters.values())[len(owners) :]
        parameters = [
            _keyword("data", _DATA, inspect.Parameter.empty),
            *(_keyword(each.name, each.annotation, each.default) for each in own),
            *(_flag(each, _USUAL_PURPOSES[owner]) for owner in owners for each in declared_in(owner)),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _sources(data: list[str]) -> list[str] | dict[str, list[LogFile]]:
    """NAME=PATH gives a model its source, unless it is a path as it stands, as Hive's `day=1/*` is."""
    by_model: dict[str, list[str]] = {}
    for name, mark, path in (each.partition("=") for each in data):
        if not mark or "://" in name or glob.glob(f"{name}={path.partition('/')[0] or '/'}"):  # noqa: PTH207
            return data
        by_model.setdefault(name, []).append(path)
    return {name: expand(patterns) for name, patterns in by_model.items()}


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _flag(argument: Argument, usual: Purpose) -> inspect.Parameter:
    name, text = argument.name.replace("_", "-"), argument.meaning.replace("None", "''").replace("`", "")
    flag, placeholder = f"--{name}", argument.placeholder
    kind: Any = str if str in argument.kinds else argument.kinds[0]
    if argument.item or argument.mapped:
        kind = list[str]
        forms = {"a list": argument.item, "a mapping, with = in each": argument.mapped}
        text += f" Repeat the flag for {' or '.join(form for form, takes in forms.items() if takes)}."
    elif kind is bool and argument.default is None:
        flag += f"/--no-{name}"
    shows_itself = kind is bool or get_origin(kind) is Literal
    option = typer.Option(
        flag,
        metavar=None if shows_itself else placeholder,
        help=text,
        rich_help_panel=argument.purpose or usual,
        show_default=False,
    )
    return _keyword(argument.name, Annotated[kind | None, option], None)


def _take(owner: type, values: dict[str, Any]) -> dict[str, Any]:
    """Remove the owner's flags from `values`, and return those that were given as arguments."""
    has_tags = bool(values.get("separator")) or _is_mapping(values.get("truth") or [])
    given = ((each, values.pop(each.name)) for each in declared_in(owner))
    return {each.name: _value(each, value, has_tags) for each, value in given if value not in (None, [])}


def _is_mapping(values: list[str]) -> bool:
    return len(values) > 1 and all(map(_is_pair, values))


def _is_pair(text: str) -> bool:
    """The mark within brackets, as in P(y=1), is part of a column's name."""
    return "=" in re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", text)


def _value(argument: Argument, value: Any, has_tags: bool) -> Any:
    if value in ("", [""]):
        return () if argument.default == () else None
    if not isinstance(value, list):
        return value
    pairs = (each.partition("=") for each in value)
    if argument.name == "by":
        return _mapping(argument, [(column, renamed or column) for column, _, renamed in pairs])
    if argument.name == "explore":
        return {column: edges.replace(",", " ").split() for column, _, edges in pairs}
    # A model's column may well be called k=5, so predictions are a mapping only in a multilabel log.
    may_map = has_tags if argument.name in ("truth", "prediction") else argument.mapped
    if may_map and (has_tags or len(value) > 1) and any(map(_is_pair, value)):
        if not all(map(_is_pair, value)):
            raise UsageError(f"Write every --{argument.name} as LABEL=COLUMN, or none of them.")
        mapping = _mapping(argument, [*map(_label_and_column, value)])
        return {label: _typed(argument, each) for label, each in mapping.items()}
    if len(value) > 1 and not argument.item:
        raise _repeated(f"--{argument.name}", len(value))
    return (
        _typed(argument, value[-1])
        if not argument.item or (str in argument.kinds and len(value) == 1)
        else value
    )


def _typed(argument: Argument, text: str) -> str | float:
    try:
        return float(text) if argument.mapped is float else text
    except ValueError:
        raise UsageError(f"--{argument.name} takes a number, and {text!r} is none.") from None


def _repeated(flag: str, times: int) -> UsageError:
    return UsageError(f"{flag} takes one value and was given {times}. Keep one.")


def _mapping(argument: Argument, pairs: list[tuple[str, str]]) -> dict[str, str]:
    mapping = dict(pairs)
    for key in {key for key, value in pairs if mapping[key] != value}:
        raise UsageError(f"--{argument.name} names {key!r} more than once. Keep one.")
    return mapping


def _label_and_column(text: str) -> tuple[str, str]:
    """The mark nearest the middle, since a column's name often repeats its label, as in `<=50K=p_<=50K`."""
    marks = [
        at for at, letter in enumerate(text) if letter == "=" and not re.search(r"[(\[][^)\]]*$", text[:at])
    ]
    at = marks[len(marks) // 2]
    return text[:at], text[at + 1 :]
