"""What a run says about a period: the subject line, the banner and the report."""

from dataclasses import dataclass
from datetime import date

from evalframe.findings.profile import profiles
from evalframe.findings.standings import standings
from evalframe.jobs import trend
from evalframe.jobs.gates import code_of
from evalframe.jobs.history import History
from evalframe.jobs.mail import Letter
from evalframe.jobs.outcome import Check, Outcome
from evalframe.language import say
from evalframe.language.shortening import shorten
from evalframe.reporting import html, text
from evalframe.reporting.blocks import Banner
from evalframe.reporting.focus import focus_of
from evalframe.reporting.report import Report
from evalframe.reporting.subject import left_out

_MOST_LINES = 3
_LINE_WIDTH = 400


@dataclass(frozen=True)
class Notice:
    subject: str
    title: str
    banner: Banner
    report: Report | None = None
    """None when the period lacks data."""

    def letter(self, filename: str) -> Letter:
        if self.report:
            return Letter.of(self.report, self.subject, filename)
        page = html.render("email.html.j2", title=self.title, banner=self.banner, front=None)
        return Letter(self.subject, f"{self.title}\n\n{text.banner_text(self.banner)}\n", page)


def notice(history: History, start: date, corrects: str | None, remarks: list[str]) -> Notice:
    """`corrects` is the status that an earlier email gave for the period."""
    job, outcome, before = history.job, history.outcomes[start], history.previous(start)
    period = job.calendar.name(start)
    recovered = outcome.status == "passed" and before is not None and before.status != "passed"
    failed = [check for check in outcome.checks if check.failed]
    lines = [say("job.corrects", status=say(f"job.word.{corrects}"))] if corrects else []
    if recovered:
        lines.append(say("job.recovered"))
    # Only a problem's first line is sent: the rest lists values from the log's rows.
    lines += _few([problem.split("\n")[0].removesuffix(" Its columns are:") for problem in outcome.problems])
    lines += _few([_sentence(check) for check in failed])
    if outcome.status == "passed":
        lines.append(say("job.passed" if outcome.checks else "job.no_gates"))
    lines += _few([_sentence(check) for check in outcome.checks if check.result == "within_noise"])
    if any(check.max_drop is not None and check.baseline is None for check in outcome.checks):
        lines.append(say("job.no_baseline"))
    lines += _few([*_absences(outcome, before), *outcome.notes, *_staleness(history, start), *remarks])

    word = say(f"job.word.{outcome.status}")
    title = say("job.title", name=shorten(job.report.title or job.name, 120), period=period)
    banner = Banner(word, lines, alarming=outcome.status != "passed")
    key = (
        lines[bool(corrects)].split(". ")[0].rstrip(".")
        if outcome.lacks_data
        else _key_count(history, start, failed)
    )
    tags = [
        say(f"job.tag.{tag}") for tag, holds in (("correction", corrects), ("recovered", recovered)) if holds
    ]
    subject = say(
        "job.subject",
        word=word,
        name=job.name,
        period=period,
        key=say("list").join([*tags, shorten(key, 120)]),
    )
    if outcome.lacks_data:
        return Notice(subject, title, banner)
    options = job.report
    report = Report(
        history.tallies[start],
        options.criteria,
        title=title,
        template=job.resolve(options.template) if options.template else None,
        banner=banner,
        history=trend.section(history, start),
    )
    return Notice(subject, title, banner, report)


def trouble(history: History, period: str, problems: list[str]) -> Notice:
    word, name = say("job.word.undelivered"), history.job.name
    subject = say("job.subject", word=word, name=name, period=period, key=say("job.undelivered"))
    return Notice(
        subject, say("job.title", name=shorten(name), period=period), Banner(word, problems, alarming=True)
    )


def _few(lines: list[str]) -> list[str]:
    shown = [shorten(line, _LINE_WIDTH) for line in lines[:_MOST_LINES]]
    return [*shown, left_out(len(lines), len(shown), "findings")] if len(lines) > len(shown) else shown


def _sentence(check: Check) -> str:
    limit = {"below_min": check.min, "above_max": check.max}.get(check.result, check.max_drop)
    words = {
        "metric": trend.describe(check),
        "model": check.model,
        "value": check.value,
        "baseline": check.baseline,
    }
    return say(f"job.check.{check.result}", limit=limit, **words)


def _absences(outcome: Outcome, before: Outcome | None) -> list[str]:
    """A gate that names no model cannot know whether one was retired or has stopped logging."""
    now, then = ({check.model for check in each.checks} if each else set() for each in (outcome, before))
    return [say("job.absent", model=model) for model in sorted(then - now) if not outcome.lacks_data]


def _staleness(history: History, start: date) -> list[str]:
    """Yesterday's file under today's name looks healthy, and is not news."""
    files = history.outcomes[start].files
    copied = [
        each
        for each, outcome in history.outcomes.items()
        if each < start and files and outcome.files == files
    ]
    if not copied or (history.job.period and not history.intake.is_dated_by_path(start)):
        return []
    return [say("job.unchanged", period=history.job.calendar.name(max(copied)))]


def _key_count(history: History, start: date, failed: list[Check]) -> str:
    job, tally = history.job, history.tallies[start]
    check = next(iter(failed or history.outcomes[start].checks), None)
    model = check.model if check else standings(tally, job.report.criteria).leader
    profile = profiles(tally)[model]
    focus = focus_of(tally, profile)
    if check and check.label is not None and (code := code_of(tally, check.label)) is not None:
        counts = [say("job.key.caught", caught=profile.of(code).tp, cases=profile.of(code).support)]
    elif focus.kind == "worst":
        counts = [say("job.key.right", right=profile.correct, cases=profile.total)]
    else:
        counts = [say("job.key.caught", **focus.catch(profile).words)]
    if model in tally.unpredicted:
        counts = [say("job.key.cases", cases=profile.n)]
    if check and check.failed:
        was = "" if check.baseline is None else say("job.key.was", value=check.baseline)
        if check.metric != "recall":
            counts.insert(0, say("job.key.value", metric=trend.describe(check), value=check.value) + was)
        elif check.baseline is not None:
            cases = profile.of(code_of(tally, check.label) or 0).support
            counts[0] += say("job.key.was_count", count=round(check.baseline * cases))
    is_clear = len(tally.models) == 1 or {str(gate.model) for gate in job.gate} == {model}
    key = say("list").join(counts)
    return key if is_clear else say("job.key.model", model=model, key=key)
