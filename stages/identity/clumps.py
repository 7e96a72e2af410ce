"""Clumps of touching outlines, and the bodies that make them up. Places are x + iy in source pixels."""

import cmath
import math
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from isoline.numerics.compiled import Floats
from isoline.numerics.contours import least_distance, outline
from isoline.numerics.parting import RIM, Doubles, body_levels
from isoline.pipeline import Contour, TrackedObject, View
from isoline.pipeline.boxes import BoxXYWH, gaps
from isoline.pipeline.units import is_cut

TOUCH = 0.12, 1.0  # outlines touch within that share of the smaller one's size, and so many pixels more
SMOOTH = 200  # pixels that a body takes up in the silhouette on which it is outlined
MOST_PIXELS = 40_000  # of a silhouette, however many bodies it would have room for
FINE = 4  # samples across each of them
MOST_TAPER = 0.8


class Form(NamedTuple):
    """An outline as an egg. Its taper is positive if it is wider towards where its angle points."""

    place: complex
    angle: float
    area: float
    slimness: float  # the log of its length over its width
    taper: float

    @classmethod
    def of(cls, found: TrackedObject) -> "Form":
        place, second, third = complex(*found.centroid), 0j, (0.0, 0.0, 0.0, 0.0)
        area = spread = 0.0
        for outer, _ in found.contours:
            m = cv2.moments(outer - np.array(found.centroid, np.float32))
            area, spread = area + m["m00"], spread + m["m20"] + m["m02"]
            second += complex(m["m20"] - m["m02"], 2 * m["m11"])
            third = third[0] + m["m30"], third[1] + m["m21"], third[2] + m["m12"], third[3] + m["m03"]
        if not (area > 0 and spread > 0):
            return cls(place, 0.0, max(found.area, 1.0), 0.0, 0.0)
        angle, variance = cmath.phase(second) / 2, (spread + abs(second)) / 2 / area
        x, y = math.cos(angle), math.sin(angle)
        skew = (x**3 * third[0] + 3 * x * y * (x * third[1] + y * third[2]) + y**3 * third[3]) / area / variance**1.5
        # Its width comes of its area, since a bend would add to the spread across it.
        slimness = max(0.0, math.log(4 * math.pi * variance / area))
        return cls(place, angle, max(found.area, 1.0), slimness, min(max(-2.1 * skew, -MOST_TAPER), MOST_TAPER))

    @property
    def shape(self) -> tuple[float, float, float]:
        """As `numerics.parting` takes it, in source pixels."""
        radius, stretch = math.sqrt(self.area / math.pi), math.exp(self.slimness / 2)
        return radius * stretch * (1 + self.taper**2 / 8), radius / stretch, self.taper

    def ring(self) -> Floats:
        (long, wide, taper), turn = self.shape, np.linspace(0, 2 * np.pi, 20, endpoint=False)
        egg = long * (np.cos(turn) - taper / 4) + 1j * wide * np.sin(turn) * (1 + taper * np.cos(turn))
        points = self.place + egg * cmath.rect(1, self.angle)
        return np.asarray(np.stack([points.real, points.imag], 1).round(1), np.float32)


class Silhouette(NamedTuple):
    cover: Floats
    origin: complex  # where its first pixel is
    step: float  # source pixels in one of its own

    def poses(self, forms: Sequence[Form]) -> tuple[Doubles, Doubles]:
        """Their poses and shapes on it."""
        places = [(form.place - self.origin) / self.step for form in forms]
        poses = np.array([(place.real, place.imag, form.angle) for place, form in zip(places, forms, strict=True)])
        return poses, np.array([form.shape for form in forms]) / (self.step, self.step, 1)

    def parts(self, forms: Sequence[Form]) -> Iterator[tuple[Contour, ...]]:
        """Each body's share of it, or its whole shape if it has none."""
        to_source = np.array([[self.step, 0, self.origin.real], [0, self.step, self.origin.imag]])
        for form, level in zip(forms, body_levels(self.cover, *self.poses(forms)), strict=True):
            points, rings, _ = outline(level, 0, 0, to_source, SMOOTH / 20)
            pieces = np.split(points, rings[:-1, 0]) if len(rings) else []
            outers = tuple(Contour(piece) for piece, hole in zip(pieces, rings[:, 1], strict=True) if not hole)
            yield outers or (Contour(form.ring()),)


