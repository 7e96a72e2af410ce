"""The features of Brox, Rousson, Deriche and Weickert: colour, texture and flow, smoothed together."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.cues import Space, check_cues, codes_of, colour_channels, smoothed, texture_channels
from isoline.numerics.flow import resized
from isoline.numerics.motion import advantage, camera_flow
from isoline.numerics.parzen import BINS
from isoline.pipeline import Frame, Frames, InputError, stage
from isoline.stages.evidence.checks import array_fault, steady
from isoline.stages.evidence.flow import Flow
from isoline.stages.evidence.grid import Grid, grid_shape, to_bgr
from isoline.stages.options import default

TIME, STEPS = 100.0, 2  # of the coupled smoothing
# Speed 1 is the largest of: this many grid pixels a frame, median speeds, and shares of the 99th percentile.
SLOWEST, MEDIANS, TOP_SHARE = 0.35, 4.0, 0.35
FLOW_RANGE = 4.0  # speeds, each way, that the flow channels span
GUESSED = 0.3  # of a flow that is kept where it explains the picture no better than the camera's
TEXTURE_GAIN = 4.0
FLOW_WEIGHT, TEXTURE_WEIGHT = 2.0, 0.5  # of a channel, against one of colour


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
def smooth_cues(
    frames: Frames, *, features: Collection[str] = default("features"), colour: Space = default("colour")
) -> Iterator[Frame]:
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
