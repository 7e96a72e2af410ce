"""The method of Paragios and Deriche: geodesic active contours on the interframe difference."""

import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from isoline.numerics.assignment import best_pairs
from isoline.numerics.boundary import joint_metric, stopping
from isoline.numerics.compiled import Bytes, Floats, Ints, f32
from isoline.numerics.fronts import FRONTS, Front, propagate
from isoline.numerics.pieces import pieces
from isoline.pipeline import Frame, Frames, stage
from isoline.pipeline.boxes import BoxXYWH
from isoline.pipeline.errors import require
from isoline.stages.evidence.boundaries import Boundaries, Level
from isoline.stages.evidence.checks import steady
from isoline.stages.evidence.grid import Grid
from isoline.stages.evidence.windows import Window
from isoline.stages.options import default
from isoline.stages.outlines.engine import Engine, LevelSet, outlined
from isoline.stages.outlines.records import Outlines
from isoline.stages.outlines.steering import ellipse_in, window_in

Mask = NDArray[np.bool_]

# Of the two stopping functions: in probability, and in grey levels a pixel. The paper gives neither.
SIGMA_D, SIGMA_T = 0.3, 6.0
STIFFNESS = 0.25  # of the geodesic term, against a balloon term of 1
STALL = 0.2  # a front that g has slowed to this has stopped
BAND = 3  # pixels: how far outside a moving area its boundary probability reaches
HOLE_SLOPE, HOLE_SIDE = 8.0, 7  # the least texture, and side in pixels at half size, of a hole
SEARCH_SECONDS = 0.2  # between searches for new objects
STILL_SHARE = 0.3  # of a detector's box: with less of a front in it than this, one is started there
LEAST = 48  # pixels: what the coarsest level can hold


def _doubled(mask: Mask, shape: tuple[int, ...]) -> Mask:
    return np.asarray(cv2.pyrUp(mask.view(np.uint8) * np.uint8(255), dstsize=shape[::-1]) > 127)


def _grown(mask: Mask, radius: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)), np.uint8).view(bool)


