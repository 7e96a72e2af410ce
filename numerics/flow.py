"""Optic flow from the nonlinear structure tensor (Brox et al., 3.3)."""

from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.compiled import ZERO, Bytes, Floats, clamp, f32, kernel
from isoline.numerics.diffusion import aos_step, diffusivity
from isoline.numerics.tensor import MIXED, motion_tensor

SOFTNESS = f32(4)  # grey levels a pixel: weaker gradients are mostly noise, and count for less
INERTIA = f32(2e-3)  # keeps the current flow in directions where the tensor is singular
TENSOR_EPSILON = 0.1  # of Eq. 19, for tensors whose entries are at most 1
PATCH, OCCLUDED = 5, 30.0  # side of the patch that a flow is judged on, and the most that one pixel counts
COARSEST = 8  # pixels along the shorter side of the smallest pyramid level


class Effort(NamedTuple):
    """How hard to work for the flow."""

    warps: int  # solves on each pyramid level
    steps: int  # diffusion steps for each solve
    time: float  # their total diffusion time
    median: int  # side of the median filter after each solve, or 0
    borrow: tuple[int, ...] = ()  # distances from which to try neighbours' flows, on each level


QUICK = Effort(warps=1, steps=1, time=3.0, median=0)
STEADY = Effort(warps=1, steps=1, time=1.0, median=5, borrow=(12, 4))
PRECISE = Effort(warps=4, steps=3, time=3.0, median=5, borrow=(4,))


@kernel
def _solve(tensor: Floats, flow: Floats, inertia: np.float32) -> Floats:
    """Eq. 23, with a pull towards `flow` so that a singular matrix leaves it as it was."""
    out = np.empty_like(flow)
    entries, old = tensor.reshape(5, -1), flow.reshape(2, -1)
    for c in range(2):  # one output a loop, or the compiler's aliasing checks send it down the scalar path
        target = out[c].reshape(-1)
        for i in range(len(target)):
            own, other, mixed = entries[c, i] + inertia, entries[1 - c, i] + inertia, entries[2, i] / MIXED
            wanted = inertia * old[c, i] - entries[3 + c, i] / MIXED
            other_wanted = inertia * old[1 - c, i] - entries[4 - c, i] / MIXED
            target[i] = (other * wanted - mixed * other_wanted) / (own * other - mixed * mixed)
    return out


@kernel
def pull_back(images: Floats, flow: Floats) -> Floats:
    """Sample each channel at x + flow(x), bilinearly. Beyond the border it repeats."""
    count, rows, columns = images.shape
    _, height, width = flow.shape
    out = np.empty((count, height, width), np.float32)
    places, across, down = np.empty(width, np.uint32), np.empty(width, np.float32), np.empty(width, np.float32)
    right, below = np.uint32(min(1, columns - 1)), np.uint32(columns * min(1, rows - 1))
    last_x, last_y = np.int32(max(columns - 2, 0)), np.int32(max(rows - 2, 0))
    for y in range(height):
        for x in range(width):
            at_x = clamp(f32(x) + flow[0, y, x], ZERO, f32(columns - 1))
            at_y = clamp(f32(y) + flow[1, y, x], ZERO, f32(rows - 1))
            # Clamped again as integers, since a flow that is not a number passes the first clamp.
            left, top = clamp(np.int32(at_x), np.int32(0), last_x), clamp(np.int32(at_y), np.int32(0), last_y)
            places[x], across[x], down[x] = top * columns + left, at_x - f32(left), at_y - f32(top)
        for c in range(count):
            image = images[c].reshape(-1)
            for x in range(width):
                place = places[x]
                upper = image[place] + across[x] * (image[place + right] - image[place])
                lower = image[place + below] + across[x] * (image[place + below + right] - image[place + below])
                out[c, y, x] = upper + down[x] * (lower - upper)
    return out


