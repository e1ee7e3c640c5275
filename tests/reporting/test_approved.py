"""Every sentence, cell and curve of the gallery, so that none changes unnoticed. It is no oracle."""

import re

import pytest

from evalframe.reporting.blocks import Matrix, Paragraph, Plot, SideBySide, Table
from scripts import scenes
from tests.support.pinned import assert_pinned

SKIPPED = ("korean", "markup", "long-names", "2000-slices", "worked-")
"""These differ from another scene mostly in their names or their size."""


def cell_text(cell):
    marks = [f"{mark.shape}@{mark.end:.0f}" for mark in cell.strip.marks] if cell.strip else []
    marks = [each for each in marks if not each.startswith(("grid", "track"))]
    return " ".join(filter(None, ["*" * cell.strong + cell.text, cell.sub and f"({cell.sub})", *marks]))


def outline(block):
    match block:
        case Paragraph():
            yield f"{block.lead} {block.text}".strip()
        case SideBySide():
            for each in block.blocks:
                yield from outline(each)
        case Table():
            yield f"{block.title}: {' | '.join(column.title for column in block.columns)}"
            for row in block.rows:
                yield f"  {row.style}: {' | '.join(map(cell_text, row.cells))}".replace("plain: ", "", 1)
        case Matrix():
            yield f"{block.title}: {' | '.join(block.across)}"
            for name, row in block.rows:
                yield f"  {name}: {' | '.join(f'{cell.text} {cell.share:.0%}' for cell in row)}"
        case Plot():
            yield f"{block.alt} {len(block.dots)} dots. {' | '.join(each.text for each in block.texts)}"
            for path in block.paths:
                points = re.findall(r"[\d.]+[ ,][\d.]+", path.points)
                some = points[:: len(points) // 4 + 1] + points[-1:]
                yield f"  {path.style} {path.dash} through {len(points)}: {'; '.join(some)}"
    yield from filter(None, [getattr(block, "note", "")])


def lines_of(report):
    front = report._front
    yield from (f"# {front.headline}", front.scope)
    for block in (*front.points, front.chart, front.table, *front.hints, front.next_step):
        yield from outline(block)
    for section in report._sections:
        yield f"\n# {section.heading}"
        for block in section.blocks:
            yield from (line for line in outline(block) if ", Polars " not in line)


@pytest.mark.parametrize("name", [name for name in scenes.SCENES if not name.startswith(SKIPPED)])
def test_a_report_is_as_it_was_approved(scene, name):
    assert_pinned(f"reports/{name}", lines_of(scene(name)))
