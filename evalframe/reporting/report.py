"""The report: built once from a tally, then rendered in any format."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from evalframe import atomic, progress
from evalframe.counting.tally import Tally
from evalframe.errors import UsageError
from evalframe.findings.criteria import Criteria
from evalframe.findings.results import Verdict
from evalframe.findings.standings import standings
from evalframe.language import say
from evalframe.language.shortening import shorten
from evalframe.reporting import data, html, pdf, text
from evalframe.reporting.blocks import Banner, Section
from evalframe.reporting.sections import (
    accuracy,
    classes,
    cutoff,
    folds,
    front,
    label_cutoffs,
    lead,
    method,
    metrics,
    prevalence,
    slices,
    tagging,
)
from evalframe.reporting.subject import Subject

PathLike = str | os.PathLike[str]
FORMATS = (".html", ".pdf", ".json")
_TITLE_WIDTH = 160
_SECTIONS = (
    accuracy,
    tagging,
    prevalence,
    lead,
    metrics,
    folds,
    classes,
    cutoff,
    label_cutoffs,
    slices,
    method,
)


def check_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise UsageError(f"Cannot tell the format of {path}. End its name with one of {', '.join(FORMATS)}.")
    return suffix


class Report:
    """An explained comparison. Get one from `Evaluation.report`."""

    def __init__(
        self,
        tally: Tally,
        criteria: Criteria,
        *,
        title: str | None = None,
        template: PathLike | None = None,
        banner: Banner | None = None,
        history: Sequence[Section] = (),
    ) -> None:
        with progress.task("Judging"):
            self._subject = Subject(standings(tally, criteria))
        self._title = shorten(
            title or say("title.many" if len(tally.models) > 1 else "title.one"), _TITLE_WIDTH
        )
        self._template = None if template is None else Path(template).expanduser()
        self._banner, self._history = banner, history
        with self._subject.speaking():
            self._front = front.front_page(self._subject)
        self._tally = tally

    @property
    def title(self) -> str:
        return self._title

    @property
    def headline(self) -> str:
        return self._front.headline

    @property
    def verdict(self) -> Verdict:
        return self._subject.verdict

    def to_html(self) -> str:
        """One self-contained page, with no script and no request."""
        return self._html

    def to_pdf(self) -> bytes:
        return self._pdf

    def to_json(self) -> str:
        """The verdict, the findings and the tables of metrics, unrounded."""
        return data.to_json(data.report_data(self._subject, self._title, self.to_text()))

    def to_text(self) -> str:
        """Page 1, without its chart."""
        return text.front_text(self._title, self._front, self._banner)

    def save(self, path: PathLike) -> None:
        """Write .html, .pdf or .json, whole or not at all."""
        suffix = check_format(path)
        atomic.refuse_inputs(path, {*self._tally.raw.inputs, *filter(None, [self._template])})
        content = (
            self.to_pdf()
            if suffix == ".pdf"
            else (self.to_html() if suffix == ".html" else self.to_json()).encode()
        )
        atomic.write(Path(path).expanduser(), content)

    def __repr__(self) -> str:
        return f"Report({self._title!r}: {self._front.headline})"

    def _repr_html_(self) -> str:
        return self._first_page("notebook.html.j2")

    def _first_page(self, template: str) -> str:
        return html.render(template, title=self._title, front=self._front, banner=self._banner)

    @cached_property
    def _html(self) -> str:
        with progress.task("Writing the report"), self._subject.speaking():
            sections = [section for module in _SECTIONS if (section := module.section(self._subject))]
        values = {"title": self._title, "front": self._front, "banner": self._banner, "verdict": self.verdict}
        values["sections"] = [*self._history, *sections]
        if self._template:
            return html.render_custom(self._template, **values)
        return html.render("report.html.j2", **values)

    @cached_property
    def _pdf(self) -> bytes:
        page = self._html
        with progress.task("Laying out the PDF"):
            return pdf.to_pdf(page)
