"""The spatio-temporal structure tensor and its optic flow."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.flow import QUICK, STEADY, flow_picture, optical_flow, resized
from isoline.pipeline import Frame, Frames, stage
from isoline.stages.evidence.camera import Camera
from isoline.stages.evidence.checks import array_fault, steady
from isoline.stages.evidence.grid import Grid, grid_shape, with_grids
from isoline.stages.evidence.mixture import Difference
from isoline.stages.evidence.windows import active_windows

SHOWN_SPEED = 4.0  # pixels a frame that get the strongest colour
LEVELS = 3
LEAST_ODDS = 5.0  # nats of the mixture that make a change worth following; leaves and noise stay below
TILE = 12  # pixels of the grid, and so the margin of a window
WINDOW_OVERHEAD = 12000  # pixels of the grid


class Flow(NamedTuple):
    """How far each pixel has come since the frame before, in pixels of the grid. 2 x half the grid's size."""

    vectors: Floats

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        height, width = grid_shape(frame)
        return array_fault(self.vectors, "Flow.vectors", f32, (2, (height + 1) // 2, (width + 1) // 2))

    @property
    def view_name(self) -> str:
        return "flow"

    def view(self) -> Bytes:
        return flow_picture(self.vectors, SHOWN_SPEED)


def flow_or_rest(frame: Frame) -> Floats:
    """The frame's flow vectors, or zeros if no stage found any."""
    if flow := frame.get(Flow):
        return flow.vectors
    return np.zeros((2, *((side + 1) // 2 for side in frame[Grid].planes.shape[1:])), f32)


def _half(luma: Bytes) -> Floats:
    return cv2.resize(luma, ((luma.shape[1] + 1) // 2, (luma.shape[0] + 1) // 2)).astype(f32)[None]


@stage(provides=[Flow], check=steady)
def tensor_flow(frames: Frames, *, everywhere: bool = False, causal: bool = False) -> Iterator[Frame]:
    """Find the flow from the nonlinear structure tensor.

    After `fit_mixture` and under a still camera it is found quickly, and only round what changed.
    Otherwise, or if asked, it is found with care and everywhere; a file's first frame then waits for the second,
    and gets the flow between them.
    """
    before = half_before = first = None
    for frame, grid in with_grids(frames):
        half, camera, difference = _half(grid.planes[0]), frame.get(Camera) or Camera(), frame.get(Difference)
        vectors = np.zeros((2, *half.shape[1:]), f32)
        if before is None or half_before is None or camera.cut:
            pass
        elif everywhere or camera.moving or difference is None:
            flow = optical_flow(grid.planes.astype(f32), before.astype(f32), STEADY)
            vectors = -resized(flow, half.shape[:0:-1])
        else:
            for window in active_windows(difference.log_odds, LEAST_ODDS, TILE, WINDOW_OVERHEAD):
                part = slice(None), *(slice(side.start // 2, (side.stop + 1) // 2) for side in window)
                vectors[part] = -2 * optical_flow(half[part], half_before[part], QUICK, LEVELS)
        if first:
            yield first.add(Flow(vectors))
        first = (
            frame.add(Flow(vectors)) if before is None and everywhere and not (causal or frame.stream.live) else None
        )
        before, half_before = grid.planes, half
        if not first:
            yield frame.add(Flow(vectors))
    if first:
        yield first
