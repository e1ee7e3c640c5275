"""Read a job's TOML file, and validate it against one pydantic model for each of its tables."""

import math
import re
import tomllib
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    model_validator,
)

from evalframe.constructors import evaluate
from evalframe.decisions.criteria import Criteria
from evalframe.errors import UsageError, nearest
from evalframe.evaluation import Evaluation
from evalframe.jobs.smtp import Security, parse_address
from evalframe.language.locale import Language, Locale
from evalframe.language.shortening import shorten
from evalframe.metrics.defined import define_metric
from evalframe.metrics.measures import measure
from evalframe.metrics.presenting import check_slice_names
from evalframe.options import AUTO, Auto, Label, Request, names_in
from evalframe.rows.times import Calendar, Every
from evalframe.sources import databases
from evalframe.sources.stores import is_url
from evalframe.utils.atomic import local_path
from evalframe.utils.signatures import keywords_of

FORMAT = 1
WINDOW = 90
"""A first run catches up on this many periods, and the report draws them."""
When = Literal["always", "change", "failure"]
WebhookKind = Literal["slack", "teams", "json"]
Strings = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Day = Annotated[
    date, BeforeValidator(lambda value: date.fromisoformat(value) if isinstance(value, str) else value)
]


class _TomlTable(BaseModel):
    """Every table of a job file is strictly typed, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


def _table_of(function: Callable[..., Any]) -> Any:
    """Build a table with a key for each keyword of a function, narrowed to the types that TOML has."""
    keys: dict[str, Any] = {}
    for each in keywords_of(function):
        types = [t for t in each.types if t not in (Auto, Any) and get_origin(t) in (None, Literal)]
        if each.item_type:
            types.append(list[each.item_type])  # type: ignore[name-defined]
        if value := each.value_type:
            types.append(dict[str, value if value in (str, float) else list[float | date | str]])  # type: ignore[misc]
        keys[each.name] = reduce(or_, types), None if each.default in (AUTO, ()) else each.default
    return create_model(function.__name__, __base__=_TomlTable, **keys)


_EvaluateKeys, _VerdictKeys = _table_of(evaluate), _table_of(Evaluation.verdict)


def _given(table: BaseModel, keys: type[BaseModel]) -> dict[str, Any]:
    """Return those of `keys` that the file sets. TOML has no null, so an empty string stands for None."""
    values = table.model_dump(exclude_unset=True, include=set(keys.model_fields))
    return {name: None if value == "" else value for name, value in values.items()}


class InputOptions(_EvaluateKeys):  # type: ignore[misc, valid-type]
    """The [input] table says where the logs are, and takes any keyword of `evaluate`."""

    data: Strings | dict[str, Strings] = Field(min_length=1)
    """Paths, or the paths of each model."""

    @property
    def request(self) -> Request:
        """The table's keys as a `Request`, with paths as they were written."""
        return Request(**_given(self, _EvaluateKeys))

    @property
    def database(self) -> str | None:
        """The database that holds the log, or None if the log is files."""
        return self.data[0] if self.table and isinstance(self.data, list) and len(self.data) == 1 else None

    @model_validator(mode="after")
    def _is_a_valid_request(self) -> Self:
        if self.time is not None or self.every != "day":
            raise UsageError(
                "A job has [period] for this. Name the time as its `column`, and give it `every`."
            )
        check_slice_names(self.request.slices)
        sources = (
            [each for own in self.data.values() for each in own] if isinstance(self.data, dict) else self.data
        )
        for source in (*sources, *names_in(self.truth_from)):
            databases.check_url(source)
        if (self.table or any(map(databases.is_database, sources))) and self.database is None:
            raise UsageError("A job reads one table. Give `data` one database, and name its `table`.")
        if self.request.has_truth_beside and self.database is None:
            raise UsageError("`truth_table` needs its database. Give the URL as `truth_from`.")
        return self


class Period(_TomlTable):
    """The [period] table says how rows are divided into days, weeks or months."""

    column: str
    every: Every = "day"
    timezone: str = "UTC"
    format: str | None = None
    min_rows: int = Field(1, ge=1)
    lag: int = Field(0, ge=0, le=1000)
    lookback: int = Field(WINDOW, ge=1, le=WINDOW)

    @property
    def calendar(self) -> Calendar:
        """The calendar that maps times to these periods."""
        return Calendar(self.every, self.timezone, self.format)

    @model_validator(mode="after")
    def _is_a_calendar(self) -> Self:
        self.calendar.check()
        return self


