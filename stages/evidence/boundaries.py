"""Motion boundaries on a pyramid (Paragios and Deriche, 3.2.1 and 3.3)."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.boundary import boundary_probability, mobile_probability
from isoline.numerics.compiled import Floats, f32
from isoline.pipeline import Frame, Frames, stage
from isoline.stages.evidence.checks import array_fault, steady
from isoline.stages.evidence.grid import Grid, grid_shape
from isoline.stages.evidence.mixture import Difference

LEVELS = 3
# Grey levels. The fit takes one noise level for the whole picture, which edges and foliage far exceed.
QUIETEST, SEPARATION = 4.5, 4.0
MOST_NATS = 4.0  # for one pixel, so that it cannot outvote its window


class Level(NamedTuple):
    """For each pixel: the probability that its window is mobile, and that it lies on a motion boundary."""

    mobile: Floats
    boundary: Floats


class Boundaries(NamedTuple):
    """From the grid's size down by halves; the picture's slope; and whether it only repeats the one before."""

    levels: list[Level]
    slope: Floats
    repeated: bool

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        height, width = grid_shape(frame)
        faults = [array_fault(self.slope, "Boundaries.slope", f32, (height, width))]
        for level in self.levels:
            faults += [array_fault(array, "Boundaries.levels", f32, (height, width), 1.001) for array in level]
            height, width = (height + 1) // 2, (width + 1) // 2
        return next(filter(None, faults), None)


@stage(needs=[Grid, Difference], provides=[Boundaries], check=steady)
def find_boundaries(frames: Frames) -> Iterator[Frame]:
    """Departure: the log-likelihood ratios are halved, not the pictures, so that one mixture fit serves all levels."""
    for frame in frames:
        absolute, mixture, _ = frame[Difference]
        static = max(mixture.static_scale, QUIETEST)
        floored = mixture._replace(static_scale=static, mobile_scale=max(mixture.mobile_scale, SEPARATION * static))
        table = floored.log_ratios().clip(-MOST_NATS, MOST_NATS if mixture.mobile_share else -1)
        ratios, levels = np.asarray(cv2.LUT(absolute, table), f32), []
        for _level in range(LEVELS):
            levels.append(Level(mobile := mobile_probability(ratios), boundary_probability(mobile)))
            ratios = np.asarray(cv2.pyrDown(ratios), f32)
        dx, dy = (cv2.Sobel(frame[Grid].planes[0], cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (1, 0))
        yield frame.add(Boundaries(levels, np.asarray(cv2.magnitude(dx, dy), f32), not absolute.any()))
