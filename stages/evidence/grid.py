"""The small picture that analysis works on."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.alignment import Affine, inverse
from isoline.numerics.compiled import Bytes, Floats
from isoline.pipeline import Frame, Frames, View, stage
from isoline.pipeline.boxes import BoxXYWH
from isoline.stages.evidence.checks import array_fault, is_on_grid
from isoline.stages.options import default

# The grid has about this many pixels whatever the source has, so lengths on it need no further scaling.
PIXELS = 384 * 288
# Halving is the cheapest and sharpest way down, so a size that it reaches is taken if it is this near.
NEAR = (0.65, 1.25)
SMALLEST_SIDE = 16
SMALLEST = 20  # pixels: a smaller patch is as likely noise, unless it stands out at a finer scale


class Grid(NamedTuple):
    """The working picture: 3 x height x width of Y, U and V, and the map from its pixels to the source's."""

    planes: Bytes
    to_source: Affine

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        shape = before[Grid].planes.shape if before and Grid in before else (3, None, None)
        if fault := array_fault(self.planes, "Grid.planes", np.uint8, shape):
            return fault
        if min(self.size) < SMALLEST_SIDE:
            return f"a grid of at least {SMALLEST_SIDE} pixels each way"
        fault = array_fault(self.to_source, "Grid.to_source", np.float64, (2, 3))
        return fault or (None if self.to_source.diagonal().min() > 0 else "Grid.to_source with positive scales")

    @property
    def size(self) -> tuple[int, int]:
        return self.planes.shape[2], self.planes.shape[1]

    def least(self, area: float | None, otherwise: int) -> int:
        """A least area in source pixels, in pixels of the grid."""
        return otherwise if area is None else max(2, round(area / (self.to_source[0, 0] * self.to_source[1, 1])))

    def box_in_source(self, box: BoxXYWH) -> BoxXYWH:
        """From a box on the grid, measured from its top-left pixel's corner."""
        (xx, xy, x0), (yx, yy, y0) = self.to_source.tolist()
        x, y = box.x - 0.5, box.y - 0.5
        return BoxXYWH(xx * x + xy * y + x0, yx * x + yy * y + y0, xx * box.width, yy * box.height)

    def box_on_grid(self, box: BoxXYWH) -> BoxXYWH:
        (xx, xy, x0), (yx, yy, y0) = inverse(self.to_source).tolist()
        x, y, width, height = box
        return BoxXYWH(xx * x + xy * y + x0 + 0.5, yx * x + yy * y + y0 + 0.5, xx * width, yy * height)

    def sample(self, mask: Bytes, view: View) -> Bytes:
        """A mask of any size that covers `view`, on the grid."""
        scale = np.divide(mask.shape[::-1], view[2:])[:, None]
        to_mask = self.to_source * scale
        to_mask[:, 2] += (0.5 - np.array(view[:2])) * scale[:, 0] - 0.5
        return np.asarray(
            cv2.warpAffine(mask, to_mask, self.size, None, cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE), np.uint8
        )


def to_bgr(planes: Bytes | Floats) -> Bytes:
    """Near enough for analysis and views, whatever the source's colour matrix."""
    full = cv2.addWeighted(planes[0], 255 / 219, planes[0], 0, -16 * 255 / 219, dtype=cv2.CV_8U)
    chroma = (cv2.convertScaleAbs(plane) for plane in planes[2:0:-1])
    return np.asarray(cv2.cvtColor(cv2.merge([full, *chroma]), cv2.COLOR_YCrCb2BGR), np.uint8)


def working_size(size: tuple[int, int], pixels: float) -> tuple[int, int]:
    factor = max(1.0, math.sqrt(size[0] * size[1] / pixels))
    halving = 2 ** round(math.log2(factor))
    if NEAR[0] <= (factor / halving) ** 2 <= NEAR[1]:
        factor = halving
    return max(SMALLEST_SIDE, round(size[0] / factor)), max(SMALLEST_SIDE, round(size[1] / factor))


def make_grid(frame: Frame, detail: float = 1.0) -> Grid:
    return _grid_of(frame, working_size(frame.picture.size, PIXELS * detail**2))


def fine_grid(frame: Frame) -> Grid:
    """The picture at half its size, at which it has all its colours; or the frame's own grid, if that is as fine."""
    width, height = ((side + 1) // 2 for side in frame.picture.size)
    return frame[Grid] if frame[Grid].size[0] >= NEAR[0] ** 0.5 * width else _grid_of(frame, (width, height))


def _grid_of(frame: Frame, size: tuple[int, int]) -> Grid:
    left, top, width, height = frame.view
    across, down = width / size[0], height / size[1]
    to_source = np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]])
    return Grid(frame.picture.scaled(size), to_source)


def grid_shape(frame: Frame) -> tuple[int, int]:
    """The height and width of the frame's grid, or of the one that it would get."""
    grid = frame.get(Grid)
    return np.shape(grid.planes)[1:] if grid else working_size(frame.picture.size, PIXELS)[::-1]


def with_grids(frames: Frames) -> Iterator[tuple[Frame, Grid]]:
    """Each frame and its grid, made at the usual detail if no stage has made one."""
    for frame in frames:
        grid = frame.get(Grid)
        yield (frame, grid) if grid else (frame.add(grid := make_grid(frame)), grid)


@stage(provides=[Grid])
def scale_down(frames: Frames, *, detail: float = default("detail")) -> Iterator[Frame]:
    """Make the working picture. `detail` 2 doubles its sides, up to the source's, for four times the work."""
    for frame in frames:
        # What was worked out on another grid would not fit this one.
        kept = {kind: value for kind, value in frame.data.items() if Grid not in frame or not is_on_grid(value)}
        yield Frame(frame.index, frame.time, frame.picture, frame.stream, frame.objects, kept, frame.view).add(
            make_grid(frame, detail)
        )
