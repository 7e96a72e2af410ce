"""The default method's features: what steers its smoothing, and what its densities are taken over."""

import numpy as np

from isoline.numerics.compiled import HALF, ONE, Bytes, Floats, clamp, f32, kernel
from isoline.numerics.diffusion import aos_step, diffusivity
from isoline.numerics.parzen import BINS

TIME, EPSILON = 3.0, 0.5  # of the diffusion, which in flat areas reaches about 3 pixels
CHROMA_GAIN = 2  # chroma uses less than half of its range
FLOW_GAIN = f32(2.0)  # bins for each pixel a frame
COLOUR_UNIT, EVIDENCE_UNIT = f32(10.0), f32(10.0)  # grey levels, and nats, that make an edge of strength 1


@kernel
def smooth_window(planes: Bytes, evidence: Floats, left: int, top: int, right: int, bottom: int, out: Floats) -> None:
    """One AOS step on a window of the evidence, whose edges are those it has jointly with Y, U and V.

    After a single step only the evidence is read, so the other channels need not be solved.
    """
    width, height = right - left, bottom - top
    channels = np.empty((4, height, width), np.float32)
    for y in range(height):
        odds = evidence[y + top, left:]
        for x in range(width):
            channels[0, y, x] = odds[x] / EVIDENCE_UNIT
        for c in range(3):
            row = planes[c, y + top, left:]
            for x in range(width):
                channels[c + 1, y, x] = f32(row[x]) / COLOUR_UNIT
    smoothed = aos_step(channels[:1], diffusivity(channels, 1.0, EPSILON), TIME)
    for y in range(height):
        target = out[y + top, left:]
        for x in range(width):
            target[x] = smoothed[0, y, x] * EVIDENCE_UNIT


@kernel
def quantise(planes: Bytes, flow: Floats) -> Bytes:
    """Codes for `isoline.numerics.parzen` of Y, U, V and the two components of a flow at half size."""
    _, height, width = planes.shape
    codes = np.empty((5, height, width), np.uint8)
    half = np.empty(flow.shape[2], np.uint16)
    doubled = half.view(np.uint8)
    for y in range(height):
        for c in range(3):
            gain = np.int16(CHROMA_GAIN if c else 1)
            for x in range(width):
                level = np.int16((np.int16(planes[c, y, x]) - np.int16(128)) * gain + np.int16(128))
                codes[c, y, x] = clamp(level, np.int16(0), np.int16(255)) >> 2
        for c in range(2):
            vectors = flow[c, y // 2]
            for x in range(len(half)):
                half[x] = np.int32(clamp(vectors[x] * FLOW_GAIN + f32(BINS // 2), HALF, f32(BINS) - ONE)) * 257
            for x in range(width):
                codes[c + 3, y, x] = doubled[x]
    return codes
