"""Blocks as plain text."""

from collections.abc import Iterable

from evalframe.language.shortening import width_of
from evalframe.reporting.blocks import Banner, Front, Paragraph, Table


def banner_text(banner: Banner) -> str:
    """Write a job's banner."""
    return "\n".join([f"{banner.word}: {banner.headline}" if banner.headline else banner.word, *banner.lines])


def front_text(title: str, front: Front, banner: Banner | None) -> str:
    """Write page 1, without its chart."""
    opening = [*([banner_text(banner)] if banner else []), front.headline, front.scope]
    return document(title, [*map(Paragraph, opening), *front.points, front.table, front.next_step])


def document(heading: str, blocks: Iterable[Paragraph | Table]) -> str:
    """Write a heading and some blocks."""
    parts = [heading]
    for block in blocks:
        if isinstance(block, Table):
            parts += [block.title, _table(block), block.note]
        else:
            parts.append(f"{block.lead}: {block.text}" if block.lead else block.text)
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(table: Table) -> str:
    rows = [[column.title for column in table.columns]]
    rows += [
        [f"{cell.text} ({cell.sub})" if cell.sub else cell.text for cell in row.cells] for row in table.rows
    ]
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, at: int) -> str:
        space = " " * (widths[at] - width_of(text))
        return space + text if table.columns[at].style == "number" else text + space

    return "\n".join("  ".join(padded(text, at) for at, text in enumerate(row)).rstrip() for row in rows)
