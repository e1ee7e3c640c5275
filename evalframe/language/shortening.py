"""Shorten long names to a width, so that different names still read differently."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from os.path import commonprefix

NAME_WIDTH = 36
_CONTEXT = 4
"""Letters kept on each side of where names differ."""
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]")
_WORD = re.compile(r"[^/_ ,-]+[/_ ,-]*")
_short_names: ContextVar[Callable[[int], dict[str, str]]] = ContextVar("short names", default=lambda _: {})


@contextmanager
def telling_apart(names: Iterable[object]) -> Iterator[None]:
    """Within this block, `shorten` never gives two of these names the same short form."""
    token = _short_names.set(cache(partial(_distinct, [name for name in names if isinstance(name, str)])))
    try:
        yield
    finally:
        _short_names.reset(token)


def width_of(text: str) -> int:
    """Return the display width of text, in which an East Asian wide character counts twice."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)


def shorten(text: object, width: int = NAME_WIDTH) -> str:
    """Cut text to one line of this width, and escape its control characters.

    Both ends are kept, since long names often differ only at one.
    """
    short = _ends(str(text), width)
    return short if short == text else _short_names.get()(width).get(str(text), short)


def _ends(text: str, width: int) -> str:
    line = _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)
    start = line[: width + 1]
    if width_of(start) <= width:
        return line
    room = width * len(start) // width_of(start)
    return f"{line[: room * 3 // 5]}…{line[-max(room * 2 // 5 - 1, 1) :]}"


def _distinct(names: list[str], width: int) -> dict[str, str]:
    """Return distinct short forms for those names that would otherwise be shortened alike."""
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for name in names if 2 * len(name) > width or _CONTROLS.search(name)):
        alike.setdefault(_ends(name, width), []).append(name)
    found, seen = {}, Counter[str]()
    for group in (group for group in alike.values() if len(group) > 1):
        for name, middle in zip(group, _differences(group, width - 2), strict=True):
            seen[short := f"…{_ends(middle, width - 2)}…"] += 1
            found[name] = short if seen[short] == 1 else f"{_ends(short, width - 4)} #{seen[short]}"
    return found


def _differences(names: list[str], width: int) -> list[str]:
    start = max(len(commonprefix(names)) - _CONTEXT, 0)
    end = max(len(commonprefix([name[start:][::-1] for name in names])) - _CONTEXT, 0)
    middles = [name[start : len(name) - end] for name in names]
    if max(map(len, middles)) <= width:
        return middles
    words = [_WORD.findall(middle) for middle in middles]
    shared = set(words[0]).intersection(*words)
    return [
        re.sub("…+", "…", "".join("…" if word in shared else word for word in own)).strip("…")
        for own in words
    ]
