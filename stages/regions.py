"""The method of Brox, Rousson, Deriche and Weickert: regions of colour, texture and flow."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.coupled import coupled_step
from isoline.numerics.cues import CUES, Space, check_cues, codes_of, colour_channels, smoothed, texture_channels
from isoline.numerics.flow import pull_back, resized
from isoline.numerics.motion import advantage, camera_flow
from isoline.numerics.parzen import BINS, gaussian_energy, parzen_energy
from isoline.numerics.pieces import pieces
from isoline.numerics.segmentation import descend, level_set
from isoline.pipeline import Frame, Frames, InputError, TrackedObject, stage
from isoline.stages.checks import array_fault, steady
from isoline.stages.detection import Detections
from isoline.stages.flow import Flow
from isoline.stages.grid import Grid, grid_shape, to_bgr
from isoline.stages.outlines import sighting
from isoline.stages.rehearsal import rehearse

TIME, STEPS = 100.0, 2  # of the coupled smoothing
# Speed 1 is the largest of: this many grid pixels a frame, median speeds, and shares of the 99th percentile.
SLOWEST, MEDIANS, TOP_SHARE = 0.35, 4.0, 0.35
FLOW_RANGE = 4.0  # speeds, each way, that the flow channels span
GUESSED = 0.3  # of a flow that is kept where it explains the picture no better than the camera's
TEXTURE_GAIN = 4.0
MOTION_WEIGHT, FLOW_WEIGHT, TEXTURE_WEIGHT = 6.0, 2.0, 0.5  # of a channel, against one of colour
STILL_COST = 20.0  # nats against a pixel with no speed being an object, or flat areas would be swallowed
ALPHA, ROUNDS = 4.0, 2
MARGIN = 8  # pixels round an object that its level set can reach in a frame
NEW_SPEED, IDLE_SPEED, IDLE_SECONDS = 1.5, 0.8, 0.2  # an object's mean speed to start, and to go on
TAKEN = 0.2  # a detection is no new object if this share of it is tracked already
LEAST = 96  # pixels: flow is smoothed over about this many


class Cues(NamedTuple):
    """On the grid: the smoothed features as codes, and how much each channel counts in tracking."""

    codes: Bytes
    weights: Floats
    colours: int  # how many of the first channels are colour
    speed: Floats  # against the camera's flow, with 1 the slowest that counts as moving

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        shape = grid_shape(frame)
        return (
            array_fault(self.codes, "Cues.codes", np.uint8, (None, *shape), BINS - 1)
            or array_fault(self.weights, "Cues.weights", f32, (len(self.codes),))
            or array_fault(self.speed, "Cues.speed", f32, shape)
            or (None if 0 <= self.colours <= len(self.codes) else "Cues.colours within its channels")
        )


@stage(needs=[Grid, Flow], provides=[Cues], check=steady)
def smooth_cues(frames: Frames, *, features: Collection[str] = CUES, colour: Space = "lab") -> Iterator[Frame]:
    """Assemble colour, texture and flow, and smooth them together (3.4).

    Departure: the camera's own flow is taken off first, so that the background has one flow under any pan.
    """
    try:
        check_cues(features, colour)
    except ValueError as error:
        raise InputError(str(error)) from None
    before = None
    for frame in frames:
        grid, vectors = frame[Grid], frame[Flow].vectors
        expected, picture = camera_flow(vectors), resized(grid.planes.astype(f32), vectors.shape[:0:-1])
        own = vectors - expected
        median, top = np.percentile(np.hypot(*own[:, ::2, ::2]), [50, 99])
        unit = f32(128 / FLOW_RANGE / max(SLOWEST, MEDIANS * median, TOP_SHARE * top))
        if before is not None:
            own *= GUESSED + (1 - GUESSED) * advantage(picture, before, vectors * f32(-0.5), expected * f32(-0.5))
        before = picture
        colours = colour_channels(to_bgr(grid.planes), colour)
        parts = [(colours, 1.0)] if "colour" in features else []
        if "texture" in features:
            parts.append(
                (
                    texture_channels(colours[:1]) * f32(TEXTURE_GAIN) + np.array([0, 0, 128], f32)[:, None, None],
                    TEXTURE_WEIGHT,
                )
            )
        parts.append((resized(own * unit, grid.size) + f32(128), FLOW_WEIGHT * ("flow" in features)))
        channels = smoothed(np.concatenate([part for part, _ in parts]), TIME, STEPS)
        weights = np.array([weight for part, weight in parts for _ in part], f32)
        speed = cv2.magnitude(channels[-2] - 128, channels[-1] - 128) * f32(FLOW_RANGE / 128)
        yield frame.add(
            Cues(codes_of(channels), weights, len(colours) * ("colour" in features), np.asarray(speed, f32))
        )


def _prior(speed: Floats) -> Floats:
    return f32(STILL_COST) * (np.minimum(speed, f32(1)) - f32(1))


@stage(needs=[Grid, Cues], provides=[Detections], check=steady)
def detect_regions(frames: Frames, *, smallest: float | None = None) -> Iterator[Frame]:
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
        yield frame.add(Detections((cv2.resize(phis[0], grid.size) > 0).view(np.uint8), least))


@dataclass
class _Region:
    id: int
    phi: Floats  # on a window of the grid
    left: int
    top: int
    active: float  # when it last moved

    @property
    def window(self) -> tuple[slice, slice]:
        return np.s_[self.top : self.top + self.phi.shape[0], self.left : self.left + self.phi.shape[1]]

    def carry(self, flow: Floats, margin: int) -> None:
        """Move along the flow, onto a window that fits. Departure: the paper starts from where it was."""
        x, y, width, height = cv2.boundingRect((self.phi > 0).view(np.uint8))
        left, top = max(0, self.left + x - margin), max(0, self.top + y - margin)
        back = -flow[:, top : self.top + y + height + margin, left : self.left + x + width + margin]
        back += np.array([left - self.left, top - self.top], f32)[:, None, None]
        self.phi, self.left, self.top = pull_back(self.phi[None], back)[0], left, top


def _add_new(regions: list[_Region], detections: Detections, speed: Floats, time: float, fresh: Iterator[int]) -> None:
    """Departure: the paper detects only in the first frame, so that a later object is swallowed by a neighbour."""
    taken = np.zeros(speed.shape, bool)
    for region in regions:
        taken[region.window] |= region.phi > 0
    labels, stats = pieces(detections.seeds, detections.smallest)
    for number, (left, top, right, bottom, area) in enumerate(stats.tolist(), 1):
        left, top = max(0, left - MARGIN), max(0, top - MARGIN)
        part = np.s_[top : bottom + MARGIN, left : right + MARGIN]
        own = labels[part] == number
        if np.count_nonzero(own & taken[part]) < TAKEN * area and speed[part][own].mean() > NEW_SPEED:
            regions.append(_Region(next(fresh), level_set(own & ~taken[part]), left, top, time))


@stage(needs=[Grid, Flow, Cues, Detections], provides=[TrackedObject], prepare=rehearse("regions"), check=steady)
def track_regions(frames: Frames) -> Iterator[Frame]:
    """Follow any number of objects with coupled level sets (Eq. 30). One that stops moving is let go."""
    regions: list[_Region] = []
    fresh, time = count(1), None
    for frame in frames:
        grid, cues, detections = frame[Grid], frame[Cues], frame[Detections]
        flow = resized(frame[Flow].vectors, grid.size)
        for region in regions:
            region.carry(flow, MARGIN + int(abs(flow[:, *region.window]).max()))
        _add_new(regions, detections, cues.speed, frame.time, fresh)
        prior = _prior(cues.speed)
        for _ in range(ROUNDS if regions else 0):
            moved = coupled_step([(r.phi, r.window) for r in regions], cues.codes, cues.weights, ALPHA, prior)
            for region, phi in zip(regions, moved, strict=True):
                region.phi = phi
        objects, kept, step = [], [], 1 / float(frame.stream.rate) if time is None else frame.time - time
        for region in regions:
            inside = region.phi > 0
            if np.count_nonzero(inside) < detections.smallest / 2:
                continue
            if cues.speed[region.window][inside].mean() > IDLE_SPEED:
                region.active = frame.time
            velocity = complex(*flow[:, *region.window][:, inside].mean(1)) / step
            if frame.time - region.active <= IDLE_SECONDS and (
                seen := sighting(region.phi, region.left, region.top, grid, velocity)
            ):
                kept.append(region)
                objects.append(seen.named(region.id))
        regions, time = kept, frame.time
        yield frame.replace(objects=objects)
