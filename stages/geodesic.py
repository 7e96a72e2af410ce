"""The method of Paragios and Deriche: geodesic active contours on the interframe difference."""

from collections.abc import Callable, Iterator
from itertools import count

import cv2
import numpy as np
from numpy.typing import NDArray

from isoline.numerics.boundary import joint_metric, stopping
from isoline.numerics.compiled import Floats, Ints, f32
from isoline.numerics.fronts import FRONTS, Front, propagate
from isoline.numerics.pieces import pieces
from isoline.pipeline import Frame, Frames, TrackedObject, stage
from isoline.pipeline.errors import require
from isoline.stages.boundaries import Boundaries, Level
from isoline.stages.checks import steady
from isoline.stages.grid import Grid
from isoline.stages.outlines import sighting
from isoline.stages.rehearsal import rehearse
from isoline.stages.windows import Window

Mask = NDArray[np.bool_]

# Of the two stopping functions: in probability, and in grey levels a pixel. The paper gives neither.
SIGMA_D, SIGMA_T = 0.3, 6.0
GAMMA = 0.0  # 3.3 ends on the picture's edges alone
STIFFNESS = 0.25  # of the geodesic term, against a balloon term of 1
STALL = 0.2  # a front that g has slowed to this has stopped
BAND = 3  # pixels: how far outside a moving area its boundary probability reaches
HOLE_SLOPE, HOLE_SIDE = 8.0, 7  # the least texture, and side in pixels at half size, of a hole
SEARCH_SECONDS = 0.2  # between searches for new objects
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


class _Names:
    """Gives ids to the pieces of one front. Objects that merge share an id, as the paper's 4.2 concedes."""

    def __init__(self) -> None:
        self.owners = np.zeros((0, 0), np.int32)  # each pixel's id
        self._fresh, self._time = count(1), 0.0
        self._motion: dict[int, tuple[complex, complex]] = {}  # centre and velocity

    def _match(self, labels: Ints, stats: Ints) -> list[int]:
        """Each piece takes the id that it overlaps most. Of a split, the largest overlap keeps it."""
        offers = []
        for number, (left, top, right, bottom, _) in enumerate(stats.tolist() if self._motion else ()):
            part = np.s_[top:bottom, left:right]
            ids, shared = np.unique(self.owners[part][labels[part] == number + 1], return_counts=True)
            offers += [(-pixels, old, number) for old, pixels in zip(ids.tolist(), shared.tolist(), strict=True) if old]
        taken: dict[int, int] = {}
        for _, old, number in sorted(offers):
            if number not in taken and old not in taken.values():
                taken[number] = old
        return [taken.get(number) or next(self._fresh) for number in range(len(stats))]

    def update(self, inside: Mask, least: int, grid: Grid, time: float) -> list[TrackedObject]:
        labels, stats = pieces(inside.view(np.uint8), least)
        ids, objects, motion = self._match(labels, stats), [], {}
        self.owners = np.zeros_like(labels)
        for number, (identity, (left, top, right, bottom, _)) in enumerate(zip(ids, stats.tolist(), strict=True), 1):
            own = labels[top:bottom, left:right] == number
            self.owners[top:bottom, left:right][own] = identity
            centre, velocity = complex(left + right, top + bottom) / 2, 0j
            if last := self._motion.get(identity):
                velocity = (last[1] + (centre - last[0]) / (time - self._time)) / 2
            motion[identity] = centre, velocity
            phi = cv2.GaussianBlur(own.astype(f32), (3, 3), 0, borderType=cv2.BORDER_CONSTANT) * 4 - 2
            if seen := sighting(np.asarray(phi, f32), left, top, grid, velocity):
                objects.append(seen.named(identity))
        self._motion, self._time = motion, time
        return sorted(objects, key=lambda found: found.id)


@stage(needs=[Grid, Boundaries], provides=[TrackedObject], prepare=rehearse("geodesic"), check=steady)
def track_geodesic(
    frames: Frames, *, front: Front = "hermes", gamma: float = GAMMA, smallest: float | None = None
) -> Iterator[Frame]:
    """Detect and track with one front. `gamma` weighs the motion boundary against the picture's edges at the end.

    Departure: the paper searches from the border only in the first pair of frames. Here it does so all along.
    """
    require(front in FRONTS, f"front is {', '.join(FRONTS)}, not {front!r}")
    fronts, names = _Fronts(front, gamma), _Names()
    objects: list[TrackedObject] = []
    inside, searched = None, -np.inf
    for frame in frames:
        grid, (levels, slope, repeated) = frame[Grid], frame[Boundaries]
        if not repeated:  # a repeated frame says nothing new
            fine, middle, coarse = levels
            area = np.zeros(middle.mobile.shape, bool) if inside is None else fronts.outwards(inside[::2, ::2], middle)
            if frame.time - searched >= SEARCH_SECONDS - 1e-6 and coarse.mobile.max() > 0.5:
                searched = frame.time
                area |= _doubled(fronts.inwards(np.ones(coarse.mobile.shape, bool), coarse), area.shape)
            area = fronts.inwards(area, middle)
            area &= ~fronts.holes(area, middle, np.asarray(cv2.pyrDown(slope), f32))
            least = grid.least(smallest, LEAST)
            objects = names.update(fronts.to_edges(_doubled(area, slope.shape), fine, slope), least, grid, frame.time)
            inside = names.owners > 0
        yield frame.replace(objects=objects)
