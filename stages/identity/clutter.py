"""What is usual at each place: things that come to nothing, and weather."""

import math

import numpy as np

from isoline.stages.identity.moment import Moment
from isoline.stages.identity.parameters import Parameters
from isoline.stages.identity.path import Path

CELLS = 16  # across the picture and down it
OCTAVES = 8  # of size, from the picture's width down
RESTLESS = 5.0  # grey levels of usual change round a thing that count as one other thing there

Place = tuple[int, int, int]


class Clutter:
    """Counts the paths that start in and round each cell, for each size, and takes back those that go somewhere."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self._counts, self._time = np.zeros((OCTAVES, CELLS, CELLS)), 0.0
        self._fallen = np.zeros(CELLS)  # for each column: small things that fell fast, less those that rose
        self._snows = False

    def pass_time(self, now: Moment) -> None:
        if now.time - self._time > self.parameters.maturity / 10:
            kept = math.exp((self._time - now.time) / self.parameters.memory)
            self._counts *= kept
            self._fallen *= kept
            self._time = now.time

    def _place(self, path: Path, now: Moment) -> Place:
        (x, y), (left, top, width, height) = path.outline.centroid, now.view
        places = math.log2(width / path.motion.size) - 2, (y - top) * CELLS / height, (x - left) * CELLS / width
        octave, row, column = (min(max(int(at), 0), n - 1) for at, n in zip(places, self._counts.shape, strict=True))
        return octave, row, column

    def _add(self, place: Place, count: float) -> None:
        octave, row, column = place  # and so against all that are smaller, or a little larger
        self._counts[max(0, octave - 1) :, max(0, row - 1) : row + 2, max(0, column - 1) : column + 2] += count

    def begin(self, path: Path, now: Moment) -> None:
        path.belief.blamed = self._place(path, now)
        self._add(path.belief.blamed, 1)

    def _own(self, path: Path, now: Moment) -> float:
        return math.exp((path.first.time - now.time) / self.parameters.memory) if path.belief.blamed else 0

    def acquit(self, path: Path, now: Moment) -> None:
        if path.belief.blamed:
            self._add(path.belief.blamed, -self._own(path, now))
            path.belief.blamed = None

    def around(self, path: Path, now: Moment) -> float:
        """How many others like it have come to nothing there of late, or can be expected to."""
        octave, row, column = self._place(path, now)
        octave = min(octave + path.at_border, OCTAVES - 1)  # there it may be more of the same, swinging into view
        return max(0.0, self._counts.item(octave, row, column) - self._own(path, now)) + (path.restless / RESTLESS) ** 2

    def is_weather(self, path: Path, now: Moment, small: float) -> bool:
        """Whether it is one of many things under `small` in size that are falling all across the picture."""
        velocity, size = path.motion.velocity, path.motion.size
        if size > small:
            return False
        steep = abs(velocity.imag) > max(abs(velocity.real) / 2, self.parameters.falling * size)
        if steep and not path.belief.weighed and len(path.motion.numbers) > 2:
            path.belief.weighed = True
            self._fallen[self._place(path, now)[2]] += math.copysign(1, velocity.imag)
            most = self._fallen.sum() > abs(self._fallen).sum() / 2
            self._snows = bool(most and np.count_nonzero(self._fallen > 0.5) > CELLS / 3)
        return self._snows and velocity.imag > -self.parameters.falling * size and self._fallen.sum() > CELLS / 3
