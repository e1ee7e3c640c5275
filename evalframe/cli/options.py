"""The arguments of `evaluate`, as flags that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

import typer

from evalframe.errors import UsageError
from evalframe.evaluation import evaluate

_COLUMN = "COLUMN"
_FLAGS: dict[str, tuple[Any, str | None, str]] = {
    "truth": (str, _COLUMN, "The true labels. Found by name when left out, as are the next four."),
    "prediction": (list[str], _COLUMN, "The predicted labels. Repeat for one column per model; '' for none."),
    "model": (str, _COLUMN, "The model's name; '' for none."),
    "fold": (str, _COLUMN, "The cross-validation fold; '' for none."),
    "repeat": (str, _COLUMN, "The repeat of repeated cross-validation; '' for none."),
    "by": (list[str], _COLUMN, "Slice by this column; COLUMN=NAME renames it. Repeatable."),
    "id": (str, _COLUMN, "Identifies an example across models, for paired tests."),
    "weight": (str, _COLUMN, "Each row's importance."),
    "count": (str, _COLUMN, "How many identical rows each row stands for."),
    "score": (list[str], _COLUMN, "The positive class's score. Repeat for each model, or as LABEL=COLUMN."),
    "threshold": (float, "NUMBER", "With scores and no prediction: positive when score >= this."),
    "score_bins": (bool, None, "Count scores on a fixed grid: flat memory, approximate results."),
    "positive": (str, "LABEL", "The class of interest."),
    "labels": (list[str], "LABEL", "The classes, in order; any other is refused. Repeatable."),
    "missing": (
        Literal["raise", "drop"],
        None,
        "What to do with rows that lack a value. The default is raise.",
    ),
    "encoding": (str, "NAME", "Of text files. The default is utf-8."),
    "sheet": (str, "NAME", "Of a workbook: its name, or its number from 1."),
}
_DATA = Annotated[
    list[str], typer.Argument(help="Files, folders or globs. A {field} in a path becomes a column.")
]


def reads_a_log(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter, an Evaluation, with DATA and the flags that make one."""

    def keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)

    @wraps(command)
    def run(data: list[str], **values: Any) -> None:
        flags = {name: value for name in _FLAGS if (value := values.pop(name)) not in (None, [])}
        command(
            lambda: evaluate(data, **{name: _argument(name, value) for name, value in flags.items()}),
            **values,
        )

    own = [
        keyword(p.name, p.annotation, p.default)
        for p in list(inspect.signature(command).parameters.values())[1:]
    ]
    shared = []
    for name, (kind, metavar, text) in _FLAGS.items():
        option = typer.Option(
            "--" + name.replace("_", "-"), metavar=metavar, help=text, rich_help_panel="Reading the log"
        )
        shared.append(keyword(name, Annotated[kind | None, option], None))
    parameters = [keyword("data", _DATA, inspect.Parameter.empty), *own, *shared]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _argument(name: str, value: Any) -> Any:
    if value in ("", [""]):
        return () if name == "by" else None
    if name == "by":
        return {column: renamed or column for column, _, renamed in (each.partition("=") for each in value)}
    if name == "score" and any("=" in each for each in value):
        if not all("=" in each for each in value):
            raise UsageError("Write every --score as LABEL=COLUMN, or none of them.")
        return dict(map(_label_and_column, value))
    return value[0] if name in ("prediction", "score") and len(value) == 1 else value


def _label_and_column(text: str) -> tuple[str, str]:
    """The mark nearest the middle, since a column's name often repeats its label, as in `<=50K=p_<=50K`."""
    marks = [at for at, letter in enumerate(text) if letter == "="]
    at = marks[len(marks) // 2]
    return text[:at], text[at + 1 :]
