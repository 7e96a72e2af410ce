"""Objects with exact outlines, for the stages that come after tracking."""

import cv2
import numpy as np

from isoline.pipeline import Contour, Frame, Picture, Pipeline, Source, TrackedObject
from isoline.pipeline.boxes import BoxXYWH


def from_ring(key, ring):
    ring = np.float32(ring)
    m, box = cv2.moments(ring), BoxXYWH.between(*ring.min(0).tolist(), *ring.max(0).tolist())
    return TrackedObject(
        key, box, (m["m10"] / m["m00"], m["m01"] / m["m00"]), m["m00"], (0.0, 0.0), (Contour(ring),), box
    )


def body(key, place, degrees, length=30, width=10, taper=0.45):
    """An animal at x + iy, whose head is its wider end."""
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = length * (np.cos(turn) / 2 - taper / 8) + 0.5j * width * np.sin(turn) * (1 + taper * np.cos(turn))
    ring = place + ring * np.exp(1j * np.radians(degrees))
    return from_ring(key, np.c_[ring.real, ring.imag])


class _Posed(Source):
    provides = (TrackedObject,)

    def __init__(self, *given):
        self.given = given

    def samples(self, stream):
        return iter(())

    def frames(self, stream):
        rows, stream.size, stream.live, stream.rate = self.given
        stream.source, picture = "posed", Picture(np.zeros(stream.size[::-1], np.uint8))
        for index, objects in enumerate(rows):
            yield Frame(index, round(index / stream.rate, 6), picture, stream, tuple(objects))


def posed(rows, size=(320, 240), live=False, rate=25):
    """A source with these objects on each frame."""
    return Pipeline(_Posed(rows, size, live, rate))
