"""Lines, zones and regions of a stream, in the muxer's pixels."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dsgen.options import numbers

ANALYTICS_NAME = "config_analytics.txt"
_HALF_ARROW = 40
_SMALLEST_REGION = 16

Point = tuple[int, int]
Size = tuple[int, int]
"""Width and height."""


class Region(NamedTuple):
    left: int
    top: int
    width: int
    height: int


class Line(NamedTuple):
    start: Point
    end: Point

    def arrow(self, frame: Size) -> tuple[Point, Point]:
        """The way that a crossing counts: from left to right, for one who looks from `start`."""
        (x1, y1), (x2, y2) = self
        length = math.hypot(x2 - x1, y2 - y1)
        middle, way = ((x1 + x2) / 2, (y1 + y2) / 2), ((y1 - y2) / length, (x2 - x1) / length)

        def tip(sign: int) -> Point:
            # nvdsanalytics refuses a negative number, and cutting one would turn the arrow.
            room = (
                (side - at if sign * step > 0 else at) / abs(step)
                for at, step, side in zip(middle, way, frame, strict=True)
                if step
            )
            reach = sign * min(_HALF_ARROW, *room)
            return round(middle[0] + reach * way[0]), round(middle[1] + reach * way[1])

        return tip(-1), tip(1)

    @property
    def direction(self) -> str:
        (x1, y1), (x2, y2) = self
        if abs(x2 - x1) >= abs(y2 - y1):
            return "downwards" if x2 > x1 else "upwards"
        return "to the left" if y2 > y1 else "to the right"


@dataclass(frozen=True)
class AnalyticsConfig:
    """What nvdsanalytics looks for in one stream."""

    section: tuple[str, ...]
    lines: Mapping[str, Line]
    zones: Mapping[str, tuple[Point, ...]]
    classes: tuple[str, ...]
    """As the recipe names them. In a plan they are numbers."""


def line_of(text: str, frame: Size) -> Line:
    points = _points(text, frame)
    if len(points) != 2 or points[0] == points[1]:
        raise ValueError("a line is two different points, as in `100,500, 900,500`")
    return Line(*points)


def zone_of(text: str, frame: Size) -> tuple[Point, ...]:
    points = _points(text, frame)
    (x0, y0), others = points[0], points[1:]
    x1, y1 = next((point for point in others if point != points[0]), points[0])
    if all((x1 - x0) * (y - y0) == (y1 - y0) * (x - x0) for x, y in others):
        raise ValueError("a zone is three or more corners that do not lie on one line")
    return points


def region_of(text: str, frame: Size) -> Region:
    points = _points(text, frame)
    if len(points) != 2:
        raise ValueError("a region is two opposite corners, as in `0,0, 960,540`")
    (left, right), (top, bottom) = map(sorted, zip(*points, strict=True))
    if min(right - left, bottom - top) < _SMALLEST_REGION:
        raise ValueError(f"a region is at least {_SMALLEST_REGION} pixels wide and high")
    return Region(left, top, right - left, bottom - top)


def _points(text: str, frame: Size) -> tuple[Point, ...]:
    values = numbers(re.sub(r"[{}]", " ", text))
    if len(values) % 2 or any(value % 1 for value in values):
        raise ValueError("points are pairs of whole pixels, x and then y")
    points = tuple((int(x), int(y)) for x, y in zip(values[::2], values[1::2], strict=True))
    for x, y in points:
        if not (0 <= x <= frame[0] and 0 <= y <= frame[1]):
            raise ValueError(f"{x},{y} lies outside the muxer's {frame[0]}x{frame[1]} pixels")
    return points
