"""Which way each object faces, and how long it is. Directions are complex numbers of length 1."""

import cmath
import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from isoline.pipeline import Frame, Frames, TrackedObject, stage
from isoline.pipeline.links import in_order
from isoline.pipeline.units import is_cut

LONG = 1.3  # times as long as wide, from which a body has an axis
STRIDE = 0.2  # sizes of travel that show a direction
RECALL = 3.0  # lengths of travel over which it is learnt how a body moves
ALONG = 0.5  # the mean cosine of twice the angle between axis and travel, above which it moves along its axis
BACKING = 1.5  # lengths that it may go backwards before its tail is taken for its head
TAPER = 0.15  # the skewness along its axis from which a body's two ends can be told apart
SETTLING = 10  # frames over which a length, and a heading that only wavers, are averaged
WAVER = 0.1  # radians: a heading that changes by more is followed at once
FORGET = 1 << 14  # frames


def degrees(way: complex) -> float:
    """From the x axis towards the y axis, to a tenth."""
    return round(math.degrees(cmath.phase(way)) * 10) % 3600 / 10


class Body:
    """What has been learnt of one object. It faces along its long axis if it moves that way, and else as it moves."""

    def __init__(self) -> None:
        self.heading: complex | None = None
        self.length = 0.0
        self.axis: complex | None = None  # towards what is taken for its head
        self.lead = 0.0  # lengths gone that way, less those gone the other
        self._along, self._taper, self._frames = 1.0, 0.0, 0
        self._anchor: complex | None = None
        self._facing: complex | None = None

    def measured(self, found: TrackedObject, size: tuple[int, int]) -> TrackedObject:
        whole = found.state != "partly hidden" and not is_cut(found.box, size, False)
        elongated = self._look(found, whole)
        if found.heading is not None and self.axis and not self.lead:  # a stage that has seen what follows knows it
            self._face(BACKING * math.copysign(1, (cmath.rect(1, math.radians(found.heading)) / self.axis).real))
        travel = self._move(found, elongated)
        facing = self._facing = self.axis if elongated and self._along > ALONG and self.lead else travel or self._facing
        if facing and self.heading:
            turn = cmath.phase(facing / self.heading)
            self.heading *= cmath.rect(1, turn * min(1, 1 / SETTLING + (turn / WAVER) ** 2))
        self.heading = self.heading or facing
        heading = degrees(self.heading) if self.heading else None
        return found.replace(heading=heading, length=round(self.length * 100) / 100 or None)

    def _look(self, found: TrackedObject, whole: bool) -> bool:
        """Follow its axis, and say whether it has one."""
        if not found.contours:
            return False
        ring = found.contours[0][0] if len(found.contours) == 1 else _joined(found)
        m = cv2.moments(ring)
        spread, skew = m["mu20"] + m["mu02"], complex(m["mu20"] - m["mu02"], 2 * m["mu11"])
        if m["m00"] <= 0 or spread <= 0:
            return False
        axis = cmath.rect(1, cmath.phase(skew) / 2)
        x, y = axis.real, axis.imag
        if whole or not self._frames:
            self._frames += whole
            reach = (ring @ np.array((x, y), np.float32)).tolist()
            self.length += (max(reach) - min(reach) - self.length) / min(max(self._frames, 1), SETTLING)
        if spread + abs(skew) < LONG**2 * (spread - abs(skew)) or not whole:
            return False
        third = x**3 * m["mu30"] + 3 * x * y * (x * m["mu21"] + y * m["mu12"]) + y**3 * m["mu03"]
        taper = third / m["m00"] / ((spread + abs(skew)) / 2 / m["m00"]) ** 1.5
        # The end that was the head is the head still, unless it has turned so fast that only its shape can tell.
        kept = (axis / self.axis).real if self.axis else 1.0
        shaped = min(max(taper * self._taper / TAPER**2, -1), 1) * 0.8
        sign = math.copysign(1, kept + shaped)
        self.lead *= min(1, 0.1 + 2 * abs(kept + shaped))
        self.axis = sign * axis
        self._taper += (sign * taper - self._taper) / min(self._frames, 5 * SETTLING)
        return True

    def _move(self, found: TrackedObject, elongated: bool) -> complex | None:
        """Learn from a stride, if it has just made one, and return its direction."""
        place, size = complex(*found.centroid), math.sqrt(found.area)
        velocity = complex(*found.velocity)
        if self._anchor is None:
            self._anchor = place - STRIDE * size * velocity / abs(velocity) if abs(velocity) > size else place
        if abs(step := place - self._anchor) < 0.999 * STRIDE * size or not step:
            return None
        # The velocity is free of lag, and of the centroid's leaps; a crawl shows only in the step.
        travel = velocity if abs(velocity) > size / 2 else step
        self._anchor, travel = place, travel / abs(travel)
        if not (elongated and self.axis):
            self.lead *= 0.5  # a body that has curled up may face anywhere next
            return travel
        way, angle = min(abs(step) / (self.length or size), 0.5), travel / self.axis
        self._along += ((angle * angle).real - self._along) * (way / RECALL if self.lead else 1)
        self._face(min(self.lead + way * angle.real, BACKING))
        return travel

    def _face(self, lead: float) -> None:
        if lead < 0 and self.axis:
            self.axis, self._taper = -self.axis, -self._taper
        self.lead = abs(lead)


def _joined(found: TrackedObject) -> np.ndarray:
    return np.asarray(cv2.convexHull(np.concatenate([outer for outer, _ in found.contours])).reshape(-1, 2))


@stage(needs=[TrackedObject], provides=[], check=in_order)
def measure_bodies(frames: Frames) -> Iterator[Frame]:
    """Give each object its `heading` and `length`, unless it has them. It has no heading until it has moved."""
    return measured(frames)


def measured(frames: Iterable[Frame]) -> Iterator[Frame]:
    bodies: dict[int, Body] = {}
    earlier: dict[int, Body] = {}
    for number, frame in enumerate(frames, 1):
        if any(found.length is None for found in frame.objects):
            for found in frame.objects:
                if found.id not in bodies:
                    bodies[found.id] = earlier.get(found.id) or Body()
            size = frame.stream.size
            frame = frame.replace(
                objects=[one if one.length else bodies[one.id].measured(one, size) for one in frame.objects]
            )
        if not number % FORGET:
            bodies, earlier = {}, bodies
        yield frame
