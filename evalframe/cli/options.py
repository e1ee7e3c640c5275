"""The keywords of `evaluate` and `Evaluation.verdict` become flags that several commands share."""

import glob
import inspect
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, partial, wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from evalframe.constructors import evaluate
from evalframe.errors import UsageError
from evalframe.sources.paths import LogFile, expand
from evalframe.utils.signatures import Keyword, keywords_of


class Panel(StrEnum):
    """`--help` groups the flags into these panels, in this order."""

    JUDGING = "Metrics and judging"
    OUTPUT = "Output"
    COLUMNS = "Which columns"
    LABELS = "Labels and missing values"
    SCORES = "Scores"
    SLICES = "Slices"
    TRUTH = "Truth from elsewhere"
    SOURCES = "Reading sources"


_HELP_LAYOUT: dict[Panel, dict[str, str | None]] = {
    Panel.JUDGING: {
        "rank_by": "METRIC",
        "miss_cost": "NUMBER",
        "margin": "NUMBER",
        "tune": None,
        "planned_cases": "NUMBER",
        "allow": "CODE",
        "seed": "NUMBER",
    },
    Panel.COLUMNS: dict.fromkeys(
        (
            "truth",
            "prediction",
            "correct",
            "model",
            "fold",
            "repeat",
            "id",
            "weight",
            "count",
            "cluster",
            "strata",
        ),
        "COLUMN",
    ),
    Panel.LABELS: {
        "positive": "LABEL",
        "labels": "LABEL",
        "missing": None,
        "abstain": "LABEL",
        "separator": "TEXT",
    },
    Panel.SCORES: {"score": "COLUMN", "threshold": "NUMBER", "score_bins": None},
    Panel.SLICES: {"by": "COLUMN", "explore": "COLUMN", "time": "COLUMN", "every": None},
    Panel.TRUTH: {
        "truth_from": "PATH",
        "truth_table": "NAME",
        "truth_default": "LABEL",
        "truth_time": "COLUMN",
    },
    Panel.SOURCES: {"table": "NAME", "encoding": "NAME", "sheet": "NAME"},
}
"""Each keyword's panel in `--help`, and the placeholder for its value. A switch or a choice has none."""
_DATA = Annotated[
    list[str],
    typer.Argument(
        help="Files, folders or globs, or a database's URL. A {field} in a path becomes a column. "
        "NAME=PATH gives a model its own source."
    ),
]


class Program(TyperGroup):
    """The top-level command lists its flags in the same style as each `Command`."""

    def get_params(self, ctx: Any) -> list[Any]:
        """Return the parameters as `--help` should list them."""
        return _for_help(super().get_params(ctx))


