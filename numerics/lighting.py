"""How the light has changed since a reference was learnt."""

import numpy as np

from isoline.numerics.compiled import ONE, Bytes, Floats, clamp, f32, helper, kernel
from isoline.numerics.reference import BLACK, GREY, LEAST_TEXTURE, UNIT

CELL = 8  # pixels between samples
REACH = 4  # cells each way over which a local gain is voted on
BINS, PER_OCTAVE = 128, 32  # of the log ratio
FURTHEST = 12  # bins from the overall gain past which a sample is taken for an object
TRUST = 12  # votes for the overall gain in every neighbourhood, so that it prevails inside large objects
# The light has been switched if this share of each of most parts of the picture misfits at once.
SWITCH_SHARE, SWITCH_PARTS = 0.15, 0.7
UNCHANGED = 0.35  # and if less than this share is just as it was
PARTS, STRIDE = 4, 4  # along each side; and pixels between the samples of each
PALE, COLOURED_SHARE = 4.5, 0.3  # chroma levels that are no colour; and the least of a colour picture that has one


@helper
def _median(votes: np.ndarray, total: int) -> float:
    """The interpolated median bin of a histogram."""
    seen = 0
    for i in range(len(votes)):
        if 2 * (seen + votes[i]) > total:
            return float(i - 0.5 + (total / 2 - seen) / votes[i])
        seen += votes[i]
    return len(votes) / 2


@kernel
def lighting(planes: Bytes, model: Floats, occupied: Bytes) -> tuple[Floats, Floats]:
    """A coarse map of the luma gain, and the overall shift of U and V. `occupied` pixels do not vote.

    Medians over wide neighbourhoods follow clouds and lamps, and pass over anything smaller.
    """
    _, height, width = planes.shape
    rows, columns = max(1, height // CELL), max(1, width // CELL)
    bins = np.empty((rows, columns), np.int32)
    votes, total = np.zeros((3, BINS), np.int32), 0
    for row in range(rows):
        for column in range(columns):
            y, x = (2 * row + 1) * height // (2 * rows), (2 * column + 1) * width // (2 * columns)
            bins[row, column] = -1
            if not occupied[y, x]:
                ratio = max(f32(planes[0, y, x]) - BLACK, ONE) / max(model[0, y, x] - BLACK, ONE)
                bins[row, column] = int(clamp(np.log2(ratio) * PER_OCTAVE + BINS / 2 + 0.5, 0, BINS - 1))
                votes[0, bins[row, column]] += 1
                for c in range(1, 3):
                    votes[c, int(clamp(planes[c, y, x] - model[c, y, x] + BINS / 2 + 0.5, 0, BINS - 1))] += 1
                total += 1
    overall = int(_median(votes[0], total) + 0.5)
    tint = np.empty(2, np.float32)
    for c in range(2):
        tint[c] = _median(votes[c + 1], total) - BINS / 2
    gain, near = np.empty(((rows + 1) // 2, columns), np.float32), votes[0]
    for row in range(len(gain)):  # it is so smooth that one row serves two of cells
        first, last = max(0, 2 * row + 1 - REACH), min(rows, 2 * row + 1 + REACH)
        for i in range(BINS):
            near[i] = TRUST if i == overall else 0
        count, middle, below = TRUST, overall, 0
        for column in range(-REACH, columns):
            for edge, change in ((column + REACH, 1), (column - REACH - 1, -1)):
                if 0 <= edge < columns:
                    for other in range(first, last):
                        value = bins[other, edge]
                        if value >= 0 and abs(value - overall) <= FURTHEST:
                            near[value] += change
                            count += change
                            below += change * (value < middle)
            while 2 * below > count:
                middle -= 1
                below -= near[middle]
            while 2 * (below + near[middle]) <= count:
                below += near[middle]
                middle += 1
            if column >= 0:
                level = middle - 0.5 + (count / 2 - below) / near[middle]
                gain[row, column] = np.exp2((level - BINS / 2) / PER_OCTAVE)
    return gain, tint


@kernel
def switched(odds: Floats, occupied: Bytes, planes: Bytes, model: Floats) -> bool:
    """Whether the picture misfits all over, objects aside. Between the cars of a rush hour, the road is as it was."""
    height, width = odds.shape
    calm = same = 0
    for part in range(PARTS * PARTS):
        row, column = divmod(part, PARTS)
        misfits = seen = 0
        for y in range(row * height // PARTS, (row + 1) * height // PARTS, STRIDE):
            for x in range(column * width // PARTS, (column + 1) * width // PARTS, STRIDE):
                misfits, seen = misfits + ((odds[y, x] > 0) & (occupied[y, x] == 0)), seen + 1
                same += abs(planes[0, y, x] - model[0, y, x]) < 2 * (model[3, y, x] + ONE)
        calm += misfits <= SWITCH_SHARE * seen
        if calm > (1 - SWITCH_PARTS) * PARTS * PARTS:
            return False
    return bool(same * STRIDE**2 < UNCHANGED * height * width)


@kernel
def _coloured(planes: np.ndarray, occupied: Bytes) -> float:
    """The share of the picture that has a colour and is no object's."""
    total = count = 0.0
    for y in range(CELL // 2, planes.shape[1], CELL):
        for x in range(CELL // 2, planes.shape[2], CELL):
            total += abs(planes[1, y, x] - GREY) + abs(planes[2, y, x] - GREY) > PALE and not occupied[y, x]
            count += 1
    return total / count


def recoloured(planes: Bytes, other: Bytes | Floats, occupied: Bytes) -> bool:
    """Whether one has colours and the other none, as when a camera changes to infrared or back."""
    paler, richer = sorted((_coloured(planes, occupied), _coloured(other, occupied)))
    return richer > max(COLOURED_SHARE, paler / COLOURED_SHARE**2)


@kernel
def fresh_noise(deviations: Bytes, model: Floats) -> tuple[float, float, float]:
    """The grey levels by which each deviation is above its usual all over the picture, if noise is the cause.

    Objects count too, so that a storm of noise that has been taken for one cannot keep itself from being learnt.
    """
    _, height, width = deviations.shape
    least = np.full(3, np.inf)
    for part in range(PARTS):  # in bands, since one of sky may be too bright to show noise
        sums, usual, count = np.zeros(3), 0.0, 1e-6
        for y in range(CELL // 2, height, CELL):
            for x in range(part * width // PARTS, (part + 1) * width // PARTS, STRIDE):
                for c in range(3):
                    sums[c] += deviations[c, y, x] / UNIT - model[c + 3, y, x]
                usual, count = usual + model[5, y, x] + LEAST_TEXTURE, count + 1
        if sums[2] < usual or sums[2] < sums[0]:  # other changes show more in the level than in the texture
            return 0.0, 0.0, 0.0
        for c in range(3):
            least[c] = min(least[c], max(sums[c], 0) / count)
    return least[0], least[1], least[2]


def relight(model: Floats, planes: Bytes, occupied: Bytes) -> None:
    """Take the picture as the reference, in place, after a change of light that no gain describes.

    Behind objects, each old level becomes what that level has become elsewhere.
    """
    free = occupied == 0
    for mean, plane in zip(model[:3], planes, strict=True):
        levels = (mean / 4).astype(np.intp)
        counts = np.bincount(levels[free])
        known = np.flatnonzero(counts)
        if len(known):
            was, now = (np.bincount(levels[free], values[free])[known] / counts[known] for values in (mean, plane))
            mean[:] = np.where(free, plane, np.interp(mean, was, now))
