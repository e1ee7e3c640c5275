"""Fills a sentence's fields. `english.py` lists the format specs."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import partial
from string import Formatter
from typing import Any

from evalframe.language.english import SENTENCES

NAME_WIDTH = 36
_LISTED = 3
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")


def say(key: str, /, **values: Any) -> str:
    return _FORMATTER.vformat(SENTENCES[key], (), values)


def title_of(name: str, title: str, average: str | None = None) -> str:
    """A metric's title: the language's own if it has one, else the registry's."""
    title = SENTENCES.get(f"metric.{name}.title", title)
    return say(f"average.{average}", title=title) if average else title


def formatted(value: Any, spec: str) -> str:
    return _FORMATTER.format_field(value, spec)


def width_of(text: str) -> int:
    """Wide letters count twice."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)


def shorten(text: object, width: int = NAME_WIDTH) -> str:
    """One line that keeps both ends, since long names often differ only at one."""
    line = _CONTROLS.sub(" ", str(text))
    start = line[: width + 1]
    if width_of(start) <= width:
        return line
    room = width * len(start) // width_of(start)
    return f"{line[: room * 3 // 5]}…{line[-max(room * 2 // 5 - 1, 1) :]}"


def count(value: float) -> str:
    """Whole, or to three significant digits for small weighted sums."""
    return f"{value:,.0f}" if value >= 100 or abs(value - round(value)) < 1e-12 else significant(value)


def compact(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= max(size, 1e5):
            return f"{value / size:.3g}{suffix}"
    return count(value)


def significant(value: float) -> str:
    if not math.isfinite(value):
        return str(value).replace("inf", "∞").replace("-", "−")
    if abs(value) < 1e-12:
        return "0"
    if value > 1.5 and abs(value - round(value)) < 1e-9:
        return f"{value:,.0f}"
    places = max(2 - math.floor(math.log10(abs(value))), 0)
    if 0.9995 <= value < 1:
        places = min(1 - math.floor(math.log10(1 - value)), 9)
    text = f"{value:,.{places}f}" if places < 10 else f"{value:.2e}"
    return (text.rstrip("0") if 5 < places < 10 else text).replace("-", "−")


def percent(share: float, places: int = 1) -> str:
    """With more places where fewer would round to all or none."""
    nearest = min(share, 1 - share)
    if nearest < 1e-12:
        return f"{abs(share):.0%}"
    while nearest * 100 < 0.5 * 10**-places and places < 8:
        places += 1
    return f"{share:.{places}%}"


def _label(value: object) -> str:
    text = shorten(value)
    return text if re.fullmatch("[A-Z]", text) else say("quoted", text=text)


def _model(name: str, start: bool = False) -> str:
    if name == "model" or name.isdigit():
        key = "the_model" if name == "model" else "numbered_model"
        return say(f"{key}.start" if start else key, name=shorten(name))
    return shorten(name)


def _name(model: str, width: int = NAME_WIDTH) -> str:
    return _model(model, start=True) if model == "model" or model.isdigit() else shorten(model, width)


def _series(items: Sequence[object], word: str, each: Any) -> str:
    shown = [each(item) for item in items[: _LISTED + (len(items) == _LISTED + 1)]]
    if len(items) > len(shown):
        shown.append(say("others", n=len(items) - len(shown)))
    return shown[0] if len(shown) == 1 else say(word, most=", ".join(shown[:-1]), last=shown[-1])


def _p_value(value: float) -> str:
    return "<\u00a00.001" if value < 0.001 else f"{value:.3f}"


_SPECS: dict[str, Any] = {
    "n": count,
    "compact": compact,
    "v": significant,
    "+v": lambda value: ("+" if value > 1e-12 else "") + significant(value),
    "2": lambda value: f"{float(f'{value:.2g}'):,g}" if value < 100 else count(value),
    "exact": lambda value: f"{value:.15g}".replace("-", "−"),
    "%": percent,
    "0%": partial(percent, places=0),
    "p": _p_value,
    "label": _label,
    "short": shorten,
    "name": _name,
    "narrow": partial(_name, width=24),
    "model": _model,
    "Model": partial(_model, start=True),
    "Text": lambda text: text[:1].upper() + text[1:],
    "text": lambda text: text[:1].lower() + text[1:],
    "labels or": partial(_series, word="or", each=_label),
    "labels and": partial(_series, word="and", each=_label),
    "and": partial(_series, word="and", each=shorten),
}


class _Formatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if "|" in format_spec:
            return format_spec.split("|")[(len(value) if isinstance(value, list) else value) != 1]
        if format_spec in _SPECS:
            text: str = say("undefined") if value is None else _SPECS[format_spec](value)
            return text
        return format(value, format_spec)


_FORMATTER = _Formatter()
