"""The background reference, and the evidence that comes of comparing with it."""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from isoline.numerics.alignment import STILL_PIXELS
from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.focus import Focus
from isoline.numerics.light_patches import explain_light
from isoline.numerics.lighting import fresh_noise, lighting, recoloured, relight, switched
from isoline.numerics.priming import prime
from isoline.numerics.reference import KEEP, LEARN, REPLACE, compare, learn
from isoline.numerics.shadows import promote_uncast
from isoline.pipeline import ChainError, Frame, Frames, stage
from isoline.stages.evidence.ahead import MOST_SAMPLES, Samples
from isoline.stages.evidence.camera import JOLTED, Camera
from isoline.stages.evidence.checks import array_fault, steady
from isoline.stages.evidence.grid import grid_shape, to_bgr, with_grids
from isoline.stages.evidence.mixture import Difference
from isoline.stages.evidence.odds import Evidence
from isoline.stages.evidence.pace import Pace
from isoline.stages.options import default
from isoline.stages.sources.decoding import Smeared

NOISE_WEIGHT = 0.5  # of the static component's scale, added to each pixel's usual deviation
MEAN_SECONDS, SPREAD_SECONDS = 2.0, 4.0  # over which the model forgets
OPENING_SECONDS, OPENING_FRAMES = 0.4, 5  # watched before anything is reported, where there is no look ahead
FEW = 25  # frames seen, until which each one is learnt
OPENING_CAUTION = 2.0  # so short a watch sees about half of how far water or leaves will stray
SAMPLE_WORTH = 4  # frames that one sample from ahead counts for, since neighbouring frames are alike
NEAR_SECONDS, FEWEST_NEAR = 100.0, 24  # of the samples, that the reference is the median of
LEARN_SECONDS = 0.1  # between updates of the model: frames closer than this teach it little more
BLUR_DOUBT = 0.5  # of what a jolt's blur would change
FOCUS_DOUBT = f32(0.15)  # of what matching the focus has changed
PATIENCE_SECONDS = 5.0  # after which another focus, or damage, is taken to have come to stay
UNSEEN = f32(1000)  # grey levels of doubt: enough to explain anything


@dataclass
class Background:
    """A run's model (see `isoline.numerics.reference`), and the tracker's way back to it.

    The tracker sets `actions` to KEEP, LEARN or REPLACE for each pixel. They take effect before the next frame.
    """

    model: Floats
    actions: Bytes | None = None
    index: int = 0  # of the frame that it was last compared with
    in_focus: Floats | None = None  # the model, blurred if that frame was
    relit: bool = False  # in that frame the light was switched, so that nothing has the colours that it had
    view_name = "background"

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        shape = grid_shape(frame)
        actions = self.actions is not None and array_fault(self.actions, "Background.actions", np.uint8, shape)
        focused = self.in_focus is not None and array_fault(self.in_focus, "Background.in_focus", f32, (6, *shape))
        return actions or array_fault(self.model, "Background.model", f32, (6, *shape)) or focused or None

    @property
    def expected(self) -> Floats:
        return self.model if self.in_focus is None else self.in_focus

    def view(self) -> Bytes:
        return to_bgr(self.model)


def in_step(frame: Frame, before: Frame | None) -> str | None:
    """The check of a stage within the feedback loop."""
    if (background := frame.get(Background)) and background.index != frame.index:
        return f"frames one at a time within the feedback loop, but frame {frame.index} was held back"
    return steady(frame, before)


