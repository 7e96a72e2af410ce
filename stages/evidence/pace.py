"""The clock that tracking goes by."""

import math

# Seconds a frame. Footage outside this range was sped up or slowed down so that its motion looks ordinary.
QUICKEST, SLOWEST = 1 / 50, 1 / 7
LONGEST = 1.0  # of one step, as over an outage
SETTLING = 8  # frames over which the usual step is judged


def scale_for(step: float) -> float:
    """How many of these seconds a real one is, in footage whose frames are `step` real seconds apart."""
    return min(max(step, QUICKEST), SLOWEST) / step


class Pace:
    """Seconds as they would pass if the footage were played at an ordinary rate.

    So every constant in seconds holds from time-lapse to slow motion, and for ordinary video means what it says.
    """

    def __init__(self) -> None:
        self.time = self.step = 0.0
        self.scale = 1.0  # of these seconds in a real one
        self._real: float | None = None
        self._usual: float | None = None  # the logarithm of the real step

    def tick(self, real: float) -> float:
        """Go on to a frame's real time, and return the time on this clock."""
        if self._real is not None:
            step = real - self._real
            usual = math.log(step) if self._usual is None else self._usual
            self._usual = usual + min(max(math.log(step) - usual, -1), 1) / SETTLING
            self.scale = scale_for(math.exp(usual))
            self.step = min(step * self.scale, LONGEST)
            self.time += self.step
        self._real = real
        return self.time
