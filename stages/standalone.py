"""The tracker without a pipeline."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from isoline.pipeline import Frame, InputError, Stream, TrackedObject
from isoline.pipeline.errors import require
from isoline.stages.methods import track_objects
from isoline.stages.outlines.hints import Hints
from isoline.stages.sources.arrays import as_picture


class Tracker:
    """For a loop of your own. It takes the options of `track_objects`, and is always causal."""

    def __init__(self, **options: Any) -> None:
        self._stream = Stream("arrays", live=True)
        self._last: Frame | None = None
        self._inbox: list[Frame] = []
        self._results = track_objects(**{**options, "causal": True})(_taken(self._inbox))

    def update(
        self,
        image: np.ndarray,
        time: float,
        *,
        boxes: Sequence[Sequence[float]] | np.ndarray = (),
        masks: Sequence[np.ndarray] | np.ndarray = (),
        scores: Sequence[float] | np.ndarray | None = None,
        labels: Sequence[str] | np.ndarray | None = None,
    ) -> tuple[TrackedObject, ...]:
        """The objects in a BGR or grey uint8 image taken at `time` seconds. The rest are `Hints`."""
        last, hints = self._last, Hints(boxes, masks, scores, labels)
        require(
            math.isfinite(time) and (last is None or time > last.time),
            f"time must rise from image to image: got {time}",
        )
        hints.check()
        picture = as_picture(image, "the image", last.picture.size if last else None)
        self._stream.size = picture.size
        self._last = Frame(last.index + 1 if last else 0, float(time), picture, self._stream)
        self._inbox.append(self._last.add(hints))
        if (result := next(self._results, None)) is None:
            raise InputError("this tracker has failed before; make a new one")
        return result.objects


def _taken(inbox: list[Frame]) -> Iterator[Frame]:
    # Causal stages hand on one frame for each that they take, so there is always just one here.
    while True:
        yield inbox.pop()
