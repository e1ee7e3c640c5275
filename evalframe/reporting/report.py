"""The report: built once from a tally, then rendered in any format."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from evalframe.decisions.leaderboard import Leaderboard
from evalframe.decisions.results import Verdict
from evalframe.errors import UsageError, argument, listing, quoted, warn
from evalframe.language import say
from evalframe.language.locale import Locale
from evalframe.language.shortening import shorten
from evalframe.reporting import data, figures, fitting, html, markdown, naming, pdf, text
from evalframe.reporting.blocks import Banner, Section
from evalframe.reporting.sections import (
    accuracy,
    classes,
    cutoff,
    folds,
    front,
    front_figures,
    label_cutoffs,
    lead,
    leaderboard,
    method,
    metrics,
    over_time,
    prevalence,
    questions,
    slices,
    strata,
    tagging,
)
from evalframe.reporting.subject import Subject
from evalframe.sources import outputs
from evalframe.utils import progress
from evalframe.utils.atomic import PathLike
from evalframe.utils.strict_json import to_json

FORMATS = (".html", ".pdf", ".json", ".md")
_TITLE_WIDTH = 160
_SECTIONS = (
    accuracy.section,
    tagging.section,
    prevalence.section,
    leaderboard.section,
    lead.section,
    questions.fixed_and_broken,
    questions.tasks,
    metrics.section,
    folds.section,
    classes.section,
    classes.of_labels,
    cutoff.section,
    label_cutoffs.section,
    over_time.section,
    slices.section,
    strata.section,
    method.section,
)
_ADVICE = (accuracy.section, cutoff.section, label_cutoffs.section)
"""These sections favour another metric or cut-off, which may work against a job's gates."""


def check_format(path: PathLike) -> str:
    """Return a path's suffix, and refuse one that is no format of a report."""
    if (suffix := Path(outputs.destination(path)).suffix.lower()) not in FORMATS:
        raise UsageError(f"Cannot tell the format of {path}. End its name with one of {', '.join(FORMATS)}.")
    return suffix


class Report:
    """A report compares the models and explains the verdict. Get one from `Evaluation.report`."""

    def __init__(
        self,
        ranking: Leaderboard,
        *,
        title: str | None = None,
        template: PathLike | None = None,
        banner: Banner | None = None,
        history: Sequence[Section] = (),
        locale: Locale | None = None,
    ) -> None:
        tally = ranking.logged
        locale, unused = naming.named(locale or Locale(), tally)
        # One period of a job may well lack a class.
        if unused and not banner:
            warn(
                f"{argument('names')} has {listing(unused)}, which is no model, and the labels are "
                f"{quoted(tally.classes)}."
            )
        with progress.task("Judging"):
            self._subject = Subject(ranking, locale)
        self._template = None if template is None else Path(template).expanduser()
        self._inputs, self._banner, self._history = tally.raw.inputs, banner, history
        self._wording, self._verdict = self._subject.wording, self._subject.verdict
        with self._wording.activated():
            title = title or say("title.many" if len(tally.models) > 1 else "title.one")
            page = self._subject, bool(banner and banner.alarming)
            self._front = questions.front_page(*page) or front.front_page(*page)
            if banner and banner.gates:
                self._front = front.about_gates(self._front, self._subject, banner.gates)
        self._title = shorten(title, _TITLE_WIDTH)

    @property
    def title(self) -> str:
        """The title, which is shown above the verdict."""
        return self._title

    @property
    def headline(self) -> str:
        """The verdict in a few words."""
        return self._front.headline

    @property
    def verdict(self) -> Verdict:
        """The verdict that `Evaluation.verdict` gives, in the report's language."""
        return self._verdict

    def to_html(self) -> str:
        """Return the report as one self-contained HTML page, with no script and no network request."""
        return self._html

    def to_pdf(self) -> bytes:
        """Return the report as a tagged PDF of A4 pages."""
        return self._pdf

    def to_json(self) -> str:
        """Return the verdict, the findings and the tables of default metrics as JSON, unrounded.

        The keys are `evalframe title text rank_by miss_cost positive approximate verdict findings summary
        per_class fold_summary margin tune cluster planned_cases leaderboard`.
        """
        return self._json

    def to_text(self) -> str:
        """Return the report's first page as plain text, without its chart."""
        return text.front_text(self._title, self._front, self._banner)

    def to_markdown(self) -> str:
        """Return the report's first page as Markdown, with its chart as a table."""
        return markdown.front_page(self._title, self._front, self._banner)

    def figures(self) -> dict[str, str]:
        """Return each chart as a stand-alone SVG document, by names such as `front`, `matrix` and `roc`."""
        blocks = [self._front.chart, *(block for section in self._sections for block in section.blocks)]
        with self._wording.activated():
            return figures.figures(blocks)

    def save(self, path: PathLike) -> None:
        """Write the report as .html, .pdf, .json or .md, by the path's suffix, whole or not at all."""
        suffix = check_format(path)
        target = outputs.destination(path, {*self._inputs, *filter(None, [self._template])})
        texts = {".html": self.to_html, ".json": self.to_json, ".md": self.to_markdown}
        content = self.to_pdf() if suffix == ".pdf" else texts[suffix]().encode()
        outputs.write(target, content)

    def __repr__(self) -> str:
        return f"Report({self._title!r}: {self._front.headline})"

    def _repr_html_(self) -> str:
        return self._first_page("notebook.html.j2", blocks_first=[], sections=self._sections)

    def _in_brief(self, metrics: Sequence[str]) -> str:
        """The notebook's view of an evaluation: a few metrics of the models as logged, and then page 1."""
        with self._wording.activated():
            table = front_figures.brief(self._subject, metrics)
        return self._first_page("notebook.html.j2", blocks_first=[table], sections=[])

    def _first_page(self, template: str, **values: Any) -> str:
        with self._wording.activated():
            return html.render(template, title=self._title, front=self._front, banner=self._banner, **values)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the finished content, since the analysis behind it holds closures."""
        finished = {"_sections": self._sections, "_json": self._json}
        return {name: value for name, value in vars(self).items() if name != "_subject"} | finished

    @cached_property
    def _json(self) -> str:
        return to_json(data.report_data(self._subject, self._title, self.to_text()))

    @cached_property
    def _sections(self) -> list[Section]:
        with progress.task("Writing the report"), self._wording.activated():
            sections = _SECTIONS if self._subject.tally.unlabelled is None else [method.inputs_alone]
            left_out = _ADVICE if self._banner and self._banner.gates else ()
            written = (section(self._subject) for section in sections if section not in left_out)
            return [*self._history, *filter(None, written)]

    @cached_property
    def _html(self) -> str:
        values = {"title": self._title, "front": self._front, "banner": self._banner, "verdict": self.verdict}
        values["front_size"] = fitting.front_size(self._front, self._banner)
        values["sections"] = self._sections
        with self._wording.activated():
            if self._template:
                return html.render_custom(self._template, **values)
            return html.render("report.html.j2", **values)

    @cached_property
    def _pdf(self) -> bytes:
        page = self._html
        with progress.task("Laying out the PDF"):
            return pdf.to_pdf(page)
