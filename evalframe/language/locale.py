"""The current language, and the display names of classes, are held here for `say` to use."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Literal

from evalframe.errors import UsageError, argument

Language = Literal["en", "ko"]
MODULES = {"en": "english", "ko": "korean"}


@dataclass(frozen=True)
class Locale:
    """A report is written in one language, with optional display names for its classes."""

    language: Language = "en"
    names: Mapping[Any, str] = field(default_factory=dict)
    """The names to show in place of labels."""

    models: Mapping[str, str] = field(default_factory=dict)
    """The names to show in place of those of models."""
    variants: tuple[str, ...] = ()
    """A sentence whose key ends in `@` and one of these replaces the one without that ending."""
    rounds_counts: bool = False
    """Whether counts are estimates of numbers of cases, which are shown whole."""

    def __post_init__(self) -> None:
        if self.language not in list(MODULES):
            raise UsageError(f"{argument('language', self.language)} must be {' or '.join(MODULES)}.")
        given = list(self.names.values()) if isinstance(self.names, Mapping) else [None]
        if not all(isinstance(name, str) and name.strip() for name in given):
            raise UsageError(f"{argument('names')} must give each label or model some text, as in 1=fraud.")
        object.__setattr__(self, "names", {str(label): name for label, name in self.names.items()})

    @property
    def sentences(self) -> Mapping[str, str]:
        return _sentences(self.language, self.variants)

    @contextmanager
    def activated(self) -> Iterator[None]:
        """Within this block, `say` uses this language and these display names."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


@cache
def _sentences(language: Language, variants: tuple[str, ...]) -> Mapping[str, str]:
    module = import_module(f"evalframe.language.{MODULES[language]}")
    every: dict[str, str] = module.SENTENCES
    own = every | {
        key.partition("@")[0]: text for key, text in every.items() if key.partition("@")[2] in variants
    }
    for pattern, word in filter(None, map(module.WORDS_FOR_A_CASE.get, variants)):
        own = {key: re.sub(pattern, word, text) for key, text in own.items()}
    return own


_PLAIN = Locale()
_current: ContextVar[Locale] = ContextVar("locale", default=_PLAIN)


def current() -> Locale:
    """Return the language and display names that are in effect."""
    return _current.get()


def shown(label: object) -> object:
    """Return a label's display name, or the label itself if it has none."""
    return current().names.get(str(label), label)
