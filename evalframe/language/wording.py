"""Everything that decides how the sentences about one log are worded."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from evalframe.language.formatting import renaming, say
from evalframe.language.locale import Locale
from evalframe.language.phrase import Phrase
from evalframe.language.shortening import telling_apart


@dataclass(frozen=True)
class Wording:
    """A locale, with what it needs to know of a log."""

    locale: Locale
    names: Sequence[object]
    """The models, classes and slices, no two of which may be shortened alike."""
    titles: Mapping[str, Phrase] = field(default_factory=dict)
    """Other titles for some metrics, such as sensitivity for recall."""

    @contextmanager
    def activated(self) -> Iterator[None]:
        """Make `say` use this wording."""
        with (
            self.locale.activated(),
            telling_apart([*self.names, *self.locale.names.values()]),
            renaming({name: say(title) for name, title in self.titles.items()}),
        ):
            yield
