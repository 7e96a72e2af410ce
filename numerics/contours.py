"""The zero level of a level set, as polygons."""

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.compiled import Floats, Ints, helper, kernel
from isoline.numerics.levelset import LIMIT

TOLERANCE = 0.12  # pixels of the level set's grid that a dropped point may lie off its polygon
LONGEST_SIDE = 24  # points dropped in a row, which bounds the cost of checking them
MOST_COMPARED = 80
_STEP_X, _STEP_Y = (1, 0, -1, 0), (0, 1, 0, -1)

Doubles = NDArray[np.float64]


@helper
def _at(phi: Floats, x: int, y: int) -> float:
    return float(phi[y, x]) if 0 <= x < phi.shape[1] and 0 <= y < phi.shape[0] else -float(LIMIT)


@helper
def _trace(phi: Floats, seen: NDArray[np.bool_], start_x: int, start_y: int, ring: Doubles) -> int:
    """Marching squares from the left side of a pixel, clockwise round the inside. Returns the point count."""
    x, y, side, count = start_x, start_y, 2, 0
    while True:
        dx, dy = _STEP_X[side], _STEP_Y[side]
        seen[y, x] |= side == 2
        reach = phi[y, x] / (phi[y, x] - _at(phi, x + dx, y + dy))
        ring[count, 0], ring[count, 1] = x + dx * reach, y + dy * reach
        count += 1
        if _at(phi, x - dy + dx, y + dx + dy) > 0:
            x, y, side = x - dy + dx, y + dx + dy, (side + 3) % 4
        elif _at(phi, x - dy, y + dx) > 0:
            x, y = x - dy, y + dx
        else:
            side = (side + 1) % 4
        if x == start_x and y == start_y and side == 2:
            ring[count, 0], ring[count, 1] = ring[0, 0], ring[0, 1]
            return count


@helper
def _straight(ring: Doubles, first: int, last: int) -> bool:
    dx, dy = ring[last, 0] - ring[first, 0], ring[last, 1] - ring[first, 1]
    allowed = TOLERANCE**2 * (dx * dx + dy * dy)
    for i in range(first + 1, last):
        if ((ring[i, 0] - ring[first, 0]) * dy - (ring[i, 1] - ring[first, 1]) * dx) ** 2 >= allowed:
            return False
    return True


@kernel
def outline(
    phi: Floats, left: int, top: int, affine: Doubles, smallest: float
) -> tuple[Floats, Ints, tuple[float, ...]]:
    """Trace a window whose corner is at (left, top), and map it through a 2 x 3 `affine`, to a tenth of a unit.

    Returns all points (n x 2); for each ring, where its points end and whether it is a hole; and the area,
    centroid x and y, and the box as x, y, width and height. Rings under `smallest` pixels are left out.
    """
    height, width = phi.shape
    room, flat = 3 * (height + width), phi.reshape(-1)
    beside, below = flat[1:], flat[width:]
    for i in range(len(below)):
        room += np.int32((flat[i] > 0) != (beside[i] > 0)) + np.int32((flat[i] > 0) != (below[i] > 0))
    seen = np.zeros((height, width), np.bool_)
    ring, points, rings = np.empty((room + 1, 2)), np.empty((room, 2), np.float32), np.empty((room, 2), np.int32)
    used = found = 0
    area = sum_x = sum_y = 0.0
    low_x = low_y = np.inf
    high_x = high_y = -np.inf
    smallest *= abs(affine[0, 0] * affine[1, 1] - affine[0, 1] * affine[1, 0])
    for y in range(height):
        inside = False
        for x in range(width):
            inside |= phi[y, x] > 0
        for x in range(width if inside else 0):
            if phi[y, x] <= 0 or (x and phi[y, x - 1] > 0) or seen[y, x]:
                continue
            count, end, first = _trace(phi, seen, x, y, ring), used, 0
            while first < count:
                px, py = ring[first, 0] + left, ring[first, 1] + top
                for axis in range(2):
                    points[end, axis] = (
                        np.rint(10 * (affine[axis, 0] * px + affine[axis, 1] * py + affine[axis, 2])) / 10
                    )
                end += 1
                last = first + 1
                while last < count and last - first < LONGEST_SIDE and _straight(ring, first, last + 1):
                    last += 1
                first = last
            own = own_x = own_y = 0.0
            for i in range(used, end):
                j = i + 1 if i + 1 < end else used
                ax, ay, bx, by = np.float64(points[i, 0]), np.float64(points[i, 1]), points[j, 0], points[j, 1]
                cross = ax * by - bx * ay
                own, own_x, own_y = own + cross / 2, own_x + cross * (ax + bx) / 6, own_y + cross * (ay + by) / 6
            if abs(own) <= smallest:
                continue
            area, sum_x, sum_y = area + own, sum_x + own_x, sum_y + own_y
            for i in range(used, end):
                low_x, high_x = min(low_x, points[i, 0]), max(high_x, points[i, 0])
                low_y, high_y = min(low_y, points[i, 1]), max(high_y, points[i, 1])
            rings[found, 0], rings[found, 1] = end, own < 0
            used, found = end, found + 1
    measures = area, sum_x / area, sum_y / area, low_x, low_y, high_x - low_x, high_y - low_y
    return points[:used].copy(), rings[:found], measures


@kernel
def least_distance(first: Floats, second: Floats) -> float:
    """From the points of one ring to the sides of another, each taken at about MOST_COMPARED points."""
    least, stride = np.inf, 1 + len(second) // MOST_COMPARED
    for j in range(0, len(second), stride):
        start, end = second[j], second[j + stride if j + stride < len(second) else 0]
        dx, dy = end[0] - start[0], end[1] - start[1]
        inverse = 1 / (dx * dx + dy * dy + 1e-6)
        for i in range(0, len(first), 1 + len(first) // MOST_COMPARED):
            x, y = first[i, 0] - start[0], first[i, 1] - start[1]
            along = min(max((x * dx + y * dy) * inverse, 0), 1)
            least = min(least, (x - along * dx) ** 2 + (y - along * dy) ** 2)
    return float(np.sqrt(least))
