"""Render phrases as text in the current language. `english.py` lists the format specs of their fields."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from functools import cache, partial
from string import Formatter
from types import MappingProxyType
from typing import Any

from evalframe.language.locale import current, shown
from evalframe.language.particles import PARTICLES, particle_after
from evalframe.language.phrase import FallbackPhrase, Phrase
from evalframe.language.shortening import shorten

_renamed: ContextVar[Mapping[str, str]] = ContextVar("renamed", default=MappingProxyType({}))
_LISTED = 3
_COUNTS = ("n", "2")
_MOST_EXTRA_DIGITS = 9
_AS_NUMBER = str.maketrans({"−": "-", "∞": "inf", ",": None, "%": None})


def say(phrase: Phrase | str, /, **values: Any) -> str:
    """Render a phrase, or a sentence's key with its values, as text in the current language."""
    phrase = Phrase(phrase, **values) if isinstance(phrase, str) else phrase
    if phrase.key in _renamed.get():
        return _renamed.get()[phrase.key]
    sentences = current().sentences
    if isinstance(phrase, FallbackPhrase) and phrase.key not in sentences:
        return phrase.text
    sentence, values = (
        sentences[phrase.key],
        {name: _rendered(value) for name, value in phrase.values.items()},
    )
    extra = {
        spec: extra_digits([values[name] for name in names], spec)
        for spec, names in _figures(sentence).items()
    }
    text, parts = "", list(Formatter().parse(sentence))
    # A noun agrees with its number as printed, so 1.004 false alarms is singular.
    ones = {
        name
        for _, name, spec, _ in parts
        if name and spec in _COUNTS and _field(values[name], spec, 0) == "1"
    }
    for literal, name, given, _ in parts:
        text, spec = text + literal, given or ""
        if name in PARTICLES:
            text += particle_after(text, name)
        elif name and "." in name:
            text += _field(say(f"{name}.title" if name.startswith("metric.") else name), spec, 0)
        elif name:
            text += _field(1 if name in ones and "|" in spec else values[name], spec, extra.get(spec, 0))
    return text


@contextmanager
def renaming(titles: Mapping[str, str]) -> Iterator[None]:
    """Within this block, show some metrics under other titles. `titles` is keyed by metric name."""
    token = _renamed.set({f"metric.{name}.title": title for name, title in titles.items()})
    try:
        yield
    finally:
        _renamed.reset(token)


def _rendered(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], Phrase):
        return [say(each) for each in value]
    return say(value) if isinstance(value, Phrase) else value


@cache
def _figures(sentence: str) -> dict[str, list[str]]:
    """Return the names of a sentence's rounded fields, grouped by format spec."""
    fields: dict[str, list[str]] = {}
    for _, name, spec, _ in Formatter().parse(sentence):
        if name and spec in _ROUNDED:
            fields.setdefault(spec, []).append(name)
    return fields


def extra_digits(values: Iterable[float | None], spec: str) -> int:
    """Return how many more digits it takes for no two different values to print alike."""
    different = {float(f"{value:.12g}") for value in values if value is not None and abs(value) > 1e-12}
    for extra in range(_MOST_EXTRA_DIGITS):
        printed = {float(_ROUNDED[spec](value, extra).translate(_AS_NUMBER)) for value in different}
        if len(printed) == len(different):
            return extra
    return _MOST_EXTRA_DIGITS


def formatted(value: Any, spec: str) -> str:
    """Format one value by a spec."""
    return _field(_rendered(value), spec, 0)


def count(value: float) -> str:
    """Format a count as a whole number or, for a small weighted sum, to three significant digits."""
    is_whole = value >= 100 or abs(value - round(value)) < 1e-12 or current().rounds_counts
    return f"{value:,.0f}" if is_whole else significant(value)


def compact(value: float) -> str:
    """Format a count of 100,000 or more with a suffix, such as 1.2M, and a smaller one in full."""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= max(size, 1e5):
            return f"{value / size:.3g}{suffix}"
    return count(value)


def significant(value: float, extra: int = 0) -> str:
    """Format a number to three significant digits and `extra` more, never rounding it up to 1."""
    if not math.isfinite(value):
        return str(value).replace("inf", "∞").replace("-", "−")
    if abs(value) < 1e-12:
        return "0"
    value = 1 if abs(value - 1) < 1e-12 else value
    if value > 1.5 and abs(value - round(value)) < 1e-9:
        return f"{value:,.0f}"
    places = max(2 - math.floor(math.log10(abs(value))), 0)
    if 0.9995 <= value < 1:
        places = min(1 - math.floor(math.log10(1 - value)), 9)
    text = f"{_decimal(value):,.{places + extra}f}" if places < 10 else f"{value:.{2 + extra}e}"
    return (text.rstrip("0") if 5 < places < 10 and value < 0.5 and not extra else text).replace("-", "−")


