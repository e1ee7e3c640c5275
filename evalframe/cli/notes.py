"""Print hints and notes to standard error, where they stay out of a piped result."""

import sys
from collections.abc import Callable

import polars as pl

from evalframe.cli import output
from evalframe.errors import argument
from evalframe.evaluation import Evaluation


def print_stderr(text: object) -> None:
    """Print to standard error, without any terminal escape code that a log may hold."""
    print("".join(c if c.isprintable() or c == "\n" else " " for c in str(text)), file=sys.stderr)


def print_hints(evaluation: Evaluation) -> None:
    """Name the unused columns that look like a score or an id."""
    uses = {"score": "a score", "id": "an id"}
    gains = {"score": "use its metrics and thresholds", "id": "compare the models case by case"}
    for role, column in evaluation._tally.raw.origin.hints.items():
        print_stderr(
            f"Hint: {column!r} looks like {uses[role]}. Add {argument(role, column)} to {gains[role]}."
        )


def print_result(
    evaluation: Evaluation,
    table: pl.DataFrame,
    format: str,
    for_people: Callable[[pl.DataFrame], None] = output.print_table,
) -> None:
    """Print a table, after any hints and notes about its log."""
    print_hints(evaluation)
    tally = evaluation._tally
    if tally.raw.dropped is not None:
        print_stderr(f"Note: {tally.raw.dropped['n'].sum():,} rows with a missing value were left out.")
    if tally.raw.joined is not None or tally.doubts or tally.unweighted:
        from evalframe.decisions.findings import doubts, estimated_truth, joined_truth
        from evalframe.language import say

        for each in (*joined_truth(tally), *estimated_truth(tally), *doubts(tally)):
            print_stderr(f"Note: {say(each.phrase)}")
    {"table": for_people, "csv": output.print_csv, "json": output.print_json}[format](table)
