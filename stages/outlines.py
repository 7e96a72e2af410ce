"""From a level set on the grid to an object in source pixels."""

from typing import NamedTuple

import cv2

from isoline.numerics.compiled import Floats
from isoline.numerics.contours import outline
from isoline.pipeline import Contour, TrackedObject
from isoline.pipeline.objects import Box, Points, State
from isoline.stages.grid import Grid

SPECK = 3.0  # pixels of the grid: pieces and holes this small are noise


class Sighting(NamedTuple):
    """A `TrackedObject` that still lacks its id."""

    box: Box
    centroid: tuple[float, float]
    area: float
    velocity: tuple[float, float]
    contours: tuple[Contour, ...]
    extent: Box
    state: State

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
        first = min(box_x, xx * a + xy * b + x0), min(box_y, yx * a + yy * b + y0)
        last = max(box_x + width, xx * c + xy * d + x0), max(box_y + height, yx * c + yy * d + y0)
        extent = round(first[0], 2), round(first[1], 2), round(last[0] - first[0], 2), round(last[1] - first[1], 2)
    speed = round(velocity.real * xx * 100) / 100, round(velocity.imag * yy * 100) / 100
    return Sighting(box, (x, y), area, speed, _nested(*both), extent, state)