class MetricDefinition(_TomlTable):
    """A [[metric]] table defines a metric by a formula, as `define_metric` does."""

    name: str
    formula: str
    higher_is_better: bool = True

    @model_validator(mode="after")
    def _is_a_metric(self) -> Self:
        """Define the metric at once, so that the gates and the report may name it."""
        define_metric(self.name, self.formula, higher_is_better=self.higher_is_better)
        return self


class Gate(_TomlTable):
    """A [[gate]] table sets limits on a metric, or on its change from a baseline."""

    metric: str
    model: str | int | None = None
    label: Label | None = None
    min: float | None = None
    max: float | None = None
    max_drop: float | None = Field(None, ge=0)
    baseline: Day | None = None
    max_change: float | None = Field(None, ge=0)
    by: Strings = []

    @property
    def needs_truth(self) -> bool:
        """Whether the gate's metric depends on the true labels."""
        return self.metric not in ("n", "predicted_share")

    @property
    def looks_back(self) -> bool:
        """Whether the gate compares a period with earlier ones."""
        return self.max_drop is not None or self.max_change is not None

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        by = None if self.metric == "n" else measure(self.metric)
        low, high = by.metric.range if by else (0, math.inf)
        if self.min is None and self.max is None and not self.looks_back:
            raise UsageError("A gate needs a limit: `min`, `max`, `max_drop` or `max_change`.")
        if (
            not low
            <= (low if self.min is None else self.min)
            <= (high if self.max is None else self.max)
            <= high
        ):
            raise UsageError(
                f"{self.metric} runs from {low:g} to {high:g}. Keep `min` and `max` in that range, in order."
            )
        if self.max_drop is not None and self.max_drop >= high - low:
            raise UsageError(f"{self.metric} can never drop by {self.max_drop:g}. Five points are 0.05.")
        if self.max_drop is not None and by is None:
            raise UsageError("`max_drop` is in a metric's own units. For n, use `max_change`: 0.5 is a half.")
        if self.label is not None and not (by and by.is_of_one_class):
            raise UsageError(f"{self.metric} covers every class, so leave out `label`.")
        if by and not by.has_interval and (self.looks_back or self.by):
            raise UsageError(
                f"{self.metric} has no test for noise, which `max_drop`, `max_change` and `by` need. Use "
                "only `min` or `max`."
            )
        return self


class ReportOptions(_VerdictKeys):  # type: ignore[misc, valid-type]
    """The [report] table says where and how reports are written, and takes the keywords of `verdict`."""

    folder: str = "out"
    title: str | None = None
    template: str | None = None
    language: Language = "en"
    names: dict[str, str] = Field(default_factory=dict)

    @property
    def locale(self) -> Locale:
        """The report's language and the display names of its classes."""
        return Locale(self.language, self.names)

    @property
    def criteria(self) -> Criteria:
        """How the report ranks the models."""
        return Criteria(**_given(self, _VerdictKeys))

    @model_validator(mode="after")
    def _is_valid(self) -> Self:
        if is_url(self.folder):
            raise UsageError(
                "`folder` needs a lock and SQLite, which an object store lacks. Name a local folder, and "
                "copy it to the store after the run."
            )
        local_path(self.folder)
        Criteria(**_given(self, _VerdictKeys))
        Locale(self.language, self.names)
        return self


class EmailOptions(_TomlTable):
    """The [email] table names the mail server and the recipients, and says when to write to them."""

    host: str = Field(min_length=1)
    port: int | None = Field(None, ge=1, le=65535)
    security: Security = "starttls"
    ca_file: str | None = None
    username: str | None = None
    password_env: str | None = None
    token_env: str | None = None
    sender: str
    to: Strings = Field(min_length=1)
    alerts_to: Strings = []
    when: When = "always"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        for address in (self.sender, *self.to, *self.alerts_to):
            parse_address(address)
        if self.password_env and self.token_env:
            raise UsageError("`token_env` takes the place of `password_env`. Give one of them.")
        if bool(self.username) != bool(self.password_env) and not self.token_env:
            raise UsageError("`username` and `password_env` go together. Give both, or neither.")
        return self


class WebhookOptions(_TomlTable):
    """A [[webhook]] table names the variable that holds a webhook's URL, and says when to post to it."""

    kind: WebhookKind
    url_env: str
    when: When = "always"

    @model_validator(mode="after")
    def _holds_no_url(self) -> Self:
        if not (self.url_env.isascii() and self.url_env.isidentifier()):
            raise UsageError(
                "`url_env` is the name of an environment variable, such as SLACK_WEBHOOK. The URL is a "
                "secret, so set that variable to it."
            )
        return self


