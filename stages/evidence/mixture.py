"""The interframe difference and its mixture fit."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Floats
from isoline.numerics.mixture import Law, Mixture, histogram
from isoline.numerics.mixture import fit_mixture as fit
from isoline.pipeline import Frame, Frames, stage
from isoline.stages.evidence.checks import array_fault, steady
from isoline.stages.evidence.grid import grid_shape, with_grids
from isoline.stages.options import default

HISTOGRAM_STRIDE = 3  # every third pixel each way is plenty for three parameters


class Difference(NamedTuple):
    """On the grid: the absolute change of luma since the frame before, and the log-odds that it is motion."""

    absolute: Bytes
    mixture: Mixture
    log_odds: Floats

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        shape = grid_shape(frame)
        return (
            array_fault(self.absolute, "Difference.absolute", np.uint8, shape)
            or array_fault(self.log_odds, "Difference.log_odds", np.float32, shape)
            or array_fault(np.array([self.mixture.static_scale], float), "the mixture's scale", float, (1,))
        )


def difference(luma: Bytes, before: Bytes, law: Law = "laplacian") -> Difference:
    absolute = np.asarray(cv2.absdiff(luma, before), np.uint8)
    mixture = fit(histogram(absolute, HISTOGRAM_STRIDE), law)
    share = min(max(mixture.mobile_share, 1e-6), 0.5)
    table = mixture.log_ratios() + np.float32(np.log(share / (1 - share)))
    return Difference(absolute, mixture, np.asarray(cv2.LUT(absolute, table), np.float32))


@stage(provides=[Difference], check=steady)
def fit_mixture(frames: Frames, *, law: Law = default("law")) -> Iterator[Frame]:
    """Split each frame's change into a static and a mobile component, Laplacian or Gaussian."""
    before = None
    for frame, grid in with_grids(frames):
        luma = grid.planes[0]
        remake = partial(difference, luma, luma if before is None else before, law)
        yield frame.add_remakeable(remake(), remake)
        before = luma
