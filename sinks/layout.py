"""Where labels go: against their own outline, off other objects if there is room, and never on another label."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from isoline.pipeline.objects import Points

SAMPLES = 64  # points taken along an outline
FURTHEST = 3  # heights of a label by which it may stand off, on a line that leads back

# In order of preference: how far off; how far along the side, in halves of the label; and the side, as axis and way.
SLOTS = list(product(range(FURTHEST + 1), (0, 1, -1), ((1, -1), (1, 1), (0, 1), (0, -1))))
TOUCHING = len(SLOTS) // (FURTHEST + 1)
_SHARES = np.linspace(0, 1, SAMPLES)

Pair = Sequence[float]


class Place(NamedTuple):
    """A label's corner, on even pixels as 4:2:0 needs."""

    left: int
    top: int
    slot: int
    leader: tuple[tuple[float, float], ...] = ()  # from the outline to the label, where they do not touch


def _sampled(ring: Points) -> Points:
    """2 x n, evenly spaced, since a straight side has points only at its ends."""
    corners = np.concatenate([ring, ring[:1]]).astype(np.float64).view(np.complex128)[:, 0]
    travelled = np.concatenate([[0], abs(corners[1:] - corners[:-1]).cumsum()])
    points = np.concatenate([corners, np.interp(_SHARES * travelled[-1], travelled, corners)])
    return np.array([points.real, points.imag], np.float32)


class Layout:
    """The labels of one picture, in its own pixels. `unit` is about the width of a stroke."""

    def __init__(self, size: tuple[int, int], unit: float) -> None:
        self._size, self._gap, self._cell = size, 2 * unit, 2 * round(unit)
        self._labels, self._objects = np.zeros((2, size[1] // self._cell + 1, size[0] // self._cell + 1), np.uint8)

    def avoid(self, rings: Sequence[Points]) -> None:
        for ring in rings:
            if len(ring):
                cv2.fillPoly(self._objects, [(ring / self._cell).astype(np.int32)], 1)

    def _cells(self, left: int, top: int, width: int, height: int) -> tuple[slice, slice]:
        cell = self._cell
        return np.s_[top // cell : (top + height - 1) // cell + 1, left // cell : (left + width - 1) // cell + 1]

    def _meeting(self, slot: int, points: Points, middle: Pair, sides: tuple[int, int]) -> tuple[float, Pair]:
        """A label comes in from the slot's side: where it lies along that side, and the point that it meets."""
        _, shift, (axis, way) = SLOTS[slot]
        side, room = sides[1 - axis], self._size[1 - axis] - sides[1 - axis]
        along = min(max(middle[1 - axis] + (shift - 1) * side / 2, 0), room)
        away = abs(points[1 - axis] - (along + side / 2))
        reach = np.where(away <= max(side / 2 + self._gap, away.min()), way * points[axis], -np.inf)
        return along, points[:, reach.argmax()].tolist()

    def _standing(self, slot: int, along: float, met: Pair, sides: tuple[int, int]) -> tuple[int, int]:
        steps, _, (axis, way) = SLOTS[slot]
        edge = met[axis] + way * (self._gap + steps * sides[1]) - sides[axis] * (way < 0)
        out, across = int(min(max(edge, 0), self._size[axis] - sides[axis])) // 2 * 2, int(along) // 2 * 2
        return (across, out) if axis else (out, across)

    def place(self, ring: Points, width: int, height: int, before: int = 0) -> Place | None:
        """Room for a label beside `ring`, or None. It keeps the slot that it had `before` while that is clear."""
        points = _sampled(ring)
        points = points[:, (points >= -1).all(0) & (points[0] <= self._size[0]) & (points[1] <= self._size[1])]
        if width > self._size[0] or height > self._size[1]:
            return None
        if not points.size:  # it surrounds the picture, or passes by a corner
            points = ring.min(0).clip(0, self._size)[:, None]
        middle = ((points.min(1) + points.max(1)) / 2).tolist()
        meetings: dict[int, tuple[float, Pair]] = {}
        best, least, sides = None, np.inf, (width, height)
        for slot in dict.fromkeys([before * (before < TOUCHING), *range(TOUCHING), before, *range(len(SLOTS))]):
            if best and best.slot < TOUCHING <= slot - TOUCHING:
                continue  # rather on an object than far from its own
            if slot % TOUCHING not in meetings:
                meetings[slot % TOUCHING] = self._meeting(slot, points, middle, sides)
            corner = self._standing(slot, *meetings[slot % TOUCHING], sides)
            cells = self._cells(*corner, *sides)
            if np.count_nonzero(self._labels[cells]):
                continue
            # Its own outline reaches into the rim of cells.
            if (covered := int(np.count_nonzero(self._objects[cells][1:-1, 1:-1]))) < least:
                best, least = Place(*corner, slot), covered
            if not covered:
                break
        if best is None:
            return None
        self._labels[self._cells(best.left, best.top, *sides)] = 1
        x, y = meetings[best.slot % TOUCHING][1]
        end = min(max(x, best.left), best.left + width), min(max(y, best.top), best.top + height)
        return best._replace(leader=((x, y), end)) if abs(end[0] - x) + abs(end[1] - y) > 3 * self._gap else best
