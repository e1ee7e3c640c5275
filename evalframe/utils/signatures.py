"""Read a function's keywords from its signature and docstring, so that flags and job keys can mirror them."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import Any, Union, get_args, get_origin


@dataclass(frozen=True)
class Keyword:
    """A keyword-only parameter, with its description from the `Args:` section of the docstring."""

    name: str
    annotation: Any
    default: Any
    description: str

    @property
    def types(self) -> tuple[Any, ...]:
        """The members of its annotation if that is a union, or else the annotation alone."""
        is_union = get_origin(self.annotation) in (Union, UnionType)
        return get_args(self.annotation) if is_union else (self.annotation,)

    @property
    def item_type(self) -> Any:
        """The type of its items if it takes a list, or else None."""
        lists = (each for each in self.types if get_origin(each) in (Sequence, Iterable))
        return next((get_args(each)[0] for each in lists), None)

    @property
    def value_type(self) -> Any:
        """The type of its values if it takes a mapping, or else None. Of a union, it is the first member."""
        value = next((get_args(each)[1] for each in self.types if get_origin(each) is Mapping), None)
        return get_args(value)[0] if get_origin(value) in (Union, UnionType) else value


def keywords_of(function: Callable[..., Any]) -> list[Keyword]:
    """Return the keyword-only parameters of a function, in the order of its signature."""
    # Under `python -OO` there is no docstring, and the flags must still work.
    described = descriptions_in((inspect.getdoc(function) or "").partition("Args:")[2])
    return [
        Keyword(each.name, each.annotation, each.default, described.get(each.name, ""))
        for each in inspect.signature(function).parameters.values()
        if each.kind is each.KEYWORD_ONLY
    ]


def descriptions_in(section: str) -> dict[str, str]:
    """Parse the indented `name: text` entries of a Google-style docstring section, each onto one line."""
    entries = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", section, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}
