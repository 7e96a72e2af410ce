"""Polygons and lines as users type them, refused where they cannot be what was meant."""

import re
from typing import Any

import cv2
import numpy as np

from isoline.pipeline.errors import InputError, require
from isoline.pipeline.objects import Points

THINNEST = 0.75  # pixels: points on one line, each rounded to a whole pixel, span about this
MOST_TYPED = 200  # corners. A polygon with more was traced by a program, and is not searched for slips


def is_polygon(text: str) -> bool:
    """Whether text is points, rather than a file's name."""
    return re.fullmatch(r"[-+0-9.,;()\[\]\s]+", text) is not None


def parse_points(text: str, what: str) -> list[tuple[float, float]]:
    """From "x,y x,y ...", with or without brackets."""
    groups = [group for word in re.split(r"[()\[\]\s]+", text) if (group := re.findall(r"[^,;]+", word))]
    try:
        numbers = [float(number) for group in groups for number in group]
        points = list(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        points = []
    if len(groups) > 1 and max(map(len, groups)) > 2:
        raise InputError(f'{what} has over two numbers in a point: write decimals as in "10.5,20 200,20", not {text!r}')
    require(bool(points), f'{what} needs points like "10,20 200,20", not {text!r}')
    return points


def checked_points(points: Any, name: str, least: int) -> Points:
    """At least so many (x, y), in pixels."""
    try:
        corners = np.array(points, np.float32)
    except (TypeError, ValueError):
        corners = np.empty(0, np.float32)
    if corners.ndim != 2 or corners.shape[1] != 2 or len(corners) < least or not (abs(corners) < 1e6).all():
        raise InputError(f"{name} needs {least} or more points, each an x and a y")
    require(abs(corners).max() > 1, f"{name} is in pixels, not in fractions of the picture")
    return corners


def _crossings(first: Points, second: Points) -> np.ndarray:
    """Which sides of one ring cut through which of another."""

    def parted(ring: Points, other: Points) -> np.ndarray:
        start, point = (np.asarray(corners, float) @ (1, 1j) for corners in (ring, other))
        side = ((point - start[:, None]) * (np.roll(start, -1) - start)[:, None].conj()).imag
        return np.asarray(side * np.roll(side, -1, 1) < -1e-6)

    return np.asarray(parted(first, second) & parted(second, first).T)


def line(points: Any, name: str) -> Points:
    """Check a line's two ends."""
    ends = checked_points(points, name, 2)
    require(len(ends) == 2 and bool(np.ptp(ends, axis=0).any()), f"{name} needs two different ends")
    return ends


def polygon(points: Any, name: str) -> Points:
    """Check a list of (x, y)."""
    corners = checked_points(points, name, 3)
    require(min(cv2.minAreaRect(corners)[1]) > THINNEST, f"{name} has no inside: its points lie on one line")
    if len(corners) <= MOST_TYPED and _crossings(corners, corners).any():
        raise InputError(f"{name} has sides that cross: give its corners in order, going round it")
    return corners


def check_in_view(points: Points, name: str, size: tuple[int, int]) -> None:
    """Refuse a line or polygon that misses a picture of (width, height)."""
    rim = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32) * np.add(size, 1, dtype=np.float32) - np.float32(0.75)
    within = ((points >= rim[0]) & (points <= rim[2])).all(1).any()
    # A side that runs from corner to corner cuts none of the rim's, but does cut a diagonal.
    cuts = _crossings(points, rim).any() or _crossings(points, rim[[0, 2, 1, 3]]).any()
    if not (within or cuts or cv2.pointPolygonTest(points, (0, 0), False) >= 0):
        raise InputError(f"{name} lies outside the {size[0]}x{size[1]} picture")
