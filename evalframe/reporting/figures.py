"""A report's charts, each laid out as an SVG document of its own."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from evalframe.language.shortening import width_of
from evalframe.reporting import html
from evalframe.reporting.blocks import Block, Cell, Matrix, Plot, SideBySide, Strip, Table

_LETTER, _LINE, _GAP, _MARGIN = 6.6, 16, 14, 12
_STRIP_WIDTH, _PLOT_SCALE = 170, 1.4


@dataclass
class _Sheet:
    """Marks and their places. `height` is where the next ones go."""

    width: float
    height: float = _MARGIN
    texts: list[tuple[float, float, str, str, str]] = field(default_factory=list)
    strips: list[tuple[float, float, Strip]] = field(default_factory=list)
    boxes: list[tuple[float, float, float, float, int, float]] = field(default_factory=list)
    plots: list[tuple[float, float, Plot]] = field(default_factory=list)

    def write(self, x: float, text: str, style: str = "", anchor: str = "start", down: float = 0) -> None:
        if text:
            self.texts.append((round(x, 1), self.height + down + 12, text, style, anchor))

    def wrap(self, text: str, style: str) -> None:
        letters = int(self.width / _LETTER * len(text) / (width_of(text) or 1))
        for line in textwrap.wrap(text, max(letters, 1)):
            self.write(0, line, style)
            self.height += _LINE
        self.height += 6


def figures(blocks: Iterable[Block]) -> dict[str, str]:
    """Draw each block that has a name, by that name. A second of one name ends in _2."""
    found, seen = {}, Counter[str]()
    for block in _named(blocks):
        seen[block.name] += 1
        sheet = (
            _plot(block)
            if isinstance(block, Plot)
            else _matrix(block)
            if isinstance(block, Matrix)
            else _table(block)
        )
        sheet.height += 8
        sheet.wrap(block.note, "quiet")
        name = block.name if seen[block.name] == 1 else f"{block.name}_{seen[block.name]}"
        sizes = {"margin": _MARGIN, "strip_width": _STRIP_WIDTH}
        found[name] = html.render("figure.svg.j2", title=block.title, sheet=sheet, **sizes)
    return found


def _named(blocks: Iterable[Block]) -> Iterator[Table | Matrix | Plot]:
    for block in blocks:
        if isinstance(block, SideBySide):
            yield from _named(block.blocks)
        elif isinstance(block, Table | Matrix | Plot) and block.name:
            yield block


def _titled(title: str, width: float) -> _Sheet:
    sheet = _Sheet(round(max(width, 320)))
    sheet.wrap(title, "strong")
    return sheet


def _room(texts: Iterable[str]) -> float:
    return max(map(width_of, texts), default=0) * _LETTER


def _plot(plot: Plot) -> _Sheet:
    sheet, height = _titled(plot.title, plot.width * _PLOT_SCALE), round(plot.height * _PLOT_SCALE)
    sheet.plots.append((sheet.height, height, plot))
    sheet.height += height
    return sheet


def _table(table: Table) -> _Sheet:
    head = [Cell(each.title, strip=each.axis) for each in table.columns]
    lines = [
        (head, "quiet"),
        *((row.cells, {"muted": "quiet", "plain": ""}.get(row.style, "strong")) for row in table.rows),
    ]
    widths = [
        _STRIP_WIDTH
        if column.style == "strip"
        else _room(text for cells, _ in lines for text in (cells[at].text, cells[at].sub))
        for at, column in enumerate(table.columns)
    ]
    starts = list(accumulate((width + _GAP for width in widths), initial=0.0))
    sheet = _titled(table.title, starts[-1] - _GAP)
    for cells, style in lines:
        for cell, column, start, width in zip(cells, table.columns, starts, widths, strict=False):
            x, anchor = (start + width, "end") if column.style == "number" else (start, "start")
            sheet.write(x, cell.text, style, anchor)
            sheet.write(x, cell.sub, "quiet", anchor, _LINE - 2)
            if cell.strip:
                sheet.strips.append((round(start, 1), sheet.height + _LINE * bool(cell.text), cell.strip))
        is_tall = any(cell.sub or (cell.text and cell.strip) for cell in cells)
        sheet.height += _LINE * (1 + is_tall) + 6
    return sheet


def _matrix(matrix: Matrix) -> _Sheet:
    left = _room([matrix.down_title, *(name for name, _ in matrix.rows)]) + _GAP
    step = max(_room([*matrix.across, *(cell.text for _, cells in matrix.rows for cell in cells)]) + _GAP, 48)
    sheet = _titled(matrix.title, left + step * len(matrix.across))
    sheet.write(left + step * len(matrix.across) / 2, matrix.across_title, "strong", "middle")
    sheet.height += _LINE
    sheet.write(left - _GAP, matrix.down_title, "strong", "end")
    for at, name in enumerate(matrix.across):
        sheet.write(left + step * (at + 0.5), name, "quiet", "middle")
    sheet.height += _LINE + 4
    for name, cells in matrix.rows:
        sheet.write(left - _GAP, name, "quiet", "end", _LINE / 2)
        for at, cell in enumerate(cells):
            box = round(left + step * at, 1), sheet.height, round(step - 1, 1), 2 * _LINE - 1
            sheet.boxes.append((*box, matrix.color, round(int(cell.alpha, 16) / 255, 3)))
            sheet.write(
                left + step * (at + 0.5), cell.text, "strong" if cell.right else "", "middle", _LINE / 2
            )
        sheet.height += 2 * _LINE
    return sheet
