"""Where? One Kalman filter for each path, smoothed over all that is known of it."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from isoline.numerics.kalman import MOST_ROWS, estimate
from isoline.pipeline.boxes import BoxXYWH
from isoline.stages.identity.moment import Moment
from isoline.stages.identity.parameters import Parameters
from isoline.stages.outlines.records import Outline

# A row holds the time; then six values: the way that it has come, the centre of its extent, and the logarithms of its
# sides; then their deviations.
TIME, WAY, CENTRE, NOISES, COLUMNS = 0, 1, 3, 7, 13
STEADY, SLOW = 0.15, 0.35  # a centroid's jitter beside a box's, and the agility of its sides beside its centre's


class Estimate(NamedTuple):
    centre: complex
    velocity: complex  # of the thing itself, which the centre of what is in view may not share
    width: float
    height: float
    variance: float  # of each coordinate of the centre
    velocity_variance: float

    @property
    def extent(self) -> BoxXYWH:
        return BoxXYWH(self.centre.real - self.width / 2, self.centre.imag - self.height / 2, self.width, self.height)


class Motion:
    def __init__(self, first: Outline, velocity: complex, parameters: Parameters) -> None:
        self.parameters = parameters
        # Running means, which are quicker to read than the filter.
        self.velocity, (self.width, self.height) = velocity, first.extent[2:]
        self.size = math.sqrt(first.area or self.width * self.height / 2)
        self.numbers: list[int] = []  # of the frames that have rows
        self._rows = np.empty((COLUMNS, 16))
        self._way, self._centroid, self._was_clear = 0j, complex(*first.centroid), True

    @property
    def agility(self) -> float:
        """Pixels a second by which its velocity drifts in a second. Fast things change more."""
        return self.parameters.agility * (self.size + abs(self.velocity) / 2)

    def observe(self, outline: Outline, now: Moment, clear: bool, guided: bool, oldest: int) -> None:
        """`clear` says that all of it is in view; `guided`, that a detector knows it. `oldest` is next due."""
        count, centroid, (_, _, width, height) = len(self.numbers), complex(*outline.centroid), outline.extent
        # The centroid of a thing that is partly out of sight does not move as the thing does.
        if outline.shift is None or (clear and self._was_clear) or not count or self.numbers[-1] != now.number - 1:
            self._way += centroid - self._centroid
        else:
            self._way += outline.shift
        self._centroid, self._was_clear = centroid, clear
        rate, first = now.step / self.parameters.maturity, 1 / (count + 1)
        if outline.shift is not None and now.step:
            self.velocity += min(max(4 * rate, first), 1) * (outline.shift / now.step - self.velocity)
        # A detector's box is the less sure the less it is like the others. Between boxes, a level set is half blind.
        odd = abs(math.log(height / self.height)) + abs(math.log(width / self.width)) / 2 if outline.detected else 0.5
        rate = max(rate * (1 - outline.hidden) ** 4, first)
        self.width, self.height = self.width + rate * (width - self.width), self.height + rate * (height - self.height)
        if outline.area:
            self.size += rate * (math.sqrt(outline.area / (1 - min(outline.hidden, 0.5))) - self.size)
        if count == self._rows.shape[1]:
            self._keep(max(0, bisect_left(self.numbers, oldest) - MOST_ROWS), count, 0)
        jitter, blindness, unsure = self.parameters.jitter, self.parameters.blindness, odd if guided else outline.hidden
        way, place = STEADY * jitter * (1 + blindness * outline.hidden) * self.size, jitter * (1 + blindness * unsure)
        sides, place = place * (1 + 2 * unsure), place * self.size
        row = now.time, self._way.real, self._way.imag, *_measured(outline.extent), way, way, place, place, sides, sides
        self._rows[:, len(self.numbers)] = row
        self.numbers.append(now.number)

    def _keep(self, first: int, last: int, more: int) -> None:
        """Keep only these rows, with room for `more` and as many again."""
        self.numbers, kept = self.numbers[first:last], self._rows[:, first:last]
        self._rows = np.hstack([kept, np.empty((COLUMNS, last - first + 2 * more + 1))])

    def widen(self, number: int, extent: BoxXYWH) -> None:
        """Measure a frame again, now that its pieces are known."""
        self._rows[CENTRE:NOISES, bisect_left(self.numbers, number)] = _measured(extent)

    def at(self, time: float) -> Estimate:
        agility, rows = self.agility, self._rows
        agilities = np.array([agility] * 4 + [SLOW * agility / self.size] * 2)
        state = estimate(rows[TIME], rows[WAY:NOISES], rows[NOISES:], agilities, len(self.numbers), time).tolist()
        (_, vx, _, vv), (_, vy, _, _), (x, _, xx, _), (y, _, _, _), (width, _, _, _), (height, _, _, _) = state
        return Estimate(complex(x, y), complex(vx, vy), math.exp(min(width, 12)), math.exp(min(height, 12)), xx, vv)

    def extend(self, later: "Motion") -> None:
        count, more = bisect_left(self.numbers, later.numbers[0]), len(later.numbers)
        self._keep(0, count, more)
        self.numbers += later.numbers
        rows = self._rows
        rows[:, count : count + more] = later._rows[:, :more]
        if count:  # across the gap, it came as far as its centre did
            step = rows[:, count] - rows[:, count - 1]
            rows[WAY:CENTRE, count : count + more] += (step[CENTRE : CENTRE + 2] - step[WAY:CENTRE])[:, None]
        self._way = complex(*rows[WAY:CENTRE, count + more - 1])
        self._centroid, self._was_clear, self.velocity = later._centroid, later._was_clear, later.velocity
        # What has just come back may not be whole yet.
        self.size = max(later.size, (self.size + later.size) / 2)
        self.width = max(later.width, (self.width + later.width) / 2)
        self.height = max(later.height, (self.height + later.height) / 2)


def _measured(extent: BoxXYWH) -> tuple[float, float, float, float]:
    x, y, width, height = extent
    return x + width / 2, y + height / 2, math.log(max(width, 1)), math.log(max(height, 1))
