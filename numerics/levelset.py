"""Region-driven level sets: Eq. 10 and Eq. 30 of Brox et al., with the geodesic length of Eq. 3 of Paragios."""

import numpy as np

from isoline.numerics.compiled import ONE, ZERO, Floats, clamp, copy_rim, f32, kernel

# Level sets are kept within plus and minus this, so they never need reinitialising.
LIMIT = f32(2)
FLATNESS = f32(0.25)  # added to |grad phi|^2, so that the curvature is defined where phi is flat


@kernel
def evolve(phi: Floats, force: Floats, stiffness: Floats, time: np.float32, steps: int, banded: bool) -> Floats:
    """Descend d phi / dt = H'(phi) (force + div(stiffness grad phi / |grad phi|)) for `steps` steps of `time`.

    All arrays are height x width, with a one-pixel rim that only mirrors its neighbours. `force` is the
    log-likelihood ratio of inside to outside; `stiffness` is alpha, times an edge function if there is one.

    Departure: H is a ramp from -LIMIT to LIMIT rather than a Gaussian's integral. With `banded`, pixels
    whose neighbours are all on the same plateau stay put, which is the narrow band of 2.4. Without it,
    holes and new pieces can open anywhere. The length term is semi-implicit, so any step is stable.
    """
    height, width = phi.shape
    size = (height - 2) * width - 2
    current, following = phi.copy(), np.empty_like(phi)
    links = np.zeros(height * width, np.float32)
    # One flat loop over the whole window vectorises far better than its short rows would.
    push, weight = force.reshape(-1)[width + 1 :], stiffness.reshape(-1)
    own, left_link, up_link = links[width + 1 :], links[width:], links[1:]
    plateau = f32(5) * LIMIT if banded else f32(np.inf)
    for _ in range(steps):
        flat, out = current.reshape(-1), following.reshape(-1)[width + 1 :]
        right, below = flat[1:], flat[width:]
        for i in range((height - 1) * width):
            dx, dy = right[i] - flat[i], below[i] - flat[i]
            links[i] = weight[i] / np.sqrt(FLATNESS + dx * dx + dy * dy)
        centre, left, right = flat[width + 1 :], flat[width:], flat[width + 2 :]
        above, below = flat[1:], flat[2 * width + 1 :]
        for i in range(size):
            pull = own[i] * (right[i] + below[i]) + left_link[i] * left[i] + up_link[i] * above[i]
            total = own[i] + own[i] + left_link[i] + up_link[i]
            step = ZERO if abs(centre[i] + left[i] + right[i] + above[i] + below[i]) >= plateau else time
            out[i] = clamp((centre[i] + step * (push[i] + pull)) / (ONE + step * total), -LIMIT, LIMIT)
        copy_rim(following)
        current, following = following, current
    return current


@kernel
def distance_outside(phi: Floats, out: Floats) -> None:
    """The chamfer distance from each pixel to the nearest one where `phi` is positive."""
    height, width = phi.shape
    far, diagonal = f32(height + width), f32(np.sqrt(2))
    for y in range(height):
        for x in range(width):
            out[y, x] = ZERO if phi[y, x] > ZERO else far
    for y in range(height):
        row = out[y]
        ahead = behind = far
        for x in range(width):
            ahead, behind = min(ahead + ONE, row[x]), min(behind + ONE, row[width - 1 - x])
            row[x] = min(row[x], ahead)
            row[width - 1 - x] = min(row[width - 1 - x], behind)
    for turn in range(2 * height - 2):
        y = turn + 1 if turn < height - 1 else 2 * height - 3 - turn
        row, before = out[y], out[y - 1 if turn < height - 1 else y + 1]
        for x in range(width - 2):
            row[x + 1] = min(row[x + 1], before[x + 1] + ONE, min(before[x], before[x + 2]) + diagonal)
        row[0] = min(row[0], before[0] + ONE, before[min(1, width - 1)] + diagonal)
        row[width - 1] = min(row[width - 1], before[width - 1] + ONE, before[max(0, width - 2)] + diagonal)
