"""The names that a report shows for labels and models."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from evalframe.errors import UsageError, argument, quoted
from evalframe.language.locale import Locale
from evalframe.language.shortening import shorten, telling_apart, width_of
from evalframe.schema.spellings import clean, key_of
from evalframe.tasks.tally import Tally

MODEL_WIDTH = 28
"""The width that a column's heading and a line's label have room for."""
_KEY = re.compile(r"""(?<!\w)([^\W\d]\w*)\s*=|['"]([^\W\d]\w*)['"]\s*:""")
_SEPARATORS = " ,;|/'\""


def named(locale: Locale, tally: Tally) -> tuple[Locale, list[str]]:
    """Give the locale a name for each label and one short name for each model. Lists the unused keys too.

    A key of `names` is a label if the log has that label, and otherwise a model.
    """
    by_key = {key_of(label): name for label, name in locale.names.items()}
    labels = (
        {key_of(label): label for label in (tally.positive, *tally.classes) if label is not None}
        if by_key
        else {}
    )
    names = _distinct({str(label): by_key.get(key, str(label)) for key, label in labels.items()}, "classes")
    rest = {clean(key): name for key, name in locale.names.items() if key_of(key) not in labels}
    models = _distinct({model: rest.get(model, model) for model in tally.models}, "models")
    grid = _abbreviated([each for each in models if each not in rest])
    names_of = [rest.get(model) or grid.get(model, model) for model in models]
    names_of = names_of if len(set(names_of)) == len(models) else list(models.values())
    with telling_apart(names_of):
        short = {model: shorten(name, MODEL_WIDTH) for model, name in zip(models, names_of, strict=True)}
    return replace(locale, names={**locale.names, **names}, models=short), [
        key for key in rest if key not in models
    ]


def _distinct(names: dict[str, str], what: str) -> Mapping[str, str]:
    owners: dict[str, str] = {}
    for own, name in names.items():
        if (other := owners.setdefault(name, own)) != own:
            raise UsageError(
                f"{argument('names')} would show {quoted([other, own])} alike, as {name!r}. It cannot join "
                f"{what}: give each a name of its own."
            )
    return names


def _settings(name: str) -> tuple[str, dict[str, str]]:
    """Split `tree(depth=4, sizes=(8, 2))`, or a printed dict, into its stem and its settings."""
    stem, *parts = _KEY.split(name)
    if stem.rstrip().endswith(("(", "{")) and parts:
        stem, parts[-1] = (
            stem.rstrip()[:-1],
            parts[-1].rstrip().removesuffix(")" if stem.rstrip()[-1] == "(" else "}"),
        )
    triples = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    return stem.strip(_SEPARATORS), {
        key or quoted_key: value.strip(_SEPARATORS) for key, quoted_key, value in triples
    }


def _abbreviated(names: Sequence[str]) -> dict[str, str]:
    """If any name is too wide, cut each grid point to the settings that vary, by their initials.

    If that is too wide as well, their values stand alone.
    """
    if max(map(width_of, names), default=0) <= MODEL_WIDTH:
        return {}
    points, values = {name: _settings(name) for name in names}, defaultdict(set)
    for _, settings in points.values():
        for key, value in settings.items():
            values[key].add(value)
    initials = {
        key: "".join(word[:1] for word in key.rpartition("__")[2].split("_")) or key for key in values
    }
    uses = Counter(initials.values())
    briefs = {
        key: brief if uses[brief] == 1 else key for key, brief in initials.items() if len(values[key]) > 1
    }

    def named(setting: str, separator: str) -> dict[str, str]:
        varied = {
            name: separator.join(setting.format(briefs[key], own[key]) for key in own if key in briefs)
            for name, (_, own) in points.items()
            if own
        }
        return {name: f"{points[name][0]} {text}".strip() or name for name, text in varied.items()}

    with_keys, bare = named("{0}={1}", " "), named("{1}", "/")
    fits = max(map(width_of, with_keys.values()), default=0) <= MODEL_WIDTH
    return with_keys if fits or len(set(bare.values())) < len(bare) else bare
