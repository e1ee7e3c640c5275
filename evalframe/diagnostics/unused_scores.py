"""Whether the labelled rows of an estimate were chosen by a score that the request does not name."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from evalframe.counts.dispatch import count
from evalframe.counts.fast.pieces import loaded
from evalframe.counts.raw import RawCounts
from evalframe.diagnostics.labelled_scores import MOST_SCORES, of_estimate
from evalframe.diagnostics.sampling import RowSample, unless_unreadable
from evalframe.doubts import Doubt
from evalframe.rows.log import Log
from evalframe.schema.advice import SAMPLE_ROWS, ColumnSample, is_called
from evalframe.schema.spellings import is_fraction, key_of
from evalframe.sources.databases import DatabaseError
from evalframe.tasks.encode import encode_labels

_MOST_LABELLED, _MOST_UNLABELLED = 20_000, 100_000
_STEPS = 1 << 30


def doubts(log: Log, samples: Sequence[RowSample], counts: RawCounts) -> Iterator[Doubt]:
    """Count a sample of the log again with each unused column of scores, and check that estimate."""
    request = log.request
    if not (log.reopen and request.estimates and request.score is None and samples and counts.truths):
        return
    # The scores are only compared with each other, so they may be of any class.
    positive = key_of(min(counts.truths, key=str)) if request.positive is None else request.positive
    for name in _columns_of_scores(samples[0])[:MOST_SCORES]:
        score = [name] * len(request.wide_models) or name
        with_score = replace(request, score=score, positive=positive, explore=())
        try:
            with log.reopen(with_score) as scored:
                sampled = count(_thinned(scored, counts), with_score)
        except DatabaseError:
            raise
        except Exception:  # The column may hold anything, and each engine has errors of its own.
            continue
        with unless_unreadable():
            if found := [*of_estimate(encode_labels(sampled))]:
                yield from found
                return


def _columns_of_scores(sample: RowSample) -> list[str]:
    rows = sample.probe.sample(SAMPLE_ROWS)
    columns = (
        ColumnSample(name, [row[at] for row in rows if at < len(row)])
        for at, name in sample.roles.unused.items()
        if is_called(name, "score")
    )
    return [
        each.name for each in columns if all(isinstance(key, int) or is_fraction(key) for key in each.keys)
    ]


def _thinned(log: Log, counts: RawCounts) -> Log:
    """Sample the labelled rows and the others, each at one rate, so that random labels stay random."""
    cells = counts.cells
    labelled = int(cells.filter(pl.col("truth").is_in(counts.truths))["n"].sum())
    unlabelled = max(int(cells["n"].sum()) - labelled, 1)
    shares = min(_MOST_LABELLED / labelled, 1), min(_MOST_UNLABELLED / unlabelled, 1)
    if min(shares) == 1 or log.request.count:
        return log
    engine, ns = log.engine, log.engine.ns

    def sampled(_: Any, frame: Any) -> Any:
        # An id keeps the rows of all its models together.
        draw = engine.column("id") if log.request.id else engine.row_number(engine.column("truth"))
        frame = engine.with_native(frame, {"draw": engine.hash([draw])})
        share = ns.when(~ns.col("truth").is_null()).then(shares[0]).otherwise(shares[1])
        return frame.filter(ns.col("draw") % _STEPS < share * _STEPS).drop("draw")

    thinned = log.mapped(sampled)
    if not engine.is_local:
        return thinned
    # Counting peeks at the first rows, which would read much of the whole log each time.
    return replace(thinned, parts=[*thinned.attempted(lambda part: [loaded(part)])])
