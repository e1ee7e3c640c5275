"""The names that a report shows in place of labels."""

from dataclasses import replace

from evalframe.errors import UsageError, argument, quoted
from evalframe.language.locale import Locale
from evalframe.schema.spellings import key_of
from evalframe.tasks.tally import Tally


def for_labels(locale: Locale, tally: Tally) -> tuple[Locale, list[str]]:
    """The locale, with its names under the log's own spellings too; and the keys that fit no label."""
    if not locale.names:
        return locale, []
    by_key = {key_of(label): name for label, name in locale.names.items()}
    labels = {key_of(label): label for label in (tally.positive, *tally.classes) if label is not None}
    names = {str(label): by_key.get(key, str(label)) for key, label in labels.items()}
    owners: dict[str, str] = {}
    for label, name in names.items():
        if (other := owners.setdefault(name, label)) != label:
            raise UsageError(
                f"{argument('names')} would show {quoted([other, label])} alike, as {name!r}. It cannot join "
                "classes: give each a name of its own."
            )
    unused = [label for label in locale.names if key_of(label) not in labels]
    return replace(locale, names={**locale.names, **names}), unused
