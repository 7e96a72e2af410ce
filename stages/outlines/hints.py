"""What a detector found, as it travels on a frame."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from isoline.pipeline import Frame
from isoline.pipeline.boxes import BoxXYWH
from isoline.pipeline.errors import require

MOST_BOXES = 5000  # in one frame


class Detected(NamedTuple):
    """One of a detector's boxes."""

    box: BoxXYWH
    score: float | None = None
    label: str | None = None
    data: dict[str, Any] | None = None


class Hints(NamedTuple):
    """Objects that the user's own detector found in this frame. They are followed even if they never move.

    Boxes are (x, y, width, height) in source pixels. Masks cover the frame's picture, at any size. `scores` (0 to 1),
    `labels` and `data` are for the boxes and then the masks. `complete` says that this is all there is: a frame
    without boxes then counts against what was found before, and other moving things are no objects.
    """

    boxes: Sequence[Sequence[float]] | np.ndarray = ()
    masks: Sequence[np.ndarray] | np.ndarray = ()
    scores: Sequence[float] | np.ndarray | None = None
    labels: Sequence[str | None] | np.ndarray | None = None
    data: Sequence[Mapping[str, Any]] | None = None
    complete: bool = False
    late: int = 0  # frames since the one that the detector was shown

    def check(self) -> None:
        count = len(self.boxes) + len(self.masks)
        require(count <= MOST_BOXES, f"a frame has at most {MOST_BOXES} boxes, not {count}")
        proper = all(np.shape(box) == (4,) and min(box[2:]) > 0 and (np.abs(box) < 1e6).all() for box in self.boxes)
        require(proper, "each box is x, y, width and height, the last two above 0")
        require(all(np.ndim(mask) == 2 and np.size(mask) for mask in self.masks), "each mask is height x width")
        matching = all(given is None or len(given) == count for given in (self.scores, self.labels, self.data))
        require(matching, "there is one score, label and data for each box and mask")
        require(self.scores is None or all(0 <= score <= 1 for score in self.scores), "scores are from 0 to 1")

    def each(self, frame: Frame) -> Iterator[tuple[Detected, np.ndarray | None]]:
        """Every box or mask, with a box for the mask."""
        self.check()
        masks = [(np.asarray(mask) > 0).view(np.uint8) for mask in self.masks]
        boxes = [BoxXYWH(*map(float, box)) for box in self.boxes]
        for mask in masks:
            x, y, width, height = np.multiply(
                cv2.boundingRect(mask), np.tile(np.divide(frame.view[2:], mask.shape[::-1]), 2)
            )
            boxes.append(BoxXYWH(x + frame.view.left - 0.5, y + frame.view.top - 0.5, width, height))
        for i, (box, given) in enumerate(zip(boxes, [None] * len(self.boxes) + masks, strict=True)):
            score = None if self.scores is None else float(self.scores[i])
            label = None if self.labels is None or self.labels[i] is None else str(self.labels[i])
            if box.width:
                yield Detected(box, score, label, dict(self.data[i]) if self.data else None), given
