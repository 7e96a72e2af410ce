"""The structure tensor, in space and in space and time (Brox et al., 3.1).

Departure: mixed entries are weighted by sqrt(2), not 2, so that the channels' Euclidean norm is the
matrix's Frobenius norm, as the paper's appendix needs.
"""

import numpy as np

from isoline.numerics.compiled import HALF, ONE, ZERO, Floats, f32, kernel

MIXED = f32(np.sqrt(2))


@kernel
def gradient(images: Floats) -> Floats:
    """Central differences: 2 (x, then y) x channels x height x width. One-sided at the border."""
    count, height, width = images.shape
    out = np.zeros((2, count, height, width), np.float32)
    for c in range(count):
        for y in range(height):
            up, down = max(y - 1, 0), min(y + 1, height - 1)
            row, above, below, across, along = (
                images[c, y],
                images[c, up],
                images[c, down],
                out[0, c, y],
                out[1, c, y],
            )
            scale = HALF if down - up == 2 else ONE
            for x in range(width):
                along[x] = scale * (below[x] - above[x])
            for x in range(width - 2):
                across[x + 1] = HALF * (row[x + 2] - row[x])
            if width > 1:
                across[0], across[width - 1] = row[1] - row[0], row[width - 1] - row[width - 2]
    return out


def spatial_tensor(images: Floats) -> Floats:
    """The unsmoothed tensor of Eq. 13, summed over channels: xx, yy, xy."""
    dx, dy = gradient(np.ascontiguousarray(images, np.float32))
    return np.stack([(dx * dx).sum(0), (dy * dy).sum(0), MIXED * (dx * dy).sum(0)])


@kernel
def motion_tensor(first: Floats, warped: Floats, flow: Floats, softness: np.float32) -> Floats:
    """The unsmoothed spatio-temporal tensor, summed over channels: xx, yy, xy, xz, yz.

    `warped` is the second image pulled back along `flow`. Eq. 20 is linearised about that flow, so the
    tensor speaks of the whole motion and neighbours with different flows can be averaged.

    Departures: zz is left out, since Eq. 23 does not use it. Each constraint is divided by
    |grad I|^2 + I_z^2 + softness^2, so that neither a strong edge nor an occluded pixel outvotes its neighbours.
    Pixels that leave the picture get no vote.
    """
    count, height, width = first.shape
    slopes, other_slopes = gradient(first), gradient(warped)
    out = np.zeros((5, height, width), np.float32)
    dx, dy, dz = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    weight = np.empty(width, np.float32)
    right, bottom = f32(width - 1), f32(height - 1)
    for y in range(height):
        u, v = flow[0, y], flow[1, y]
        for c in range(count):
            for x in range(width):
                dx[x] = HALF * (slopes[0, c, y, x] + other_slopes[0, c, y, x])
                dy[x] = HALF * (slopes[1, c, y, x] + other_slopes[1, c, y, x])
            for x in range(width):
                change = warped[c, y, x] - first[c, y, x]
                to_x, to_y = f32(x) + u[x], f32(y) + v[x]
                inside = (to_x >= ZERO) & (to_x <= right) & (to_y >= ZERO) & (to_y <= bottom)
                norm = dx[x] * dx[x] + dy[x] * dy[x] + change * change + softness * softness
                weight[x] = (ONE if inside else ZERO) / norm
                dz[x] = change - dx[x] * u[x] - dy[x] * v[x]
            pairs = (dx, dx, ONE), (dy, dy, ONE), (dx, dy, MIXED), (dx, dz, MIXED), (dy, dz, MIXED)
            for k in range(5):
                a, b, factor = pairs[k]
                target = out[k, y]
                for x in range(width):
                    target[x] += factor * weight[x] * a[x] * b[x]
    return out
