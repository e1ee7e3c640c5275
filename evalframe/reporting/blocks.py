"""What templates draw: finished text and coordinates. A `color` is a place in the template's palette."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from evalframe.language.columns import Quantity, in_column

GREY = -1


@dataclass(frozen=True)
class Paragraph:
    """Running text, perhaps after a bold `lead`."""

    kind: ClassVar[str] = "paragraph"
    text: str
    lead: str = ""
    style: Literal["body", "note", "alert"] = "body"


@dataclass(frozen=True)
class Mark:
    """One shape of a strip. Its positions are percentages of the strip's width."""

    shape: Literal["track", "bar", "range", "dot", "ring", "rule", "grid", "text"]
    start: float
    width: float = 0
    text: str = ""
    anchor: str = "middle"

    @property
    def end(self) -> float:
        return round(self.start + self.width, 1)


@dataclass(frozen=True)
class Strip:
    """A chart one table row high. The row's own text labels it, so it reflows on a phone."""

    marks: Sequence[Mark]
    alt: str
    color: int = GREY


@dataclass(frozen=True)
class Cell:
    """A table's cell: text with a smaller line under it, or a strip."""

    text: str = ""
    sub: str = ""
    color: int | None = None
    strip: Strip | None = None
    strong: bool = False
    quantity: Quantity | None = None
    """Its table writes this as the text, and the interval under it."""
    is_interval: bool = False
    """Whether the text is the quantity's interval alone."""


@dataclass(frozen=True)
class Column:
    """A table's heading, and how the cells under it are aligned."""

    title: str = ""
    style: Literal["name", "number", "words", "strip"] = "number"
    axis: Strip | None = None
    color: int | None = None


@dataclass(frozen=True)
class Row:
    """A table's row."""

    cells: Sequence[Cell]
    style: Literal["plain", "strong", "muted", "total"] = "plain"


@dataclass(frozen=True)
class Table:
    """A table, which is a chart too if its cells hold strips."""

    kind: ClassVar[str] = "table"
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    note: str = ""
    name: str = ""
    """Its name among a report's figures, if it is a chart."""

    def __post_init__(self) -> None:
        lines = zip(*map(_written, zip(*(row.cells for row in self.rows), strict=True)), strict=True)
        rows = [replace(row, cells=line) for row, line in zip(self.rows, lines, strict=True)]
        object.__setattr__(self, "rows", rows)


def _written(column: Sequence[Cell]) -> list[Cell]:
    texts = iter(in_column([cell.quantity for cell in column if cell.quantity]))

    def written(cell: Cell) -> Cell:
        value, span = next(texts)
        text, sub = (span, cell.sub) if cell.is_interval else (value, span or cell.sub)
        return replace(cell, text=text, sub=sub, quantity=None)

    return [written(cell) if cell.quantity else cell for cell in column]


@dataclass(frozen=True)
class Shaded:
    """A cell of a confusion matrix, shaded by its share of its row."""

    text: str
    share: float
    right: bool

    @property
    def alpha(self) -> str:
        """Two hex digits to follow a colour, light enough for dark text."""
        return f"{round(8 + 140 * self.share):02x}"


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix, with a row for each true class."""

    kind: ClassVar[str] = "matrix"
    title: str
    color: int
    across: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Shaded]]]
    across_title: str
    down_title: str
    note: str = ""
    name: str = "matrix"


@dataclass(frozen=True)
class Path:
    """A line or a band of a plot, whose `points` are an SVG path."""

    points: str
    color: int
    style: Literal["line", "guide", "band", "pointer"] = "line"
    dash: int = 0


@dataclass(frozen=True)
class Text:
    """A label of a plot."""

    x: float
    y: float
    text: str
    anchor: str = "middle"
    color: int | None = None


@dataclass(frozen=True)
class Dot:
    """A point of a plot."""

    x: float
    y: float
    color: int
    failed: bool = False


@dataclass(frozen=True)
class Plot:
    """A line chart, laid out in its own coordinates."""

    kind: ClassVar[str] = "plot"
    title: str
    alt: str
    width: int
    height: int
    grid: str
    paths: Sequence[Path]
    dots: Sequence[Dot]
    texts: Sequence[Text]
    note: str
    name: str


@dataclass(frozen=True)
class SideBySide:
    """Two charts, beside each other where there is room."""

    kind: ClassVar[str] = "pair"
    blocks: Sequence[Plot | Matrix]


Block = Paragraph | Table | Matrix | Plot | SideBySide


@dataclass(frozen=True)
class Section:
    """One part of a report after page 1. Its heading states its conclusion."""

    topic: str
    heading: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Banner:
    """A scheduled run's outcome, above the verdict."""

    word: str
    lines: Sequence[str]
    alarming: bool
    headline: str = ""
    """What an email leads with: the same as its subject."""
    gates: Table | None = None
    """The job's gates, if one failed. The report then speaks of them, and gives no advice of its own."""


@dataclass(frozen=True)
class Front:
    """Page 1 of a report."""

    headline: str
    scope: str
    points: Sequence[Paragraph]
    chart: Table
    table: Table
    hints: Sequence[Paragraph]
    next_step: Paragraph


def paired(blocks: Sequence[Plot | Matrix]) -> list[Block]:
    """Put charts side by side, two at a time."""
    return [SideBySide(blocks[at : at + 2]) for at in range(0, len(blocks), 2)]
