"""Decide a period's outcome: [OK] only if every gate was judged, on whole and fresh data, and held."""

from collections.abc import Sequence
from dataclasses import replace

from evalframe.decisions import findings
from evalframe.errors import InputError
from evalframe.jobs import completeness, freshness, gates, omissions, outages
from evalframe.jobs.config import Gate
from evalframe.jobs.outcome import GateResult, PeriodOutcome, Warnings
from evalframe.jobs.past import Past
from evalframe.jobs.period import JudgedPeriod, PeriodData
from evalframe.language import say
from evalframe.tasks.tally import Tally

_REQUIREMENTS = (
    freshness.own_dates,
    freshness.new_rows,
    outages.all_times,
    omissions.none_skipped,
    omissions.few_dropped,
    completeness.all_rows,
    completeness.no_surplus,
)
"""What a period's data must show, causes first. Each yields a warning if it is not shown."""
_MAY_LAST = {"time", "volume", "source", "slice", "class", "truth"}
"""These kinds of warning come from a comparison with what is usual, which a new `baseline` starts afresh."""


def judge(now: JudgedPeriod, tally: Tally, own_gates: Sequence[Gate], past: Past) -> PeriodOutcome:
    """Check a period's gates on its `tally`, and its data against every requirement."""
    outcome, data = now.outcome, now.data
    problems, judged = [], []
    for gate in own_gates:
        try:
            judged.append(_checked(gate, tally, data, past))
        except InputError as error:
            problems.append(str(error))
    checks = [check for each in judged for check in each.checks]
    allowed = dict.fromkeys(say(each.phrase) for each in findings.doubts(tally))
    outcome = replace(outcome, checks=checks, notes=[*outcome.notes, *allowed], rows=data.rows)
    if problems:
        return replace(outcome, status="bad_data", problems=list(dict.fromkeys(problems)))

    warnings = outcome.warnings | {
        key: text for requirement in _REQUIREMENTS for key, text in requirement(data, past)
    }
    has_failed, notes = any(check.failed for check in checks), [*outcome.notes, *_notes(judged, checks)]
    if not has_failed and _MAY_LAST.intersection(key.split()[0] for key in warnings):
        notes.insert(0, say("job.lasting", day=past.first_unusual.isoformat()))
    unproven = dict(_failures_unjudged(tally, judged, past))
    return replace(
        outcome,
        status="failed" if has_failed else "passed",
        notes=[each for each in notes if each not in warnings.values()],
        warnings=unproven | warnings | dict(_gates_unjudged(judged, checks)),
        is_unproven=bool(unproven),
    )


def _checked(gate: Gate, tally: Tally, now: PeriodData, past: Past) -> gates.GateResults:
    """Check a gate against each choice of earlier periods, until it passes against one."""
    latest = now.job.calendar.after(now.intake.target, now.job.lag * now.intake.has_truth)
    first, *others = past.of_gate(gate, latest)
    if not (found := gates.check(gate, tally, first)).has_failed:
        return found
    tried = (gates.check(gate, tally, each) for each in others)
    return next((each for each in tried if not each.has_failed and each.slices >= found.slices), found)


def _failures_unjudged(tally: Tally, judged: Sequence[gates.GateResults], past: Past) -> Warnings:
    """Warn of each model or slice that failed in the last period, and was not judged in this one."""
    seen = {(model, "") for model in tally.models}.union(*(each.slices for each in judged))
    for check in past.since_baseline[-1].outcome.checks if past.since_baseline else ():
        if check.failed and (check.model, check.slice_name) not in seen:
            if check.model not in tally.models:
                yield f"absent {check.model}", say("job.absent.failing", model=check.model)
            else:
                sentence = say("job.absent.failing.slice", model=check.model, slice=check.slice_name)
                yield f"absent {check.model} {check.slice_name}", sentence


def _gates_unjudged(judged: Sequence[gates.GateResults], checks: Sequence[GateResult]) -> Warnings:
    """Warn of the slices that a gate could not judge, and of a limit on change that has no baseline."""
    for each in judged:
        yield from each.warnings.items()
    lacking = [
        each for each in checks if each.baseline is None and (each.max_drop, each.max_change) != (None, None)
    ]
    if lacking:
        limits = list(
            dict.fromkeys("max_change" if each.max_drop is None else "max_drop" for each in lacking)
        )
        models = list(dict.fromkeys(each.model for each in lacking))
        is_of_some = len(models) < len({each.model for each in checks})
        whose = say("job.no_baseline.models", models=models) if is_of_some else ""
        yield "no_baseline", say("job.no_baseline", limits=limits, whose=whose)


def _notes(judged: Sequence[gates.GateResults], checks: Sequence[GateResult]) -> list[str]:
    renamed = {check.model: check.baseline_model for check in checks if check.baseline_model}
    counts = {
        "job.new_slices": sum(each.new for each in judged),
        "job.too_small": sum(each.too_small for each in judged),
    }
    return [
        *(say("job.renamed", model=model, old=old) for model, old in renamed.items()),
        *(say(key, n=n) for key, n in counts.items() if n),
    ]