def percent(share: float, places: int = 1) -> str:
    """Format a share as a percentage, with more places where fewer would round to 0% or 100%."""
    nearest = min(share, 1 - share)
    if nearest < 1e-12:
        return f"{abs(share):.0%}"
    while nearest * 100 < 0.5 * 10**-places and places < 8:
        places += 1
    return f"{_decimal(share):.{places}%}"


def _decimal(value: float) -> Decimal:
    """As floats, 0.9275 and 92.75 would round in different directions."""
    return Decimal(f"{value:.15g}")


def _label(value: object) -> str:
    return _quoted(shown(value))


def _quoted(value: object) -> str:
    text = shorten(value)
    return text if re.fullmatch("[A-Z]", text) else say("quoted", text=text)


def _model(name: str, start: bool = False) -> str:
    name = current().models.get(name, name)
    if name == "model" or name.isdigit():
        key = "the_model" if name == "model" else "numbered_model"
        return say(f"{key}.start" if start else key, name=shorten(name))
    return shorten(name)


def _model_in_text(name: str, start: bool = False) -> str:
    """Quote a name with a comma outside brackets, which would read as several."""
    text = _model(name, start)
    return say("quoted", text=text) if ", " in re.sub(r"[(\[{].*[)\]}]", "", text) else text


def _series(items: Sequence[object], word: str, each: Any) -> str:
    words = [each(item) for item in items[: _LISTED + (len(items) == _LISTED + 1)]]
    if len(items) > len(words):
        words.append(say("others", n=len(items) - len(words)))
    return words[0] if len(words) == 1 else say(word, most=", ".join(words[:-1]), last=words[-1])


def _two_digits(value: float) -> str:
    return f"{Decimal(f'{value:.2g}'):,f}" if value < 100 else count(value)


def _p_value(value: float) -> str:
    return "<\u00a00.001" if value < 0.001 else f"{value:.3f}"


_ROUNDED: dict[str, Callable[[float, int], str]] = {
    "v": significant,
    "%": lambda share, extra: percent(share, 1 + extra),
    "0%": percent,
    "4": lambda value, extra: f"{value:.{4 + extra}f}",
}
_SPECS: dict[str, Any] = {
    "n": count,
    "compact": compact,
    "+v": lambda value: ("+" if value > 1e-12 else "") + significant(value),
    "2": _two_digits,
    "exact": lambda value: f"{value:.15g}".replace("-", "−"),
    "edge": lambda value: value if isinstance(value, str) else f"{value:.15g}".replace("-", "−"),
    "p": _p_value,
    "period": lambda start: str(start)[:16],
    "label": _label,
    "class": lambda label: shorten(shown(label)),
    "quoted": _quoted,
    "short": shorten,
    "name": partial(_model, start=True),
    "model": _model_in_text,
    "Model": partial(_model_in_text, start=True),
    "Text": lambda text: text[:1].upper() + text[1:],
    "text": lambda text: text[:1].lower() + text[1:],
    "labels or": partial(_series, word="or", each=_label),
    "labels and": partial(_series, word="and", each=_label),
    "quoted or": partial(_series, word="or", each=_quoted),
    "quoted and": partial(_series, word="and", each=_quoted),
    "list": lambda items: say("list").join(items),
    "clauses": lambda items: say("stratum.and").join(items),
    "strata": partial(_series, word="stratum.or", each=str),
    "words and": partial(_series, word="and", each=str),
    "Models and": lambda names: _series(
        [_model_in_text(names[0], start=True), *map(_model_in_text, names[1:])], "and", str
    ),
    "models or": partial(_series, word="or", each=_model_in_text),
    "and": partial(_series, word="and", each=shorten),
}


def _field(value: Any, spec: str, more_digits: int) -> str:
    if "|" in spec:
        return spec.split("|")[(len(value) if isinstance(value, list) else value) != 1]
    if spec not in _ROUNDED and spec not in _SPECS:
        return format(value, spec)
    if value is None:
        return say("undefined")
    text: str = _ROUNDED[spec](value, more_digits) if spec in _ROUNDED else _SPECS[spec](value)
    return text
