"""Each command is defined here, and `main` turns errors into exit codes."""

import os
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn

import polars as pl
import typer

from evalframe.audit.plan import plan_audit
from evalframe.cli import output
from evalframe.cli.notes import print_hints, print_result, print_stderr
from evalframe.cli.options import BoundReader, Command, Panel, Program, reads_a_log
from evalframe.errors import EvalframeError, InputError, UsageError, argument, argument_syntax, listing
from evalframe.evaluation import Evaluation
from evalframe.language.locale import Language
from evalframe.sources.outputs import destination
from evalframe.utils import atomic
from evalframe.version import __version__

app = typer.Typer(cls=Program, no_args_is_help=True, pretty_exceptions_enable=False)

LogReader = Callable[[], Evaluation]
MetricsOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Repeat, or separate with commas.", rich_help_panel=Panel.JUDGING),
]
FormatOption = Annotated[
    Literal["table", "csv", "json"],
    typer.Option(help="How to print the rows.", rich_help_panel=Panel.OUTPUT),
]
RowsOption = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A new .csv or .parquet file. The default is to print CSV.",
        rich_help_panel=Panel.OUTPUT,
    ),
]


def _new_file(path: Path | None) -> Path | None:
    """Check a `RowsOption`, before any work is done."""
    if path and (path := atomic.output_path(path)).suffix.lower() not in (".csv", ".parquet"):
        raise UsageError(f"Cannot tell the format of {path}. End its name with .csv or .parquet.")
    if path and path.exists():
        raise UsageError(f"{path} already exists, and may hold labels. Give another name.")
    return path


def _write_rows(rows: pl.DataFrame, path: Path | None, advice: str = "") -> None:
    if path is None:
        output.print_csv(rows)
        return
    is_csv = path.suffix.lower() == ".csv"
    atomic.write(path, output.as_csv(rows).encode() if is_csv else output.as_parquet(rows))
    print_stderr(f"Wrote {path}.{advice}")


def _names(metrics: list[str] | None) -> list[str] | None:
    return [name for given in metrics or () for name in given.replace(",", " ").split()] or None


def _slices_and_period(evaluation: Evaluation) -> list[str]:
    settings = evaluation._tally.settings
    return [*settings.by, *(["period"] if settings.every else [])]


def _margins(given: list[str] | None) -> float | dict[str, float]:
    """Read one margin, or METRIC=NUMBER for each. A metric's name may have an = of its own."""
    pairs = [each.rpartition("=") for each in given or ["0.01"]]
    try:
        margins = {name: float(number) for name, _, number in pairs}
    except ValueError:
        margins = {}
    if len(margins) < len(pairs) or ("" in margins and len(margins) > 1):
        raise UsageError("--margin takes one number, or METRIC=NUMBER once for each metric.")
    return margins.get("", margins)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"evalframe {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Turn prediction logs into a verdict people can trust."""


@app.command(cls=Command)
@reads_a_log(Evaluation.verdict)
def summary(
    read: LogReader,
    criteria: dict[str, Any],
    per_class: Annotated[
        bool, typer.Option("--per-class", help="A row for each class.", rich_help_panel=Panel.OUTPUT)
    ] = False,
    metrics: MetricsOption = None,
    format: FormatOption = "table",
) -> None:
    """Print each model's metrics, and the verdict."""
    evaluation = read()
    names, by = _names(metrics), _slices_and_period(evaluation)
    if per_class:
        table = evaluation.per_class(by=by, metrics=names)
    else:
        price = criteria.get("miss_cost") if "cost" in (names or ()) else None
        table = evaluation.summary(by=by, metrics=names, miss_cost=price)
    refusals = [doubt.refusal for doubt in evaluation._tally.doubts if doubt.refusal]
    verdict = evaluation.verdict(**criteria) if format == "table" and not refusals else None
    print_result(evaluation, table, format)
    if format == "table":
        print(f"\n{verdict or 'There is no verdict. ' + refusals[0]}")


@app.command(cls=Command)
@reads_a_log(Evaluation.verdict)
def leaderboard(read: LogReader, criteria: dict[str, Any], format: FormatOption = "table") -> None:
    """Print the models in order of rank, and which of them may be the best."""
    evaluation = read()
    print_result(evaluation, evaluation.leaderboard(**criteria), format)


