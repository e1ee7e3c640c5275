"""A report as numbers, for programs."""

from dataclasses import asdict
from typing import Any

from evalframe.decisions.tables import leaderboard_table
from evalframe.metrics import tables
from evalframe.reporting.subject import Subject
from evalframe.version import __version__


def report_data(subject: Subject, title: str, text: str) -> dict[str, Any]:
    """Gather the content of `Report.to_json`."""
    tally, leaderboard = subject.tally, subject.leaderboard
    has_counts = tally.unlabelled is None
    return {
        "evalframe": __version__,
        "title": title,
        "text": text,
        "rank_by": leaderboard.measure.public_name,
        "miss_cost": leaderboard.criteria.miss_cost,
        "positive": tally.positive,
        "approximate": tally.settings.score_bins,
        "verdict": asdict(subject.verdict),
        "findings": [asdict(finding) for finding in subject.findings],
        "summary": tables.summary(tally, [], None).to_dicts(),
        "per_class": tables.per_class(tally, [], None).to_dicts()
        if has_counts and tally.task.has_classes
        else [],
        "fold_summary": tables.fold_summary(tally, [], None).to_dicts()
        if tally.settings.fold and has_counts
        else [],
        "margin": leaderboard.criteria.margin,
        "tune": leaderboard.criteria.tune,
        "cluster": tally.design.cluster,
        "planned_cases": leaderboard.criteria.planned_cases,
        "leaderboard": leaderboard_table(leaderboard).to_dicts(),
    }
