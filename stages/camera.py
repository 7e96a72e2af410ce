"""Camera motion: undoing shake, and noticing pans and cuts."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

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
from isoline.stages.ahead import Samples
from isoline.stages.checks import array_fault, steady
from isoline.stages.grid import Grid, grid_shape, with_grids

Mount = Literal["auto", "fixed", "moving"]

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


def _steadied(planes: Bytes, pose: Affine, rest: Bytes | None = None) -> Bytes:
    """The picture as the key view would show it. What is out of view comes from `rest`, or repeats the border."""
    if pose is IDENTITY:
        return planes
    out, border = (
        (np.empty_like(planes), cv2.BORDER_REPLICATE) if rest is None else (rest.copy(), cv2.BORDER_TRANSPARENT)
    )
    for plane, target in zip(planes, out, strict=True):
        cv2.warpAffine(plane, pose, plane.shape[::-1], target, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, border)
    return out


class _Watch:
    """Compares each picture with a key picture, and keeps the camera's state."""

    def __init__(self, luma: Bytes, time: float, mount: Mount, moving: bool, surveyed: bool) -> None:
        self.mount, self.moving = mount, moving
        self.blind_until = time if surveyed else time + BLIND_SECONDS
        self.luma, self.time, self.jolt = luma, time, 0.0
        self._rekey(luma, time)

    def _rekey(self, luma: Bytes, time: float, pose: Affine = IDENTITY) -> None:
        self.key, self.key_time = Landmarks(luma), time
        self.pose, self.found, self.missed, self.wandered = pose, time, 0, 0.0
        self.restless, self.beyond, self.samples = 0, 0, Samples([], [])
        self.fits = 0 if pose is IDENTITY else 2  # since the camera was last seen still

    def update(self, planes: Bytes, time: float) -> Camera:
        luma = planes[0]
        before, step, last = self.luma, time - self.time, self.pose
        self.luma, self.time = luma, time
        pose = self.key.locate(luma, last)
        if pose is None:
            self.missed += 1
            # One fit alone may have been to a passing lorry.
            self.pose = last if self.fits >= 2 or self.moving else IDENTITY
        else:
            self.pose, self.found, self.missed = pose, time, 0
            self.fits = 0 if pose is IDENTITY else self.fits + 1
        away = displacement(self.pose, luma.shape) / luma.shape[1] * (self.fits >= 2 or self.moving)
        lost = self.missed >= LOST_FRAMES and time - self.found >= LOST_SECONDS
        views = (search_view(luma), search_view(before)) if pose is None else None
        self.restless = self.restless + 1 if views and unrest(*views, UNCOVERED) > RESTLESS else 0
        if self.moving:
            return self._while_moving(planes, before, lost, away)
        if views and self.missed == 1 and self.jolt < JOLTED and unrest(*views) > UNRELATED:
            self._rekey(luma, time)
            self.blind_until = time + BLIND_SECONDS
            return Camera(cut=True)
        self.beyond = self.beyond + 1 if away > SHAKE_LIMIT else 0
        strayed = self.beyond >= BEYOND_FRAMES or (time < self.blind_until and away > BLIND_LIMIT)
        went_on = lost and (self.restless >= self.missed - 1 or away > SHAKE_LIMIT * ON_ITS_WAY)
        if self.mount == "auto" and (strayed or went_on):
            self.moving = True
            self._rekey(luma, time)
            return Camera(moving=True)
        if lost or (time - self.key_time > KEY_SECONDS and self.jolt < JOLTED):
            self._rekey(_steadied(luma[None], self.pose)[0], time, self.pose)
        if pose is not None:
            self.jolt *= math.exp(-step / JOLT_SECONDS)
        if self.pose is not last:
            self.jolt = max(self.jolt, displacement(compose(self.pose, inverse(last)), luma.shape))
        if self.pose is IDENTITY:
            return Camera(jolt=self.jolt)
        unseen = cv2.warpAffine(
            np.zeros_like(luma), self.pose, luma.shape[::-1], None, cv2.WARP_INVERSE_MAP, borderValue=1
        )
        return Camera(jolt=self.jolt, unseen=np.asarray(unseen, np.uint8), pose=self.pose)

    def _while_moving(self, planes: Bytes, before: Bytes, lost: bool, away: float) -> Camera:
        cut = self.restless > 0 and likeness(self.luma, before) < SAME_SCENE
        held = self.time - self.key_time
        calm = held >= STILL_SECONDS and self.wandered and unrest(search_view(self.luma), search_view(before)) < CALM
        if lost and not cut and self.restless < self.missed / 2 and not self.wandered:
            # Traffic has covered the landmarks of a view that has not moved.
            self.key, self.found, self.missed, self.restless = Landmarks(self.luma), self.time, 0, 0
        elif cut or lost or calm or away > SHAKE_LIMIT:
            self._rekey(self.luma, self.time)
        elif self.mount == "auto" and not self.missed:
            self.wandered = max(self.wandered, away)
            if held >= len(self.samples.times) * SAMPLE_SECONDS and held < SETTLED_SECONDS:
                self.samples.times.append(self.time)
                self.samples.pictures.append(_steadied(planes, self.pose))
            stopped = held >= STOPPED_SECONDS and not self.wandered and self.key.enough
            # Shake comes back to where it was. A slow pan is always at its furthest.
            if stopped or (held >= SETTLED_SECONDS and away <= self.wandered / 2):
                self.moving = False
                return Camera(pose=self.pose)
        return Camera(moving=self.moving, cut=cut)


def _survey(first: Bytes, samples: Samples) -> tuple[Samples, bool]:
    """The samples that show the first picture's view, steadied; and whether the camera leaves it at once."""
    key, kept = Landmarks(first[0]), Samples([], [])
    still = away = False
    for time, planes in zip(*samples, strict=True):
        pose = key.locate(planes[0], IDENTITY)
        if pose is None and unrest(search_view(planes[0]), key.view) < RESTLESS:
            pose = IDENTITY
        near = pose is not None and displacement(pose, first.shape[1:]) < SHAKE_LIMIT * first.shape[2]
        if near and pose is not None:
            kept.times.append(time)
            kept.pictures.append(_steadied(planes, pose, first))
        if time < OPENING_SECONDS:
            still, away = still or (pose is IDENTITY and time >= STILL_SECONDS), not near
    return kept, away and not still


@stage(provides=[Camera, Grid], check=steady)
def follow_camera(frames: Frames, *, camera: Mount = "auto") -> Iterator[Frame]:
    """Undo shake, so that the grid always shows one view, and say when the camera moves on or the scene cuts."""
    require(camera in ("auto", "fixed", "moving"), f"camera is auto, fixed or moving, not {camera!r}")
    watch = None
    for frame, grid in with_grids(frames):
        if watch is None:
            samples, leaves = _survey(grid.planes, frame.get(Samples) or Samples([], []))
            moving = camera == "moving" or (camera == "auto" and leaves)
            watch = _Watch(grid.planes[0], frame.time, camera, moving, bool(samples.times))
            yield frame.add(Camera(moving=watch.moving), samples)
            del samples
            continue
        was_moving, state = watch.moving, watch.update(grid.planes, frame.time)
        if was_moving and not state.moving:
            frame = frame.add(watch.samples)
        if state.pose is not IDENTITY:
            grid = Grid(_steadied(grid.planes, state.pose), compose(grid.to_source, state.pose))
        yield frame.add(state, grid)