@app.command(cls=Command)
@reads_a_log()
def check(
    read: LogReader,
    candidate: Annotated[
        str, typer.Option(metavar="MODEL", help="The model to release.", rich_help_panel=Panel.JUDGING)
    ],
    baseline: Annotated[
        str,
        typer.Option(metavar="MODEL", help="The model that it would replace.", rich_help_panel=Panel.JUDGING),
    ],
    metrics: MetricsOption = None,
    margin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NUMBER",
            help="The largest drop that does not matter, 0.01 by default. Or METRIC=NUMBER for each metric.",
            rich_help_panel=Panel.JUDGING,
        ),
    ] = None,
    miss_cost: Annotated[
        float | None,
        typer.Option(
            metavar="NUMBER",
            help="How many false positives one false negative is worth. The metric is then the cost.",
            rich_help_panel=Panel.JUDGING,
        ),
    ] = None,
    planned_cases: Annotated[
        int | None,
        typer.Option(
            metavar="NUMBER",
            help="The number of cases at which a growing log will stop.",
            rich_help_panel=Panel.JUDGING,
        ),
    ] = None,
    format: Annotated[
        Literal["table", "markdown", "json"],
        typer.Option(help="How to print it.", rich_help_panel=Panel.OUTPUT),
    ] = "table",
) -> None:
    """Say whether a candidate may replace its baseline. Exits 0 for pass, 1 for fail and 3 for unsure."""
    evaluation = read()
    found = evaluation.check(
        candidate,
        baseline,
        metrics=_names(metrics),
        margin=_margins(margin),
        planned_cases=planned_cases,
        miss_cost=miss_cost,
    )
    print_hints(evaluation)
    print({"table": found.__repr__, "markdown": found.to_markdown, "json": found.to_json}[format]().rstrip())
    raise typer.Exit({"pass": 0, "fail": 1, "unsure": 3}[found.outcome])


@app.command(cls=Command)
@reads_a_log()
def errors(
    read: BoundReader,
    candidate: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="The model, if there are several.", rich_help_panel=Panel.JUDGING),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="Keep only the rows that this one gets right.",
            rich_help_panel=Panel.JUDGING,
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="NUMBER", help="The most rows.", rich_help_panel=Panel.OUTPUT)
    ] = None,
    path: RowsOption = None,
) -> None:
    """Write the rows that a model gets wrong, the most confident first."""
    path, evaluation = _new_file(path), read()
    models = evaluation.models
    if candidate is None and len(models) > 1:
        raise UsageError(f"Choose a model with --candidate: one of {listing(models)}.")
    _write_rows(evaluation.errors(read.data, candidate, baseline=baseline, limit=limit), path)


@app.command(cls=Command)
@reads_a_log()
def slices(
    read: LogReader,
    limit: Annotated[
        int, typer.Option(metavar="NUMBER", help="The most for each model.", rich_help_panel=Panel.OUTPUT)
    ] = 10,
    format: FormatOption = "table",
) -> None:
    """Print where each model fails, among the columns of --explore and --by."""
    from evalframe.decisions.weaknesses import unsearched
    from evalframe.language import say

    evaluation = read()
    table = evaluation.weak_slices(limit=limit)
    if names := unsearched(evaluation._tally):
        print_stderr(f"Note: {say('slices.unsearched', names=names)}")
    print_result(evaluation, table, format, output.print_slices)


@app.command(cls=Command)
@reads_a_log()
def gaps(
    read: LogReader,
    metrics: MetricsOption = None,
    level: Annotated[
        float,
        typer.Option(
            metavar="NUMBER", help="The confidence level of the intervals.", rich_help_panel=Panel.JUDGING
        ),
    ] = 0.95,
    format: FormatOption = "table",
) -> None:
    """Print how far apart the groups of the column in --by are."""
    evaluation = read()
    if len(columns := evaluation._tally.settings.by) != 1:
        raise UsageError(f"Gaps are between the groups of one column. Give {argument('by')} once.")
    print_result(evaluation, evaluation.gaps(columns[0], metrics=_names(metrics), level=level), format)


