"""A frame as identity counts it."""

import math
from typing import NamedTuple

from isoline.pipeline.boxes import BoxXYWH

GRAIN = 1 / 150  # of the picture's width: outlines are not much finer


class Moment(NamedTuple):
    number: int  # of the frames that have come, so it never skips
    time: float
    step: float  # since the one before
    view: BoxXYWH

    @property
    def grain(self) -> float:
        return GRAIN * self.view.width

    def plain(self, share: float) -> float:
        """The size of a thing that covers this share of the picture."""
        return math.sqrt(share * self.view.width * self.view.height)

    def at_border(self, box: BoxXYWH) -> bool:
        (x, y, width, height), (left, top, across, down) = box, self.view
        return min(x - left, y - top, left + across - x - width, top + down - y - height) < GRAIN * across
