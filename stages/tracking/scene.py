"""One frame's arrays as every track sees them, and boxes on them."""

import math
from typing import NamedTuple

from isoline.numerics.compiled import Bytes, Floats, Ints

Box = tuple[int, int, int, int]  # left, top, right, bottom, in pixels of the grid

STACK_OVERLAP, STACK_GAP = 0.5, 0.4  # shares of the narrower box's width, and of the object's size


class Scene(NamedTuple):
    time: float
    began: float  # the time of the first frame
    step: float  # seconds since the frame before
    planes: Bytes
    codes: Bytes
    evidence: Floats
    changes: Floats
    flow: Floats
    model: Floats
    bids: Floats  # scratch space for `isoline.numerics.competition`
    roaming: bool  # the camera moves, so there is no model, and keeping still in the picture is not resting

    def blend(self, seconds: float) -> float:
        """The weight of this frame in an average that forgets over `seconds`."""
        return 1 - math.exp(-self.step / seconds)

    def shows(self, point: complex) -> bool:
        return 0 < point.real < self.evidence.shape[1] and 0 < point.imag < self.evidence.shape[0]

    def holds(self, box: Box) -> bool:
        """Whether a box is clear of the picture's border."""
        height, width = self.evidence.shape
        return box[0] > 1 and box[1] > 1 and box[2] < width - 1 and box[3] < height - 1


def union(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def gaps(a: Box, b: Box) -> tuple[int, int]:
    """The space between two boxes, across and down. Negative where they overlap."""
    return max(a[0], b[0]) - min(a[2], b[2]), max(a[1], b[1]) - min(a[3], b[3])


def sides(box: Box) -> tuple[int, int]:
    return box[2] - box[0], box[3] - box[1]


def overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    shared = math.prod(max(0, -gap) for gap in gaps(a, b))
    return shared / max(1, math.prod(sides(a)) + math.prod(sides(b)) - shared)


def stacked(a: Box, b: Box) -> bool:
    """Whether two boxes could be pieces of one object.

    Things stand side by side far more often than on top of each other, so a gap counts for less downwards.
    """
    (across, down), (width, height), (other_width, other_height) = gaps(a, b), sides(a), sides(b)
    scale = min(max(width, other_width), max(height, other_height))
    return -across > STACK_OVERLAP * min(width, other_width) and down < STACK_GAP * scale


def largest_first(stats: Ints) -> list[tuple[int, Box, int]]:
    """The label, box and area of each of `isoline.numerics.pieces`."""
    found = [(number, (a, b, c, d), area) for number, (a, b, c, d, area) in enumerate(stats.tolist(), 1)]
    return sorted(found, key=lambda piece: -piece[2])
