"""The errors and warnings that evalframe raises, and helpers that let a message name its fix."""

import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Literal


class EvalframeError(Exception):
    """Every error that evalframe raises on purpose derives from this class."""


class InputError(EvalframeError, ValueError):
    """The data or an argument cannot give a trustworthy result. The message says how to fix it."""


class UsageError(InputError):
    """An argument or a job file is wrong, whatever the data holds."""


class RenderError(EvalframeError):
    """A report or other output could not be made or written."""


class DeliveryError(EvalframeError):
    """An email did not reach every recipient."""


class EvalframeWarning(UserWarning):
    """The result was computed, but something in the input deserves a look. No figure is in doubt."""


@contextmanager
def public_errors() -> Iterator[None]:
    """Re-raise an internal subclass of `InputError` as its public base class, which a caller can import."""
    try:
        yield
    except InputError as error:
        public = next(base for base in type(error).__mro__ if base.__module__ == __name__)
        if type(error) is public:
            raise
        raise public(*error.args).with_traceback(error.__traceback__) from error.__cause__


Syntax = Literal["python", "flag", "toml"]
"""A caller passes arguments as Python keywords, command-line flags or the keys of a job file."""
_syntax: ContextVar[Syntax] = ContextVar("syntax", default="python")


@contextmanager
def argument_syntax(syntax: Syntax) -> Iterator[None]:
    """Within this block, spell the arguments in messages the way that the caller would type them."""
    token = _syntax.set(syntax)
    try:
        yield
    finally:
        _syntax.reset(token)


def argument(name: str, value: object = ...) -> str:
    """Spell an argument as the caller would type it: `truth="y"`, `--truth y` or `truth = "y"`."""
    syntax = _syntax.get()
    if syntax == "flag":
        return _flag(name, value)
    if value is ...:
        return f"{name}=" if syntax == "python" else f"`{name}`"
    if syntax == "python":
        return f"{name}={value if value is None or isinstance(value, bool) else _literal(value)}"
    if isinstance(value, dict):
        return f"{name} = {{ {', '.join(f'{_literal(k)} = {_literal(v)}' for k, v in value.items())} }}"
    return f"{name} = {_literal('' if value is None else value)}"


def suggested(name: str, value: object) -> str:
    """Spell an argument that fixes the error. The tests apply each suggestion, and check that it does."""
    return argument(name, value)


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _flag(name: str, value: object) -> str:
    from shlex import quote

    flag = "--" + name.replace("_", "-")
    if value is ... or value is True:
        return flag
    if value is False:
        return flag.replace("--", "--no-")
    if isinstance(value, dict):
        items = (",".join(map(str, item)) if isinstance(item, list) else item for item in value.values())
        value = [f"{key}={item}".removesuffix("=") for key, item in zip(value, items, strict=True)]
    values = value if isinstance(value, list) else ["" if value is None else value]
    return " ".join(f"{flag} {quote(str(item))}" for item in values)


def listing(values: Iterable[object], most: int = 12) -> str:
    """Format the first few values for a message, each cut to a readable length."""
    first = list(islice(values, most + 1))
    shown = [repr(value[:60] if isinstance(value, str) else value) for value in first[:most]]
    return ", ".join([*shown, "..."] if len(first) > most else shown) or "none"


_is_redacted: ContextVar[bool] = ContextVar("is_redacted", default=False)


@contextmanager
def redacting() -> Iterator[None]:
    """Within this block, keep the values in the log's rows out of messages. Jobs email their errors."""
    token = _is_redacted.set(True)
    try:
        yield
    finally:
        _is_redacted.reset(token)


def is_redacted() -> bool:
    """Return whether messages must leave out the values in the log's rows."""
    return _is_redacted.get()


def quoted(values: Iterable[object], most: int = 12) -> str:
    """Format values from the log's rows for a message, unless they must be redacted."""
    return "(not shown)" if is_redacted() else listing(values, most)


def nearest(word: str, choices: Iterable[str]) -> str:
    """Return a "Did you mean" sentence for the closest choice, or an empty string if none is close."""
    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def warn(message: str) -> None:
    """Issue an `EvalframeWarning` that points at the caller's own line, outside this package."""
    import inspect

    package, frame, depth = str(Path(__file__).parent), inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, EvalframeWarning, stacklevel=depth)
