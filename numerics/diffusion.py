"""Coupled nonlinear diffusion by additive operator splitting (Brox et al., 3.1)."""

import cv2
import numpy as np

from isoline.numerics.compiled import HALF, ONE, ZERO, Floats, f32, kernel

EPSILON = 0.01  # of Eq. 19


@kernel
def _squared_gradient(channels: Floats) -> Floats:
    """The sum over channels of |grad u|^2, as the mean of the two one-sided differences' squares.

    Central differences would not see a texture that alternates from pixel to pixel.
    """
    count, height, width = channels.shape
    total = np.zeros((height, width), np.float32)
    for y in range(height):
        out = total[y]
        for c in range(count):
            row, above, below = (
                channels[c, y],
                channels[c, max(y - 1, 0)],
                channels[c, min(y + 1, height - 1)],
            )
            for x in range(width):
                up, down = row[x] - above[x], below[x] - row[x]
                out[x] += HALF * (up * up + down * down)
            inner = out[1:]
            for x in range(width - 2):
                left, right = row[x + 1] - row[x], row[x + 2] - row[x + 1]
                inner[x] += HALF * (left * left + right * right)
            if width > 1:
                first, last = row[1] - row[0], row[width - 1] - row[width - 2]
                out[0] += HALF * first * first
                out[width - 1] += HALF * last * last
    return total


def diffusivity(channels: Floats, power: float, epsilon: float = EPSILON) -> Floats:
    """Eq. 19 of the joint gradient of Eq. 17.

    Departure: Eq. 17 hands g the squared norm. This takes the root first, or the power would double.
    """
    squared = _squared_gradient(channels)
    result: Floats = (
        np.sqrt(squared, out=squared) if power == 1 else np.power(squared, f32(power / 2), out=squared)
    )
    result += f32(epsilon)
    return np.reciprocal(result, out=result)


@kernel
def _solve_columns(channels: Floats, conductance: Floats, time: np.float32) -> Floats:
    """Solve (I - time A) v = u down every column, where A is 1-D diffusion with no flux at the ends.

    The Thomas algorithm is serial along a column, so each row of it is one vector across all columns.
    The factors are shared by the channels.
    """
    count, height, width = channels.shape
    out = np.empty_like(channels)
    carry = np.empty((height, width), np.float32)
    above, kept, pivot = np.zeros(width, np.float32), np.zeros(width, np.float32), np.empty(width, np.float32)
    for y in range(height):
        here, below, factor = conductance[y], conductance[min(y + 1, height - 1)], carry[y]
        scale = time * HALF if y + 1 < height else ZERO
        for x in range(width):
            link = scale * (here[x] + below[x])
            # Tracking 1 - factor apart avoids the cancellation that large steps would cause in float32.
            rest = ONE + above[x] * kept[x]
            pivot[x] = ONE / (rest + link)
            factor[x], kept[x] = link * pivot[x], rest * pivot[x]
        for c in range(count):
            source, target = channels[c, y], out[c, y]
            previous = out[c, y - 1] if y else source
            for x in range(width):
                target[x] = (source[x] + above[x] * previous[x]) * pivot[x]
        for x in range(width):
            above[x] = scale * (here[x] + below[x])
    for c in range(count):
        for y in range(height - 2, -1, -1):
            target, following, factor = out[c, y], out[c, y + 1], carry[y]
            for x in range(width):
                target[x] += factor[x] * following[x]
    return out


def _transposed(channels: Floats) -> Floats:
    out = np.empty((len(channels), *channels.shape[:0:-1]), np.float32)
    for channel, target in zip(channels, out, strict=True):
        cv2.transpose(channel, target)
    return out


def aos_step(channels: Floats, conductance: Floats, time: float) -> Floats:
    """One semi-implicit step of Eq. 17. At any size it keeps the mean and obeys the maximum principle."""
    down = _solve_columns(channels, conductance, f32(2 * time))
    across = _solve_columns(_transposed(channels), _transposed(conductance[None])[0], f32(2 * time))
    down += _transposed(across)
    down *= HALF
    return down


def diffuse(
    channels: Floats, time: float, *, power: float = 1.0, steps: int = 1, epsilon: float = EPSILON
) -> Floats:
    """Smooth all channels together, so that an edge in one is kept in all (Eq. 17 with Eq. 19).

    `power` 1 is total variation flow; above 1, edges sharpen. `time` is split into `steps` equal steps.
    """
    if channels.ndim != 3 or not channels.size:
        raise ValueError(f"expected channels x height x width, not {channels.shape}")
    if time < 0 or steps < 1:
        raise ValueError("time cannot be negative, and there is at least one step")
    result = np.ascontiguousarray(channels, np.float32)
    for _ in range(steps):
        result = aos_step(result, diffusivity(result, power, epsilon), time / steps)
    return result