@app.command(cls=Command)
@reads_a_log(Evaluation.verdict)
def report(
    read: LogReader,
    criteria: dict[str, Any],
    outputs: Annotated[
        list[str] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .pdf, .html, .json or .md file or URL. Repeatable. The default is report.html.",
            rich_help_panel=Panel.OUTPUT,
        ),
    ] = None,
    title: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Shown above the verdict.", rich_help_panel=Panel.OUTPUT),
    ] = None,
    template: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="A Jinja file that extends report.html.j2.", rich_help_panel=Panel.OUTPUT
        ),
    ] = None,
    language: Annotated[
        Language, typer.Option(help="English or Korean.", rich_help_panel=Panel.OUTPUT)
    ] = "en",
    names: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL=NAME",
            help="What to call a label or a model. Repeatable.",
            rich_help_panel=Panel.OUTPUT,
        ),
    ] = None,
) -> None:
    """Write the explained comparison."""
    from evalframe.reporting.report import check_format

    # The PDF goes last, so that the others are there even if it cannot be made.
    paths = sorted(outputs or ["report.html"], key=lambda path: check_format(path) == ".pdf")
    if not all("=" in each for each in names or ()):
        raise UsageError("Write every --names as LABEL=NAME.")
    shown = dict(each.rpartition("=")[::2] for each in names or ())
    evaluation = read()
    for path in paths:
        destination(path, {*evaluation._tally.raw.inputs, *filter(None, [template])})
    made = evaluation.report(
        title=title, template=template or None, language=language, names=shown, **criteria
    )
    print_hints(evaluation)
    for path in paths:
        made.save(path)
        print_stderr(f"Wrote {path}")
    print(made.verdict)


@app.command(cls=Command)
@reads_a_log(reader=plan_audit)
def audit(
    plan: Callable[[int], pl.DataFrame],
    rows: Annotated[
        int,
        typer.Option(metavar="NUMBER", help="How many cases can be labelled.", rich_help_panel=Panel.JUDGING),
    ],
    path: RowsOption = None,
) -> None:
    """Choose the rows that are the most worth labelling."""
    path = _new_file(path)
    _write_rows(
        plan(rows), path, " Add the truth, and read it like the log, with --weight weight --strata stratum."
    )


@app.command(cls=Command)
def init(path: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("job.toml")) -> None:
    """Write a commented job file to start from."""
    from evalframe.reporting.html import TEMPLATES

    if (path := atomic.output_path(path)).exists():
        raise UsageError(f"{path} already exists, and was left as it is. Give another name.")
    atomic.write(path, (TEMPLATES / "job.toml").read_bytes())
    print_stderr(f"Wrote {path}. Point `data` at your logs, then try: evalframe run {path} --dry-run")


@app.command(cls=Command)
def run(
    job: Annotated[Path, typer.Argument(help="The job file.")],
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="Judge the last whole period before this.")
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Write the report and any message to files; record and send nothing."),
    ] = False,
    resend: Annotated[
        bool, typer.Option("--resend", help="Send the message even if it went out before.")
    ] = False,
) -> None:
    """Judge one period against its gates, write the report, and send it."""
    from evalframe.jobs.run import run_job
    from evalframe.language.shortening import shorten

    result = run_job(job, as_of=as_of, dry_run=dry_run, resend=resend)
    for path in result.files:
        print_stderr(f"Wrote {path}")
    if result.subject:
        print(shorten(result.subject, 400), *result.messages, sep="\n")
    for problem in result.problems:
        if problem not in result.messages:
            print_stderr(f"Error: {problem}")
    if result.delivery == "sent":
        print_stderr(f"The message has gone to {', '.join(result.recipients)}.")
    raise typer.Exit(result.exit_code)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line, and exit with one of the codes that docs/compatibility.md lists."""
    with argument_syntax("flag"), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print_stderr(f"Warning: {message}")
        try:
            with output.strict_stdout():
                # Typer would expand globs on Windows, past the rules for what a glob skips.
                app(arguments, prog_name="evalframe", windows_expand_args=False)
        except SystemExit:
            raise
        except EvalframeError as error:
            print_stderr(f"Error: {error}")
            sys.exit(2 if isinstance(error, UsageError) else 3 if isinstance(error, InputError) else 4)
        except BaseException as error:  # Polars' panics are not Exceptions.
            if os.environ.get("EVALFRAME_DEBUG"):
                traceback.print_exc()
            print_stderr(
                f"Internal error: {type(error).__name__}: {error}\nSet EVALFRAME_DEBUG=1 for details to "
                "report."
            )
            sys.exit(5)
    sys.exit(0)
