"""The words and tables of a release check."""

from collections.abc import Iterator

import polars as pl

from evalframe.decisions.findings import doubts, estimated_truth
from evalframe.decisions.profile import profiles, unit_of
from evalframe.decisions.release import MetricChange, Release
from evalframe.decisions.results import wording_of
from evalframe.decisions.verdict import labels_needed
from evalframe.decisions.weaknesses import slice_name
from evalframe.language.columns import Quantity
from evalframe.language.formatting import formatted, say
from evalframe.reporting.blocks import Cell, Column, Paragraph, Row, Table
from evalframe.reporting.subject import cells, columns, left_out, sentences
from evalframe.stats.answers import MOST_GROWTH
from evalframe.stats.evidence import evidence_of

_MOST_SLICES = 10


class CheckPage:
    """Words a release check for a reviewer. `answers` are the paired examples that are fixed and broken."""

    def __init__(self, release: Release, answers: tuple[int, int] | None) -> None:
        self._release, self._answers = release, answers
        self._words = {"model": release.pair[0], "rival": release.pair[1]}

    def content(self) -> tuple[str, list[Paragraph | Table]]:
        """The heading, and the blocks under it."""
        release = self._release
        failed = [each for each in release.whole if each.outcome == "fail"]
        form = (
            "apart"
            if release.confound
            else "slices"
            if release.outcome == "fail" and not failed
            else release.outcome
        )
        deciding = (
            failed or [each for each in release.whole if each.outcome == release.outcome] or release.whole
        )
        with wording_of(release.tally).activated():
            words = {**self._words, "metrics": [each.measure.plain.title for each in deciding]}
            words["margin"] = _margins(
                [each for each in release.slices if each.outcome == "fail"] if form == "slices" else deciding
            )
            opening = sentences(say(f"check.{form}.text", **words), *self._confound(), self._examples())
            blocks: list[Paragraph | Table] = [
                Paragraph(opening),
                self._changes(release.whole),
                *self._slices(),
            ]
            blocks += [Paragraph(advice, say("front.lead.next")) for advice in self._advice()]
            is_cut = any(map(release.tally.settings.has_threshold, release.pair))
            blocks.append(
                Paragraph(sentences(say("check.note.cut" if is_cut else "check.note"), *self._caveats()))
            )
            heading = "unsure.worse" if form == "unsure" and self._shown_worse() else form
            return say(f"check.{heading}", **words), blocks

    def _confound(self) -> Iterator[str]:
        if confound := self._release.confound:
            shares = dict(zip(("share", "rival_share"), confound.shares, strict=True))
            yield say(
                f"verdict.not_comparable.{confound.kind}", **self._words, **shares, label=confound.label
            )

    def _examples(self) -> str:
        release = self._release
        shared = evidence_of(release.tally).shared_rows(release.pair)
        sizes = [profiles(release.tally)[model].n for model in release.pair]
        fixed, broken = self._answers or (None, None)
        counts = say(
            "check.examples.labelled" if release.tally.strata else "check.examples",
            **self._words,
            n=shared,
            unit=say(unit_of(release.tally, shared or 0)),
            fixed=fixed,
            broken=broken,
        )
        partly = say(
            "check.partly",
            **self._words,
            n=sizes[0],
            rival_n=sizes[1],
            unit=say(unit_of(release.tally, max(sizes))),
        )
        return sentences(counts if self._answers else "", partly if shared and shared < max(sizes) else "")

    def _changes(self, changes: list[MetricChange], title: str = "", note: str = "") -> Table:
        release, rows = self._release, []
        for each in changes:
            named = map(slice_name, release.keys.values(), each.group)
            row = [Cell(say("slice.all_of", names=list(named)))] if each.group else []
            row += [Cell(formatted(each.measure.plain.title, "Text")), *cells("v", each.sides, each.sides)]
            row += [
                *cells("+v", [each.test.value]),
                Cell(quantity=Quantity("+v", None, each.test.bounds), is_interval=True),
            ]
            rows.append(
                Row([*row, Cell(say(f"check.outcome.{each.outcome}"), strong=each.outcome == "fail")])
            )
        headings = [*(columns("slice") if title else ()), *columns("metric")]
        headings += [Column(formatted(model, "name")) for model in release.pair]
        return Table(
            title, [*headings, *columns("metric", "change", "range")[1:], *columns("outcome")], rows, note
        )

    def _slices(self) -> Iterator[Paragraph | Table]:
        slices = self._release.slices
        worse = [each for each in slices if each.outcome == "fail"]
        worse.sort(key=lambda each: each.measure.sign * (each.test.value or 0))
        every, unsure = (
            {each.group for each in slices if each.outcome in kinds}
            for kinds in (("pass", "fail", "unsure"), ("unsure",))
        )
        if worse:
            yield self._changes(
                worse[:_MOST_SLICES], say("check.worse"), left_out(len(worse), _MOST_SLICES, "findings")
            )
        elif not evidence_of(self._release.tally).comparer([], list(self._release.keys)).shares_slices:
            yield Paragraph(say("check.unshared"))
        elif slices and not self._release.confound:
            doubt = say("check.unsure_slices", n=len(unsure)) if unsure else ""
            yield Paragraph(sentences(say("check.no_worse", n=len(every)), doubt))

    def _advice(self) -> Iterator[str]:
        release = self._release
        if release.confound:
            yield say(f"verdict.not_comparable.{release.confound.kind}.advice")
        elif release.outcome == "unsure" and (strata := release.tally.design.unlabelled_strata):
            yield sentences(*map(say, labels_needed(strata)))
        elif (sample_size := release.sample_size()) and (worse := self._shown_worse()):
            yield say("check.keep.worse", **self._words, **_worst_drop(worse))
        elif sample_size and not sample_size.is_within_reach:
            yield self._out_of_reach()
        elif sample_size:
            cases = evidence_of(release.tally).cases_tested(release.pair[0], release.whole[0].test)
            words = {
                "cases": sample_size.cases,
                "more": float(f"{sample_size.cases - cases:.2g}"),
                "repeats": sample_size.repeats,
            }
            yield sentences(
                say("check.needs.repeats" if sample_size.repeats else "check.needs", **words),
                *map(say, release.tally.design.sampling_advice),
                say("verdict.settle.ids")
                if release.tally.joint is None and not release.tally.raw.pairs_dropped
                else "",
            )
        elif any(each.measure.operating_point and each.test.value is None for each in release.whole):
            yield say("check.needs.goal")
        elif release.outcome == "unsure" and all(each.margin for each in release.whole):
            yield say("check.needs.unknown")

    def _out_of_reach(self) -> str:
        observed = self._release.sample_size(as_observed=True)
        if observed and observed.is_within_reach and not observed.repeats:
            return say("verdict.settle.lead", cases=observed.cases)
        unsure = [each for each in self._release.whole if each.outcome == "unsure"]
        return say("check.keep.out_of_reach", **self._words, **_worst_drop(unsure), times=MOST_GROWTH)

    def _shown_worse(self) -> list[MetricChange]:
        """The unsure changes whose whole interval is a drop, so that the models cannot be supposed equal."""
        return [each for each in self._release.whole if each.outcome == "unsure" and min(_drops(each)) > 0]

    def _caveats(self) -> Iterator[str]:
        tally = self._release.tally
        if any(each.test.method.pairing in ("folds", "unpaired") for each in self._release.whole):
            yield say("verdict.unpaired")
        if (look := self._release.look).planned:
            yield say("verdict.planned", cases=look.cases, planned=look.planned)
        yield from map(say, tally.design.notes("clusters"))
        yield from (say(each.phrase) for each in (*estimated_truth(tally), *doubts(tally)))
        if tally.dropped is not None:
            yield say(
                "check.dropped", n=tally.dropped.filter(pl.col("model").is_in(self._release.pair))["n"].sum()
            )


def _drops(change: MetricChange) -> list[float]:
    return [-change.measure.sign * (end or 0) for end in change.test.bounds]


def _worst_drop(changes: list[MetricChange]) -> dict[str, object]:
    worst = max(changes, key=lambda each: max(_drops(each)) / each.margin)
    return {"metric": worst.measure.plain.title, "drop": max(_drops(worst))}


def _margins(changes: list[MetricChange]) -> str:
    """Word the margin of some changes or, if they differ, that of each metric."""
    margins = {each.measure: each.margin for each in changes}
    if len(set(margins.values())) == 1:
        return formatted(changes[0].margin, "exact")
    return formatted(
        [say("check.margin", margin=own, metric=by.plain.title) for by, own in margins.items()], "words and"
    )