class _Learner:
    def __init__(self, pictures: list[Bytes], time: float, sensitivity: float, near: int | None = None) -> None:
        self.background = Background(prime(pictures, near))
        self.time, self.sensitivity, self.seen = time, f32(sensitivity), SAMPLE_WORTH * (len(pictures) - 1)
        self.occupied = np.zeros(pictures[0].shape[1:], np.uint8)
        self.opening: list[Bytes] | None = None if len(pictures) > 1 else []
        self.focus, self.sound = Focus(), time  # when the picture was last whole and in focus
        self.certain = np.zeros_like(self.occupied[:1], f32)

    def _doubt(self, camera: Camera) -> Floats:
        doubt, luma = self.certain, self.background.model[0]
        if camera.jolt > STILL_PIXELS:
            side = 2 * int(camera.jolt / 2 + 1) + 1
            blurred = cv2.blur(cv2.absdiff(luma, cv2.blur(luma, (side, side))), (3, 3))
            doubt = np.asarray(BLUR_DOUBT * min(1, camera.jolt / 2) * blurred, f32)
        return doubt if camera.unseen is None else doubt + UNSEEN * camera.unseen

    def _relight(self, planes: Bytes) -> None:
        relight(self.background.model, planes, self.occupied)
        self.seen, self.background.relit = 0, True

    def compare(self, planes: Bytes, camera: Camera, noise: float, guided: bool) -> Floats:
        doubt, occupied = self._doubt(camera), self.occupied
        self.background.relit = False
        if recoloured(planes, self.background.model, occupied):
            self._relight(planes)
        for may_adapt in (camera.jolt < JOLTED, False):
            picture, model = self.focus.match(planes, self.background.model)
            coarse, tint = lighting(picture, model, occupied)
            gain = np.asarray(cv2.resize(coarse, (planes.shape[2], len(coarse))), f32)
            blur = (
                FOCUS_DOUBT * abs(planes[0] - picture[0].astype(f32) + self.background.model[0] - model[0])
                if self.focus.rung
                else f32(0)
            )
            odds, deviations = compare(picture, model, gain, tint, doubt + blur, f32(noise), self.sensitivity)
            if may_adapt and any(louder := fresh_noise(deviations, model)):
                self.background.model[3:] += np.array(louder, f32)[:, None, None]
                continue
            if not guided:  # light fools no detector, and its boxes bound the outlines
                explain_light(odds, deviations, picture, model, occupied, f32(noise))
            if not (may_adapt and switched(odds, occupied, picture, model)):
                break
            self._relight(planes)
        promote_uncast(odds, deviations, model)
        self.background.in_focus = model
        self._compared = planes, deviations, gain, tint
        return odds

    def learn(self, time: float, camera: Camera, smeared: bool) -> None:
        actions, self.background.actions = self.background.actions, None
        if actions is None:  # no tracker saw this frame, so what it last protected stays so
            actions = np.where(self.occupied, np.uint8(KEEP), np.uint8(LEARN))
        if actions.shape != self.occupied.shape or self.background.model.shape != (6, *actions.shape):
            raise ChainError("a stage after subtract_background changed the size of its Background's arrays")
        self.occupied = (actions == KEEP).view(np.uint8)
        self.seen += 1
        if not (smeared or (self.focus.rung and camera.jolt < STILL_PIXELS)):
            self.sound = time
        elif time - self.sound < PATIENCE_SECONDS:
            self.time = time
            return  # what passes would only spoil the reference
        if time - self.time < LEARN_SECONDS and self.seen > FEW and actions.max() < REPLACE:
            return
        if camera.unseen is not None:
            actions = np.where(camera.unseen, np.uint8(KEEP), actions)
        step, self.time = time - self.time, time
        rates = (max(1 - math.exp(-step / span), 1 / (self.seen + 1)) for span in (MEAN_SECONDS, SPREAD_SECONDS))
        learn(self.background.model, *self._compared, actions, *map(f32, rates))


@stage(provides=[Background, Evidence], role="opens loop", check=steady)
def subtract_background(frames: Frames, *, sensitivity: float = default("sensitivity")) -> Iterator[Frame]:
    """Add the evidence for frames in which the camera is still. It learns everywhere but under tracked objects."""
    learner, pace = None, Pace()
    for frame, grid in with_grids(frames):
        time = pace.tick(frame.time)
        camera, difference = frame.get(Camera) or Camera(), frame.get(Difference)
        if camera.moving:
            learner = None
            yield frame
            continue
        if learner is None or camera.cut:
            times, pictures = (frame.get(Samples) or Samples([], []))[:2]
            near = max(FEWEST_NEAR, bisect(times, NEAR_SECONDS + min(times, default=0)))
            learner = _Learner(pictures or [grid.planes], time, sensitivity, near)
        learner.background.index = frame.index
        if learner.opening is not None:
            learner.opening.append(grid.planes)
            if time - learner.time < OPENING_SECONDS or len(learner.opening) < OPENING_FRAMES:
                yield frame.add(Evidence(np.full(learner.occupied.shape, -1, f32)), learner.background)
                continue
            learner = _Learner(learner.opening[-MOST_SAMPLES:], time, sensitivity)
            learner.background.model[3:] *= OPENING_CAUTION
            learner.background.index = frame.index
        noise = NOISE_WEIGHT * (difference.mixture.static_scale if difference else 1)
        yield frame.add(
            Evidence(learner.compare(grid.planes, camera, noise, frame.stream.has_detector)), learner.background
        )
        learner.learn(time, camera, Smeared in frame)
