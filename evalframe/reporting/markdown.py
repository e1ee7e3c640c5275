"""Blocks as Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable
from html import escape

from evalframe.reporting.blocks import Banner, Cell, Column, Front, Paragraph, Table

# A backslash does not stop GitHub from making a link, a mention or an emoji of these. A code span does.
_LINKED = re.compile(r"((?:\w+://|www\.|[@#]\w|:\w+:)[^\s`|<>&\\“”]*)")
_MARKS = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[-+=](?:[ =-]|$)))")


def text(words: str) -> str:
    """Escape text so that it makes no markup, link or mention."""
    parts = _LINKED.split(" ".join(words.split()))
    parts[::2] = (escape(_MARKS.sub(r"\\\g<0>", part), quote=False) for part in parts[::2])
    parts[1::2] = (f"`{part}`" for part in parts[1::2])
    return _BLOCK_START.sub(r"\g<0>\\", "".join(parts))


def _cell(cell: Cell, is_strong: bool) -> str:
    words = f"**{text(cell.text)}**" if cell.text.strip() and (is_strong or cell.strong) else text(cell.text)
    return f"{words} ({text(cell.sub)})" if cell.sub else words


def _table(table: Table) -> str:
    """Write a table without its strips."""
    shown = [at for at, column in enumerate(table.columns) if column.style != "strip"]
    # A figure without a title is that of the chart beside it.
    titles = [
        each.title or (after.title if after.style == "strip" and each.style == "number" else "")
        for each, after in zip(table.columns, [*table.columns[1:], Column()], strict=True)
    ]
    lines = [
        [text(titles[at]) for at in shown],
        ["--:" if table.columns[at].style == "number" else ":--" for at in shown],
        *([_cell(row.cells[at], row.style == "strong") for at in shown] for row in table.rows),
    ]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join(filter(None, [table.title and f"**{text(table.title)}**", grid, text(table.note)]))


def document(heading: str, blocks: Iterable[Paragraph | Table]) -> str:
    """Write a heading and some blocks."""
    parts = [f"### {text(heading)}"]
    for block in blocks:
        if isinstance(block, Table):
            parts.append(_table(block))
        else:
            parts.append((f"**{text(block.lead)}:** " if block.lead else "") + text(block.text))
    return "\n\n".join(parts) + "\n"


def front_page(title: str, front: Front, banner: Banner | None) -> str:
    """Write page 1, with its chart as a table."""
    status = [Paragraph(" ".join(banner.lines), banner.word)] if banner else []
    opening = [*status, Paragraph(front.scope, title)]
    return document(
        front.headline, [*opening, *front.points, front.chart, front.table, *front.hints, front.next_step]
    )
