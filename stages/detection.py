"""Detection: where a contour may start."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from isoline.numerics.alignment import inverse, mapped
from isoline.numerics.compiled import Bytes, f32
from isoline.pipeline import Frame, Frames, stage
from isoline.pipeline.errors import require
from isoline.pipeline.objects import fill
from isoline.stages.background import in_step
from isoline.stages.checks import array_fault
from isoline.stages.evidence import Evidence
from isoline.stages.grid import Grid, grid_shape, with_grids

SEED_ODDS = 0.5  # nats: a contour needs more to start than to go on
SMALLEST = 20  # pixels of the grid: below this, noise is as likely
_CIRCLE = np.exp(2j * np.pi * np.arange(24) / 24).view(float).reshape(-1, 2)


class Hints(NamedTuple):
    """Objects that the user's own detector found in this frame. They are followed even if they never move.

    Boxes are (x, y, width, height) in source pixels. Masks cover the frame's picture, at any size.
    """

    boxes: Sequence[Sequence[float]] | np.ndarray = ()
    masks: Sequence[np.ndarray] | np.ndarray = ()

    def check(self) -> None:
        proper = all(np.shape(box) == (4,) and min(box[2:]) > 0 and np.isfinite(box).all() for box in self.boxes)
        require(proper, "each box is x, y, width and height, the last two above 0")
        require(all(np.ndim(mask) == 2 and np.size(mask) for mask in self.masks), "each mask is height x width")


class Detections(NamedTuple):
    """On the grid: 1 where an object may start, and the fewest connected pixels that make one."""

    seeds: Bytes
    smallest: int
    hinted: tuple[Bytes, ...] = ()  # a mask for each object that the user pointed out

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        masks = self.seeds, *self.hinted
        faults = (array_fault(mask, "the masks of Detections", np.uint8, grid_shape(frame), 1) for mask in masks)
        return next(filter(None, faults), None if self.smallest >= 1 else "Detections.smallest of at least 1")


def _hinted(hints: Hints, frame: Frame, grid: Grid) -> Iterator[Bytes]:
    hints.check()
    to_grid = inverse(grid.to_source)
    for box in hints.boxes:
        # The corners of a box are seldom the object's, so it starts from the ellipse inside.
        ring = np.add(box[:2], np.multiply(box[2:], (1 + _CIRCLE) / 2))
        mask = np.zeros(grid.size[::-1], np.uint8)
        fill(mask, [mapped(to_grid, ring).astype(f32)], 1)
        yield mask
    for given in hints.masks:
        yield grid.sample((np.asarray(given) > 0).view(np.uint8), frame.view)


@stage(needs=[Evidence], provides=[Detections], check=in_step)
def detect(frames: Frames, *, smallest: float | None = None, discover: bool = True) -> Iterator[Frame]:
    """Mark strong evidence. `smallest` is the least area of an object, in source pixels.

    Without `discover`, only the objects in the frames' `Hints` are tracked.
    """
    for frame, grid in with_grids(frames):
        least = grid.least(smallest, SMALLEST)
        seeds = (frame[Evidence].log_odds > (SEED_ODDS if discover else np.inf)).view(np.uint8)
        hinted = tuple(mask for mask in _hinted(frame[Hints], frame, grid) if mask.any()) if Hints in frame else ()
        yield frame.add(Detections(seeds, least, hinted))
