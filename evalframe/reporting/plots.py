"""Line charts, with each line's label placed beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, product
from typing import Literal

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.language.shortening import width_of
from evalframe.reporting.blocks import Dot, Path, Plot, Text
from evalframe.reporting.scales import Scale

Point = tuple[float, float]
Box = tuple[float, float, float, float]

WIDE = 700
"""The width of a chart that has a row to itself."""
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 16, 24, 34
_LETTER, _LINE = 6.2, 11
"""A label's size, generous enough for the widest common font."""


@dataclass(frozen=True)
class Line:
    """A series of points, which is broken wherever one is None."""

    points: Sequence[Point | None]
    color: int
    label: str = ""
    style: Literal["line", "guide", "band"] = "line"
    dash: int = 0


@dataclass
class Canvas:
    """The lines and dots of a chart in the data's own units, until `plot` lays them out."""

    x: Scale
    y: Scale
    x_title: str
    y_title: str
    width: int = 340
    height: int = 230
    lines: list[Line] = field(default_factory=list)
    dots: list[Dot] = field(default_factory=list)

    def dot(self, point: Point, color: int, failed: bool = False) -> None:
        self.dots.append(Dot(*self._place(point), color, failed))

    def plot(self, name: str, title: str, alt: str, note: str = "") -> Plot:
        left, right, floor = _LEFT, self.width - _RIGHT, self.height - _BOTTOM
        texts = [Text(0, 10, self.y_title, "start"), Text((left + right) / 2, self.height - 4, self.x_title)]
        grid = ""
        for tick in self.y.ticks:
            y = self._place((0, tick))[1]
            grid += f"M{left} {y:g}H{right}"
            texts.append(Text(left - 5, round(y + 3, 1), self.y.spell(tick), "end"))
        for tick in self.x.ticks:
            x, text = self._place((tick, 0))[0], self.x.spell(tick)
            grid += f"M{x:g} {floor}v4"
            # A phone enlarges the text, which must then grow away from the edge.
            reach = width_of(text) * _LETTER / 2
            is_at_edge = x + reach > self.width
            texts.append(
                Text(self.width, floor + 17, text, "end")
                if is_at_edge
                else Text(round(max(x, reach), 1), floor + 17, text)
            )
        # The first line is drawn last, on top.
        paths = [Path(self._path(line), line.color, line.style, line.dash) for line in reversed(self.lines)]
        for label, pointer in self._labels():
            texts.append(label)
            paths += [pointer] if pointer else []
        return Plot(title, alt, self.width, self.height, grid, paths, self.dots, texts, note, name)

    def _place(self, point: Point) -> Point:
        x = _LEFT + (self.width - _LEFT - _RIGHT) * self.x.share(point[0])
        y = _TOP + (self.height - _TOP - _BOTTOM) * (1 - self.y.share(point[1]))
        return round(float(x), 1), round(float(y), 1)

    def _path(self, line: Line) -> str:
        steps, last = [], None
        for point in line.points:
            here = point and self._place(point)
            if here and here != last:
                steps.append(f"{'L' if last else 'M'}{here[0]:g} {here[1]:g}")
            last = here
        return "".join(steps)

    def _trace(self, line: Line) -> Array:
        """Points about four units apart along a line."""
        corners = np.array([self._place(point) for point in line.points if point])
        along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(corners, axis=0).T))])
        stops = np.linspace(0, along[-1], min(int(along[-1] / 4) + 2, 300))
        return np.column_stack([np.interp(stops, along, corners[:, axis]) for axis in (0, 1)])

    def _labels(self) -> list[tuple[Text, Path | None]]:
        lines = [line for line in self.lines if line.style != "band" and any(line.points)]
        traces = [self._trace(line) for line in lines]
        taken: list[Box] = []
        placed = []
        for at, line in enumerate(lines):
            if line.label:
                text = line.label
                others = np.concatenate([np.full((1, 2), -99.0), *traces[:at], *traces[at + 1 :]])
                (x, y), box = self._best_spot(traces[at], others, width_of(text) * _LETTER, taken)
                taken.append(box)
                near_x, near_y = min(max(x, box[0]), box[2]), min(max(y, box[1]), box[3])
                pointer = Path(f"M{x:.1f} {y:.1f}L{near_x:.1f} {near_y:.1f}", line.color, "pointer")
                edge, anchor = (box[2], "end") if box[2] <= x else (box[0], "start")
                label = Text(round(edge, 1), round(box[3] - 2, 1), text, anchor, line.color)
                placed.append((label, pointer if abs(near_y - y) > 5 else None))
        return placed

    def _best_spot(self, own: Array, others: Array, width: float, taken: list[Box]) -> tuple[Point, Box]:
        """Inside the frame, clear of labels and lines, close to a stretch that no other line shares."""
        anchors = own[:: max(len(own) // 30, 1)]
        alone = np.hypot(*(anchors[:, None] - others[None]).transpose(2, 0, 1)).min(axis=1)
        offsets = np.array(list(product((-1, 1), (-1, 1), (4, 16, 30, 46, 62))), float)
        x, y, alone = (np.repeat(values, len(offsets)) for values in (*anchors.T, alone))
        side, up, gap = np.tile(offsets, (len(anchors), 1)).T
        left = np.where(side > 0, x + 2 + gap / 2, x - 2 - gap / 2 - width)
        top = np.where(up > 0, y - gap - _LINE, y + gap)
        right, bottom = left + width, top + _LINE
        ink_x, ink_y = np.concatenate([own, others]).T[:, :, None]
        crossed = ((ink_x > left - 3) & (ink_x < right + 3) & (ink_y > top - 2) & (ink_y < bottom + 2)).sum(
            axis=0
        )
        cost = 6 * crossed + gap / 4 - np.minimum(alone, 20) / 2
        cost += 1e4 * (
            (left < _LEFT + 2) | (right > self.width) | (top < 13) | (bottom > self.height - _BOTTOM)
        )
        for box in taken:
            cost += 1e3 * (
                (left < box[2] + 4) & (right > box[0] - 4) & (top < box[3] + 2) & (bottom > box[1] - 2)
            )
        best = int(np.argmin(cost))
        corners = float(left[best]), float(top[best]), float(right[best]), float(bottom[best])
        return (float(x[best]), float(y[best])), corners


def band(bounds: Sequence[tuple[float | None, float | None]]) -> list[Point | None]:
    """Outline a confidence band over the points 0, 1 and so on, as a closed shape for each unbroken run."""
    known = {at: (low, high) for at, (low, high) in enumerate(bounds) if low is not None and high is not None}
    outline: list[Point | None] = []
    for present, run in groupby(range(len(bounds)), key=known.__contains__):
        if present:
            places = list(run)
            stops = [
                (places[0] - 0.4, places[0]),
                *((at, at) for at in places),
                (places[-1] + 0.4, places[-1]),
            ]
            outline += [(x, known[at][1]) for x, at in stops]
            outline += [*((x, known[at][0]) for x, at in reversed(stops)), None]
    return outline
