"""Camera motion: undoing shake, and noticing pans and cuts."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.alignment import (
    IDENTITY,
    Affine,
    Landmarks,
    compose,
    displacement,
    inverse,
    likeness,
    search_view,
    unrest,
)
from isoline.numerics.compiled import Bytes
from isoline.pipeline import Frame, Frames, stage
from isoline.pipeline.errors import require
from isoline.stages.evidence.ahead import Samples
from isoline.stages.evidence.checks import array_fault, steady
from isoline.stages.evidence.grid import Grid, grid_shape, with_grids
from isoline.stages.evidence.pace import Pace, scale_for
from isoline.stages.options import Mount, default

KEY_SECONDS = 4.0  # between key pictures, so that landmarks follow slow changes of the scene
SHAKE_LIMIT = 0.1  # of the picture's width: a view further off than this has panned
ON_ITS_WAY = 0.35  # of that limit: a camera last seen this far off, and then lost, has gone on
BEYOND_FRAMES = 3  # for which a view must stay past that limit, since a jolt comes straight back
# Shake is undone against a background. A view that strays this far before one is learnt is taken to be moving.
BLIND_SECONDS, BLIND_LIMIT = 1.0, 0.005
LOST_SECONDS, LOST_FRAMES = 0.25, 3  # without a fit to the key picture, after which the camera has moved on
CALM, RESTLESS, UNRELATED = 0.02, 0.3, 0.7  # `unrest` of: a camera at rest; at most a still one; two scenes
UNCOVERED = 8  # percent of a still view that even a lorry leaves calm
SAME_SCENE = 0.4  # `likeness` between frames that even a fast pan stays above
STILL_SECONDS = 0.3  # over which even a slow pan shows
STOPPED_SECONDS = 2.0  # for which a moving camera must hold quite still to be fixed again, and learn a background
SETTLED_SECONDS = 4.0  # or stay within the limit of shake
SAMPLE_SECONDS = 0.15  # between the pictures that it learns from
JOLTED = 1.5  # pixels a frame, from which the camera is taken to be in motion
JOLT_SECONDS = 0.1  # over which the blur of a jolt is taken to fade
OPENING_SECONDS = 4.0  # of the samples, that tell how a file starts


class Camera(NamedTuple):
    """How the camera behaves at this frame."""

    moving: bool = False  # it pans, zooms or travels, so there is no background to compare with
    cut: bool = False  # this frame starts another scene
    jolt: float = 0.0  # grid pixels a frame of the shake that was undone, which blurs the picture
    unseen: Bytes | None = None  # 1 where shake took the grid out of view
    pose: Affine = IDENTITY  # from the steadied grid to the grid as filmed

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        unseen = self.unseen is not None and array_fault(self.unseen, "Camera.unseen", np.uint8, grid_shape(frame), 1)
        return unseen or array_fault(np.array([self.jolt], float), "Camera.jolt", float, (1,), max(grid_shape(frame)))


def steadied(planes: Bytes, pose: Affine, rest: Bytes | None = None) -> Bytes:
    """The picture as the key view would show it. What is out of view comes from `rest`, or repeats the border."""
    if pose is IDENTITY:
        return planes
    out, border = (
        (np.empty_like(planes), cv2.BORDER_REPLICATE) if rest is None else (rest.copy(), cv2.BORDER_TRANSPARENT)
    )
    for plane, target in zip(planes, out, strict=True):
        cv2.warpAffine(plane, pose, plane.shape[::-1], target, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, border)
    return out


class _Lock:
    """Follows the view against a key picture."""

    def __init__(self, luma: Bytes, time: float, pose: Affine = IDENTITY) -> None:
        self.key, self.since, self.pose = Landmarks(luma), time, pose
        self.found = time  # when the key last fitted
        self.missed = self.restless = 0  # frames in a row without a fit; and of those, ones that changed all over
        self.fits = 0 if pose is IDENTITY else 2  # since the camera was last seen still
        self.unrest = 0.0  # since the frame before, if there was no fit

    def follow(self, luma: Bytes, before: Bytes, time: float, moving: bool) -> None:
        if (pose := self.key.locate(luma, self.pose)) is None:
            views = search_view(luma), search_view(before)
            self.missed, self.unrest = self.missed + 1, unrest(*views)
            self.restless = self.restless + 1 if unrest(*views, UNCOVERED) > RESTLESS else 0
            # One fit alone may have been to a passing lorry.
            self.pose = self.pose if self.fits >= 2 or moving else IDENTITY
        else:
            self.pose, self.found, self.missed, self.restless = pose, time, 0, 0
            self.fits = 0 if pose is IDENTITY else self.fits + 1
        self.away = displacement(self.pose, luma.shape) / luma.shape[1] * (self.fits >= 2 or moving)
        self.lost = self.missed >= LOST_FRAMES and time - self.found >= LOST_SECONDS


class _Still:
    """The camera holds one view, and its shake is undone. It becomes `_Moving` once it leaves that view."""

    def __init__(self, lock: _Lock, time: float, mount: Mount, blind: bool) -> None:
        self.lock, self.time, self.mount = lock, time, mount
        self.blind_until = time + BLIND_SECONDS * blind
        self.jolt, self.beyond = 0.0, 0

    def update(self, planes: Bytes, before: Bytes, time: float) -> tuple["_State", Camera]:
        luma, lock, last, step, self.time = planes[0], self.lock, self.lock.pose, time - self.time, time
        lock.follow(luma, before, time, moving=False)
        if lock.missed == 1 and self.jolt < JOLTED and lock.unrest > UNRELATED:
            return _Still(_Lock(luma, time), time, self.mount, blind=True), Camera(cut=True)
        self.beyond = self.beyond + 1 if lock.away > SHAKE_LIMIT else 0
        strayed = self.beyond >= BEYOND_FRAMES or (time < self.blind_until and lock.away > BLIND_LIMIT)
        went_on = lock.lost and (lock.restless >= lock.missed - 1 or lock.away > SHAKE_LIMIT * ON_ITS_WAY)
        if self.mount == "auto" and (strayed or went_on):
            return _Moving(luma, time, self.mount), Camera(moving=True)
        if lock.lost or (time - lock.since > KEY_SECONDS and self.jolt < JOLTED):
            self.lock, self.beyond = _Lock(steadied(luma[None], lock.pose)[0], time, lock.pose), 0
        if not lock.missed:
            self.jolt *= math.exp(-step / JOLT_SECONDS)
        if lock.pose is not last:
            self.jolt = max(self.jolt, displacement(compose(lock.pose, inverse(last)), luma.shape))
        if lock.pose is IDENTITY:
            return self, Camera(jolt=self.jolt)
        unseen = cv2.warpAffine(
            np.zeros_like(luma), lock.pose, luma.shape[::-1], None, cv2.WARP_INVERSE_MAP, borderValue=1
        )
        return self, Camera(jolt=self.jolt, unseen=np.asarray(unseen, np.uint8), pose=lock.pose)


class _Moving:
    """The camera pans, zooms or travels. It becomes `_Still` once it has kept one view long enough to learn it."""

    def __init__(self, luma: Bytes, time: float, mount: Mount) -> None:
        self.lock, self.mount = _Lock(luma, time), mount
        self.wandered, self.samples = 0.0, Samples([], [])

    def update(self, planes: Bytes, before: Bytes, time: float) -> tuple["_State", Camera]:
        luma, lock, held = planes[0], self.lock, time - self.lock.since
        lock.follow(luma, before, time, moving=True)
        cut = lock.restless > 0 and likeness(luma, before) < SAME_SCENE
        calm = held >= STILL_SECONDS and self.wandered and unrest(search_view(luma), search_view(before)) < CALM
        if lock.lost and not cut and lock.restless < lock.missed / 2 and not self.wandered:
            # Traffic has covered the landmarks of a view that has not moved.
            lock.key, lock.found, lock.missed, lock.restless = Landmarks(luma), time, 0, 0
        elif cut or lock.lost or calm or lock.away > SHAKE_LIMIT:
            return _Moving(luma, time, self.mount), Camera(moving=True, cut=cut)
        elif self.mount == "auto" and not lock.missed:
            self.wandered = max(self.wandered, lock.away)
            if held >= len(self.samples.times) * SAMPLE_SECONDS and held < SETTLED_SECONDS:
                self.samples.times.append(time)
                self.samples.pictures.append(steadied(planes, lock.pose))
            stopped = held >= STOPPED_SECONDS and not self.wandered and lock.key.enough
            # Shake comes back to where it was. A slow pan is always at its furthest.
            if stopped or (held >= SETTLED_SECONDS and lock.away <= self.wandered / 2):
                return _Still(lock, time, self.mount, blind=False), Camera(pose=lock.pose)
        return self, Camera(moving=True)


_State = _Still | _Moving


def _survey(first: Bytes, samples: Samples, scale: float) -> tuple[Samples, bool]:
    """The samples that show the first picture's view, steadied; and whether the camera leaves it at once."""
    key, kept = Landmarks(first[0]), Samples([], [])
    still, away, unmoved = False, False, set[float]()
    for time, planes in zip(samples.times, samples.pictures, strict=True):
        pose = key.locate(planes[0], IDENTITY)
        if pose is None and unrest(search_view(planes[0]), key.view) < RESTLESS:
            pose = IDENTITY
        near = pose is not None and displacement(pose, first.shape[1:]) < SHAKE_LIMIT * first.shape[2]
        unmoved |= {time} if pose is IDENTITY else set()
        if near and pose is not None:
            kept.times.append(time)
            kept.pictures.append(steadied(planes, pose, first))
        if time * scale < OPENING_SECONDS:
            still, away = still or (pose is IDENTITY and time * scale >= STILL_SECONDS), not near
    return kept._replace(fine=tuple(pair for pair in samples.fine if pair[0] in unmoved)), away and not still