class _Fronts:
    """One run's fronts. Each method is a propagation of section 3.5."""

    def __init__(self, front: Front, gamma: float) -> None:
        self.front, self.gamma = front, gamma

    def _move(self, start: Mask, g: Callable[[Window], Floats], way: int, allowed: Mask | None = None) -> Mask:
        """Eq. 15 with a balloon term, without which it moves neither outwards nor into concavities.

        Fast marching takes only that term, which is the curvature-free form of Fig. 10.
        """
        out = np.zeros_like(start)
        labels, stats = pieces((start if way < 0 or allowed is None else allowed | start).view(np.uint8), 1)
        for number, (left, top, right, bottom, _) in enumerate(stats.tolist(), 1):
            part = np.s_[top:bottom, left:right]
            if (own := start[part] & (labels[part] == number)).any():
                local = g(part) if allowed is None else g(part) * allowed[part]
                metric = None if self.front == "fast-marching" else f32(STIFFNESS) * local
                out[part] |= propagate(own, f32(way) * local, metric=metric, front=self.front, stall=STALL) > 0
        return out

    def inwards(self, start: Mask, level: Level) -> Mask:
        """To the motion boundary from outside (gamma 1)."""
        return self._move(start, lambda w: stopping(np.maximum(level.boundary[w], level.mobile[w]), SIGMA_D), -1)

    def outwards(self, start: Mask, level: Level) -> Mask:
        """From the last outline, through the area that has changed since, to the motion boundary.

        Departure: it travels only where something changed, or one gap in the boundary would flood the picture.
        """
        changed = np.maximum(level.mobile, level.boundary) > 0.5
        return self._move(start, lambda w: np.ones_like(level.mobile[w]), 1, changed)

    def holes(self, inside: Mask, level: Level, slope: Floats) -> Mask:
        """Outwards from still places inside (3.2.1). Flat ones may be moving unseen, so only textured ones count."""
        still = ~_grown(~inside | (level.mobile > 0.5), HOLE_SIDE // 2)
        seeds = still & (cv2.blur(slope, (HOLE_SIDE, HOLE_SIDE)) > HOLE_SLOPE)
        if not seeds.any():
            return seeds
        return self._move(
            seeds, lambda w: stopping(level.boundary[w], SIGMA_D), 1, inside & _grown(still, HOLE_SIDE // 2)
        )

    def to_edges(self, inside: Mask, level: Level, slope: Floats) -> Mask:
        """Inwards to the object's edge in this frame.

        Departure: only as deep as the moving area can exceed the object, or a weak edge would let it all go.
        """

        def g(w: Window) -> Floats:
            return joint_metric(level.boundary[w] * level.mobile[w], slope[w], self.gamma, SIGMA_D, SIGMA_T)

        return self._move(inside, g, -1, _grown(~inside, BAND))


class Geodesic(Engine):
    """One front, whose pieces are the level sets. Objects that touch share one, as the paper's 4.2 concedes.

    Departure: the paper searches from the border only in the first pair of frames. Here it does so all along.
    """

    def __init__(self, fronts: _Fronts, smallest: float | None) -> None:
        super().__init__()
        self._fronts, self._smallest = fronts, smallest
        self._owners = np.zeros((0, 0), np.int32)  # each pixel's key
        self._found: dict[int, LevelSet] = {}
        self._boxes: dict[int, BoxXYWH] = {}
        self._parents: dict[int, int] = {}
        self._unsearched = math.inf  # seconds

    def predict(self, frame: Frame, step: float) -> None:
        self._unsearched += step
        for key, found in self._found.items():
            self.carry_guide(key, found.shift or 0j)

    def expected(self) -> dict[int, BoxXYWH]:
        return self._boxes | self.guides

    def steer(self, key: int | None, box: BoxXYWH, mask: Bytes, left: int, top: int, sure: bool) -> int:
        if not (key and sure):
            self.guides.pop(key or 0, None)
            parent, key = key or 0, next(self.keys)
            self._parents[key] = parent
        self.guides[key] = box
        return key

    def _inside(self, boundaries: Boundaries) -> Mask:
        fronts, (fine, middle, coarse), slope = self._fronts, boundaries.levels, boundaries.slope
        area = np.zeros(middle.mobile.shape, bool)
        if self._owners.size:
            area = fronts.outwards(self._owners[::2, ::2] > 0, middle)
        if self._unsearched >= SEARCH_SECONDS - 1e-6 and coarse.mobile.max() > 0.5:
            self._unsearched = 0
            area |= _doubled(fronts.inwards(np.ones(coarse.mobile.shape, bool), coarse), area.shape)
        area = fronts.inwards(area, middle)
        area = _doubled(area & ~fronts.holes(area, middle, np.asarray(cv2.pyrDown(slope), f32)), slope.shape)
        for box in self.guides.values():
            if (part := area[window_in(box)]).sum() < STILL_SHARE * part.size:  # what a detector found need not move
                part |= ellipse_in(box, part.shape)
        return fronts.to_edges(area, fine, slope)

    def _keyed(self, inside: Mask, least: int) -> Ints:
        """Each pixel's key. A box takes what is in it; any other piece goes on from the one that it overlaps most."""
        owners = np.zeros(inside.shape, np.int32)
        for key, box in sorted(self.guides.items(), key=lambda item: item[1].xyxy[3]):  # lower ones are nearer
            np.copyto(owners[window_in(box)], key, where=inside[window_in(box)])
        labels, stats = pieces(inside.view(np.uint8), 1)
        for number, (left, top, right, bottom, _) in enumerate(stats.tolist() if self.guides else (), 1):
            part, own = owners[top:bottom, left:right], labels[top:bottom, left:right] == number
            if (taken := part[own & (part > 0)]).size > own.sum() / 2:  # the rest only sticks out of the box
                part[own & (part == 0)] = np.bincount(taken).argmax()
        labels, stats = pieces((inside & (owners == 0)).view(np.uint8), least)
        keys = [key for key in self._found if key not in self.guides]
        shared = np.zeros((len(stats), len(keys)))
        for row, (left, top, right, bottom, _) in enumerate(stats.tolist() if keys else ()):
            under = self._owners[top:bottom, left:right][labels[top:bottom, left:right] == row + 1]
            shared[row] = (under[:, None] == keys).sum(0)
        pairs, table = dict(best_pairs(shared)), [0]
        for row, overlaps in enumerate(shared):
            table.append(keys[pairs[row]] if row in pairs else next(self.keys))
            if row not in pairs and overlaps.any():
                self._parents[table[-1]] = keys[overlaps.argmax()]
        return np.asarray(owners + np.array(table, np.int32)[labels], np.int32)

    def evolve(self, frame: Frame) -> list[LevelSet]:
        if frame[Boundaries].repeated and not self.guides:  # a repeated frame says nothing new
            return [found._replace(shift=0j) for found in self._found.values()]
        self._owners = self._keyed(self._inside(frame[Boundaries]), frame[Grid].least(self._smallest, LEAST))
        before, self._boxes, self._found = self._boxes, {}, {}
        for key in np.unique(self._owners[self._owners > 0]).tolist():
            own = (self._owners == key).view(np.uint8)
            left, top, width, height = cv2.boundingRect(own)
            box = self._boxes[key] = BoxXYWH(left, top, width, height)
            phi = cv2.GaussianBlur(own[window_in(box)].astype(f32), (3, 3), 0, borderType=cv2.BORDER_CONSTANT) * 4 - 2
            shift, parent = box.centre - before[key].centre if key in before else None, self._parents.get(key, 0)
            self._found[key] = LevelSet(
                key, np.asarray(phi, f32), left, top, self.guides.get(key), shift, parent=parent
            )
        self._parents.clear()
        return list(self._found.values())


@stage(needs=[Grid, Boundaries], provides=[Outlines], check=steady, role="opens loop")
def outline_geodesic(
    frames: Frames,
    *,
    front: Front = default("front"),
    gamma: float = default("gamma"),
    smallest: float | None = None,
    discover: bool | None = None,
) -> Iterator[Frame]:
    """Detect and track with one front. `gamma` weighs the motion boundary against the picture's edges at the end."""
    require(front in FRONTS, f"front is {', '.join(FRONTS)}, not {front!r}")
    return outlined(frames, Geodesic(_Fronts(front, gamma), smallest), discover)
