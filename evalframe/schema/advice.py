"""Words the advice for columns that cannot be matched to roles: the one call that fits, or a question."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from evalframe.errors import argument, listing, suggested
from evalframe.schema import nested
from evalframe.schema.names import is_usual, words_of
from evalframe.schema.spellings import Key, fold_case, is_fraction, is_missing, key_of

SAMPLE_ROWS = 200
_TELLING_ROWS = 10
_MOST_COLUMNS = 2000
_MOST_LISTED = 40
_VALUES_LISTED = 3
_WORDS = {
    "truth": {"true", "truth", "actual", "gold", "실제", "정답"},
    "prediction": {"pred", "preds", "predicted", "prediction", "predictions", "hat", "예측"},
    "score": {
        "score",
        "scores",
        "p",
        "prob",
        "probs",
        "proba",
        "probability",
        "probabilities",
        "확률",
        "점수",
    },
}
_FILLER = {"y", "is", "label", "class", "positive", "pos", "oof"}
"""These words of a name say neither its role nor its class."""


def is_called(name: str, role: str) -> bool:
    """Whether a column's name contains a usual word for the role."""
    return not _WORDS[role].isdisjoint(words_of(name))


@dataclass(frozen=True, eq=False)
class ColumnSample:
    """The name and first values of a column, or of a dotted path into one."""

    name: str
    values: list[Any]

    @cached_property
    def keys(self) -> Counter[Key]:
        """How often each label occurs, ignoring spelling and case."""
        return Counter(fold_case(key_of(value)) for value in self.values if not is_missing(value))

    @cached_property
    def width(self) -> int:
        """The length of the column's vectors, or 0 if it holds none."""
        first = nested.opened(next((value for value in self.values if not is_missing(value)), None))
        return len(first) if isinstance(first, list) else 0

    @cached_property
    def scores(self) -> list[float]:
        """The values as floats if all are numbers and some are fractions, and otherwise nothing."""
        keys = list(map(key_of, self.values))
        if any(map(is_fraction, keys)) and all(isinstance(key, int) or is_fraction(key) for key in keys):
            return [float(str(key).replace(",", ".")) for key in keys]
        return []

    @property
    def holds_probabilities(self) -> bool:
        """Whether the values are scores from 0 to 1."""
        return bool(self.scores) and min(self.scores) >= 0 and max(self.scores) <= 1

    def is_called(self, *roles: str) -> bool:
        """Whether the column's name contains a usual word for one of these roles."""
        return any(is_called(self.name, role) for role in roles)

    @cached_property
    def subject(self) -> str:
        """The class, tag or model that the name mentions: its words, without those for a role."""
        return " ".join(word for word in words_of(self.name) if word not in _FILLER.union(*_WORDS.values()))

    def is_about(self, label: object) -> bool:
        """Whether the column is named after this label."""
        return self.subject == " ".join(words_of(str(key_of(label))))

    def shares_labels_with(self, other: "ColumnSample") -> bool:
        """Whether most of the values are labels that the other column has too."""
        shared = sum(n for key, n in self.keys.items() if key in other.keys)
        return not self.scores and shared > self.keys.total() / 2


