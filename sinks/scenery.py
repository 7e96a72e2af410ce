"""The pictures of a summary, gathered frame by frame in bounded memory."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from isoline.pipeline import Frame, TrackedObject
from isoline.pipeline.picture import Pixels, shrink
from isoline.sinks.overlay import colour_of
from isoline.sinks.page import encoded, fitted

BACKDROP_SIDE, HEAT_SIDE = 960, 160
MOST_SAMPLES = 16
MARGIN = 0.25  # of an object's size: room for its shadow, and for an outline that falls short
ALIKE = 16  # grey levels
HEAT_STEP = 0.2  # seconds between looks at where objects are
LEAST_VIEW = 32  # pixels of the picture that a close-up shows


def _median(images: list[Pixels]) -> Pixels:
    """By a sorting network, which is ten times as fast as numpy's sort across so few."""
    for turn in range(len(images)):
        for at in range(turn % 2, len(images) - 1, 2):
            images[at : at + 2] = np.minimum(*images[at : at + 2]), np.maximum(*images[at : at + 2])
    return images[len(images) // 2]


class Backdrop:
    """The scene without its objects: each pixel's median over those frames, spread over the run, that show it bare."""

    def __init__(self, first: Frame) -> None:
        self._view, self._size = first.view, fitted(first.image, BACKDROP_SIDE).shape[1::-1]
        self._samples: list[tuple[Pixels, Pixels]] = []  # pictures, and where they are covered
        self._seen, self._every = 0, 1

    def add(self, frame: Frame) -> None:
        if frame.view != self._view:
            return
        if self._seen % self._every == 0:
            covered, scale = np.zeros(self._size[::-1], np.uint8), np.divide(self._size, self._view[2:])
            for found in frame.objects:
                corner, sides = np.subtract(found.extent[:2], self._view[:2]), np.array(found.extent[2:])
                margin = MARGIN * math.sqrt(sides.prod()) + 1
                start, end = ((scale * at).astype(int).tolist() for at in (corner - margin, corner + sides + margin))
                cv2.rectangle(covered, start, end, 1, cv2.FILLED)
            self._samples.append((shrink(frame.image, self._size), covered))
            if len(self._samples) == MOST_SAMPLES:
                self._samples, self._every = self._samples[::2], 2 * self._every
        self._seen += 1

    def picture(self) -> Pixels:
        images, times_covered = [], np.zeros(self._size[::-1], np.uint8)
        for image, covered in self._samples:
            # Black and white by turns, so that they leave the median of the others as it is.
            filler = cv2.cvtColor(times_covered % 2 * np.uint8(255), cv2.COLOR_GRAY2BGR)
            images.append(np.asarray(cv2.copyTo(filler, covered, image.copy()), np.uint8))
            times_covered += covered
        scene, never_bare = _median(images), times_covered == len(images)
        if never_bare.mean() > 0.5:
            return self._samples[0][0]
        if never_bare.any():  # filled in from round it, at a size at which that is quick
            small = fitted(scene, HEAT_SIDE)
            hole = cv2.resize(never_bare.astype(np.float32), small.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
            filled = cv2.inpaint(small, cv2.dilate(hole.astype(np.uint8), np.ones((3, 3))), 3, cv2.INPAINT_TELEA)
            scene[never_bare] = cv2.resize(filled, self._size)[never_bare]
        # A camera that pans has no one scene, and its median is a smear that is like none of its pictures.
        likeness = [(cv2.absdiff(image[::4, ::4], scene[::4, ::4]).max(2) < ALIKE).mean() for image, _ in self._samples]
        return scene if max(likeness) > 0.5 else self._samples[int(np.argmax(likeness))][0]


class Heat:
    """The seconds for which each place was covered by an object."""

    def __init__(self, first: Frame) -> None:
        self._corner, self._cell = first.view[:2], max(first.view[2:]) / HEAT_SIDE
        self.seconds = np.zeros([math.ceil(side / self._cell) for side in first.view[:1:-1]], np.float32)
        self._owed = 0.0

    def add(self, frame: Frame, step: float) -> None:
        self._owed += step
        if self._owed >= min(HEAT_STEP, frame.index * step / 100):  # a short run has no frames to spare
            if frame.objects:
                covered = np.zeros_like(self.seconds)
                for ring in (outer for found in frame.objects for outer, _ in found.contours if len(outer)):
                    cv2.fillPoly(covered, [((ring - self._corner) / self._cell).astype(np.int32)], self._owed)
                self.seconds += covered
            self._owed = 0.0

    def picture(self) -> Pixels:
        """BGRA."""
        level = np.sqrt(cv2.GaussianBlur(self.seconds, (0, 0), 1) / max(float(self.seconds.max()), 1e-6))
        colours = cv2.applyColorMap((255 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)
        return np.dstack([colours, (230 * np.minimum(4 * level, 1)).astype(np.uint8)])


def close_up(frame: Frame, objects: Sequence[TrackedObject], side: int) -> bytes | None:
    """A square JPEG of these objects with their outlines, if they are in the picture."""
    corners = frame.to_picture([c for o in objects for c in (o.box[:2], (o.box[0] + o.box[2], o.box[1] + o.box[3]))])
    low, high, size = corners.min(0), corners.max(0), np.array(frame.picture.size)
    if (high < 0).any() or (low > size).any():
        return None
    sides = np.minimum(max(LEAST_VIEW, round((1 + MARGIN) * float((high - low).max()))), size)
    corner = ((low + high - sides) / 2).round().astype(int).clip(0, size - sides)
    part, scale = frame.image[corner[1] : corner[1] + sides[1], corner[0] : corner[0] + sides[0]], side / sides.max()
    image = shrink(part, (max(1, round(scale * sides[0])), max(1, round(scale * sides[1]))))
    for found in objects:
        rings = [(16 * ((frame.to_picture(r) + 0.5 - corner) * scale - 0.5)).astype(np.int32) for r in found.rings]
        cv2.polylines(image, rings, True, colour_of(found.id)[::-1], 1, cv2.LINE_AA, 4)
    return encoded(image, quality=75)
