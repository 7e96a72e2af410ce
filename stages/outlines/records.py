"""What the outline stages hand to `identify`, and what it says back."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from isoline.numerics.compiled import Floats
from isoline.pipeline import Contour
from isoline.pipeline.boxes import BoxXYWH
from isoline.stages.outlines.hints import Detected

FURTHEST_PIECE = 0.5  # sizes
SURE = 3.0  # nats of support, for a method that outlines only what it is sure of


class Outline(NamedTuple):
    """One level set in one frame, in source pixels.

    Its `key` stays the same for as long as the level set is sure that it follows one thing: that is a tracklet.
    """

    key: int
    contours: tuple[Contour, ...]  # none if a detector sees it and the level set does not
    box: BoxXYWH
    centroid: tuple[float, float]
    area: float
    extent: BoxXYWH  # with the parts that are hidden
    shift: complex | None = None  # x + iy since the frame before, without the camera's shake
    support: float = SURE  # the mean evidence inside it, in nats
    edge: float | None = None  # the log of its edge's strength over the background's there. A ghost's is negative
    stirring: bool = True  # whether its pixels changed since the frame before
    hidden: float = 0.0  # the share of it that is behind something
    colours: Floats | None = None  # see `isoline.numerics.looks`
    parent: int = 0  # the key of the tracklet that it parted from, or that it takes over
    detected: Detected | None = None  # the box that it was given in this frame
    restless: float = 0.0  # grey levels by which the background's texture usually varies round it
    zoom: float = 1.0  # how many times finer than usual the grid is that it was found on

    def is_near(self, piece: "Outline") -> bool:
        """Whether a piece is near enough to be shown as part of it."""
        return self.box.gap_to(piece.box) < FURTHEST_PIECE * math.sqrt(self.area)

    def joined(self, piece: "Outline") -> "Outline":
        if not (piece.contours and self.contours and self.is_near(piece)):
            return self
        area = self.area + piece.area
        x, y = ((a * self.area + b * piece.area) / area for a, b in zip(self.centroid, piece.centroid, strict=True))
        return self._replace(
            contours=self.contours + piece.contours, box=self.box.union(piece.box), centroid=(x, y), area=area
        )


@dataclass
class Verdicts:
    """The way back from `identify`. They take effect before the next frame."""

    real: set[int] = field(default_factory=set)  # keys that the background must not learn
    scenery: set[int] = field(default_factory=set)  # keys that it should take in at once
    unfound: set[int] = field(default_factory=set)  # keys that a detector no longer finds
    hosts: dict[int, int] = field(default_factory=dict)  # the key that each of these is a piece of
    index: int = 0  # of the frame that they are awaited for


class Outlines(NamedTuple):
    """On a frame: its level sets."""

    found: tuple[Outline, ...]
    cut: bool = False  # another scene starts here
    searched: bool = False  # a detector looked at this frame
    discover: bool = True  # whether things that no detector found are objects too
    verdicts: Verdicts | None = None
    smeared: bool = False  # the stream was damaged, so what a thing looks like proves nothing
    relit: bool = False  # the light was switched, so nothing has the colours that it had