@stage(provides=[Camera, Grid], check=steady)
def follow_camera(frames: Frames, *, camera: Mount = default("camera")) -> Iterator[Frame]:
    """Undo shake, so that the grid always shows one view, and say when the camera moves on or the scene cuts."""
    require(camera in ("auto", "fixed", "moving"), f"camera is auto, fixed or moving, not {camera!r}")
    state: _State | None = None
    pace, before = Pace(), np.empty(0, np.uint8)
    for frame, grid in with_grids(frames):
        time, luma, was = pace.tick(frame.time), grid.planes[0], state
        if state is None:
            samples, leaves = _survey(
                grid.planes, frame.get(Samples) or Samples([], []), scale_for(1 / float(frame.stream.rate))
            )
            moving = camera == "moving" or (camera == "auto" and leaves)
            state = (
                _Moving(luma, time, camera) if moving else _Still(_Lock(luma, time), time, camera, not samples.times)
            )
            frame, seen = frame.add(samples), Camera(moving=moving)
            del samples
        else:
            state, seen = state.update(grid.planes, before, time)
        if isinstance(was, _Moving) and isinstance(state, _Still):
            frame = frame.add(was.samples)
        if seen.pose is not IDENTITY:
            grid = Grid(steadied(grid.planes, seen.pose), compose(grid.to_source, seen.pose))
        before = luma
        yield frame.add(seen, grid)
