"""One chart of a report, as callers get it."""

from pathlib import Path

from evalframe.errors import UsageError, argument, nearest
from evalframe.reporting.report import Report
from evalframe.sources import outputs
from evalframe.utils.atomic import PathLike


class Figure:
    """A figure is one chart of the report, which shows itself in a notebook. See `Evaluation.plot`."""

    def __init__(self, name: str, svg: str) -> None:
        self._name, self._svg = name, svg

    def to_svg(self) -> str:
        """Return the chart as a stand-alone SVG document."""
        return self._svg

    def save(self, path: PathLike) -> None:
        """Write the chart as an .svg file, whole or not at all."""
        target = outputs.destination(path)
        if Path(target).suffix.lower() != ".svg":
            raise UsageError(f"A chart is saved as SVG. End the name of {path} with .svg.")
        outputs.write(target, self._svg.encode())

    def __repr__(self) -> str:
        return f"Figure({self._name!r})"

    def _repr_svg_(self) -> str:
        return self._svg


def figure_of(report: Report, name: str) -> Figure:
    """Pick a chart of a report by its name."""
    if name not in (figures := report.figures()):
        raise UsageError(
            f"This log has no chart {name!r}.{nearest(str(name), figures)} It has {', '.join(figures)}. "
            f"Curves need a {argument('score')} of two classes, and time needs {argument('time')}."
        )
    return Figure(name, figures[name])
