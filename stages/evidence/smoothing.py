"""Coupled smoothing."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Floats
from isoline.numerics.features import quantise, smooth_window
from isoline.numerics.parzen import BINS
from isoline.pipeline import Frame, Frames, stage
from isoline.stages.evidence.background import in_step
from isoline.stages.evidence.checks import array_fault
from isoline.stages.evidence.flow import flow_or_rest
from isoline.stages.evidence.grid import grid_shape, with_grids
from isoline.stages.evidence.odds import Evidence
from isoline.stages.evidence.windows import active_windows

TILE = 4
WINDOW_OVERHEAD = 1500  # pixels of the grid


class Features(NamedTuple):
    """On the grid: channels x height x width of the codes that densities are taken over."""

    codes: Bytes

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        shape = before[Features].codes.shape if before and Features in before else (None, *grid_shape(frame))
        return array_fault(self.codes, "Features.codes", np.uint8, shape, BINS - 1)


def _features(planes: Bytes, flow: Floats) -> Features:
    return Features(quantise(planes, flow))


@stage(needs=[Evidence], provides=[Features, Evidence], check=in_step)
def smooth_features(frames: Frames) -> Iterator[Frame]:
    """Diffuse the evidence up to the edges that it shares with the colours, and quantise colour and flow."""
    for frame, grid in with_grids(frames):
        odds = frame[Evidence].log_odds
        smoothed = np.asarray(cv2.threshold(odds, 0, 0, cv2.THRESH_TRUNC)[1], np.float32)
        for rows, columns in active_windows(odds, 0, TILE, WINDOW_OVERHEAD):
            smooth_window(grid.planes, odds, columns.start, rows.start, columns.stop, rows.stop, smoothed)
        remake = partial(_features, grid.planes, flow_or_rest(frame))
        yield frame.add(Evidence(smoothed)).add_remakeable(remake(), remake)
