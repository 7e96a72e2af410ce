"""Giving each of a detector's boxes to a level set."""

import math
from collections import deque
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.assignment import best_pairs
from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.looks import colours_of, unlikeness
from isoline.pipeline import Frame
from isoline.pipeline.boxes import BoxXYWH, overlaps, shares_inside
from isoline.stages.evidence.grid import Grid
from isoline.stages.evidence.odds import RULED_OUT, Evidence
from isoline.stages.outlines.hints import Detected, Hints

if TYPE_CHECKING:
    from isoline.stages.outlines.engine import Engine, LevelSet

LEAST_OVERLAP = 0.3  # of a box with the level set that it steers
# In overlap: what is taken off for wholly different colours; for a level set that has had no box; and for each miss.
COLOUR_COST, UNGUIDED_COST, MISS_COST = 0.45, 0.12, 0.03
MARGIN = 0.08  # of overlap by which a match must beat any rival to be sure
MOST_MISSES = 2  # searches without a box, after which a level set is no longer sure what it follows
HOLDS, FITS = 0.7, 0.7  # the share of a level set that a box round two holds; and the overlap of a box round one
MOST_LATE = 300  # frames for which shifts are kept, to catch up with a detector that runs beside a live stream


def window_in(box: BoxXYWH) -> tuple[slice, slice]:
    """The rows and columns that a box touches."""
    left, top, right, bottom = (max(0, side) for side in box.xyxy)
    return np.s_[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]


def ellipse_in(box: BoxXYWH, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """On a box's window. The corners of a box are seldom the object's."""
    rows, columns = window_in(box)
    y = (np.arange(shape[0]) + rows.start + 0.5 - box.centre.imag) / max(box.height, 2)
    x = (np.arange(shape[1]) + columns.start + 0.5 - box.centre.real) / max(box.width, 2)
    return np.asarray(x**2 + y[:, None] ** 2 < 0.25)


class _Offer(NamedTuple):
    """A detector's find on the grid, with a mask for a level set to start from."""

    found: Detected
    box: BoxXYWH
    mask: Bytes
    left: int
    top: int


def _offer(found: Detected, given: np.ndarray | None, frame: Frame) -> _Offer | None:
    """None if it is out of view, or where no objects are wanted."""
    grid, evidence = frame[Grid], frame.get(Evidence)
    window = window_in(box := grid.box_on_grid(found.box))
    shape = grid.planes[0][window].shape
    mask = ellipse_in(box, shape) if given is None else grid.sample(given, frame.view)[window] > 0
    if not mask.any() or (evidence and np.median(evidence.log_odds[window][mask]) <= RULED_OUT):
        return None
    return _Offer(found, box, mask.view(np.uint8), window[1].start, window[0].start)


class Steering:
    def __init__(self) -> None:
        self._looks: dict[int, Floats] = {}  # of the boxes that each level set has had
        self._misses: dict[int, int] = {}  # searches since the last of those
        self._shifts: deque[dict[int, complex]] = deque(maxlen=MOST_LATE)
        self._is_late = False

    def follow(self, level_sets: "list[LevelSet]") -> None:
        if self._is_late:
            self._shifts.append({one.key: one.shift or 0j for one in level_sets})

    def _costs(self, keys: list[int], looks: list[Floats], late: bool) -> NDArray[np.float64]:
        costs = np.full((len(looks), len(keys)), UNGUIDED_COST)
        if looks and (known := [column for column, key in enumerate(keys) if key in self._looks]):
            theirs = np.array([self._looks[keys[column]] for column in known])
            # What a late box held has moved on.
            costs[:, known] = 0 if late else COLOUR_COST * unlikeness(np.array(looks), theirs)
        return np.asarray(costs + MISS_COST * np.minimum([self._misses.get(key, 0) for key in keys], MOST_MISSES + 1))

    def steer(self, engine: "Engine", frame: Frame, hints: Hints) -> dict[int, Detected]:
        """Hand out a frame's boxes. Returns the box of each key."""
        grid, expected, late = frame[Grid], engine.expected(), hints.late > 0
        keys, self._is_late = list(expected), self._is_late or late
        recent = list(self._shifts)[-hints.late :] if late else []
        since = [sum((shifts.get(key, 0j) for shifts in recent), 0j) for key in keys]
        then = [box.moved(-shift) for box, shift in zip(expected.values(), since, strict=True)]
        offers = [offer for found, mask in hints.each(frame) if (offer := _offer(found, None if late else mask, frame))]
        looks = [colours_of(o.mask.astype(f32), o.left, o.top, o.box.y, o.box.xyxy[3], grid.planes) for o in offers]
        fits, inside = overlaps(boxes := [offer.box for offer in offers], then), shares_inside(boxes, then)
        worth = np.where(fits >= LEAST_OVERLAP, fits - self._costs(keys, looks, late), 0)
        pairs, result = dict(best_pairs(worth)), {}
        misses = {key: self._misses.get(key, 0) + 1 for key in keys if key in self._looks}
        spare = [column for column, key in enumerate(keys) if key in misses and column not in pairs.values()]
        for row, offer in enumerate(offers):
            column, held = pairs.get(row), np.count_nonzero(inside[row, spare] > HOLDS)
            if held > 1 if column is None else held and fits[row, column] < FITS:
                continue  # a box round two things that are each followed already says nothing of either
            key, sure, look = None, False, looks[row]
            if column is not None:
                key, rivals = keys[column], np.append(np.delete(worth[row], column), np.delete(worth[:, column], row))
                sure = misses.pop(key, math.inf) <= MOST_MISSES and worth[row, column] - rivals.max(initial=0) > MARGIN
                look = (self._looks[key] + look) / 2 if sure else look
                if late:
                    caught_up = grid.box_in_source(offer.box.moved(since[column]))
                    offer = _offer(offer.found._replace(box=caught_up), None, frame) or offer
            key = engine.steer(key, *offer[1:], sure)
            result[key], self._looks[key] = offer.found, look
        for key in misses:
            engine.release(key)
        self._misses = misses
        self._looks = {key: look for key, look in self._looks.items() if key in misses or key in result}
        return result
