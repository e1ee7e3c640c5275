"""A release check, as programs and reviewers get it."""

import polars as pl

from evalframe.decisions import tables
from evalframe.decisions.release import CheckOutcome, Release
from evalframe.reporting import html, markdown, text
from evalframe.reporting.check_page import CheckPage
from evalframe.stats.evidence import evidence_of
from evalframe.utils.strict_json import to_json
from evalframe.version import __version__


class Check:
    """A check says whether a candidate model may replace its baseline. Get one from `Evaluation.check`.

    It is truthy if it passed.
    """

    def __init__(self, release: Release) -> None:
        self._pair, self._margin, self._outcome = release.pair, release.margin, release.outcome
        self._table, self._sample_size = tables.changes(release), release.sample_size()
        self._answers = evidence_of(release.tally).fixed_and_broken(release.pair)
        self._page = CheckPage(release, self._answers).content()

    @property
    def outcome(self) -> CheckOutcome:
        """The outcome of the check: `"pass"`, `"fail"` or `"unsure"`."""
        return self._outcome

    @property
    def passed(self) -> bool:
        """Whether the outcome is a pass."""
        return self.outcome == "pass"

    @property
    def table(self) -> pl.DataFrame:
        """A row for each metric, on the whole log and in each slice.

        The columns are the slices, then `whole metric candidate baseline difference lower upper outcome`.
        """
        return self._table

    @property
    def fixed(self) -> int | None:
        """The number of paired examples that only the candidate gets right, or None without pairs."""
        return self._answers and self._answers[0]

    @property
    def broken(self) -> int | None:
        """The number of paired examples that only the baseline gets right, or None without pairs."""
        return self._answers and self._answers[1]

    @property
    def cases_needed(self) -> int | None:
        """When unsure, about how many cases in all would let an equal candidate pass."""
        return self._sample_size.cases if self._sample_size else None

    def to_markdown(self) -> str:
        """Return the check as Markdown, such as for a comment on a pull request."""
        return markdown.document(*self._page)

    def to_json(self) -> str:
        """Return the check as JSON, unrounded.

        The keys are `evalframe candidate baseline margin outcome passed fixed broken cases_needed text
        table`.
        """
        named = dict(zip(("candidate", "baseline"), self._pair, strict=True))
        facts = {
            name: getattr(self, name) for name in ("outcome", "passed", "fixed", "broken", "cases_needed")
        }
        return to_json(
            {
                "evalframe": __version__,
                **named,
                "margin": self._margin,
                **facts,
                "text": str(self),
                "table": self.table.to_dicts(),
            }
        )

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return text.document(*self._page).rstrip()

    def _repr_html_(self) -> str:
        heading, blocks = self._page
        return html.render("notebook.html.j2", heading=heading, blocks_first=blocks, sections=[])
