"""Compose what a run says about a period: the subject line, the banner and the report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from evalframe.decisions.focus import focus_of
from evalframe.decisions.leaderboard import Leaderboard, rank_models
from evalframe.decisions.profile import profiles
from evalframe.jobs import trend
from evalframe.jobs.delivery import Content
from evalframe.jobs.gates import code_of
from evalframe.jobs.history import History
from evalframe.jobs.mail import email_of
from evalframe.jobs.outcome import GateResult, PeriodOutcome
from evalframe.language import formatted, say
from evalframe.language.shortening import shorten, telling_apart
from evalframe.reporting import html, text
from evalframe.reporting.blocks import Banner
from evalframe.reporting.report import Report
from evalframe.reporting.subject import left_out
from evalframe.tasks.tally import Tally

_MOST_LINES = 3
_LINE_WIDTH = 400
_KEY_WIDTH = 120


@dataclass(frozen=True)
class Notice:
    """A notice is everything that a run says about one period."""

    subject: str
    title: str
    banner: Banner
    report: Report | None = None
    """It is None when the period has no usable data."""
    filename: str = ""
    """The name of the report's PDF."""
    gate_lines: Sequence[str] = ()
    facts: dict[str, Any] = field(default_factory=dict)
    """The job, the period, its status, its warnings and its gates, for a program to read."""

    def email(self) -> Content:
        """Build the notice's email."""
        if self.report:
            return email_of(self.report, self.subject, self.filename)
        page = html.render("email.html.j2", title=self.title, banner=self.banner, front=None)
        return Content(self.subject, f"{self.title}\n\n{text.banner_text(self.banner)}\n", page)


def notice(history: History, start: date, corrects: str | None, remarks: list[str]) -> Notice:
    """Compose a period's notice. `corrects` is the status that an earlier message gave it, if another."""
    job, outcome, before = history.job, history.outcomes[start], history.previous(start)
    period, tally = job.calendar.name(start), None if outcome.lacks_data else history.tally(start)
    # Gates judge the predictions as logged, so the report of a failure counts no others.
    criteria = replace(job.report.criteria, tune=False) if outcome.failures else job.report.criteria
    leaderboard = rank_models(tally, criteria) if tally else None
    was_bad = before is not None and before.status != "passed"
    recovered = outcome.status == "passed" and was_bad and outcome.is_whole and not outcome.is_unproven
    passed = {job.calendar.name(at) for at, each in history.outcomes.items() if each.status == "passed"}
    missed = [each for each in outcome.missed if each not in passed]
    with telling_apart(check.model for check in outcome.checks):
        lines = [say("job.corrects", status=say(f"job.word.{corrects}"))] if corrects else []
        lines += [say("job.recovered")] if recovered else []
        lines += _lines(outcome, missed, remarks)
        gate_lines = trend.gate_lines(outcome.checks)
        gates = (
            trend.gates_table(outcome.checks, leaderboard.order) if leaderboard and outcome.failures else None
        )
        key = _subject_summary(history, outcome, leaderboard)

    word = say(f"job.word.{outcome.subject_status}")
    title = say("job.title", name=shorten(job.report.title or job.name, 120), period=period)
    flags = {
        "correction": corrects,
        "recovered": recovered,
        "missed": missed and outcome.status == "passed",
    }
    tags = [say(f"job.tag.{tag}", periods=missed) for tag, holds in flags.items() if holds]
    subject = say("job.subject", word=word, name=job.name, period=period, key=say("list").join([*tags, key]))
    banner = Banner(word, lines, outcome.subject_status != "passed", formatted(key, "Text"), gates)
    facts: dict[str, Any] = {
        "job": job.name,
        "period": period,
        "status": outcome.status,
        "warnings": [*outcome.warnings.values()],
    }
    facts["gates"] = [check.to_dict() for check in sorted(outcome.checks, key=lambda check: not check.failed)]
    options, report = job.report, None
    if leaderboard:
        report = Report(
            leaderboard,
            title=title,
            template=job.resolve(options.template) if options.template else None,
            banner=banner,
            history=trend.section(history, start, leaderboard.order),
            locale=options.locale,
        )
    return Notice(subject, title, banner, report, job.output(start, ".pdf").name, gate_lines, facts)