class Command(TyperCommand):
    """A command orders its help by panel, and refuses a flag that takes one value and is given several."""

    def get_params(self, ctx: Any) -> list[Any]:
        """Return the parameters as `--help` should list them."""
        return _for_help(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse the arguments. Left alone, Typer would silently keep the last of a repeated flag."""
        *_, given = self.make_parser(ctx).parse_args(args=list(args))
        for flag, times in Counter(given).items():
            if times > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                raise _repeated(flag.opts[0], times)
        return super().parse_args(ctx, args)


def _for_help(parameters: list[Any]) -> list[Any]:
    """Sort parameters by panel, and hide their Python types, for which Typer has no setting."""
    for each in parameters:
        each.display_type_rich = partial(_placeholder, each)
    places = {purpose: at for at, purpose in enumerate(Panel)}
    return sorted(parameters, key=lambda each: places.get(each.rich_help_panel, -1))


def _placeholder(parameter: Any, ctx: Any) -> str | None:
    if not isinstance(parameter, TyperOption) or parameter.is_flag:
        return None
    return parameter.metavar or "|".join(parameter.type_descriptor.choices or ["TEXT"])


@dataclass(frozen=True)
class BoundReader:
    """A function that reads a log, with the DATA and the flags that were typed for it."""

    reader: Callable[..., Any]
    typed: list[str]
    arguments: dict[str, Any]

    @cached_property
    def data(self) -> Any:
        return _sources(self.typed)

    def __call__(self, *more: Any) -> Any:
        return self.reader(self.data, *more, **self.arguments)


def reads_a_log(
    *methods: Callable[..., Any], reader: Callable[..., Any] = evaluate
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a DATA argument, and a flag for each keyword of `reader` and of `methods`.

    The command's first parameter receives `reader`, bound to the log. For each of `methods`, one more
    receives a dictionary of the keywords that were given.
    """
    groups = [keywords_of(function) for function in (*methods, reader)]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(data: list[str], **values: Any) -> None:
            *others, arguments = (_take(group, values) for group in groups)
            command(BoundReader(reader, data, arguments), *others, **values)

        own = list(inspect.signature(command).parameters.values())[len(groups) :]
        parameters = [
            _parameter("data", _DATA, inspect.Parameter.empty),
            *(_parameter(each.name, each.annotation, each.default) for each in own),
            *(_flag(keyword) for group in groups for keyword in group),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _sources(data: list[str]) -> list[str] | dict[str, list[LogFile]]:
    """Read NAME=PATH as a model's own source, unless it exists as a path, as Hive's `day=1/*` does."""
    by_model: dict[str, list[str]] = {}
    for name, mark, path in (each.partition("=") for each in data):
        if not mark or "://" in name or glob.glob(f"{name}={path.partition('/')[0] or '/'}"):  # noqa: PTH207
            return data
        by_model.setdefault(name, []).append(path)
    return {name: expand(patterns) for name, patterns in by_model.items()}


def _parameter(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _flag(keyword: Keyword) -> inspect.Parameter:
    name, text = keyword.name.replace("_", "-"), keyword.description.replace("None", "''").replace("`", "")
    flag = f"--{name}"
    kind: Any = str if str in keyword.types else keyword.types[0]
    if keyword.item_type or keyword.value_type:
        kind = list[str]
        forms = {"a list": keyword.item_type, "a mapping, with = in each": keyword.value_type}
        text += f" Repeat the flag for {' or '.join(form for form, takes in forms.items() if takes)}."
    elif kind is bool and keyword.default is None:
        flag += f"/--no-{name}"
    (panel,) = (panel for panel, names in _HELP_LAYOUT.items() if keyword.name in names)
    option = typer.Option(
        flag,
        metavar=_HELP_LAYOUT[panel][keyword.name],
        help=text,
        rich_help_panel=panel,
        show_default=False,
    )
    return _parameter(keyword.name, Annotated[kind | None, option], None)


def _take(keywords: list[Keyword], values: dict[str, Any]) -> dict[str, Any]:
    """Remove these keywords' flags from `values`, and return those that were given, as Python arguments."""
    has_tags = bool(values.get("separator")) or _is_mapping(values.get("truth") or [])
    given = ((each, values.pop(each.name)) for each in keywords)
    return {each.name: _value(each, value, has_tags) for each, value in given if value not in (None, [])}


def _is_mapping(values: list[str]) -> bool:
    return len(values) > 1 and all(map(_is_pair, values))


def _is_pair(text: str) -> bool:
    """Return whether text has the form KEY=VALUE. An = in brackets, as in P(y=1), is part of a name."""
    return "=" in re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", text)


def _value(keyword: Keyword, value: Any, has_tags: bool) -> Any:
    """Convert what was typed for a flag to the value that its keyword takes."""
    if value in ("", [""]):
        return () if keyword.default == () else None
    if not isinstance(value, list):
        return value
    pairs = (each.partition("=") for each in value)
    if keyword.name == "by":
        return _mapping(keyword, [(column, renamed or column) for column, _, renamed in pairs])
    if keyword.name == "explore":
        return {column: edges.replace(",", " ").split() for column, _, edges in pairs}
    # A model's column may well be called k=5, so predictions are a mapping only in a multilabel log.
    may_map = has_tags if keyword.name in ("truth", "prediction") else keyword.value_type
    if may_map and (has_tags or len(value) > 1 or keyword.value_type is float) and any(map(_is_pair, value)):
        if not all(map(_is_pair, value)):
            raise UsageError(f"Write every --{keyword.name} as LABEL=COLUMN, or none of them.")
        mapping = _mapping(keyword, [*map(_label_and_column, value)])
        return {label: _typed(keyword, each) for label, each in mapping.items()}
    if len(value) > 1 and not keyword.item_type:
        raise _repeated(f"--{keyword.name}", len(value))
    return (
        _typed(keyword, value[-1])
        if not keyword.item_type or (str in keyword.types and len(value) == 1)
        else value
    )


def _typed(keyword: Keyword, text: str) -> str | float:
    try:
        return float(text) if keyword.value_type is float else text
    except ValueError:
        raise UsageError(f"--{keyword.name} takes a number, and {text!r} is none.") from None


def _repeated(flag: str, times: int) -> UsageError:
    return UsageError(f"{flag} takes one value and was given {times}. Keep one.")


def _mapping(keyword: Keyword, pairs: list[tuple[str, str]]) -> dict[str, str]:
    mapping = dict(pairs)
    for key in {key for key, value in pairs if mapping[key] != value}:
        raise UsageError(f"--{keyword.name} names {key!r} more than once. Keep one.")
    return mapping


def _label_and_column(text: str) -> tuple[str, str]:
    """Split at the middle =, since a column's name often repeats its label: `<=50K=p_<=50K`."""
    marks = [
        at for at, letter in enumerate(text) if letter == "=" and not re.search(r"[(\[][^)\]]*$", text[:at])
    ]
    at = marks[len(marks) // 2]
    return text[:at], text[at + 1 :]
