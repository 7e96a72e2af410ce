"""Where on a frame there may be an object, by all that the tracker has put on it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from isoline.pipeline import Frame, Hidden
from isoline.pipeline.boxes import BoxXYWH
from isoline.pipeline.picture import Pixels
from isoline.stages.evidence.ahead import Samples
from isoline.stages.evidence.camera import Camera
from isoline.stages.evidence.grid import Grid
from isoline.stages.evidence.odds import RULED_OUT, Evidence
from isoline.stages.options import default
from isoline.stages.outlines.hints import Hints
from isoline.stages.outlines.records import Outlines
from isoline.stages.sources.decoding import Smeared

LIKELY = 0.5  # nats of evidence for a pixel
FEWEST_PIXELS = 10  # of the grid, in a patch of such pixels
BLIND = 1.0  # seconds after a start or a cut, in which the tracker learns the scene and then finds what is in it
BLIND_FRAMES = 8  # and at least so many frames
MOST_SLEEPERS = 200
SQUARE = np.ones((3, 3), np.uint8)


class Suspects(NamedTuple):
    boxes: list[BoxXYWH]  # in source pixels
    unwatched: tuple[Pixels, BoxXYWH] | None  # a mask of where the tracker does not look, and the box that it spans


def _patches(frame: Frame) -> Iterator[BoxXYWH]:
    likely = (frame[Evidence].log_odds > LIKELY).view(np.uint8)
    for x, y, width, height, area in cv2.connectedComponentsWithStats(likely)[2][1:].tolist():
        if area >= FEWEST_PIXELS:
            yield frame[Grid].box_in_source(BoxXYWH(x, y, width, height))


def _unwatched(frame: Frame) -> tuple[Pixels, BoxXYWH] | None:
    # Ordinary evidence can fall on that value too, but not over a whole patch.
    barred = cv2.erode((frame[Evidence].log_odds == RULED_OUT).view(np.uint8), SQUARE)
    if not barred.any():
        return None
    spanned = frame[Grid].box_in_source(BoxXYWH(0, 0, *frame[Grid].size))
    return np.asarray(cv2.dilate(barred, SQUARE, iterations=2), np.uint8), spanned


class _Sleepers:
    """The tracker lets a thing that rests for long become background. It is still there, until its id comes back."""

    def __init__(self) -> None:
        self.boxes: dict[int, BoxXYWH] = {}
        self._rests: dict[int, tuple[float, BoxXYWH]] = {}

    def update(self, frame: Frame) -> None:
        before, self._rests = self._rests, {}
        for found in frame.objects:
            box = BoxXYWH(*found.box)
            since, was = before.pop(found.id, (frame.time, box))
            stays = abs(box.centre - was.centre) < math.sqrt(found.area) / 4
            self._rests[found.id] = (since, was) if stays else (frame.time, box)
            self.boxes.pop(found.id, None)
        long = frame.stream.settings.get("remember", default("remember")) / 2
        self.boxes |= {key: box for key, (since, box) in before.items() if frame.time - since >= long}
        while len(self.boxes) > MOST_SLEEPERS:
            del self.boxes[next(iter(self.boxes))]


class Watch:
    """Follows a run's frames, and knows when the tracker cannot."""

    def __init__(self) -> None:
        self._since, self._frames, self._outages = -math.inf, BLIND_FRAMES, 0
        self._was_moving: bool | None = None
        self._sleepers = _Sleepers()

    def _starts_afresh(self, frame: Frame) -> bool:
        camera = frame.get(Camera)
        moving, was_moving = bool(camera and camera.moving), self._was_moving
        outages, before = sum(gap.end <= frame.time for gap in frame.stream.gaps), self._outages
        self._was_moving, self._outages = moving, outages
        if was_moving is None:
            looked_ahead = Samples in frame and bool(frame[Samples].times)
            tracked = Outlines in frame and not (looked_ahead and not moving)
            return tracked or bool(frame.stream.settings.get("causal"))
        cut = (camera and camera.cut) or (Outlines in frame and frame[Outlines].cut)
        return bool(cut) or Smeared in frame or moving != was_moving or outages != before

    def at(self, frame: Frame) -> Suspects:
        if self._starts_afresh(frame):
            self._since, self._frames = frame.time, 0
        self._frames += 1
        self._sleepers.update(frame)
        if frame.time - self._since < BLIND or self._frames <= BLIND_FRAMES:
            return Suspects([BoxXYWH(*frame.view).moved(-0.5 - 0.5j)], None)
        known = *frame.objects, *(frame.get(Hidden) or Hidden()).objects
        outlines = frame[Outlines].found if Outlines in frame else ()
        boxes = [BoxXYWH(*one.box).union(BoxXYWH(*one.extent)) for one in known]
        boxes += [one.box.union(one.extent) for one in outlines] + list(self._sleepers.boxes.values())
        if Hints in frame:
            boxes += [detected.box for detected, _ in frame[Hints].each(frame)]
        if not (Evidence in frame and Grid in frame):
            return Suspects(boxes, None)
        return Suspects([*boxes, *_patches(frame)], _unwatched(frame))
