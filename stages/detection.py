"""Detection: where a contour may start."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isoline.numerics.compiled import Bytes
from isoline.pipeline import Frame, Frames, stage
from isoline.stages.evidence import Evidence
from isoline.stages.grid import with_grids

SEED_ODDS = 0.5  # nats: a contour needs more to start than to go on
SMALLEST = 12  # pixels of the grid: below this, noise is as likely


class Detections(NamedTuple):
    """On the grid: 1 where an object may start, and the fewest connected pixels that make one."""

    seeds: Bytes
    smallest: int


@stage(needs=[Evidence], provides=[Detections])
def detect(frames: Frames, *, smallest: float | None = None) -> Iterator[Frame]:
    """Mark strong evidence. `smallest` is the least area of an object, in source pixels."""
    for frame, grid in with_grids(frames):
        least = SMALLEST if smallest is None else max(2, round(smallest / grid.pixel_area))
        yield frame.add(Detections((frame[Evidence].log_odds > SEED_ODDS).view(np.uint8), least))
