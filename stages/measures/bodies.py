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
STRIDE = 0.35  # sizes of travel that show a direction
AGREEMENT = 0.5  # radians between that direction and its velocity
RECALL = 3.0  # lengths of travel over which it is learnt how a body moves
# It does not face along its axis if that never swings round and it goes steadily askew of it, as upright things do.
ASKEW = 0.12, 0.17  # radians, to stop seeming so and to start
STEADILY = 0.85  # the length of the mean of that angle's direction, doubled
SIDEWAYS = -0.5  # nor, whatever its axis does, if the mean cosine of twice that angle is under this
SUREST, DOUBT = 1.2, 0.3  # lengths of travel that are banked for its head; and as many more backwards turn it about
TAPER = 0.15  # the skewness along its axis from which a body's two ends can be told apart
TAPER_WORTH = 0.1  # lengths of travel that such a sighting is worth
POINTED, SWEPT = 0.27, 0.25  # past that skewness, going point first counts for so little: a fish drifts tail first
CURLED = 12  # frames without an axis, after which it is taken for a round thing
SETTLING = 10  # frames over which a length, and a heading that only wavers, are averaged
WAVER = 0.1  # radians: a heading that changes by more is followed at once
FORGET = 1 << 14  # frames


def degrees(way: complex) -> float:
    """From the x axis towards the y axis, to a tenth."""
    return round(math.degrees(cmath.phase(way)) * 10) % 3600 / 10


class Body:
    """What has been learnt of one object. It faces along its long axis if it moves that way, and else as it moves."""

    def __init__(self) -> None:
        self._heading: complex | None = None
        self._facing: complex | None = None  # what that settles on
        self._axis: complex | None = None  # towards what is taken for its head
        self._anchor: complex | None = None  # where its last stride ended
        self._length, self._frames, self._round = 0.0, 0, CURLED  # frames seen whole, and lately without an axis
        self._lead: float | None = None  # lengths gone head first, less those gone tail first
        self._along, self._axial = 1 + 0j, True
        self._swing = 0j  # the mean of its axis, squared so that both ends are alike
        self._swung = False
        self._taper = self._usual_taper = self._way = 0.0  # now; and as it goes forwards, over so many lengths

    def measured(self, found: TrackedObject, size: tuple[int, int]) -> TrackedObject:
        self._look(found, found.state != "partly hidden" and not is_cut(found.box, size, False))
        if found.heading is not None and self._axis and self._lead is None:  # from a stage that has seen what follows
            self._lead = 0.0
            self._believe(math.copysign(SUREST, (cmath.rect(1, math.radians(found.heading)) / self._axis).real))
        travel = self._move(found)
        if self._axial and self._lead is not None and self._round < CURLED:
            self._facing = self._axis
        elif travel:
            self._facing = travel
        if self._facing and self._heading:
            turn = cmath.phase(self._facing / self._heading)
            self._heading *= cmath.rect(1, turn * min(1, 1 / SETTLING + (turn / WAVER) ** 2))
        self._heading = self._heading or self._facing
        heading = degrees(self._heading) if self._heading else None
        return found.replace(heading=heading, length=round(self._length * 100) / 100 or None)

    def _look(self, found: TrackedObject, whole: bool) -> None:
        """Follow its length and its axis."""
        if not found.contours:
            return
        ring = found.contours[0][0] if len(found.contours) == 1 else _joined(found)
        m = cv2.moments(ring)
        spread, skew = m["mu20"] + m["mu02"], complex(m["mu20"] - m["mu02"], 2 * m["mu11"])
        if m["m00"] <= 0 or spread <= 0:
            return
        axis = cmath.rect(1, cmath.phase(skew) / 2)
        x, y = axis.real, axis.imag
        if whole or not self._frames:
            self._frames += whole
            reach = (ring @ np.array((x, y), np.float32)).tolist()
            self._length += (max(reach) - min(reach) - self._length) / min(max(self._frames, 1), SETTLING)
        # What shows of a round thing can be long too.
        if spread + abs(skew) < LONG**2 * (spread - abs(skew)) or (self._round >= CURLED and not whole):
            self._round += 1
            return
        third = x**3 * m["mu30"] + 3 * x * y * (x * m["mu21"] + y * m["mu12"]) + y**3 * m["mu03"]
        taper = whole * third / m["m00"] / ((spread + abs(skew)) / 2 / m["m00"]) ** 1.5
        # The end that was the head is the head still, unless it has turned so fast that only its shape can tell.
        kept = (axis / self._axis).real / (1 + self._round / CURLED) if self._axis else 1.0
        shaped = min(max(taper * self._usual_taper / TAPER**2, -1), 1)
        sign = math.copysign(1, kept + 0.7 * shaped)
        self._axis, self._taper, self._round = sign * axis, sign * taper, 0
        self._swing += whole * (axis * axis - self._swing) / min(max(self._frames, 1), 10 * SETTLING)
        self._swung |= whole and (axis * axis * self._swing.conjugate()).real < 0.5 * abs(self._swing)
        if self._lead is not None:
            self._lead *= min(1, 2 * abs(kept + 0.7 * shaped))
            self._believe(TAPER_WORTH * sign * shaped)

    def _move(self, found: TrackedObject) -> complex | None:
        """Learn from a stride, if it has just made one, and return its direction."""
        place, size, velocity = complex(*found.centroid), math.sqrt(found.area), complex(*found.velocity)
        if self._anchor is None:  # one that is under way has a heading at once
            self._anchor = place - 1.01 * STRIDE * size * velocity / abs(velocity) if abs(velocity) > size else place
        if abs(step := place - self._anchor) <= STRIDE * size:
            return None
        # The velocity is free of lag, but wavers as pieces come and go, and a crawl shows only in the step.
        agrees = abs(velocity) > size / 2 and abs(cmath.phase(velocity / step)) < AGREEMENT
        travel = velocity if agrees else step
        self._anchor, travel = place, travel / abs(travel)
        if self._axis and not self._round:
            way, angle = min(abs(step) / (self._length or size), 0.5), travel / self._axis
            self._way = min(self._way + way, RECALL)
            self._along += (angle * angle - self._along) * way / self._way
            askew = abs(cmath.phase(self._along)) / 2 > ASKEW[self._axial]
            pointed = abs(self._taper) > POINTED
            upright = askew and not (self._swung or pointed) and (abs(self._along) > STEADILY or not self._axial)
            self._axial = not upright and (pointed or self._along.real > SIDEWAYS * (1 if self._axial else 0.5))
            forwards = way * angle.real * (SWEPT if pointed and self._taper * angle.real > 0 else 1)
            self._usual_taper += self._taper * forwards / RECALL - self._usual_taper * way / RECALL
            if self._lead is None:
                self._lead = -DOUBT * (angle.real < 0)
            self._believe(forwards)
        return travel

    def _believe(self, lengths: float) -> None:
        """Take evidence for the head being the head."""
        self._lead = min((self._lead or 0) + lengths, SUREST)
        if self._lead < -DOUBT and self._axis:
            self._axis, self._taper, self._lead = -self._axis, -self._taper, -self._lead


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