class Job(_TomlTable):
    """A job is the validated content of one job file."""

    version: int
    name: str = Field(min_length=1)
    input: InputOptions
    period: Period | None = None
    metric: list[MetricDefinition] = []
    gate: list[Gate] = []
    report: ReportOptions = ReportOptions()
    email: EmailOptions | None = None
    webhook: list[WebhookOptions] = []
    _path: Path

    @property
    def calendar(self) -> Calendar:
        """The job's calendar, which has days in UTC if the job has no [period]."""
        return self.period.calendar if self.period else Calendar()

    @property
    def lag(self) -> int:
        """How many periods late the true labels arrive."""
        return self.period.lag if self.period else 0

    @model_validator(mode="after")
    def _gates_know_their_slices(self) -> Self:
        slices = self.input.request.slices.values()
        for name in (name for gate in self.gate for name in gate.by if name not in slices):
            raise UsageError(f"A gate judges each {name!r}, which is no slice. Add it to `by` under [input].")
        return self

    @model_validator(mode="after")
    def _webhooks_differ(self) -> Self:
        if len({each.url_env for each in self.webhook}) < len(self.webhook):
            raise UsageError("Two webhooks have the same `url_env`. Give each its own, or delete one.")
        return self

    @property
    def file(self) -> Path:
        """The absolute path of the job file."""
        return self._path

    @property
    def folder(self) -> Path:
        """The folder of the job's reports, ledger and `status.json`."""
        return self.resolve(self.report.folder)

    def resolve(self, path: str) -> Path:
        """Resolve a local path against the folder of the job file."""
        return self._path.parent / local_path(path)

    def source(self, pattern: str) -> str:
        """Resolve a log's path or glob against the folder of the job file. A URL is left as it is."""
        pattern = databases.sqlite_path(pattern)
        return pattern if is_url(pattern) else str(self.resolve(pattern))

    @property
    def request(self) -> Request:
        """The [input] table as a `Request`, with the paths of `truth_from` resolved."""
        request = self.input.request
        sources = [self.input.database or ""] if request.has_truth_beside else names_in(request.truth_from)
        return replace(request, truth_from=[*map(self.source, sources)] or None)

    def output(self, period: date, suffix: str) -> Path:
        """Return the path of a period's output, which is in the report folder whatever the job is called."""
        stem = re.sub(r"[^\w-]+", "-", shorten(self.name, 60)).strip("-") or "report"
        return self.folder / f"{stem}-{self.calendar.name(period)}{suffix}"


def read_job(path: Path) -> Job:
    """Read and validate a job file. A `UsageError` lists every mistake in it."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror}. `evalframe init` writes a job file."
        ) from error
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}.") from error
    if values.get("version", FORMAT) != FORMAT:
        raise UsageError(
            f"{path} has version = {values['version']!r}, and this evalframe reads version {FORMAT}. "
            "Correct it, or upgrade evalframe."
        )
    try:
        job = Job.model_validate(values)
    except ValidationError as error:
        mistakes = dict(_explain(each) for each in error.errors(include_input=False))
        # The cause is dropped because it would repeat the values, and one might be a password.
        raise UsageError(
            "\n".join([f"{path} has a mistake:", *(f"  {k or 'the job'}: {v}" for k, v in mistakes.items())])
        ) from None
    job._path = path.absolute()
    return job


def _explain(mistake: Any) -> tuple[str, str]:
    """Turn one of pydantic's errors into the key at fault and a plain message."""
    table: Any = Job
    key, valid = "", list(Job.model_fields)
    for step in mistake["loc"]:
        if isinstance(step, int):
            key += f"[{step + 1}]"
        elif table:
            key, valid = f"{key}.{step}".lstrip("."), list(table.model_fields)
            annotation = table.model_fields[step].annotation if step in valid else None
            table = next(
                (kind for kind in (annotation, *get_args(annotation)) if hasattr(kind, "model_fields")), None
            )
    if mistake["type"] == "extra_forbidden":
        return (
            key,
            f"unknown key.{nearest(key.rpartition('.')[2], valid)} The keys here are {', '.join(valid)}.",
        )
    plain = {"missing": "this key is required.", "model_type": "this must be a table of keys."}
    plain["list_type"] = (
        f"write each {key} under [[{key}]]."
        if key in ("gate", "metric", "webhook")
        else "this must be a list."
    )
    return key, plain.get(mistake["type"], mistake["msg"].removeprefix("Value error, "))
