"""Logic returns phrases instead of text, so that the language is chosen last."""

from typing import Any


class Phrase:
    """A phrase is a sentence's key with its values, which may be phrases too. `say` renders it as text."""

    def __init__(self, key: str, /, **values: Any) -> None:
        self.key, self.values = key, values

    def __repr__(self) -> str:
        return f"Phrase({self.key!r})"


class FallbackPhrase(Phrase):
    """This phrase carries its own English text, for a language that does not have its key."""

    def __init__(self, key: str, text: str, /, **values: Any) -> None:
        super().__init__(key, **values)
        self.text = text


def with_prefixes(groups: dict[str, dict[str, str]]) -> dict[str, str]:
    """Flatten groups of sentences into one mapping, prefixing each key with that of its group."""
    return {prefix + key: sentence for prefix, group in groups.items() for key, sentence in group.items()}
