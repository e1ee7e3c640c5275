"""The job file."""

import os
import re
import tomllib
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from evalframe.errors import UsageError, nearest
from evalframe.inference.cutoffs import cost_measure
from evalframe.jobs.smtp import Security, Server, parse_address
from evalframe.language.formatting import shorten
from evalframe.metrics.kinds import ScoreMetric
from evalframe.metrics.measures import measure
from evalframe.metrics.presenting import check_slice_names
from evalframe.reading.request import Label, Request
from evalframe.reading.times import Calendar, Every

FORMAT = 1
Several = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Day = Annotated[
    date, BeforeValidator(lambda value: date.fromisoformat(value) if isinstance(value, str) else value)
]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Input(_Table):
    """The arguments of `evaluate`. An empty string stands for None."""

    data: Several = Field(min_length=1)
    truth: str | None = None
    prediction: str | list[str] | None = None
    model: str | None = None
    fold: str | None = None
    repeat: str | None = None
    by: str | list[str] | dict[str, str] | None = None
    id: str | None = None
    weight: str | None = None
    count: str | None = None
    score: str | list[str] | dict[str, str] | None = None
    threshold: float | None = None
    score_bins: bool = False
    positive: Label | None = None
    labels: list[Label] | None = None
    missing: Literal["raise", "drop"] = "raise"
    encoding: str = "utf-8"
    sheet: str | int | None = None

    @property
    def request(self) -> Request:
        given = self.model_dump(exclude_unset=True, exclude={"data"})
        given.update({name: None for name, value in given.items() if value == ""})
        return Request(**given)

    @model_validator(mode="after")
    def _is_a_valid_request(self) -> Self:
        check_slice_names(self.request.slices)
        return self


class Period(_Table):
    column: str
    every: Every = "day"
    timezone: str = "UTC"
    format: str | None = None
    min_rows: int = Field(1, ge=1)

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise UsageError(f"{name!r} is not a time zone. Use a name such as UTC or Asia/Seoul.") from None
        return name


class Gate(_Table):
    metric: str
    model: str | int | None = None
    label: Label | None = None
    min: float | None = None
    max: float | None = None
    max_drop: float | None = Field(None, ge=0)
    baseline: Day | None = None

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        by = measure(self.metric)
        low, high = by.metric.range
        if self.min is None and self.max is None and self.max_drop is None:
            raise UsageError("A gate needs a limit: `min`, `max` or `max_drop`.")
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
        if self.label is not None and not by.is_of_one_class:
            raise UsageError(f"{self.metric} covers every class, so leave out `label`.")
        untested = isinstance(by.metric, ScoreMetric) and (not by.metric.influence or by.average == "micro")
        if self.max_drop is not None and untested:
            raise UsageError(
                f"{self.metric} has no test for noise, which `max_drop` needs. Use `min` or `max`."
            )
        return self


class Output(_Table):
    folder: str = "out"
    title: str | None = None
    rank_by: str | None = None
    miss_cost: float | None = None
    template: str | None = None

    @model_validator(mode="after")
    def _ranks_one_way(self) -> Self:
        if self.rank_by and self.miss_cost is not None:
            raise UsageError("`miss_cost` ranks by cost, so leave out `rank_by`.")
        if self.rank_by:
            measure(self.rank_by)
        if self.miss_cost is not None:
            cost_measure(self.miss_cost)
        return self


class Email(_Table):
    host: str = Field(min_length=1)
    port: int | None = Field(None, ge=1, le=65535)
    security: Security = "starttls"
    ca_file: str | None = None
    username: str | None = None
    password_env: str | None = None
    sender: str
    to: Several = Field(min_length=1)
    alerts_to: Several = []
    when: Literal["always", "change", "failure"] = "always"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        for address in (self.sender, *self.to, *self.alerts_to):
            parse_address(address)
        if bool(self.username) != bool(self.password_env):
            raise UsageError("`username` and `password_env` go together. Give both, or neither.")
        return self


class Job(_Table):
    version: int
    name: str = Field(min_length=1)
    input: Input
    period: Period | None = None
    gate: list[Gate] = []
    report: Output = Output()
    email: Email | None = None
    _path: Path

    @property
    def calendar(self) -> Calendar:
        return (
            Calendar(self.period.every, self.period.timezone, self.period.format)
            if self.period
            else Calendar()
        )

    @property
    def file(self) -> Path:
        return self._path

    @property
    def folder(self) -> Path:
        return self.resolve(self.report.folder)

    def resolve(self, path: str) -> Path:
        return self._path.parent / Path(path).expanduser()

    def output(self, period: date, suffix: str) -> Path:
        """Whatever the job is called, its files stay in the report folder."""
        stem = re.sub(r"[^\w-]+", "-", shorten(self.name, 60)).strip("-") or "report"
        return self.folder / f"{stem}-{self.calendar.name(period)}{suffix}"

    def server(self) -> Server:
        email = self.email
        assert email
        password = os.environ.get(email.password_env) if email.password_env else None
        if email.password_env and not password:
            # The value is not repeated, in case it is the password itself.
            raise UsageError(
                "The environment variable that `password_env` names is not set. Set it to the password."
            )
        ca_file = self.resolve(email.ca_file) if email.ca_file else None
        return Server(email.host, email.port, email.security, email.username or None, password, ca_file)


def read_job(path: Path) -> Job:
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
            "\n".join([f"{path} has a mistake:", *(f"  {k}: {v}" for k, v in mistakes.items())])
        ) from None
    job._path = path.absolute()
    return job


def _explain(mistake: Any) -> tuple[str, str]:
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
    plain["list_type"] = "write each gate under [[gate]]." if key == "gate" else "this must be a list."
    return key, plain.get(mistake["type"], mistake["msg"].removeprefix("Value error, "))
