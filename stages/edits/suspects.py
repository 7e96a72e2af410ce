"""Where on a frame there may be an object, by all that the tracker has put on it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

import isoline.stages as stages
from isoline.pipeline import Frame, Hidden
from isoline.pipeline.boxes import BoxXYWH
from isoline.pipeline.picture import Pixels

LIKELY = 0.5  # nats of evidence for a pixel
FEWEST_PIXELS = 20  # of the grid, in a patch of such pixels
BLIND = 1.0  # seconds after a start or a cut, in which the tracker learns the scene and then finds what is in it
BLIND_FRAMES = 8  # and at least so many frames


class Suspects(NamedTuple):
    boxes: list[BoxXYWH]  # in source pixels
    unwatched: Pixels | None  # a mask over the picture, at any size, of where the tracker does not look


def _has(frame: Frame, name: str) -> bool:
    """By name, since importing the tracker's records would load its compiler into a replay."""
    return any(kind.__name__ == name and kind.__module__.startswith("isoline.") for kind in frame.data)


def _patches(frame: Frame) -> Iterator[BoxXYWH]:
    likely = (frame[stages.Evidence].log_odds > LIKELY).view(np.uint8)
    for x, y, width, height, area in cv2.connectedComponentsWithStats(likely)[2][1:].tolist():
        if area >= FEWEST_PIXELS:
            yield frame[stages.Grid].box_in_source(BoxXYWH(x, y, width, height))


class Watch:
    """Follows a run's frames, and knows when the tracker cannot."""

    def __init__(self) -> None:
        self._since, self._frames, self._outages = -math.inf, BLIND_FRAMES, 0
        self._was_moving: bool | None = None

    def _starts_afresh(self, frame: Frame) -> bool:
        camera = frame[stages.Camera] if _has(frame, "Camera") else None
        moving, was_moving = bool(camera and camera.moving), self._was_moving
        outages, before = sum(gap.end <= frame.time for gap in frame.stream.gaps), self._outages
        self._was_moving, self._outages = moving, outages
        if was_moving is None:
            looked_ahead = _has(frame, "Samples") and bool(frame[stages.Samples].times)
            tracked = _has(frame, "Outlines") and not (looked_ahead and not moving)
            return tracked or bool(frame.stream.settings.get("causal"))
        cut = (camera and camera.cut) or (_has(frame, "Outlines") and frame[stages.Outlines].cut)
        return bool(cut) or moving != was_moving or outages != before

    def at(self, frame: Frame) -> Suspects:
        if self._starts_afresh(frame):
            self._since, self._frames = frame.time, 0
        self._frames += 1
        if frame.time - self._since < BLIND or self._frames <= BLIND_FRAMES:
            return Suspects([BoxXYWH(*frame.view).moved(-0.5 - 0.5j)], None)
        known = *frame.objects, *(frame.get(Hidden) or Hidden()).objects
        outlines = frame[stages.Outlines].found if _has(frame, "Outlines") else ()
        boxes = [BoxXYWH(*one.box).union(BoxXYWH(*one.extent)) for one in (*known, *outlines)]
        if _has(frame, "Hints"):
            boxes += [detected.box for detected, _ in frame[stages.Hints].each(frame)]
        if not (_has(frame, "Evidence") and _has(frame, "Grid")):
            return Suspects(boxes, None)
        return Suspects([*boxes, *_patches(frame)], None)
