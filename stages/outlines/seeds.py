"""Detection: where a level set may start."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from isoline.numerics.compiled import Bytes
from isoline.pipeline import Frame, Frames, stage
from isoline.stages.evidence.background import in_step
from isoline.stages.evidence.checks import array_fault
from isoline.stages.evidence.grid import SMALLEST, grid_shape, with_grids
from isoline.stages.evidence.odds import Evidence

SEED_ODDS = 0.5  # nats: a level set needs more to start than to go on


class Detections(NamedTuple):
    """On the grid: 1 where a level set may start, and the fewest connected pixels that make one."""

    seeds: Bytes
    smallest: int
    discover: bool | None = None  # see `detect`

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        fault = array_fault(self.seeds, "Detections.seeds", np.uint8, grid_shape(frame), 1)
        return fault or (None if self.smallest >= 1 else "Detections.smallest of at least 1")


def _detections(evidence: Evidence, smallest: int, discover: bool | None) -> Detections:
    return Detections((evidence.log_odds > SEED_ODDS).view(np.uint8), smallest, discover)


@stage(needs=[Evidence], provides=[Detections], check=in_step)
def detect(frames: Frames, *, smallest: float | None = None, discover: bool | None = None) -> Iterator[Frame]:
    """Mark strong evidence. `smallest` is the least area of an object, in source pixels.

    `discover` says whether things that no detector found are objects. By default they are, unless there is a detector.
    """
    for frame, grid in with_grids(frames):
        remake = partial(_detections, frame[Evidence], grid.least(smallest, SMALLEST), discover)
        yield frame.add_remakeable(remake(), remake)
