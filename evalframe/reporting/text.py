"""Page 1 as plain text."""

from evalframe.language.shortening import width_of
from evalframe.reporting.blocks import Banner, Front, Table


def banner_text(banner: Banner) -> str:
    return "\n".join([f"{banner.word}: {banner.headline}" if banner.headline else banner.word, *banner.lines])


def front_text(title: str, front: Front, banner: Banner | None) -> str:
    points = [f"{point.lead}: {point.text}" for point in front.points]
    opening = [title, *([banner_text(banner)] if banner else []), front.headline, front.scope]
    return "\n\n".join([*opening, *points, _table(front.table), front.table.note]) + "\n"


def _table(table: Table) -> str:
    rows = [[column.title for column in table.columns]]
    rows += [
        [f"{cell.text} ({cell.sub})" if cell.sub else cell.text for cell in row.cells] for row in table.rows
    ]
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *numbers in rows:
        padded = [
            " " * (width - width_of(text)) + text for text, width in zip(numbers, widths[1:], strict=True)
        ]
        lines.append("  ".join([name + " " * (widths[0] - width_of(name)), *padded]))
    return "\n".join(lines)
