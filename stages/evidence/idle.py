"""Passing over a file's frames while its picture does not change, which in an archive is most of the time."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np

from isoline.pipeline import Frame, Frames, Picture, stage
from isoline.pipeline.picture import Pixels
from isoline.stages.evidence.checks import steady
from isoline.stages.options import default

TALL = 720  # pixels, past which every second row is enough to show a change
SPOT, PATCH = 12.0, 2.0  # levels by which the mean of four pixels must change, or else that of 256
CALM_SECONDS, CALM_FRAMES = 1.0, 12  # without change, in which outlines settle, before any frame is passed over
# Once it is calm, only every few frames are compared, and none further apart than these seconds. So all that lasts
# long enough to be proved an object is seen.
EVERY, FURTHEST = 3, 0.21
BUSY_SECONDS = 0.4  # between looks, while the picture keeps changing
LONGEST = 2.0  # seconds that are passed over at a stretch, so that the background follows the light
MOST_PASSED, MOST_PIXELS = 60, 12e6  # frames at a stretch, and the pixels of those that cannot be decoded again


class Idle(NamedTuple):
    """On a frame whose clock leaves out the frames that were passed over: its real time, and those just before it."""

    time: float
    passed: tuple[Frame, ...] = ()


def _halved(plane: Pixels) -> Pixels:
    """OpenCV's one fast way down, which needs even sides."""
    height, width = (max(1, side // 2) for side in plane.shape)
    return np.asarray(cv2.resize(plane[: 2 * height, : 2 * width], (width, height)), np.uint8)


def _glimpse(picture: Picture) -> list[Pixels]:
    """Y, U and V in spots, and then Y in patches."""
    rows = 1 + (picture.size[1] > TALL)
    planes = [_halved(plane[::rows]) for plane in picture.planes]
    return [*planes, _halved(_halved(_halved(planes[0])))]


def _differs(now: list[Pixels], was: list[Pixels], sensitivity: float) -> bool:
    if any(cv2.norm(new, old, cv2.NORM_INF) > SPOT / sensitivity for new, old in zip(now, was, strict=True)):
        return True
    return cv2.norm(now[-1], was[-1], cv2.NORM_INF) > PATCH / sensitivity


class _Gate:
    def __init__(self, sensitivity: float) -> None:
        self.sensitivity = sensitivity
        self.passed: list[Frame] = []
        self.unseen: list[Frame] = []  # since the last that was compared
        self.was: list[Pixels] = []  # the last that was handed on
        self.last = self.left_out = 0.0  # its time, and the seconds passed over before it
        self.unchecked = 0  # frames that are still to be handed on without a look
        self.changed, self.busy, self.calm = -math.inf, -math.inf, 0

    def hand_on(self, *frames: Frame) -> Iterator[Frame]:
        """These, after any that were not compared."""
        frames, self.unseen = (*self.unseen, *frames), []
        for frame in frames:
            self.left_out += self.passed[-1].time - self.last if self.passed else 0
            idle, self.last, self.passed = Idle(frame.time, tuple(self.passed)), frame.time, []
            yield retimed(frame, frame.time - self.left_out, frame.data).add(idle) if self.left_out else frame

    def _is_settled(self, frame: Frame) -> bool:
        return self.calm > CALM_FRAMES and frame.time - self.busy > CALM_SECONDS

    def _has_room(self, frame: Frame) -> bool:
        pixels = 0 if frame.picture.lighten else frame.picture.size[0] * frame.picture.size[1]
        return frame.time - self.last < LONGEST and len(self.passed) < min(MOST_PASSED, MOST_PIXELS / (pixels or 1))

    def take(self, frame: Frame) -> Iterator[Frame]:
        waited = len(self.unseen) + 1
        soon = waited < EVERY and (waited + 1) / frame.stream.rate <= FURTHEST
        if soon and self._is_settled(frame) and not frame.stream.redacted:  # which must cover even a single frame
            self.unseen.append(frame)
            return
        if self.unchecked:
            self.unchecked -= 1
            yield from self.hand_on(frame)
            return
        now = _glimpse(frame.picture)
        if differs := not self.was or _differs(now, self.was, self.sensitivity):
            if (
                not self.was or frame.time - self.changed < CALM_SECONDS / 2 + 1 / frame.stream.rate
            ):  # one alone is most often a keyframe
                self.busy, self.calm, self.unchecked = frame.time, 0, int(BUSY_SECONDS * frame.stream.rate)
            self.changed = frame.time
        self.calm += 1
        if self._is_settled(frame) and not differs:
            self.passed += [one.lightened() for one in self.unseen]
            self.unseen = []
            if self._has_room(frame):
                self.passed.append(frame.lightened())
                return
        self.was = now
        yield from self.hand_on(frame)


def retimed(frame: Frame, time: float, data: Mapping[type, Any]) -> Frame:
    return Frame(frame.index, time, frame.picture, frame.stream, frame.objects, data, frame.view)


@stage(provides=[], check=steady)
def skip_idle(frames: Frames, *, sensitivity: float = default("sensitivity")) -> Iterator[Frame]:
    """Hand on only a few of a file's frames that look like the last one handed on. `fill_idle` puts the rest back.

    The stages between them see an ordinary video with less waiting in it.
    """
    gate = _Gate(sensitivity)
    for frame in frames:
        # Whatever an earlier stage has added, such as a detector's boxes, may need answering.
        if frame.stream.live or frame.stream.sampling or frame.stream.has_detector or frame.data or frame.objects:
            gate.was, gate.calm = [], 0
            yield from gate.hand_on(frame)
        else:
            yield from gate.take(frame)
    yield from gate.hand_on(*[gate.passed.pop()] if gate.passed and not gate.unseen else ())
