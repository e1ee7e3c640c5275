"""What templates draw: finished text and coordinates. A `color` is a place in the template's palette."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

GREY = -1


@dataclass(frozen=True)
class Paragraph:
    kind: ClassVar[str] = "paragraph"
    text: str
    lead: str = ""
    style: Literal["body", "note", "alert"] = "body"


@dataclass(frozen=True)
class Mark:
    """Positions are percentages of a strip's width."""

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
    text: str = ""
    sub: str = ""
    color: int | None = None
    strip: Strip | None = None
    strong: bool = False


@dataclass(frozen=True)
class Column:
    title: str = ""
    style: Literal["name", "number", "words", "strip"] = "number"
    axis: Strip | None = None
    color: int | None = None


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]
    style: Literal["plain", "strong", "muted", "total"] = "plain"


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    note: str = ""
    name: str = ""
    """Among a report's figures, if it is a chart."""


@dataclass(frozen=True)
class Shaded:
    text: str
    share: float
    """Of its row."""
    right: bool

    @property
    def alpha(self) -> str:
        """Two hex digits to follow a colour, light enough for dark text."""
        return f"{round(8 + 140 * self.share):02x}"


@dataclass(frozen=True)
class Matrix:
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
    """`points` is an SVG path."""

    points: str
    color: int
    style: Literal["line", "guide", "band", "pointer"] = "line"
    dash: int = 0


@dataclass(frozen=True)
class Text:
    x: float
    y: float
    text: str
    anchor: str = "middle"
    color: int | None = None


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    color: int
    failed: bool = False


@dataclass(frozen=True)
class Plot:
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
    """Side by side where there is room."""

    kind: ClassVar[str] = "pair"
    blocks: Sequence[Plot | Matrix]


Block = Paragraph | Table | Matrix | Plot | SideBySide


@dataclass(frozen=True)
class Section:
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


@dataclass(frozen=True)
class Front:
    headline: str
    scope: str
    points: Sequence[Paragraph]
    chart: Table
    table: Table
    hints: Sequence[Paragraph]
    next_step: Paragraph


def paired(blocks: Sequence[Plot | Matrix]) -> list[Block]:
    return [SideBySide(blocks[at : at + 2]) for at in range(0, len(blocks), 2)]
