"""Evidence under a moving camera: flow against the camera's own."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.compiled import Floats, f32
from isoline.numerics.flow import pull_back, resized
from isoline.numerics.motion import ColourVote, independence
from isoline.pipeline import Frame, Frames, stage
from isoline.stages.evidence.camera import Camera
from isoline.stages.evidence.checks import steady
from isoline.stages.evidence.flow import Flow
from isoline.stages.evidence.grid import Grid
from isoline.stages.evidence.odds import Evidence
from isoline.stages.evidence.pace import Pace
from isoline.stages.options import default

BELIEF_SECONDS = 0.15  # over which belief is averaged along the flow, each way in time
COLOUR_SECONDS = 1.4
AHEAD_SECONDS, AHEAD_FRAMES = 0.4, 12  # the most that a file's frames wait for later ones
# The vote's log-odds are timid beside the tracker's own terms, and flow spills over an object's edge.
GAIN, BIAS = 3.0, -2.0


class _Step(NamedTuple):
    frame: Frame
    time: float
    picture: Floats
    belief: Floats  # from this frame's flow alone
    past: Floats | None  # averaged with earlier frames'
    back: Floats  # from here to the frame before
    forth: Floats  # from the frame before to here
    rate: float


def _step(frame: Frame, time: float, before: _Step | None) -> _Step:
    back = frame[Flow].vectors * f32(-0.5)
    picture = resized(frame[Grid].planes.astype(f32), back.shape[:0:-1])
    if before is None:
        return _Step(frame, time, picture, np.zeros_like(back[0]), None, back, back, 1.0)
    rate = 1 - math.exp((before.time - time) / BELIEF_SECONDS)
    belief = past = independence(picture, before.picture, back)
    if before.past is not None:
        past = rate * belief + (1 - rate) * pull_back(before.past[None], back)[0]
    return _Step(frame, time, picture, belief, past, back, -pull_back(back, -back), rate)


def _judged(steps: deque[_Step], colours: ColourVote, sensitivity: float) -> Frame:
    """Take the oldest step, with the belief of those after it carried back along the flow."""
    step, future = steps.popleft(), None
    for later in reversed(steps):
        future = later.belief if future is None else later.rate * later.belief + (1 - later.rate) * future
        future = pull_back(future[None], later.forth)[0]
    beliefs = [belief for belief in (step.past, future) if belief is not None] or [step.belief]
    memory = (1 - step.rate) ** (BELIEF_SECONDS / COLOUR_SECONDS)
    odds = GAIN * colours(step.picture, np.mean(beliefs, 0), memory) + (BIAS + math.log(sensitivity))
    return step.frame.add(Evidence(np.asarray(cv2.resize(odds, step.frame[Grid].size), f32)))


@stage(needs=[Camera, Flow], provides=[Evidence], check=steady)
def compare_motion(
    frames: Frames, *, causal: bool = False, sensitivity: float = default("sensitivity")
) -> Iterator[Frame]:
    """Add the evidence for frames in which the camera moves. Other frames pass through."""
    steps: deque[_Step] = deque()
    last, colours, pace = None, ColourVote(), Pace()
    for frame in frames:
        time = pace.tick(frame.time)
        camera = frame.get(Camera) or Camera()
        if last and (camera.cut or not camera.moving):
            while steps:
                yield _judged(steps, colours, sensitivity)
            last, colours = None, ColourVote()
        if not camera.moving:
            yield frame
            continue
        steps.append(last := _step(frame, time, last))
        wait = 0 if causal or frame.stream.live else AHEAD_SECONDS
        while steps and (time - steps[0].time >= wait or len(steps) > AHEAD_FRAMES):
            yield _judged(steps, colours, sensitivity)
    while steps:
        yield _judged(steps, colours, sensitivity)
