"""Coupled smoothing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isoline.numerics.compiled import Bytes
from isoline.numerics.diffusion import aos_step, diffusivity
from isoline.numerics.features import EVIDENCE_UNIT, guides, quantise
from isoline.pipeline import Frame, Frames, stage
from isoline.stages.evidence import Evidence
from isoline.stages.flow import flow_or_rest
from isoline.stages.grid import with_grids
from isoline.stages.windows import active_windows

TIME = 3.0
EPSILON = 0.5  # of Eq. 19: flat areas diffuse over about 3 pixels
TILE = 4
WINDOW_OVERHEAD = 6000  # pixels of the grid


class Features(NamedTuple):
    """On the grid: channels x height x width of the codes that densities are taken over."""

    codes: Bytes


@stage(needs=[Evidence], provides=[Features, Evidence])
def smooth_features(frames: Frames) -> Iterator[Frame]:
    """Diffuse the evidence up to the edges that it shares with the colours, and quantise colour and flow."""
    for frame, grid in with_grids(frames):
        odds = frame[Evidence].log_odds
        smoothed = np.minimum(odds, 0)
        for rows, columns in active_windows(odds, TILE, WINDOW_OVERHEAD):
            window = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
            channels = guides(grid.planes, odds, *window)
            # After a single step only the evidence is read, so the other channels need not be solved.
            smoothed[rows, columns] = (
                aos_step(channels[:1], diffusivity(channels, 1, EPSILON), TIME)[0] * EVIDENCE_UNIT
            )
        yield frame.add(Evidence(smoothed), Features(quantise(grid.planes, flow_or_rest(frame))))
