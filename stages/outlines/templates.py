"""The fused method's level sets as arrays, and changing one of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from isoline.numerics.competition import window_of
from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.levelset import LIMIT
from isoline.numerics.lockstep import REACH, REACH_SHARE, SPARE, STATE, SURROUND
from isoline.numerics.parzen import BINS
from isoline.numerics.template import COLOUR, LAYERS, PHI, SHAPE, mean_flow, reframe
from isoline.pipeline.boxes import BoxXYWH

NEW_SHAPE = 0.75  # the belief in a pixel that has just been taken in


class Templates:
    """See `isoline.numerics.lockstep`. A level set is known by its place in `sets`."""

    def __init__(self, channels: int, keys: Iterator[int]) -> None:
        self.sets = np.zeros(0, STATE)
        self.counts = np.zeros((0, channels, BINS), f32)
        self.pool = np.zeros(0, f32)
        self._used, self._keys = 0, keys
        # Of the frame that is being worked on.
        self.step, self.planes, self.flow = 0.0, np.zeros((3, 0, 0), np.uint8), np.zeros((2, 0, 0), f32)

    def __len__(self) -> int:
        return len(self.sets)

    def __getitem__(self, place: int) -> Any:
        return self.sets[place]

    def repool(self, pool: Floats) -> None:
        self.pool, self._used = pool, len(pool) // SPARE

    def template(self, place: int) -> Floats:
        state = self.sets[place]
        start, shape = state["offset"], (LAYERS, state["height"], state["width"])
        return self.pool[start : start + LAYERS * shape[1] * shape[2]].reshape(shape)

    def box(self, place: int) -> BoxXYWH:
        """Round the whole shape."""
        state = self.sets[place]
        return BoxXYWH.between(int(state["x0"]), int(state["y0"]), int(state["x1"]), int(state["y1"]))

    def is_inside(self, box: BoxXYWH) -> bool:
        """Whether a box is clear of the picture's border."""
        _, height, width = self.planes.shape
        return box.x > 1 and box.y > 1 and box.x + box.width < width - 1 and box.y + box.height < height - 1

    def rekey(self, place: int) -> None:
        """End a level set's tracklet and start another, since it is no longer sure what it follows."""
        state = self.sets[place]
        state["parent"], state["key"] = state["key"], next(self._keys)

    def keep(self, kept: np.ndarray) -> None:
        self.sets, self.counts = self.sets[kept], self.counts[kept]

    def start(self, mask: Bytes, left: int, top: int) -> int:
        """Start a level set from a mask on a window of the grid."""
        sets = np.zeros(len(self) + 1, STATE)
        sets.view(np.uint8)[: self.sets.nbytes] = self.sets.view(np.uint8)  # records are slow to copy one by one
        self.sets, self.counts = sets, np.concatenate([self.counts, np.zeros((1, *self.counts.shape[1:]), f32)])
        state, (height, width) = sets[-1], mask.shape
        state["key"], state["visible"], state["x"], state["y"] = (
            next(self._keys),
            True,
            left + width / 2,
            top + height / 2,
        )
        state["x0"], state["y0"], state["x1"], state["y1"] = left, top, left + width, top + height
        state["start_x"] = -np.inf
        state["whole"] = state["area"] = state["usual"] = np.count_nonzero(mask)
        self.adopt(len(sets) - 1, mask, left, top)
        across, down = mean_flow(self.template(len(sets) - 1), state["left"], state["top"], self.flow)
        state["vx"], state["vy"] = across / (self.step or 1), down / (self.step or 1)
        return len(sets) - 1

    def adopt(self, place: int, mask: Bytes, left: int, top: int) -> None:
        """Take pixels into a shape, on a window that fits."""
        state, old, (height, width) = self.sets[place], self.template(place), mask.shape
        x0, y0, x1, y1 = map(int, self.box(place).union(BoxXYWH(left, top, width, height)).xyxy)
        margin = int(REACH + REACH_SHARE * state["whole"] ** 0.5) + SURROUND
        across, down = x0 - margin - state["left"], y0 - margin - state["top"]
        state["x0"], state["y0"], state["x1"], state["y1"] = x0, y0, x1, y1
        state["left"], state["top"], state["offset"] = x0 - margin, y0 - margin, self._used
        state["width"], state["height"] = x1 - x0 + 2 * margin, y1 - y0 + 2 * margin
        state["reshaped"] = True
        self._used += LAYERS * int(state["width"] * state["height"])
        if self._used > len(self.pool):
            full, self.pool = self.pool[: state["offset"]], np.empty(2 * self._used, f32)
            self.pool[: len(full)] = full
        reframe(old, across, down, new := self.template(place))
        part, inside = new[:, top - y0 + margin :, left - x0 + margin :][:, :height, :width], mask.view(bool)
        part[PHI][inside], part[SHAPE][inside] = LIMIT, NEW_SHAPE
        np.copyto(part[COLOUR : COLOUR + 3], window_of(self.planes, left, top, width, height), where=inside)

    def erase(self, place: int, gone: np.ndarray) -> None:
        """Take pixels of its window out of a shape."""
        template = self.template(place)
        template[PHI][gone], template[SHAPE][gone] = -LIMIT, 0