def columns_in(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[ColumnSample]:
    """Split a table's first rows into a sample for each column, and for each path into a nested one."""
    values: dict[tuple[int, str], list[Any]] = {}
    for at, name in enumerate(header[:_MOST_COLUMNS]):
        cells = [row[at] for row in rows if at < len(row) and row[at] is not None]
        if not cells:
            values[at, name] = []
        for path, value in (leaf for cell in cells for leaf in nested.leaves(name, cell)):
            values.setdefault((at, path), []).append(value)
    return [ColumnSample(name, own) for (_, name), own in values.items()]


def described(columns: list[ColumnSample], count: int) -> str:
    """List the columns with a few values each, and say so if the header looks like a row of data."""
    lines = []
    for each in columns[:_MOST_LISTED]:
        values = [
            *dict.fromkeys(value if isinstance(value, int | float) else str(value) for value in each.values)
        ]
        lines.append(
            f"  {each.name[:60]!r}" + (f", e.g. {listing(values, _VALUES_LISTED)}" if values else "")
        )
    if (more := max(count, len(columns)) - len(lines)) > 0:
        lines.append(f"  and {more} more")
    is_data = any(fold_case(key_of(each.name)) in each.keys and not is_usual(each.name) for each in columns)
    lead = "Its first row looks like data: if it has no header, add one. " if is_data else ""
    return "\n".join([f"{lead}Its columns are:", *(lines or ["  none"])])


def is_typo(given: str, name: str) -> bool:
    """Whether two names differ by swapped letters, or by one more or fewer.

    A changed letter or digit does not count, since it may name another model.
    """
    ours, theirs = (Counter(each.casefold()) for each in (given, name))
    odd = [*(ours - theirs).elements(), *(theirs - ours).elements()]
    is_close = SequenceMatcher(None, given.casefold(), name.casefold()).ratio() >= 0.8
    return is_close and len(odd) <= 1 and not "".join(odd).isdigit()


def questions(lacking: Collection[str], is_joined: bool) -> str:
    """Ask the user to name the columns of the roles that were not found."""
    elsewhere = (
        "" if is_joined else f" or, if another table holds them, name that with {argument('truth_from')}"
    )
    asked = {
        "truth": f"Name the true labels with {argument('truth')}{elsewhere}.",
        "prediction": f"Name the predicted labels with {argument('prediction')}, or scores with "
        f"{argument('score')}.",
    }
    graded = f"If the log says only whether each answer is right, name that with {argument('correct')}."
    return " ".join([*(asked[role] for role in lacking), *[graded] * (len(lacking) > 1)])


def the_call(
    lacking: Collection[str], free: list[ColumnSample], known: dict[str, ColumnSample], positive: object
) -> str | None:
    """Suggest the missing arguments, if the columns' names say what they are and no others could serve."""
    truths = [each for each in free if each.is_called("truth") and not each.is_called("prediction", "score")]
    if len(truths) > 1 and len(lacking) == 2:
        return _for_tags(truths, [each for each in free if each.is_called("prediction", "score")])
    truth = known.get("truth") or (truths[0] if len(truths) == 1 and "truth" in lacking else None)
    if truth is None or truth.scores or truth.width or len(truth.keys) < 2:
        return None
    fixes = [suggested("truth", truth.name)] if "truth" in lacking else []
    labels = [each for each in free if each is not truth and each.shares_labels_with(truth)]
    if "prediction" not in lacking:
        answer = known.get("prediction")
        fits = answer.shares_labels_with(truth) if answer else True
        is_whole = "score" not in known or positive is not None or truth.keys.keys() <= {0, 1}
        return fixes[0] if fits and is_whole and not labels else None
    scores = [each for each in free if each.holds_probabilities or each.width > 1]
    answers = _for_predictions(labels, scores) if labels else _for_scores(truth, scores, positive)
    return answers and " ".join([*fixes, answers])


def _for_tags(truths: list[ColumnSample], answers: list[ColumnSample]) -> str | None:
    by_tag = {each.subject: each for each in answers}
    is_paired = len(by_tag) == len(answers) and sorted(by_tag) == sorted(each.subject for each in truths)
    if not (is_paired and all(each.subject and each.keys.keys() <= {0, 1} for each in truths)):
        return None
    columns = suggested("truth", {each.subject: each.name for each in truths})
    names = {each.subject: by_tag[each.subject].name for each in truths}
    if all(each.holds_probabilities for each in answers):
        return f"{columns} {suggested('score', names)}"
    return (
        f"{columns} {suggested('prediction', names)}"
        if all(each.keys.keys() <= {0, 1} for each in answers)
        else None
    )


def _for_predictions(labels: list[ColumnSample], scores: list[ColumnSample]) -> str | None:
    """Suggest `prediction`, if all columns of labels are named as one and every score belongs to one."""
    models = {each.subject for each in labels}
    if all(each.is_called("prediction") for each in labels) and all(
        each.subject in models for each in scores
    ):
        names = [each.name for each in labels]
        return suggested("prediction", names if len(names) > 1 else names[0])
    return None


def _for_scores(truth: ColumnSample, scores: list[ColumnSample], positive: object) -> str | None:
    """Suggest `score` for one column of vectors, one positive class's score, or a probability per class."""
    if len(scores) > 1:
        return None if any(each.width for each in scores) else _for_classes(truth, scores)
    if not (scores and scores[0].is_called("score", "prediction")):
        return None
    score, fix = scores[0], suggested("score", scores[0].name)
    if score.width:
        labels = for_vectors(truth, score.width)
        return labels and f"{fix} {labels}"
    if len(score.scores) >= _TELLING_ROWS and min(score.scores) >= 0.5:
        return None  # It may be confidence in an answer that is not logged.
    positive = 1 if positive is None and truth.keys.keys() <= {0, 1} else positive
    if positive is not None:
        return fix if not score.subject or score.is_about(positive) else None
    named = for_positive(score.name, truth.values)
    return named and f"{fix} {named}"


def _for_classes(truth: ColumnSample, scores: list[ColumnSample]) -> str | None:
    labels = dict.fromkeys(str(key_of(value)) for value in truth.values if not is_missing(value))
    by_label = {label: each for label in sorted(labels) for each in scores if each.is_about(label)}
    if len(by_label) == len(labels) == len(set(by_label.values())) == len(scores):
        sums = map(sum, zip(*(each.scores for each in scores), strict=False))
        if all(abs(total - 1) < 0.02 for total in sums):
            return suggested("score", {label: each.name for label, each in by_label.items()})
    return None


def for_positive(score: str, labels: Collection[Any]) -> str | None:
    """Suggest `positive`, if the score column is named after exactly one of the labels."""
    named = {key_of(label) for label in labels if words_of(str(key_of(label)))}
    named = {label for label in named if _ends_with(words_of(score), words_of(str(label)))}
    is_negated = {"not", "non", "no"}.intersection(words_of(score)).difference(
        *map(words_of, map(str, named))
    )
    return suggested("positive", named.pop()) if len(named) == 1 and not is_negated else None


def _ends_with(words: list[str], end: list[str]) -> bool:
    return words[-len(end) :] == end


def for_vectors(truth: ColumnSample | None, width: int) -> str | None:
    """Suggest `labels` for a vector of scores, if the classes are numbered from 0 and so are its indices."""
    is_numbered = truth and 0 in truth.keys and truth.keys.keys() <= set(range(width))
    return suggested("labels", list(range(width))) if is_numbered else None