def _lines(outcome: PeriodOutcome, missed: list[str], remarks: list[str]) -> list[str]:
    lines = _first_lines([problem.split("\n")[0] for problem in outcome.problems])
    lines += _first_lines([_sentence(check) for check in outcome.checks if check.failed])
    lines += _first_lines(list(outcome.warnings.values()))
    if outcome.remains:
        lines.append(say("job.remains"))
    if outcome.status == "passed" and (outcome.checks or not outcome.warnings):
        lines.append(say("job.passed" if outcome.checks else "job.no_gates"))
    warned = [each for each in outcome.missed if each not in missed]
    lines += [
        say(key, periods=own) for key, own in (("job.unseen", missed), ("job.unseen.warned", warned)) if own
    ]
    lines += _first_lines([_sentence(check) for check in outcome.checks if check.result == "within_noise"])
    return lines + _first_lines(outcome.notes) + remarks


def delivery_alert(history: History, period: str, problems: list[str]) -> Notice:
    """Compose the notice that tells `alerts_to` that a recipient refused an email."""
    word, name = say("job.word.undelivered"), history.job.name
    subject = say("job.subject", word=word, name=name, period=period, key=say("job.undelivered"))
    return Notice(
        subject,
        say("job.title", name=shorten(name), period=period),
        Banner(word, problems, True, formatted(say("job.undelivered"), "Text")),
    )


def _first_lines(lines: list[str]) -> list[str]:
    shown = [shorten(line, _LINE_WIDTH) for line in lines[:_MOST_LINES]]
    return [*shown, left_out(len(lines), len(shown), "findings")] if len(lines) > len(shown) else shown


def _sentence(check: GateResult) -> str:
    limits = {"below_min": check.min, "above_max": check.max, "changed": check.max_change}
    words: dict[str, object] = {
        "metric": trend.describe(check),
        "model": check.model,
        "value": check.value,
        "baseline": check.baseline,
    }
    if check.metric == "n":
        words |= {"value": round(check.value), "baseline": check.baseline and round(check.baseline)}
    return say(f"job.check.{check.result}", limit=limits.get(check.result, check.max_drop), **words)


def _subject_summary(history: History, outcome: PeriodOutcome, leaderboard: Leaderboard | None) -> str:
    """Return the few words that a subject has room for: the worst news, or how the model did."""
    failed, tally = (
        [check for check in outcome.checks if check.failed],
        leaderboard.logged if leaderboard else None,
    )
    if not failed and (outcome.lacks_data or tally is None):
        return shorten(_first_sentence([*outcome.problems, *outcome.warnings.values()][0]), _KEY_WIDTH)
    check = next(iter(failed or (each for each in outcome.checks if not each.period)), None)
    if check and check.failed and (tally is None or check.slice or check.metric in ("n", "predicted_share")):
        model, counts = check.model, [_value(check)]
    else:
        assert leaderboard
        model = check.model if check else leaderboard.leader
        counts = _counts(leaderboard.logged, model, check)
    models = {each.model for each in outcome.checks} | set(tally.models if tally else ())
    key = say("list").join(counts)
    is_clear = len(models) == 1 or {str(gate.model) for gate in history.job.gate} == {model}
    kinds = [] if failed else [kind for kind in outcome.warning_kinds if kind != "no_baseline"]
    keys = [
        *(say(f"job.key.{kind}") for kind in kinds[:1]),
        key if is_clear else say("job.key.model", model=model, key=key),
    ]
    return shorten(say("list").join(keys), _KEY_WIDTH)


def _first_sentence(text: str) -> str:
    return text.split("\n")[0].split(". ")[0].rstrip(".")


def _value(check: GateResult) -> str:
    form = ".rows" if check.metric == "n" else ""
    was = "" if check.baseline is None else say(f"job.key.was{form}", value=check.baseline)
    return say(f"job.key.value{form}", metric=trend.describe(check), value=check.value) + was


def _counts(tally: Tally, model: str, check: GateResult | None) -> list[str]:
    profile = profiles(tally)[model]
    focus = focus_of(tally, profile)
    if check and check.label is not None and (code := code_of(tally, check.label)) is not None:
        counts = [say("job.key.caught", caught=profile.of(code).tp, cases=profile.of(code).support)]
    elif focus.kind == "worst":
        counts = [say("job.key.right", right=profile.correct, cases=profile.total)]
    else:
        counts = [say("job.key.caught", **focus.catch(profile).words)]
    if model in tally.unpredicted or tally.unlabelled is not None:
        counts = [say("job.key.cases", cases=profile.rows)]
    elif profile.n < profile.rows:
        counts = [say("job.key.estimated", counts=counts[0])]
    if check and check.failed:
        if check.metric != "recall" or tally.unlabelled is not None:
            counts.insert(0, _value(check))
        elif check.baseline is not None:
            cases = profile.of(code_of(tally, check.label) or 0).support
            counts[0] += say("job.key.was.rows", value=round(check.baseline * cases))
    return counts
