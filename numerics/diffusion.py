"""Coupled nonlinear diffusion by additive operator splitting (Brox et al., 3.1)."""

import numpy as np

from isoline.numerics.compiled import HALF, ONE, ZERO, Floats, f32, hidden_one, kernel

EPSILON = 0.01  # of Eq. 19


@kernel
def _squared_gradient(channels: Floats) -> Floats:
    """The sum over channels of |grad u|^2, as the mean of the two one-sided differences' squares.

    Central differences would not see a texture that alternates from pixel to pixel.
    """
    count, height, width = channels.shape
    total, one = np.zeros((height, width), np.float32), hidden_one(channels)
    for y in range(height):
        out = total[y]
        for c in range(count):
            row, above, below = channels[c, y], channels[c, max(y - 1, 0)], channels[c, min(y + 1, height - 1)]
            for x in range(width):
                up, down = row[x] - above[x], below[x] - row[x]
                out[x] += HALF * (up * up + down * down)
            inner, middle = out[1:], row[one:]
            for x in range(width - 2):
                left, right = middle[x] - row[x], row[x + 2] - middle[x]
                inner[x] += HALF * (left * left + right * right)
            if width > 1:
                first, last = row[1] - row[0], row[width - 1] - row[width - 2]
                out[0] += HALF * first * first
                out[width - 1] += HALF * last * last
    return total


@kernel
def diffusivity(channels: Floats, power: float, epsilon: float) -> Floats:
    """Eq. 19 of the joint gradient of Eq. 17.

    Departure: Eq. 17 hands g the squared norm. This takes the root first, or the power would double.
    """
    result = _squared_gradient(channels)
    flat, half_power = result.reshape(-1), f32(power / 2)
    if power == 1:  # a root vectorises, and a power does not
        for i in range(len(flat)):
            flat[i] = ONE / (np.sqrt(flat[i]) + f32(epsilon))
    else:
        for i in range(len(flat)):
            flat[i] = ONE / (flat[i] ** half_power + f32(epsilon))
    return result


@kernel
def _solve_columns(channels: Floats, conductance: Floats, time: np.float32) -> Floats:
    """Solve (I - time A) v = u down every column, where A is 1-D diffusion with no flux at the ends.

    The Thomas algorithm is serial along a column, so each row of it is one vector across all columns.
    The factors are shared by the channels.
    """
    count, height, width = channels.shape
    out = np.empty_like(channels)
    carry, last = np.empty((height, width), np.float32), np.zeros((count, width), np.float32)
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
            for x in range(width):
                out[c, y, x] = last[c, x] = (channels[c, y, x] + above[x] * last[c, x]) * pivot[x]
        for x in range(width):
            above[x] = scale * (here[x] + below[x])
    for c in range(count):
        for y in range(height - 2, -1, -1):
            target, following, factor = out[c, y], out[c, y + 1], carry[y]
            for x in range(width):
                target[x] += factor[x] * following[x]
    return out


@kernel
def _transposed(channels: Floats) -> Floats:
    count, height, width = channels.shape
    out = np.empty((count, width, height), np.float32)
    for c in range(count):
        source, target = channels[c], out[c]
        # Four rows at a time, so that each store fills neighbouring places.
        for y in range(0, height - 3, 4):
            first, second, third, fourth = source[y], source[y + 1], source[y + 2], source[y + 3]
            at = np.uint64(y)
            for x in range(width):
                target[x, at], target[x, at + np.uint64(1)] = first[x], second[x]
                target[x, at + np.uint64(2)], target[x, at + np.uint64(3)] = third[x], fourth[x]
        for y in range(height - height % 4, height):
            for x in range(width):
                target[x, y] = source[y, x]
    return out


@kernel
def aos_step(channels: Floats, conductance: Floats, time: float) -> Floats:
    """One semi-implicit step of Eq. 17. At any size it keeps the mean and obeys the maximum principle."""
    height, width = conductance.shape
    turned = _transposed(conductance.reshape(1, height, width))[0]
    across = _transposed(_solve_columns(_transposed(channels), turned, f32(2 * time))).reshape(-1)
    out = _solve_columns(channels, conductance, f32(2 * time))
    down = out.reshape(-1)
    for i in range(len(down)):
        down[i] = HALF * (down[i] + across[i])
    return out


def diffuse(channels: Floats, time: float, *, power: float = 1.0, steps: int = 1, epsilon: float = EPSILON) -> Floats:
    """Smooth all channels together, so that an edge in one is kept in all (Eq. 17 with Eq. 19).

    `power` 1 is total variation flow; above 1, edges sharpen. `time` is split into `steps` equal steps.
    """
    if channels.ndim != 3 or not channels.size:
        raise ValueError(f"expected channels x height x width, not {channels.shape}")
    if time < 0 or steps < 1:
        raise ValueError("time cannot be negative, and there is at least one step")
    result = np.ascontiguousarray(channels, np.float32)
    for _ in range(steps):
        result = aos_step(result, diffusivity(result, float(power), epsilon), time / steps)
    return result
