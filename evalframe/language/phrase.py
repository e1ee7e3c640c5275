"""What logic returns in place of words."""

from typing import Any


class Phrase:
    """A sentence's key and its values, which may be phrases too. `say` chooses the words."""

    def __init__(self, key: str, /, **values: Any) -> None:
        self.key, self.values = key, values

    def __repr__(self) -> str:
        return f"Phrase({self.key!r})"


class OwnWords(Phrase):
    """A phrase that brings its own English, for a language that does not have its key."""

    def __init__(self, key: str, text: str, /, **values: Any) -> None:
        super().__init__(key, **values)
        self.text = text


def with_prefixes(groups: dict[str, dict[str, str]]) -> dict[str, str]:
    """A language's sentences by their whole keys, from groups that share the start of theirs."""
    return {prefix + key: sentence for prefix, group in groups.items() for key, sentence in group.items()}
