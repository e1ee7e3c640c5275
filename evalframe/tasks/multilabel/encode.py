"""Encoding the labels of a multilabel log."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from evalframe.counts.raw import MASSES, RawCounts
from evalframe.errors import InputError, listing, suggested
from evalframe.options import Label
from evalframe.rows import tags
from evalframe.schema.spellings import key_of
from evalframe.tasks.encoder import Encoder
from evalframe.tasks.labels import positive_class
from evalframe.tasks.multilabel.tag_sets import Tagger
from evalframe.tasks.multilabel.task import MultiLabel
from evalframe.tasks.scores import of_their_classes, with_scores
from evalframe.tasks.tally import ABSENT, Tally


def encode(counts: RawCounts) -> Tally:
    """Number the log's sets of labels, and make each score a binary case of its own label."""
    tagger = Tagger(counts)
    encoder, classes = Encoder(counts, tagger.classes, None, tagger.numbered), tagger.classes
    positive = (None, None) if counts.settings.positive is None else positive_class(counts, classes)
    tally = replace(encoder.tally(MultiLabel(tagger.sets), *positive), left_out=tagger.left_out)
    if counts.scores is None:
        return tally
    scored = [classes.codes[key_of(label)] for label in counts.settings.score_labels]
    scores = of_their_classes(encoder.code(counts.scores), scored)
    sets, columns = (scores[name].to_numpy().astype(int) for name in ("truth", "scored"))
    is_true = pl.Series(tagger.sets.matrix[sets, columns] > 0)
    # Each score is about its own label alone. The `set` is kept, since labels of one case err together.
    scores = scores.with_columns(
        set="truth",
        truth=pl.when(is_true).then("scored").otherwise(ABSENT),
        prediction=pl.lit(ABSENT, pl.Int32),
    )
    tally = with_scores(tally, scores, scored)
    if tally.unpredicted:
        raise InputError(
            f"The scores of {listing(sorted(tally.unpredicted), 3)} run outside 0 to 1, so they have no "
            f"usual cut-off. Give one, such as {suggested('threshold', 0)} for logits."
        )
    return tally


def with_stand_in_truth(counts: RawCounts, wanted: Sequence[Label | None]) -> RawCounts:
    """Take each prediction as its own truth."""
    settings = counts.settings
    # An empty cell keeps the wanted labels in a log that never gives them.
    named = tags.LISTED + tags.BETWEEN.join(map(str, wanted))
    empty = counts.cells.head(1).with_columns(
        pl.selectors.by_name(MASSES, require_all=False) * 0, prediction=pl.lit(named)
    )
    cells = pl.concat([counts.cells, empty]).with_columns(truth="prediction")
    own = replace(settings, truth_flags=settings.answer_flags, score=None)
    return RawCounts(own, counts.origin, cells)
