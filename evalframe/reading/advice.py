"""When columns cannot be matched to roles: arguments that would work, judged from the first rows."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalframe.errors import argument, listing, suggested
from evalframe.reading import nested
from evalframe.reading.names import LIKENESSES, looks_like, loose
from evalframe.reading.spellings import Key, fold_case, in_order, is_fraction, is_missing, key_of

SAMPLE_ROWS = 200
_MOST_COLUMNS = 2000
_MOST_LISTED = 40
_MOST_MODELS = 30


@dataclass(frozen=True, eq=False)
class Column:
    """A column, or a path into one, and its first values."""

    name: str
    values: list[Any]

    @cached_property
    def keys(self) -> Counter[Key]:
        return Counter(key_of(value) for value in self.values if not is_missing(value))

    @cached_property
    def width(self) -> int:
        """Of its vectors; 0 if it holds none."""
        first = nested.opened(next((value for value in self.values if not is_missing(value)), None))
        return len(first) if isinstance(first, list) else 0

    @cached_property
    def holds_scores(self) -> bool:
        return any(map(is_fraction, self.keys)) and all(
            isinstance(key, int) or is_fraction(key) for key in self.keys
        )

    @property
    def holds_labels(self) -> bool:
        is_id = len(self.keys) == len(self.values) > 12 and not looks_like("truth", self.name)
        return bool(self.keys) and not (self.width or self.holds_scores or is_id)

    @property
    def stem(self) -> str:
        """Its name, without the word for its role."""
        pattern = "|".join(LIKENESSES[role].pattern for role in ("truth", "prediction", "score"))
        return re.sub(rf"({pattern})(icted|iction|abilit(y|ies)|a|s)?|^(is|has|y|p)|\W", "", loose(self.name))

    def overlap(self, other: "Column") -> float:
        """The share of its values that the other holds too."""
        theirs = set(map(fold_case, other.keys))
        return sum(n for key, n in self.keys.items() if fold_case(key) in theirs) / (self.keys.total() or 1)


def columns_in(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[Column]:
    values: dict[tuple[int, str], list[Any]] = {}
    for at, name in enumerate(header[:_MOST_COLUMNS]):
        cells = [row[at] for row in rows if at < len(row) and row[at] is not None]
        if not cells:
            values[at, name] = []
        for path, value in (leaf for cell in cells for leaf in nested.leaves(name, cell)):
            values.setdefault((at, path), []).append(value)
    return [Column(name, own) for (_, name), own in values.items()]


def described(columns: list[Column], count: int) -> str:
    lines = [
        f"  {each.name[:60]!r}" + (f", e.g. {listing([_short(each.values[0])])}" if each.values else "")
        for each in columns[:_MOST_LISTED]
    ]
    if (more := max(count, len(columns)) - len(lines)) > 0:
        lines.append(f"  and {more} more")
    return "\n".join(["Its columns are:", *(lines or ["  none"])])


def _short(value: Any) -> Any:
    return value if isinstance(value, bool | int | float) else str(value)


def for_lacking(lacking: list[str], free: list[Column], known: dict[str, Column], positive: object) -> str:
    """How to name the truth, the prediction or both. `known` holds the one that was found."""
    labels = [each for each in free if each.holds_labels]
    answers = [each for each in labels if looks_like("prediction", each.name)]
    truths = [each for each in labels if looks_like("truth", each.name) and each not in answers]
    scores = [each for each in free if each.holds_scores or each.width > 1]
    if len(tags := _tags(truths, [*answers, *scores])) > 1:
        role = "score" if tags[0][1].holds_scores else "prediction"
        names = _tag_names([each.name for each, _ in tags], [each.stem for each, _ in tags])
        truth, answer = (dict(zip(names, (pair[side].name for pair in tags), strict=True)) for side in (0, 1))
        fixes = [suggested("truth", truth), suggested(role, answer)]
        return f"It looks multilabel, with a column for each tag. Try {' '.join(fixes)}."

    if "truth" not in lacking and "truth" not in known:
        return _name_an_answer()
    truth_column = known.get("truth") or _the_truth(
        truths, labels, known.get("prediction"), answers, bool(scores)
    )
    if truth_column is None:
        return (
            f"Name it with {argument('truth')} or, if another table holds it, name that with "
            f"{argument('truth_from')}."
        )
    fixes = [suggested("truth", truth_column.name)] if "truth" in lacking else []
    if "prediction" not in lacking:
        return f"Try {' '.join(fixes + for_positive(truth_column, positive, known.get('score')))}."
    others = [each for each in labels if each is not truth_column and each.overlap(truth_column) >= 0.5]
    answers = [each for each in answers if each is not truth_column] if set(answers) & set(others) else []
    named_scores = [
        each for each in scores if any(looks_like(role, each.name) for role in ("score", "prediction"))
    ]
    if answers := answers or (
        [] if named_scores else [each for each in others if not looks_like("id", each.name)]
    ):
        names = [each.name for each in answers[:_MOST_MODELS]]
        is_list = len(names) > 1 and looks_like("prediction", names[0])
        fixes.append(suggested("prediction", names if is_list else names[-1]))
        return f"Try {' '.join(fixes)}{' (one column per model)' if is_list else ''}."
    if by_score := _for_scores(truth_column, named_scores or scores, scores, positive):
        return f"Try {' '.join(fixes + by_score)}."
    return _name_an_answer()


def _name_an_answer() -> str:
    return f"Name the predicted labels with {argument('prediction')}, or scores with {argument('score')}."


def _tags(truths: list[Column], answers: list[Column]) -> list[tuple[Column, Column]]:
    by_stem = {each.stem: each for each in reversed(answers) if each.stem}
    return [
        (each, by_stem[each.stem]) for each in truths if each.stem in by_stem and set(each.keys) <= {0, 1}
    ]


def _tag_names(columns: list[str], stems: list[str]) -> list[str]:
    """As the columns spell them, where they can be told."""
    found = (
        re.search(r"[\W_]?".join(map(re.escape, stem)), column, re.IGNORECASE)
        for column, stem in zip(columns, stems, strict=True)
    )
    return [match[0] if match else stem for match, stem in zip(found, stems, strict=True)]


def _the_truth(
    truths: list[Column],
    labels: list[Column],
    prediction: Column | None,
    answers: list[Column],
    has_scores: bool,
) -> Column | None:
    """One that is called so; else the first that shares its values with an answer, or the plainest."""
    rest = [each for each in labels if each not in answers and not looks_like("id", each.name)]
    if prediction and not prediction.holds_scores:
        answers = [prediction]
    for each in (*truths, *rest):
        rivals = answers or ([] if each in truths else rest)
        if any(other is not each and other.overlap(each) >= 0.5 for other in rivals) or not rivals:
            return each
    plain = [each for each in (truths or rest) if has_scores or prediction is None or prediction.holds_scores]
    return min(plain, key=lambda each: len(each.keys) < 2 or len(each.keys), default=None)


def _for_scores(truth: Column, likely: list[Column], scores: list[Column], positive: object) -> list[str]:
    if vectors := [each for each in likely if each.width]:
        labels = for_vectors(truth, vectors[0].width)
        return [suggested("score", vectors[0].name), labels] if labels else []
    prefix = os.path.commonprefix([loose(each.name) for each in likely])
    by_label = {
        str(label): each.name
        for label in truth.keys
        for each in scores
        if loose(each.name) in (loose(str(label)), prefix + loose(str(label)))
    }
    if len(by_label) == len(truth.keys) > 1:
        # The first rows may lack a class whose column is there.
        alike = (each.name for each in likely if prefix and each.name not in by_label.values())
        start = len(os.path.commonprefix(list(by_label.values())))
        return [suggested("score", by_label | {name[start:]: name for name in alike if name[start:]})]
    if not likely or len(truth.keys) > 2:
        return []
    return [suggested("score", likely[-1].name), *for_positive(truth, positive, likely[-1])]


def for_positive(truth: Column, positive: object, score: Column | None) -> list[str]:
    """One score needs its class: the one in its name, or else the one whose cases it scores higher."""
    if score is None or score.width or positive is not None or set(truth.keys) <= {0, 1}:
        return []
    sums: Counter[Key] = Counter()
    for label, value in zip(truth.values, score.values, strict=False):
        if is_fraction(key := key_of(value)) or isinstance(key, int):
            sums[key_of(label)] += float(str(key).replace(",", "."))  # type: ignore[assignment]
    named = [label for label in truth.keys if loose(score.name).endswith(loose(str(label)))]
    best = max(named, key=lambda label: len(str(label)), default=None)
    return [suggested("positive", best or max(truth.keys, key=lambda label: sums[label] / truth.keys[label]))]


def for_vectors(truth: Column | None, width: int) -> str | None:
    """scikit-learn, Spark and PyTorch all put the classes in sorted order."""
    keys = list(truth.keys) if truth else []
    if keys and all(isinstance(key, int) and 0 <= key < width for key in keys):
        return suggested("labels", list(range(width)))
    is_whole = len(keys) == width
    return suggested("labels", sorted(keys, key=in_order)) if is_whole else None
