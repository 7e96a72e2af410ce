"""Optic flow from the nonlinear structure tensor (Brox et al., 3.3)."""

from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Floats, f32, kernel
from isoline.numerics.diffusion import diffuse
from isoline.numerics.tensor import MIXED, motion_tensor

SOFTNESS = 4.0  # grey levels a pixel: weaker gradients are mostly noise, and count for less
INERTIA = 2e-3  # keeps the current flow in directions where the tensor is singular
TENSOR_EPSILON = 0.1  # of Eq. 19, for tensors whose entries are at most 1
PATCH, OCCLUDED = 5, 30.0  # side of the patch that a flow is judged on, and the most that one pixel counts
COARSEST = 8  # pixels along the shorter side of the smallest pyramid level


class Effort(NamedTuple):
    """How hard to work for the flow."""

    warps: int  # solves on each pyramid level
    steps: int  # diffusion steps for each solve
    time: float  # their total diffusion time
    median: int  # side of the median filter after each solve, or 0
    cubic: bool  # whether to warp with cubic interpolation
    borrow: tuple[int, ...] = ()  # distances from which to try neighbours' flows, on each level


QUICK = Effort(warps=1, steps=1, time=3.0, median=0, cubic=False)
STEADY = Effort(warps=1, steps=1, time=1.0, median=5, cubic=False, borrow=(12, 4))
PRECISE = Effort(warps=4, steps=3, time=3.0, median=5, cubic=True)


@kernel
def _solve(tensor: Floats, flow: Floats, inertia: np.float32) -> Floats:
    """Eq. 23, with a pull towards `flow` so that a singular matrix leaves it as it was."""
    out = np.empty_like(flow)
    for y in range(flow.shape[1]):
        for x in range(flow.shape[2]):
            xx, yy, xy = tensor[0, y, x] + inertia, tensor[1, y, x] + inertia, tensor[2, y, x] / MIXED
            xz = inertia * flow[0, y, x] - tensor[3, y, x] / MIXED
            yz = inertia * flow[1, y, x] - tensor[4, y, x] / MIXED
            determinant = xx * yy - xy * xy
            out[0, y, x] = (yy * xz - xy * yz) / determinant
            out[1, y, x] = (xx * yz - xy * xz) / determinant
    return out


def pull_back(images: Floats, flow: Floats, cubic: bool = False) -> Floats:
    """Sample each channel at x + flow(x)."""
    height, width = flow.shape[1:]
    to_x, to_y = flow[0] + np.arange(width, dtype=f32), flow[1] + np.arange(height, dtype=f32)[:, None]
    out = np.empty((len(images), height, width), f32)
    for image, target in zip(images, out, strict=True):
        cv2.remap(
            image, to_x, to_y, cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR, target, cv2.BORDER_REPLICATE
        )
    return out


def resized(images: Floats, size: tuple[int, int]) -> Floats:
    """Each channel at a new (width, height), at least half the old one."""
    out = np.empty((len(images), size[1], size[0]), f32)
    for image, target in zip(images, out, strict=True):
        cv2.resize(image, size, target)
    return out


def resized_flow(flow: Floats, size: tuple[int, int]) -> Floats:
    out = resized(flow, size)
    out[0] *= size[0] / flow.shape[2]
    out[1] *= size[1] / flow.shape[1]
    return out


def halved(images: Floats) -> Floats:
    """The next level of a Gaussian pyramid."""
    blurred = np.array([cv2.GaussianBlur(image, (3, 3), 0) for image in images], f32)
    return resized(blurred, ((images.shape[2] + 1) // 2, (images.shape[1] + 1) // 2))


def mismatch(first: Floats, second: Floats, flow: Floats) -> Floats:
    """How far `second`, pulled back along the flow, is from `first` round each pixel, in grey levels."""
    apart = np.minimum(abs(pull_back(second, flow) - first).sum(0), f32(OCCLUDED))
    return np.asarray(cv2.blur(apart, (PATCH, PATCH)), f32)


def _borrowed(first: Floats, second: Floats, flow: Floats, reach: int) -> Floats:
    """Let each pixel take a neighbour's flow if that fits better. It undoes the blur of coarse levels at edges."""
    height, width = flow.shape[1:]
    padded = np.pad(flow, ((0, 0), (reach, reach), (reach, reach)), "edge")
    best, least = flow.copy(), mismatch(first, second, flow)
    for x, y in (0, reach), (2 * reach, reach), (reach, 0), (reach, 2 * reach):
        other = padded[:, y : y + height, x : x + width]
        cost = mismatch(first, second, other)
        better = (cost < least).view(np.uint8)
        for source, target in zip(other, best, strict=True):
            cv2.copyTo(source, better, target)
        np.minimum(cost, least, out=least)
    return best


def optical_flow(first: Floats, second: Floats, effort: Effort = PRECISE, levels: int = 16) -> Floats:
    """Where each pixel of `first` goes in `second` (2 x height x width).

    Images are channels x height x width on a 0-255 scale.

    Departure: Eq. 23 holds for about a pixel of motion, so it is solved coarse to fine, with warping and
    a median filter. The tensor is smoothed by total variation flow, as in the paper.
    """
    if first.shape != second.shape or first.ndim != 3:
        raise ValueError(f"expected two images of one shape, not {first.shape} and {second.shape}")
    first, second = np.ascontiguousarray(first, f32), np.ascontiguousarray(second, f32)
    if levels > 1 and min(first.shape[1:]) >= 2 * COARSEST:
        coarse = optical_flow(halved(first), halved(second), effort, levels - 1)
        flow = resized_flow(coarse, (first.shape[2], first.shape[1]))
    else:
        flow = np.zeros((2, *first.shape[1:]), f32)
    for reach in effort.borrow:
        flow = _borrowed(first, second, flow, reach)
    for _ in range(effort.warps):
        tensor = motion_tensor(first, pull_back(second, flow, effort.cubic), flow, f32(SOFTNESS))
        tensor = diffuse(tensor, effort.time, steps=effort.steps, epsilon=TENSOR_EPSILON)
        flow = _solve(tensor, flow, f32(INERTIA))
        if effort.median:
            flow = np.array([cv2.medianBlur(part, effort.median) for part in flow], f32)
    return flow


def flow_picture(flow: Floats, fastest: float) -> Bytes:
    """BGR: the hue is the direction, and it fades to white as the speed falls from `fastest` to 0."""
    speed, angle = cv2.cartToPolar(flow[0], flow[1], angleInDegrees=True)
    hsv = np.dstack([angle / 2, np.minimum(speed / fastest, 1) * 255, np.full_like(speed, 255)])
    return np.asarray(cv2.cvtColor(hsv.astype(np.uint8), cv2.COLOR_HSV2BGR), np.uint8)
