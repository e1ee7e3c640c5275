"""The size of type at which page 1 fits on one sheet, estimated so that a PDF needs only one layout."""

import math

from evalframe.language.shortening import width_of
from evalframe.reporting.blocks import Banner, Front, Row

_LETTERS, _ROWS, _PARAGRAPHS, _HEADINGS = 5660, 49, 29, 0.23
"""At 1 em, a sheet holds so many of the first three, and the headings take this share of it. They are a least
squares fit to the gallery in both languages, whose pages are at most 12% taller.
"""
_FILLED = 0.85
_SMALLEST, _LARGEST = 0.6, 1.07
_WIDEST_CELL = 34


def front_size(front: Front, banner: Banner | None) -> float:
    """The size in em. Running text grows with its square, and all else in proportion."""
    paragraphs = [each.text for each in (*front.points, *front.hints, front.next_step)]
    paragraphs += [banner.word, *banner.lines] if banner else []
    rest = (front.scope, 3 * front.headline, front.chart.title, front.chart.note, front.table.note)
    square = sum(map(width_of, (*paragraphs, *rest))) / _LETTERS
    rows = sum(map(_lines, (*front.chart.rows, *front.table.rows)))
    linear = rows / _ROWS + len(paragraphs) / _PARAGRAPHS + _HEADINGS
    size = (math.sqrt(linear**2 + 4 * square * _FILLED) - linear) / (2 * square)
    return round(min(max(size, _SMALLEST), _LARGEST), 2)


def _lines(row: Row) -> int:
    return 1 + (max(width_of(cell.text + cell.sub) for cell in row.cells) > _WIDEST_CELL)