class Clump:
    """Objects that touch. The tracker may have drawn the lines between them wrongly, or not at all."""

    def __init__(self, members: Sequence[TrackedObject], view: View) -> None:
        self.members, self._view = members, view
        self.whole = reduce(TrackedObject.joined, members)

    @cached_property
    def is_cut(self) -> bool:
        """Whether some of it may be outside the picture."""
        left, top, width, height = self._view
        return bool(is_cut(BoxXYWH(*self.whole.box).moved(-complex(left, top)), (round(width), round(height)), False))

    @cached_property
    def forms(self) -> list[Form]:
        """Of each member; and then, if there are several, of the whole."""
        return [Form.of(found) for found in (*self.members, *[self.whole] * (len(self.members) > 1))]

    def distance(self, place: complex) -> float:
        """From a place to the nearest of it."""
        point = place.real, place.imag
        return max(0, -max(cv2.pointPolygonTest(outer, point, True) for outer, _ in self.whole.contours))

    def silhouette(self, pixel: float) -> Silhouette:
        """`pixel` is the area of one of its pixels."""
        x, y, width, height = self.whole.box
        step = math.sqrt(max(pixel, width * height / MOST_PIXELS))
        origin = complex(x - RIM * step, y - RIM * step)
        size = math.ceil(width / step) + 2 * RIM + 1, math.ceil(height / step) + 2 * RIM + 1
        fine = np.zeros((FINE * size[1], FINE * size[0]), np.uint8)
        for found in self.members:
            rings = [((ring - (origin.real, origin.imag)) / step + 0.5) * FINE - 0.5 for ring in found.rings]
            cv2.fillPoly(fine, [(16 * ring).astype(np.int32) for ring in rings], 255, shift=4)
        cover = cv2.resize(fine, size, interpolation=cv2.INTER_AREA).astype(np.float32) / np.float32(255)
        if self.is_cut:
            left, top, across, down = self._view
            xs, ys = origin.real + step * np.arange(size[0]), origin.imag + step * np.arange(size[1])
            cover[:, (xs < left) | (xs > left + across - 1)] = cover[(ys < top) | (ys > top + down - 1)] = -1
        return Silhouette(np.asarray(cover, np.float32), origin, step)


def _touch(first: TrackedObject, second: TrackedObject, within: float) -> bool:
    return any(
        least_distance(a, b) < within or least_distance(b, a) < within
        for a, _ in first.contours
        for b, _ in second.contours
    )


def groups_of(objects: Sequence[TrackedObject]) -> list[list[int]]:
    """The numbers of the objects in each clump."""
    groups = [[number] for number in range(len(objects))]
    if len(objects) > 1:
        boxes, sizes = [found.box for found in objects], np.sqrt([found.area for found in objects])
        within: NDArray[np.float64] = TOUCH[0] * np.minimum.outer(sizes, sizes) + TOUCH[1]
        for a, b in np.argwhere(np.triu(gaps(boxes, boxes).max(0) < within, 1)).tolist():
            if groups[a] is not groups[b] and _touch(objects[a], objects[b], within[a, b]):
                groups[a] += groups[b]
                for number in groups[b]:
                    groups[number] = groups[a]
    return [sorted(group) for number, group in enumerate(groups) if number == min(group)]


def estimated(key: int, form: Form, velocity: complex, contours: tuple[Contour, ...] | None = None) -> TrackedObject:
    """An object at a body's place, with the outline that it was given or else with its own shape."""
    contours = contours or (Contour(form.ring()),)
    points = np.concatenate([outer for outer, _ in contours])
    box = BoxXYWH.between(*points.min(0).tolist(), *points.max(0).tolist()).rounded()
    centroid, speeds = ((round(pair.real, 2), round(pair.imag, 2)) for pair in (form.place, velocity))
    return TrackedObject(key, box, centroid, round(form.area, 2), speeds, contours, box, "estimated")
