"""Encoding the labels of a single-label log, and refusing those that cannot be classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from evalframe.counts.limits import MAX_CLASSES, too_many_classes
from evalframe.counts.raw import FLAGGED, TRUE_RANKS, UNFLAGGED, RawCounts
from evalframe.counts.settings import Settings
from evalframe.errors import InputError, argument, quoted, suggested
from evalframe.options import Label
from evalframe.schema.spellings import fold_case, is_fraction, key_of
from evalframe.tasks import labels
from evalframe.tasks.encoder import Encoder
from evalframe.tasks.labels import Classes, positive_class
from evalframe.tasks.scores import of_their_classes, with_scores
from evalframe.tasks.single_label.task import SingleLabel
from evalframe.tasks.tally import ABSENT, MAX_ORDERED, NO_ANSWER, Tally


def encode(counts: RawCounts) -> Tally:
    """Find the classes in the counted cells, and encode every table by them."""
    settings, cells = counts.settings, counts.cells
    is_cut_anew = settings.prediction == "logged" and bool(settings.cut_models)
    truths, predictions = counts.truths, counts.predictions
    spellings = {"truth": truths, "prediction": [*predictions, *(FLAGGED, UNFLAGGED) * is_cut_anew]}
    if settings.may_abstain:
        _check_abstentions(settings, truths)
        predictions = [label for label in predictions if not settings.is_abstention(label)]
    classes = _classes(counts, truths, predictions)
    positive, positive_code = positive_class(counts, classes)
    is_declared = classes.zero_one or settings.labels is not None
    if is_cut_anew and len(classes.names) > 2:
        raise InputError(
            f"{argument('threshold')} tells one class from the rest, and the logged predictions choose among "
            f"{quoted(classes.names)}. To cut every model's scores, add {argument('prediction', None)}."
        )
    if settings.prediction == "cut":
        _scored_classes(settings, classes, positive_code, truths)
    if settings.prediction == "cut" or is_cut_anew:
        classes, positive_code, negative = _two_sided(classes, positive, positive_code)
        if is_cut_anew:
            classes = replace(classes, codes=classes.codes | {FLAGGED: positive_code, UNFLAGGED: negative})
    encoder = Encoder(counts, classes, (negative, positive_code) if settings.prediction == "cut" else None)
    tally = replace(
        encoder.tally(SingleLabel(len(classes.names)), positive, positive_code, **spellings),
        is_ordered=_is_ordered(counts, classes.names),
        has_class_distribution=settings.score == "classes",
    )
    if settings.prediction == "logged" and not (is_declared or set(predictions) <= set(truths)):
        _check_vocabulary(tally)
    if counts.scores is not None:
        scored, coded = _scored_classes(settings, classes, positive_code, truths), encoder.code(counts.scores)
        is_rank = pl.col("scored") <= TRUE_RANKS
        tally = with_scores(tally, of_their_classes(coded.filter(~is_rank), scored), scored)
        true_ranks = coded.filter(is_rank).drop("high", strict=False)
        # Ranks serve only if every row has one, and a merged shard may have none.
        if true_ranks["n"].list.sum().sum() == cells["n"].sum():
            tally = replace(tally, true_ranks=true_ranks)
    return tally


def with_stand_in_truth(counts: RawCounts, wanted: Sequence[Label | None]) -> RawCounts:
    """Give every row one class as its truth."""
    settings = counts.settings
    answers = counts.predictions if settings.prediction != "cut" else []
    answers = [label for label in answers if not settings.is_abstention(label)]
    given = [*(settings.labels or answers), *settings.score_labels, settings.positive, *wanted]
    known = {fold_case(key_of(label)): label for label in reversed(given) if label is not None}
    truth = (
        settings.positive
        if settings.positive is not None
        else 1
        if known.keys() <= {0, 1}
        else next(iter(known.values()))
    )
    declared = [*{**known, fold_case(key_of(truth)): truth}.values()]
    if settings.prediction == "logged":
        counts = replace(counts, scores=None, settings=replace(settings, score=None, score_labels=()))
    tables: dict[str, Any] = {
        name: table.with_columns(truth=pl.lit(str(truth))) for name, table in counts.tables.items()
    }
    settings = replace(counts.settings, labels=None if settings.prediction == "cut" else tuple(declared))
    return replace(counts, settings=settings, **tables)


def _is_ordered(counts: RawCounts, names: pl.Series) -> bool:
    # A crosstab and a model's `classes_` list words by the alphabet, which says nothing of their order.
    is_declared = counts.settings.labels is not None and not (
        counts.origin.labels_name_columns and names.is_sorted()
    )
    is_known = names.dtype != pl.String or is_declared or len(names) <= 2
    return is_known and len(names) <= MAX_ORDERED and not counts.settings.may_abstain


def _check_vocabulary(tally: Tally) -> None:
    """Refuse predictions in another vocabulary than the truth, which would silently score zero."""
    true = tally.cells["truth"].unique().drop_nulls().sort()
    answered = tally.cells.filter(pl.col("prediction") != NO_ANSWER).group_by("model")
    for model, codes in answered.agg(pl.col("prediction").unique().sort()).sort("model").rows():
        if set(true).isdisjoint(codes):
            raise InputError(
                f"The truth and the predictions{f' of {model!r}' if len(tally.models) > 1 else ''} share no "
                f"label: {quoted(tally.classes.gather(true), 6)} against "
                f"{quoted(tally.classes.gather(codes), 6)}. Use the same names for both or, if every "
                f"prediction really is wrong, declare the classes with {argument('labels')}."
            )


def _check_abstentions(settings: Settings, truths: list[object]) -> None:
    if classes := [label for label in (*truths, *(settings.labels or ())) if settings.is_abstention(label)]:
        raise InputError(
            f"{classes[0]!r} is a class of this log, so it cannot also mean no answer. Take it out of "
            f"{argument('abstain')}, or out of the truth and {argument('labels')}."
        )


def _classes(counts: RawCounts, truths: list[object], predictions: list[object]) -> Classes:
    columns = [truths] if counts.settings.prediction == "cut" else [truths, predictions]
    for role, column in zip(("truth", "prediction"), columns, strict=False):
        if len(column) > MAX_CLASSES:
            raise too_many_classes(counts.origin.column(role), is_fraction(key_of(column[0])))
    if counts.settings.prediction == "logged":
        _refuse_scores_as_labels(counts, truths, predictions)
        if counts.origin.model_order and counts.cells["prediction"].dtype == pl.String:
            each = counts.cells.group_by("model").agg(pl.col("prediction").unique()).sort("model")
            answers = set(predictions)
            columns = [truths, *([label for label in own if label in answers] for own in each["prediction"])]
    return labels.classes_of(columns, counts.settings.labels)


def _refuse_scores_as_labels(counts: RawCounts, truths: list[object], predictions: list[object]) -> None:
    if counts.cells["prediction"].dtype.is_integer():
        return
    fractions = [label for label in predictions if is_fraction(key_of(label))]
    if fractions and not any(is_fraction(key_of(label)) for label in truths):
        names = counts.origin.columns.get("prediction", [])
        is_known = counts.settings.positive is not None or set(map(key_of, truths)) <= {0, 1}
        raise InputError(
            f"Column {counts.origin.column('prediction')!r} holds fractions such as "
            f"{min(fractions, key=str)}, and the truth has none, so it looks like a score. If it is, pass "
            f"{suggested('score', names[0] if len(names) == 1 else names)} {suggested('prediction', None)}"
            f"{'' if is_known else ', and name the class that it scores with ' + argument('positive')}."
        )


def _two_sided(classes: Classes, positive: Label | None, code: int | None) -> tuple[Classes, int, int]:
    """Reduce the classes to the two that a threshold knows, and return them with the codes of the positive
    one and the rest.
    """
    names: list[Label | None] = classes.names.to_list()
    others = [name for at, name in enumerate(names) if at != code]
    if len(others) == 1 and code is not None and code != ABSENT:
        return classes, code, 1 - code
    rest = others[0] if len(others) == 1 else f"not {positive}"
    if classes.zero_one:
        rest = not positive if isinstance(positive, bool) else int(not positive)
    pair = labels.classes_of([[positive, rest]], None)
    yes = pair.codes[key_of(positive)]
    codes = {key: yes if old == code else 1 - yes for key, old in classes.codes.items()}
    return Classes(pair.names, pair.codes | codes, classes.look_alikes), yes, 1 - yes


def _scored_classes(
    settings: Settings, classes: Classes, positive: int | None, truths: list[object]
) -> list[int]:
    """Find the code of the class that each score column is for. Classes that the log lacks get negative
    codes.
    """
    if settings.score == "single":
        return [ABSENT if positive is None else positive]
    found = [classes.find(label) for label in settings.score_labels]
    if unscored := [label for label in truths if classes.find(label) not in found]:
        raise InputError(
            f"{argument('score')} has no column for {quoted(sorted(unscored, key=str))}. Give every class "
            f"its column, or give one column alone and name its class with {argument('positive')}."
        )
    if positive == ABSENT:
        wanted = fold_case(key_of(1 if settings.positive is None else settings.positive))
        keys = [fold_case(key_of(label)) for label in settings.score_labels]
        found = [ABSENT if key == wanted else code for key, code in zip(keys, found, strict=True)]
    return [ABSENT - 1 - at if code is None else code for at, code in enumerate(found)]
