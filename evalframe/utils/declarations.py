"""An argument is declared once, as a field of a dataclass. Signatures, flags and job keys derive from it."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from types import UnionType
from typing import Any, ParamSpec, Protocol, TypeVar, Union, get_args, get_origin

P = ParamSpec("P")
A = TypeVar("A")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


class Purpose(StrEnum):
    """The panels of the command line's help, in their order."""

    JUDGING = "Metrics and judging"
    OUTPUT = "Output"
    COLUMNS = "Which columns"
    LABELS = "Labels and missing values"
    SCORES = "Scores"
    SLICES = "Slices"
    TRUTH = "Truth from elsewhere"
    FILES = "Reading files"


def declare(
    default: Any, meaning: str, placeholder: str = "COLUMN", *, purpose: Purpose | None = None
) -> Any:
    """In the command line's help, `placeholder` stands for the value, and `purpose` chooses the panel.

    Without a purpose, an argument has the usual one of its dataclass.
    """
    metadata = {"meaning": meaning, "placeholder": placeholder, "purpose": purpose}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Argument:
    name: str
    annotation: Any
    default: Any
    meaning: str
    placeholder: str
    purpose: Purpose | None

    @property
    def kinds(self) -> tuple[Any, ...]:
        """The members of its type."""
        is_union = get_origin(self.annotation) in (Union, UnionType)
        return get_args(self.annotation) if is_union else (self.annotation,)

    @property
    def item(self) -> Any:
        """The type of its items, if it takes a list."""
        lists = (kind for kind in self.kinds if get_origin(kind) in (Sequence, Iterable))
        return next((get_args(kind)[0] for kind in lists), None)

    @property
    def mapped(self) -> Any:
        """The type of its values, if it takes a mapping."""
        return next((get_args(kind)[1] for kind in self.kinds if get_origin(kind) is Mapping), None)


def declared_in(owner: Any) -> list[Argument]:
    return [Argument(each.name, each.type, each.default, **each.metadata) for each in fields(owner)]


class OfData(Protocol[P, R_co]):
    def __call__(self, data: Any, *args: P.args, **kwargs: P.kwargs) -> R_co: ...


def takes(owner: Callable[P, A]) -> Callable[[Callable[[Any, A], R]], OfData[P, R]]:
    """Give a function of some data and an `owner` the fields of `owner` as its keyword arguments.

    Their meanings replace `{arguments}` in its docstring.
    """

    def decorate(function: Callable[[Any, A], R]) -> OfData[P, R]:
        own, arguments = inspect.signature(function), declared_in(owner)
        keywords = [
            inspect.Parameter(
                each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=each.annotation
            )
            for each in arguments
        ]
        signature = own.replace(parameters=[own.parameters["data"], *keywords])

        def call(data: Any, *args: P.args, **kwargs: P.kwargs) -> R:
            if args or kwargs.keys() - signature.parameters.keys():
                signature.bind(data, *args, **kwargs)
            return function(data, owner(*args, **kwargs))

        lines = (
            textwrap.fill(f"{each.name}: {each.meaning}", 96, subsequent_indent="    ") for each in arguments
        )
        listed = textwrap.indent("\n".join(lines), "    ").lstrip()
        call.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("{arguments}", listed)
        call.__name__ = call.__qualname__ = function.__name__
        call.__module__, call.__signature__ = function.__module__, signature  # type: ignore[attr-defined]
        return call

    return decorate
