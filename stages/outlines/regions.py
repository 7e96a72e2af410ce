"""The method of Brox, Rousson, Deriche and Weickert: coupled level sets on colour, texture and flow."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.coupled import coupled_step
from isoline.numerics.cues import codes_of
from isoline.numerics.flow import pull_back, resized
from isoline.numerics.parzen import gaussian_energy, parzen_energy
from isoline.numerics.pieces import pieces
from isoline.numerics.segmentation import descend, level_set
from isoline.pipeline import Frame, Frames, stage
from isoline.pipeline.boxes import BoxXYWH
from isoline.stages.evidence.checks import steady
from isoline.stages.evidence.cues import Cues
from isoline.stages.evidence.flow import Flow
from isoline.stages.evidence.grid import Grid
from isoline.stages.outlines.engine import Engine, LevelSet, outlined
from isoline.stages.outlines.records import Outlines, Verdicts
from isoline.stages.outlines.seeds import Detections
from isoline.stages.outlines.steering import window_in

MOTION_WEIGHT = 6.0  # of the channel, against one of colour
STILL_COST = 20.0  # nats against a pixel with no speed being an object, or flat areas would be swallowed
ALPHA, ROUNDS = 4.0, 2
MARGIN = 8  # pixels round an object that its level set can reach in a frame
NEW_SPEED, IDLE_SPEED, IDLE_SECONDS = 1.5, 0.8, 0.2  # an object's mean speed to start, and to go on
TAKEN = 0.2  # a detection is no new object if this share of it is tracked already
LEAST = 96  # pixels: flow is smoothed over about this many


def _prior(speed: Floats) -> Floats:
    return f32(STILL_COST) * (np.minimum(speed, f32(1)) - f32(1))


@stage(needs=[Grid, Cues], provides=[Detections], check=steady)
def detect_regions(frames: Frames, *, smallest: float | None = None, discover: bool | None = None) -> Iterator[Frame]:
    """Split each frame into moving and still by the flow's magnitude, weighted up, and colour (5).

    Departure: it starts from what is plainly moving. Stripes would find two regions where nothing moves.
    """
    for frame in frames:
        cues, grid = frame[Cues], frame[Grid]
        speed = cues.speed[::2, ::2]
        phis = [level_set(speed > 1)]
        if (speed > 1).any():
            codes = np.concatenate([codes_of(np.sqrt(speed)[None] * f32(100)), cues.codes[: cues.colours, ::2, ::2]])
            weights = np.array([MOTION_WEIGHT] + [1] * cues.colours, f32)
            for model in (gaussian_energy, parzen_energy):
                phis, _ = descend(codes, phis, model, ROUNDS, ALPHA, weights=weights, prior=_prior(speed))
        least = grid.least(smallest, LEAST)
        yield frame.add(Detections((cv2.resize(phis[0], grid.size) > 0).view(np.uint8), least, discover))


@dataclass
class _Region:
    phi: Floats  # on a window of the grid
    left: int
    top: int
    idle: float = 0.0  # seconds since it last moved
    parent: int = 0
    is_new: bool = True

    @property
    def window(self) -> tuple[slice, slice]:
        return np.s_[self.top : self.top + self.phi.shape[0], self.left : self.left + self.phi.shape[1]]

    @property
    def box(self) -> BoxXYWH:
        x, y, width, height = cv2.boundingRect((self.phi > 0).view(np.uint8))
        return BoxXYWH(self.left + x, self.top + y, width, height)

    def mean(self, images: Floats) -> Floats:
        return np.asarray(images[..., *self.window][..., self.phi > 0].mean(-1))

    def carry(self, flow: Floats, margin: int) -> None:
        """Move along the flow, onto a window that fits. Departure: the paper starts from where it was."""
        x, y, right, bottom = map(int, self.box.xyxy)
        left, top = max(0, x - margin), max(0, y - margin)
        back = -flow[:, top : bottom + margin, left : right + margin]
        back += np.array([left - self.left, top - self.top], f32)[:, None, None]
        self.phi, self.left, self.top, self.is_new = pull_back(self.phi[None], back)[0], left, top, False


class Regions(Engine):
    """Any number of objects under Eq. 30. One that stops moving is let go, unless a detector holds it."""

    def __init__(self) -> None:
        super().__init__()
        self._regions: dict[int, _Region] = {}

    def predict(self, frame: Frame, step: float) -> None:
        self._step, self._flow = step, resized(frame[Flow].vectors, frame[Grid].size)
        for key, region in self._regions.items():
            self.carry_guide(key, complex(*region.mean(self._flow)))
            region.carry(self._flow, MARGIN + int(abs(self._flow[:, *region.window]).max()))

    def expected(self) -> dict[int, BoxXYWH]:
        return {key: self.guides.get(key) or region.box for key, region in self._regions.items()}

    def steer(self, key: int | None, box: BoxXYWH, mask: Bytes, left: int, top: int, sure: bool) -> int:
        old = self._regions.pop(key or 0, None)
        self.guides.pop(key or 0, None)
        whole = np.zeros(self._flow.shape[1:], bool)
        whole[top : top + mask.shape[0], left : left + mask.shape[1]] = mask
        left, top = max(0, left - MARGIN), max(0, top - MARGIN)
        start = level_set(whole[top:, left:][: mask.shape[0] + 2 * MARGIN, : mask.shape[1] + 2 * MARGIN])
        parent, key = (old.parent, key) if old and key and sure else (key or 0, next(self.keys))
        self._regions[key], self.guides[key] = _Region(start, left, top, 0.0, parent, old is None), box
        return key

    def _add_new(self, detections: Detections, speed: Floats) -> None:
        """Departure: the paper detects only in the first frame, so that a later object is swallowed by a neighbour."""
        taken = np.zeros(speed.shape, bool)
        for region in self._regions.values():
            taken[region.window] |= region.phi > 0
        labels, stats = pieces(detections.seeds, detections.smallest)
        for number, (left, top, right, bottom, area) in enumerate(stats.tolist(), 1):
            left, top = max(0, left - MARGIN), max(0, top - MARGIN)
            part = np.s_[top : bottom + MARGIN, left : right + MARGIN]
            own = labels[part] == number
            if np.count_nonzero(own & taken[part]) < TAKEN * area and speed[part][own].mean() > NEW_SPEED:
                self._regions[next(self.keys)] = _Region(level_set(own & ~taken[part]), left, top)

    def evolve(self, frame: Frame) -> list[LevelSet]:
        cues, detections = frame[Cues], frame[Detections]
        self._add_new(detections, cues.speed)
        prior, regions = _prior(cues.speed), list(self._regions.values())
        for box in self.guides.values():
            prior[window_in(box)] = 0
        for _ in range(ROUNDS if regions else 0):
            moved = coupled_step([(r.phi, r.window) for r in regions], cues.codes, cues.weights, ALPHA, prior)
            for region, phi in zip(regions, moved, strict=True):
                region.phi = phi
        found = []
        for key, region in list(self._regions.items()):
            if guide := self.guides.get(key):
                inside, free = window_in(guide.moved(-complex(region.left, region.top))), region.phi
                region.phi = -abs(free)
                region.phi[inside] = free[inside]
            if np.count_nonzero(region.phi > 0) >= (1 if guide else detections.smallest / 2):
                region.idle = 0 if guide or region.mean(cues.speed) > IDLE_SPEED else region.idle + self._step
                if region.idle <= IDLE_SECONDS:
                    shift = None if region.is_new else complex(*region.mean(self._flow))
                    found.append(LevelSet(key, region.phi, region.left, region.top, guide, shift, parent=region.parent))
                    continue
            del self._regions[key]
            self.release(key)
        return found

    def obey(self, frame: Frame, verdicts: Verdicts) -> None:
        super().obey(frame, verdicts)
        for key in verdicts.scenery:
            self._regions.pop(key, None)


@stage(needs=[Grid, Flow, Cues, Detections], provides=[Outlines], check=steady, role="opens loop")
def outline_regions(frames: Frames) -> Iterator[Frame]:
    """Follow each moving region with a level set of its own."""
    return outlined(frames, Regions())
