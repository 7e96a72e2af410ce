"""Colour, texture and flow as one feature vector, smoothed together (Brox et al., 3.2 to 3.4)."""

from collections.abc import Collection
from typing import Literal

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.diffusion import diffuse
from isoline.numerics.parzen import BINS
from isoline.numerics.tensor import spatial_tensor

Space = Literal["lab", "rgb", "grey"]
SPACES, CUES = ("lab", "rgb", "grey"), ("colour", "texture", "flow")
POWER = 1.6  # p of Eq. 19
TAIL = 1.0  # percent of a channel's values, at each end, that scaling may clip
LONE_EDGE = 4.0  # times the median slope round it
CHROMA_GAIN = 2.0  # CIELAB's a and b use less than half of their range


def check_cues(cues: Collection[str], space: str, allowed: tuple[str, ...] = CUES) -> None:
    if not cues or not set(cues) <= set(allowed):
        raise ValueError(f"features are one or more of {', '.join(allowed)}, not {', '.join(cues) or 'none'}")
    if space not in SPACES:
        raise ValueError(f"the colour space is {', '.join(SPACES)}, not {space!r}")


def colour_channels(bgr: Bytes, space: Space) -> Floats:
    """On a 0-255 scale. A picture without colour gives one channel in any space."""
    if space == "grey" or (bgr[..., :2] == bgr[..., 1:]).all():
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY).astype(f32)[None]
    if space == "rgb":
        return np.ascontiguousarray(bgr.transpose(2, 0, 1)[::-1], f32)
    lab = np.ascontiguousarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab).transpose(2, 0, 1), f32)
    lab[1:] = (lab[1:] - 128) * f32(CHROMA_GAIN) + 128
    return lab


def texture_channels(colours: Floats) -> Floats:
    """The unsmoothed structure tensor.

    Departure: it is the tensor's square root, in grey levels like the other channels. Squared gradients have
    tails so long that nearly all pixels would share a few bins. And a slope far above those round it is cut back:
    it is one edge, not a texture, and would make a region of its own.
    """
    tensor = spatial_tensor(colours)
    slope = np.sqrt(tensor[0] + tensor[1] + f32(1e-6))
    tensor *= np.minimum(slope, LONE_EDGE * cv2.medianBlur(slope, 5)) / slope**2
    return tensor


def stretched(channels: Floats, least_range: float) -> Floats:
    """Each channel spread over 0-255, though never magnified as if its range were under `least_range`."""
    low, high = np.percentile(channels[:, ::3, ::3], [TAIL, 100 - TAIL], axis=(1, 2)).astype(f32)[..., None, None]
    return np.asarray(
        (channels - (low + high) / 2) * (255 / np.maximum(high - low, f32(least_range))) + f32(127.5), f32
    )


def smoothed(channels: Floats, time: float, steps: int) -> Floats:
    return diffuse(channels, time, power=POWER, steps=steps)


def codes_of(channels: Floats) -> Bytes:
    return (channels * f32(BINS / 256)).clip(0, BINS - 1).astype(np.uint8)
