"""Evidence of things that are too small for the grid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics import specks as fine
from isoline.numerics.alignment import compose, inverse
from isoline.numerics.compiled import Bytes, Floats
from isoline.numerics.pieces import AREA, pieces
from isoline.numerics.priming import SQUARE, median_of
from isoline.numerics.reference import KEEP, MOST_AGAINST
from isoline.pipeline import Frame, Frames, stage
from isoline.stages.evidence.ahead import Samples
from isoline.stages.evidence.background import Background, in_step
from isoline.stages.evidence.camera import JOLTED, Camera, steadied
from isoline.stages.evidence.grid import SMALLEST, Grid, fine_grid
from isoline.stages.evidence.odds import Evidence
from isoline.stages.evidence.pace import Pace
from isoline.stages.options import default

LEAST_CONTRAST = 20  # grey levels, summed over Y, U and V
LEAST_AREA = 10.0  # source pixels
LONGEST = 14  # pixels of the grid, even for a few that touch
LEARN_SECONDS, LEARN_SHARE = 0.3, 3  # between lessons, and the eighths of the way that each goes
IDLE_SECONDS = 0.11  # between looks, while no speck is being followed
OPENING_FRAMES = 5  # that are only learnt, where there are no samples
UNCOVERED = 4.0  # grey levels of change round a spot that has gone, above which something may be in front of it
# Log ratios of contrast: by which the picture or the reference plainly holds the thing; and the reference surely does.
PLAIN, SEAMLESS = 0.6, -1.5


class Speck(NamedTuple):
    """A small change that stands alone, on a window of the fine grid."""

    phi: Floats
    left: int
    top: int
    centre: complex
    skew: complex  # its covariance, as the mean square of its offsets,
    spread: float  # and of their lengths
    area: float
    peak: float  # times the least change that counts there
    edge: float  # see `Outline`
    around: float  # grey levels by which its surroundings have changed

    def place(self, zoom: float) -> tuple[int, int]:
        """Its row and column on a grid that is `zoom` times coarser."""
        return int((self.centre.imag + 0.5) / zoom), int((self.centre.real + 0.5) / zoom)

    @property
    def window(self) -> tuple[slice, slice]:
        return np.s_[self.top : self.top + self.phi.shape[0], self.left : self.left + self.phi.shape[1]]


@dataclass
class Specks:
    """On a frame: its specks. The tracker lists those that it follows, and those that are scenery after all."""

    grid: Grid | None = None  # the fine one, for as long as the frame is being tracked
    found: list[Speck] = field(default_factory=list)
    followed: list[Speck] = field(default_factory=list)
    scenery: list[Speck] = field(default_factory=list)


class _Reference:
    def __init__(self, planes: Bytes, samples: list[Bytes], zoom: float, sensitivity: float) -> None:
        samples = [sample for sample in samples if sample.shape == planes.shape]
        self.model = np.zeros((5, *planes.shape[1:]), np.uint8)
        self.model[:3] = median_of(np.array(samples)) if len(samples) > 2 else planes
        self.least, self.longest = round(LEAST_CONTRAST / sensitivity), round(LONGEST * zoom)
        self.taken = np.zeros((1, 1), np.uint8)  # by the level sets on the usual grid
        self.time, self.opening = -math.inf, OPENING_FRAMES * (len(samples) <= 2)
        median, nothing = self.model[:3].copy(), np.zeros(planes.shape[1:], np.uint8)
        for sample in samples[:3]:
            fine.learn(self.model, sample, nothing, self.least, 4)
            self.model[:3] = median
        fine.learn(self.model, planes, nothing, self.least, 0)
        for sample in samples:  # one that rests for most of them has won the median
            left = [speck for speck in self.find(sample) if speck.edge < SEAMLESS and speck.around < UNCOVERED]
            self.replace(left, sample)

    def find(self, planes: Bytes) -> list[Speck]:
        rows, pool = fine.find(planes, self.model, self.longest, self.taken)
        windows = rows[:, : fine.X].astype(int).tolist()
        return [
            Speck(
                pool[start : start + width * height].reshape(height, width),
                left,
                top,
                complex(x, y),
                complex(a, b),
                *rest,
            )
            for (left, top, width, height, start), (x, y, a, b, *rest) in zip(
                windows, rows[:, fine.X :].tolist(), strict=True
            )
        ]

    def replace(self, specks: list[Speck], planes: Bytes) -> None:
        for speck in specks:
            mask = cv2.dilate((speck.phi > 0).view(np.uint8), SQUARE, iterations=2)
            np.copyto(self.model[:3, *speck.window], planes[:, *speck.window], where=mask.view(bool))

    def learn(self, planes: Bytes, followed: list[Speck], time: float) -> None:
        if self.opening or time - self.time >= LEARN_SECONDS:
            kept = np.asarray(cv2.resize(self.taken, planes.shape[:0:-1], interpolation=cv2.INTER_NEAREST), np.uint8)
            for speck in followed:
                kept[speck.window] = 1
            fine.learn(self.model, planes, kept, self.least, LEARN_SHARE)
            self.time, self.opening = time, max(0, self.opening - 1)


def _shared_out(odds: Floats, found: list[Speck], before: list[Speck], zoom: float) -> tuple[Floats, list[Speck]]:
    """The grid's evidence without the patches that are only a few specks together, and the specks in no other patch.

    Those of the frame `before` count too, since specks that touch are found as one.
    """
    labels, stats = pieces((cv2.blur(odds, (3, 3)) > 0).view(np.uint8), SMALLEST)
    if not len(stats):
        return odds, found
    now, was = ([labels.item(*speck.place(zoom)) for speck in specks] for specks in (found, before))
    counts = np.maximum(*(np.bincount(np.array(some, int), minlength=len(stats) + 1) for some in (now, was)))
    small = np.append(True, stats[:, AREA] < SMALLEST * counts[1:])
    if small[1:].any():
        odds = np.where(small[labels] & (labels > 0), -MOST_AGAINST, odds)
    return odds, [speck for speck, label in zip(found, now, strict=True) if small[label]]


@stage(needs=[Grid, Evidence], provides=[Specks, Evidence], check=in_step)
def find_specks(
    frames: Frames,
    *,
    smallest: float | None = None,
    discover: bool | None = None,
    sensitivity: float = default("sensitivity"),
) -> Iterator[Frame]:
    """Find small things of good contrast at half the source's size, while the camera is still. See `detect`."""
    reference: _Reference | None = None
    pace, specks, looked, actions = Pace(), Specks(), 0.0, None
    for frame in frames:
        time, camera, background = pace.tick(frame.time), frame.get(Camera) or Camera(), frame.get(Background)
        if background is None or camera.cut:
            reference = None
        wanted = not frame.stream.has_detector if discover is None else discover
        if background is None or not wanted or camera.jolt > JOLTED:
            yield frame
            continue
        if reference and not (specks.followed or reference.opening) and time - looked < IDLE_SECONDS:
            yield frame
            actions = background.actions
            continue
        if reference and actions is not None:
            reference.taken = np.asarray(cv2.dilate((actions == KEEP).view(np.uint8), SQUARE), np.uint8)
        coarse, grid, looked = frame[Grid], fine_grid(frame), time
        if grid is not coarse and camera.unseen is not None:
            pose = compose(inverse(grid.to_source), compose(coarse.to_source, inverse(camera.pose)))  # to fine pixels
            pose = compose(pose, compose(camera.pose, inverse(pose)))
            rest = reference.model[:3] if reference else None
            grid = Grid(steadied(grid.planes, pose, rest), compose(grid.to_source, pose))
        zoom, pixel = grid.size[0] / coarse.size[0], grid.to_source[0, 0] * grid.to_source[1, 1]
        samples = (frame.get(Samples) or Samples([], [])).fine
        reference = reference or _Reference(grid.planes, [planes for _, planes in samples], zoom, sensitivity)
        found = [] if reference.opening else reference.find(grid.planes)
        reference.replace([speck for speck in found if speck.edge < -PLAIN and speck.around < UNCOVERED], grid.planes)
        least, before = (LEAST_AREA if smallest is None else smallest) / pixel, specks.followed
        odds, found = (
            frame[Evidence].log_odds,
            [speck for speck in found if speck.edge > PLAIN and speck.area >= least],
        )
        if found:
            odds, found = _shared_out(odds, found, before, zoom)
        yield frame.add(specks := Specks(grid, found), Evidence(odds))
        actions = background.actions
        reference.replace(specks.scenery, grid.planes)
        reference.learn(grid.planes, specks.followed, time)
        specks.grid = None  # the frame may be held for seconds
