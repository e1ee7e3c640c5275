"""Apply the label rules to the counted cells, which makes `RawCounts` a `Tally`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from evalframe.counts import bins, clusters
from evalframe.counts.limits import MAX_CLASSES, too_many_classes
from evalframe.counts.logits import ROUNDING
from evalframe.counts.raw import MASSES, TRUE_RANKS, RawCounts
from evalframe.counts.settings import Settings
from evalframe.errors import InputError, argument, is_discreet, listing, nearest, quoted, suggested
from evalframe.options import Label
from evalframe.rows import tags
from evalframe.schema import advice
from evalframe.schema.spellings import fold_case, is_fraction, key_of
from evalframe.tasks import labels
from evalframe.tasks.coding import Encoder
from evalframe.tasks.labels import Classes
from evalframe.tasks.prevalence import at_prevalence
from evalframe.tasks.tally import ABSENT, NO_ANSWER, Tally, is_among


def encode_labels(counts: RawCounts) -> Tally:
    settings, cells = counts.settings, counts.cells
    if cells.is_empty():
        where = counts.origin.sources[0] if counts.origin.files == 1 else "The log"
        cause = "Every row has a missing value" if counts.dropped is not None else "It needs one at least"
        raise InputError(
            f"{where} has no rows to evaluate. {cause}: check the export or the filter that made it."
        )
    if settings.prevalence is not None:
        return at_prevalence(
            encode_labels(replace(counts, settings=replace(settings, prevalence=None))), settings.prevalence
        )
    used = clusters.in_use(counts)
    tally = _of_tags(used) if settings.multilabel else _of_classes(used)
    return tally if used is counts else replace(tally, with_buckets=counts)


def _of_tags(counts: RawCounts) -> Tally:
    from evalframe.tasks.multilabel.tag_sets import Tagger

    tagger = Tagger(counts)
    encoder, classes = Encoder(counts, tagger.classes, None, tagger.numbered), tagger.classes
    positive = (None, None) if counts.settings.positive is None else _positive(counts, classes)
    tally = replace(encoder.tally(*positive), sets=tagger.sets)
    if counts.scores is None:
        return tally
    scored = [classes.codes[key_of(label)] for label in counts.settings.score_labels]
    scores = _of_their_classes(encoder.code(counts.scores), scored)
    sets, columns = (scores[name].to_numpy().astype(int) for name in ("truth", "scored"))
    is_true = pl.Series(tagger.sets.matrix[sets, columns] > 0)
    # Each score is about its own label alone. The `set` is kept, since labels of one case err together.
    scores = scores.with_columns(
        set="truth",
        truth=pl.when(is_true).then("scored").otherwise(ABSENT),
        prediction=pl.lit(ABSENT, pl.Int32),
    )
    tally = _with_scores(tally, scores, scored)
    if tally.unpredicted:
        raise InputError(
            f"The scores of {listing(sorted(tally.unpredicted), 3)} run outside 0 to 1, so they have no "
            f"usual cut-off. Give one, such as {suggested('threshold', 0)} for logits."
        )
    return tally


def _of_classes(counts: RawCounts) -> Tally:
    settings, cells = counts.settings, counts.cells
    truths, predictions = counts.truths, counts.predictions
    spellings = {"truth": truths, "prediction": predictions}
    if settings.may_abstain:
        _check_abstentions(settings, truths)
        predictions = [label for label in predictions if not settings.is_abstention(label)]
    classes = _classes(counts, truths, predictions)
    positive, positive_code = _positive(counts, classes)
    if settings.prediction == "cut":
        _scored_classes(settings, classes, positive_code, truths)
        classes, positive_code, negative = _two_sided(classes, positive, positive_code)
    encoder = Encoder(counts, classes, (negative, positive_code) if settings.prediction == "cut" else None)
    tally = encoder.tally(positive, positive_code, **spellings)
    is_declared = classes.zero_one or settings.labels is not None
    if settings.prediction == "logged" and not (is_declared or set(predictions) <= set(truths)):
        _check_vocabulary(tally)
    if counts.scores is not None:
        scored, coded = _scored_classes(settings, classes, positive_code, truths), encoder.code(counts.scores)
        is_rank = pl.col("scored") <= TRUE_RANKS
        tally = _with_scores(tally, _of_their_classes(coded.filter(~is_rank), scored), scored)
        true_ranks = coded.filter(is_rank).drop("high", strict=False)
        # Ranks serve only if every row has one, and a merged shard may have none.
        if true_ranks["n"].list.sum().sum() == cells["n"].sum():
            tally = replace(tally, true_ranks=true_ranks)
    return tally


def encode_predictions(counts: RawCounts, wanted: Sequence[Label | None]) -> Tally:
    """Counts that have no truth. Every row is given one class, which serves a metric that ignores it."""
    settings = counts.settings
    if settings.multilabel:
        # An empty cell keeps the wanted labels in a log that never gives them.
        named = tags.LISTED + tags.BETWEEN.join(map(str, wanted))
        empty = counts.cells.head(1).with_columns(
            pl.selectors.by_name(MASSES, require_all=False) * 0, prediction=pl.lit(named)
        )
        cells = pl.concat([counts.cells, empty]).with_columns(truth="prediction")
        own = replace(settings, truth_flags=settings.answer_flags, score=None)
        return encode_labels(RawCounts(own, counts.origin, cells))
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
    return encode_labels(replace(counts, settings=settings, **tables))


def _check_vocabulary(tally: Tally) -> None:
    """Predictions in another vocabulary than the truth would score zero without a word."""
    true = tally.cells["truth"].unique().sort()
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


def _positive(counts: RawCounts, classes: Classes) -> tuple[Label | None, int | None]:
    settings = counts.settings
    names, wanted = classes.names, settings.positive
    if wanted is None and classes.zero_one:
        wanted = 1
    if wanted is None:
        if settings.score == "single":
            named = advice.for_positive(counts.origin.column("score"), names.to_list())
            raise InputError(
                f"One score column scores one class, and the labels do not say which: {quoted(names)}. Name "
                f"it with {named or argument('positive')}, or give each class its column in "
                f"{argument('score')}."
            )
        return None, None
    if (code := classes.find(wanted)) is not None:
        return names[code], code
    if classes.zero_one and key_of(wanted) in (0, 1):
        return bool(key_of(wanted)) if names.dtype == pl.Boolean else key_of(wanted), ABSENT
    if len(names) == 1 and settings.labels is None and not classes.zero_one:
        return wanted, ABSENT
    raise InputError(
        f"{wanted!r}, given as {argument('positive')}, is not a label of this "
        f"log.{'' if is_discreet() else nearest(str(wanted), map(str, names))} Choose from {quoted(names)} "
        f"or, if it is only absent here, declare it with {argument('labels')}."
    )


def _two_sided(classes: Classes, positive: Label | None, code: int | None) -> tuple[Classes, int, int]:
    """A cut-off knows two classes: the positive one and the rest. Returns them, and their codes."""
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


def _of_their_classes(scores: pl.DataFrame, scored: list[int]) -> pl.DataFrame:
    """`scored` becomes a class, from the number of a column."""
    return scores.with_columns(pl.Series("scored", scored, pl.Int32).gather(scores["scored"]))


def _ranges(scores: pl.DataFrame) -> pl.DataFrame:
    score, n = pl.col("score"), pl.col("n")
    size = pl.when(n.is_null()).then(score.list.len().cast(pl.Int64)).otherwise(n.list.sum())
    total = pl.when(n.is_null()).then(score.list.sum()).otherwise((score * n).list.sum())
    return scores.select(
        "model",
        "scored",
        "truth",
        "prediction",
        n=size,
        total=total if scores["n"].count() else score.list.sum(),
        low=score.list.min(),
        high=pl.col("high" if "high" in scores.columns else "score").list.max(),
    )


def _with_scores(tally: Tally, scores: pl.DataFrame, scored: list[int]) -> Tally:
    settings = tally.settings
    ranges, bin_error = _ranges(scores), 0.0
    is_outside = (pl.col("low") < -ROUNDING) | (pl.col("high") > 1 + ROUNDING)
    probabilities = frozenset(ranges["model"].unique()) - frozenset(
        ranges.filter(is_outside)["model"].unique()
    )
    if settings.score_bins:
        scores, bin_error = bins.snap(scores)
    tally = replace(
        tally,
        scores=scores,
        scored=tuple(scored),
        probabilities=probabilities,
        score_ranges=ranges,
        bin_error=bin_error,
    )
    if settings.prediction != "cut" or settings.threshold is not None or settings.thresholds:
        return tally
    uncut = frozenset(tally.models) - probabilities
    cells = tally.bucketed_cells.with_columns(prediction=pl.when(~is_among(uncut)).then("prediction"))
    return replace(tally, bucketed_cells=cells, unpredicted=uncut)


def _scored_classes(
    settings: Settings, classes: Classes, positive: int | None, truths: list[object]
) -> list[int]:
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