@kernel
def halved(images: Floats) -> Floats:
    """The next level of a Gaussian pyramid, by the weights 1, 3, 3, 1."""
    count, height, width = images.shape
    out = np.empty((count, (height + 1) // 2, (width + 1) // 2), np.float32)
    line, three = np.empty(width + 3, np.float32), f32(3)
    for c in range(count):
        for y in range(out.shape[1]):
            first, second = images[c, max(2 * y - 1, 0)], images[c, 2 * y]
            third, fourth = images[c, min(2 * y + 1, height - 1)], images[c, min(2 * y + 2, height - 1)]
            for x in range(width):
                line[x + 1] = first[x] + three * (second[x] + third[x]) + fourth[x]
            line[0], line[width + 1], line[width + 2] = line[1], line[width], line[width]
            for x in range(out.shape[2]):
                out[c, y, x] = (line[2 * x] + three * (line[2 * x + 1] + line[2 * x + 2]) + line[2 * x + 3]) / f32(64)
    return out


@kernel
def _doubled(flow: Floats, height: int, width: int) -> Floats:
    """A flow on the next finer level, bilinearly."""
    _, rows, columns = flow.shape
    out = np.empty((2, height, width), np.float32)
    line, wide, three = np.empty(columns + 2, np.float32), np.empty(2 * columns, np.float32), f32(3)
    for c in range(2):
        for y in range(height):
            near, far = flow[c, y // 2], flow[c, clamp(y // 2 + 2 * (y % 2) - 1, 0, rows - 1)]
            for x in range(columns):
                line[x + 1] = (three * near[x] + far[x]) / f32(8)
            line[0], line[columns + 1] = line[1], line[columns]
            for x in range(columns):
                wide[2 * x], wide[2 * x + 1] = three * line[x + 1] + line[x], three * line[x + 1] + line[x + 2]
            for x in range(width):
                out[c, y, x] = wide[x]
    return out


@kernel
def _refined(first: Floats, second: Floats, flow: Floats, time: float, steps: int) -> Floats:
    """Warp, smooth the tensor by total variation flow, and solve."""
    tensor = motion_tensor(first, pull_back(second, flow), flow, SOFTNESS)
    for _ in range(steps):
        tensor = aos_step(tensor, diffusivity(tensor, 1.0, TENSOR_EPSILON), time / steps)
    return _solve(tensor, flow, INERTIA)


def resized(images: Floats, size: tuple[int, int]) -> Floats:
    """Each channel at a new (width, height), at least half the old one."""
    out = np.empty((len(images), size[1], size[0]), f32)
    for image, target in zip(images, out, strict=True):
        cv2.resize(image, size, target)
    return out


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
        other = padded[:, y : y + height, x : x + width].copy()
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
    a median filter.
    """
    if first.shape != second.shape or first.ndim != 3:
        raise ValueError(f"expected two images of one shape, not {first.shape} and {second.shape}")
    first, second = np.ascontiguousarray(first, f32), np.ascontiguousarray(second, f32)
    if levels > 1 and min(first.shape[1:]) >= 2 * COARSEST:
        flow = _doubled(optical_flow(halved(first), halved(second), effort, levels - 1), *first.shape[1:])
    else:
        flow = np.zeros((2, *first.shape[1:]), f32)
    for reach in effort.borrow:
        flow = _borrowed(first, second, flow, reach)
    for _ in range(effort.warps):
        flow = _refined(first, second, flow, effort.time, effort.steps)
        if effort.median:
            flow = np.array([cv2.medianBlur(part, effort.median) for part in flow], f32)
    return flow


def flow_picture(flow: Floats, fastest: float) -> Bytes:
    """BGR: the hue is the direction, and it fades to white as the speed falls from `fastest` to 0."""
    speed, angle = cv2.cartToPolar(flow[0], flow[1], angleInDegrees=True)
    hsv = np.dstack([angle / 2, np.minimum(speed / fastest, 1) * 255, np.full_like(speed, 255)])
    return np.asarray(cv2.cvtColor(hsv.astype(np.uint8), cv2.COLOR_HSV2BGR), np.uint8)
