"""From a level set on the grid to an object in source pixels."""

from typing import NamedTuple

import cv2

from isoline.numerics.compiled import Floats
from isoline.numerics.contours import outline
from isoline.pipeline import Contour, TrackedObject
from isoline.pipeline.objects import Box, Points, State
from isoline.stages.grid import Grid

SPECK = 3.0  # pixels of the grid: pieces and holes this small are noise


def _around(a: Box, b: Box) -> Box:
    x, y = min(a[0], b[0]), min(a[1], b[1])
    right, bottom = max(a[0] + a[2], b[0] + b[2]), max(a[1] + a[3], b[1] + b[3])
    return round(x, 2), round(y, 2), round(right - x, 2), round(bottom - y, 2)


class Sighting(NamedTuple):
    """A `TrackedObject` that still lacks its id."""

    box: Box
    centroid: tuple[float, float]
    area: float
    velocity: tuple[float, float]
    contours: tuple[Contour, ...]
    extent: Box
    state: State

    def gap_to(self, other: "Sighting") -> float:
        """The space between the two extents."""
        a, b = self.extent, other.extent
        return max(max(a[i] - b[i] - b[i + 2], b[i] - a[i] - a[i + 2]) for i in (0, 1))

    def joined(self, other: "Sighting") -> "Sighting":
        """Both, as pieces of one object."""
        area = self.area + other.area
        x, y = (
            round((a * self.area + b * other.area) / area, 2)
            for a, b in zip(self.centroid, other.centroid, strict=True)
        )
        box, extent = _around(self.box, other.box), _around(self.extent, other.extent)
        return self._replace(
            box=box, centroid=(x, y), area=round(area, 2), contours=self.contours + other.contours, extent=extent
        )

    def named(self, identity: int) -> TrackedObject:
        return TrackedObject(identity, *self)


def _nested(outers: list[Points], holes: list[Points]) -> tuple[Contour, ...]:
    """Give each hole to the innermost ring round it. Rings were traced from the top, so that is the last one."""
    owned: list[list[Points]] = [[] for _ in outers]
    for hole in holes:
        point = tuple(hole[0].tolist())
        around = (i for i in range(len(outers) - 1, 0, -1) if cv2.pointPolygonTest(outers[i], point, False) > 0)
        owned[next(around, 0)].append(hole)
    return tuple(map(Contour, outers, map(tuple, owned)))


def sighting(
    phi: Floats,
    left: int,
    top: int,
    grid: Grid,
    velocity: complex,
    state: State = "moving",
    whole: tuple[int, int, int, int] | None = None,
) -> Sighting | None:
    """Describe a level set on a window of the grid. `whole` is the left, top, right and bottom with hidden parts."""
    points, rings, measures = outline(phi, left, top, grid.to_source, SPECK)
    if not measures[0] > 0:
        return None
    area, x, y, box_x, box_y, width, height = (round(value * 100) / 100 for value in measures)
    start, both = 0, ([], [])  # type: int, tuple[list[Points], list[Points]]
    for end, is_hole in rings.tolist():
        both[is_hole].append(points[start:end])
        start = end
    (xx, xy, x0), (yx, yy, y0) = grid.to_source.tolist()
    extent = box = box_x, box_y, width, height
    if whole:
        a, b, c, d = (side - 0.5 for side in whole)
        extent = _around(box, (xx * a + xy * b + x0, yx * a + yy * b + y0, xx * (c - a), yy * (d - b)))
    speed = round(velocity.real * xx * 100) / 100, round(velocity.imag * yy * 100) / 100
    return Sighting(box, (x, y), area, speed, _nested(*both), extent, state)
