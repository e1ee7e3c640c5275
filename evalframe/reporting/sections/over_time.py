"""A metric period by period, as a line with its confidence band."""

from datetime import date
from typing import Any

from evalframe.language import formatted, say
from evalframe.reporting.blocks import Paragraph, Plot, Section
from evalframe.reporting.plots import WIDE, Canvas, Line, band
from evalframe.reporting.scales import Scale
from evalframe.reporting.subject import Subject, left_out, sentences
from evalframe.stats.evidence import evidence_of

_MOST_POINTS, _MOST_DOTS, _MOST_MODELS = 120, 40, 3


def section(subject: Subject) -> Section | None:
    """Show the ranking metric over the log's periods, if it has several."""
    tally, every = subject.tally, subject.tally.settings.every
    if not every or (periods := tally.cells["period"].n_unique()) < 2:
        return None
    words = {"metric": subject.leaderboard.measure.title, "model": subject.leader.model}
    trends = subject.found("trend")
    form = "rises" if trends and trends[0].evidence["after"] > trends[0].evidence["before"] else "falls"
    if trends:
        heading = say(f"time.heading.{form}", **words | {"model": trends[0].model})
    else:
        heading = say("time.heading", **words)
    text = sentences(
        say(f"time.text.{every}", n=periods),
        *(each.message for each in trends[:_MOST_MODELS]),
        say("time.runs"),
    )
    return Section(say("time.topic"), heading, [Paragraph(text), plot(subject, "period", "time")])


def plot(subject: Subject, key: str, name: str) -> Plot:
    """Plot the leading models' ranking metric by a key of dates. Past a limit, a point pools several."""
    by, models = subject.leaderboard.measure, subject.order[:_MOST_MODELS]
    whole = subject.leaderboard.tally.only(models)
    tally = whole.in_runs(key, _MOST_POINTS)
    starts: list[Any] = tally.cells[key].drop_nulls().unique().sort().to_list()
    found = evidence_of(tally).intervals([by], [key])
    series = {model: [found.get(((model, start), by.name)) for start in starts] for model in models}
    bounds = [each.bounds if each else (None, None) for each in series[models[0]]]
    values = {model: [each.value if each else None for each in own] for model, own in series.items()}

    last = len(starts) - 1
    ticks = sorted({round(last * step / 4) for step in range(5)})
    x = Scale(-0.5, last + 0.5, ticks, lambda at: formatted(starts[int(at)], "period"))
    y = Scale.around([each for own in (*bounds, *values.values()) for each in own], steps=4)
    canvas = Canvas(x, y, "", formatted(by.title, "Text"), WIDE, 230)
    for at, (model, own) in enumerate(values.items()):
        points = [None if value is None else (place, value) for place, value in enumerate(own)]
        label = formatted(model, "name") if len(models) > 1 else ""
        canvas.lines.append(Line(points, subject.color(model), label, dash=at))
        for place, point in enumerate(points):
            is_alone = not any(points[max(place - 1, 0) : place] + points[place + 1 : place + 2])
            if point and (is_alone or len(points) <= _MOST_DOTS):
                canvas.dot(point, subject.color(model))
    canvas.lines.append(Line(band(bounds), subject.color(models[0]), style="band"))
    known = [value for value in values[models[0]] if value is not None] or values[models[0]]
    title = say("time.plot", metric=by.title)
    note = sentences(
        say("time.plot.note", model=models[0]),
        say("time.plot.pooled") if tally is not whole else "",
        say("time.plot.moved") if subject.leaderboard.moved.keys() & set(models) else "",
        left_out(len(subject.order), len(models), "models"),
    )
    alt = say("time.plot.alt", title=title, model=models[0], first=known[0], last=known[-1])
    return canvas.plot(name, title, alt, note)


def are_dates(values: list[Any]) -> bool:
    """Whether the values of a slice are all dates or times, or their ISO text."""
    try:
        return all(isinstance(each, date) or date.fromisoformat(each[:10]) for each in values)
    except (TypeError, ValueError):
        return False
