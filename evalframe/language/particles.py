"""A Korean particle takes its form from the last sound of the word before it."""

import re
import unicodedata
from typing import Literal

PARTICLES = {"은": "는", "이": "가", "을": "를", "와": "와", "로": "로"}
"""Each particle's field name in a sentence is mapped to the form that it takes after a vowel."""
_AFTER_CONSONANT = {"와": "과", "로": "으로"}
# A particle goes with the word before a bracketed aside, and no mark is read aloud.
_UNSPOKEN = re.compile(r"(?:(?<=\S)\([^()]*\)|[^\w%∞])+$")
_ENDINGS: dict[Literal["l", "consonant", "vowel"], re.Pattern[str]] = {
    "l": re.compile(r"(?:[178lL]|[^aeiou]le|(?<![a-zA-Z])r|(?<![a-z])R)$"),
    "consonant": re.compile(
        r"(?:[036mnMN]|ng|[aeiou][mn]e|ck|(?:^|[^aeiou]|qu)[aeiou][bckpt](?<!\bok)|oo[kt]|[gG]ood|(?<![a-zA-Z])[mn])$"
    ),
    "vowel": re.compile(r"[0-9a-zA-Z%∞]$"),
}
"""How numbers, letters and English words are read in Korean: 칠, 엘, 모델; 십, 엔, 캣; 오, 퍼센트, 트리."""


def _ending(text: str) -> str | None:
    word = _UNSPOKEN.sub("", unicodedata.normalize("NFC", text[-80:]))
    if "가" <= word[-1:] <= "힣":
        return {0: "vowel", 8: "l"}.get((ord(word[-1]) - ord("가")) % 28, "consonant")
    return next((sound for sound, pattern in _ENDINGS.items() if pattern.search(word)), None)


def particle_after(text: str, name: str) -> str:
    """Return the form of a particle that fits after `text`, or both forms if its sound is unknown."""
    after_vowel, after_consonant = PARTICLES[name], _AFTER_CONSONANT.get(name, name)
    if (ending := _ending(text)) is None:
        return "(으)로" if name == "로" else f"{after_consonant}({after_vowel})"
    return after_vowel if ending == "vowel" or (ending, name) == ("l", "로") else after_consonant
