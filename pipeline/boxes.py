"""Boxes. One is always x, y, width and height, with (x, y) its top-left corner."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class BoxXYWH(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @classmethod
    def between(cls, left: float, top: float, right: float, bottom: float) -> "BoxXYWH":
        return cls(left, top, right - left, bottom - top)

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        x, y, width, height = self
        return x, y, x + width, y + height

    @property
    def centre(self) -> complex:
        x, y, width, height = self
        return complex(x + width / 2, y + height / 2)

    def moved(self, shift: complex) -> "BoxXYWH":
        return BoxXYWH(self.x + shift.real, self.y + shift.imag, self.width, self.height)

    def union(self, other: "BoxXYWH") -> "BoxXYWH":
        (a, b, c, d), (e, f, g, h) = self.xyxy, other.xyxy
        return BoxXYWH.between(min(a, e), min(b, f), max(c, g), max(d, h))

    def gap_to(self, other: "BoxXYWH") -> float:
        """The space between two boxes. Negative if they overlap."""
        (x, y, width, height), (left, top, across, down) = self, other
        return max(x - left - across, left - x - width, y - top - down, top - y - height)

    def rounded(self) -> "BoxXYWH":
        return BoxXYWH(*[round(side * 100) / 100 for side in self])


def gaps(first: Any, second: Any) -> NDArray[np.float64]:
    """The space across and down between each of n boxes and each of m: 2 x n x m, negative where they overlap."""
    a, b = (np.asarray(boxes, float).reshape(-1, 4).T for boxes in (first, second))
    a, b = a[:, :, None], b[:, None]
    return np.asarray(np.maximum(a[:2], b[:2]) - np.minimum(a[:2] + a[2:], b[:2] + b[2:]))


def _areas(boxes: Any) -> NDArray[np.float64]:
    return np.asarray(np.asarray(boxes, float).reshape(-1, 4)[:, 2:].prod(1))


def shares_inside(first: Any, second: Any) -> NDArray[np.float64]:
    """The share of each of m boxes that is inside each of n: n x m."""
    return np.asarray(np.minimum(gaps(first, second), 0).prod(0) / np.maximum(_areas(second), 1e-9))


def overlaps(first: Any, second: Any) -> NDArray[np.float64]:
    """Intersection over union of each of n boxes with each of m."""
    shared = np.minimum(gaps(first, second), 0).prod(0)
    return np.asarray(shared / np.maximum(_areas(first)[:, None] + _areas(second) - shared, 1e-9))
