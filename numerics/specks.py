"""Things too small for the grid, found against a reference at a finer scale.

A model is 5 x height x width bytes: Y, U and V; the usual distance from them, in eighths of a level; and the margin,
which is the distance that counts as a change. A distance is summed over the three.
"""

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.compiled import ZERO, Bytes, Floats, Ints, clamp, f32, helper, hidden_one, kernel
from isoline.numerics.levelset import LIMIT
from isoline.numerics.pieces import pieces

USUAL, MARGIN = 3, 4
RIM = 3  # pixels round a speck in its window
FEWEST = 2  # pixels
CLEAR = 1.4  # margins that its peak must reach
CROWDED = 0.3  # the share of its window's border that may have changed too: with more, it is part of something
LEVEL = 0.42  # of its peak, where its outline is drawn
MOST = 2000  # specks in a picture: more are noise
# The columns of a speck: its window; where that starts in the pool; its centroid; the mean square of its
# offsets as complex numbers, and of their lengths; its area; its peak in
# margins; the log of its contrast with its surroundings over the reference's there; and the mean distance
# along its window's border.
LEFT, TOP, WIDTH, HEIGHT, START, X, Y, ALONG, ACROSS, SPREAD, AREA, PEAK, EDGE, AROUND = range(14)
Doubles = NDArray[np.float64]


@helper
def _gap(a: np.uint8, b: np.uint8) -> np.int16:
    return np.int16(max(a, b) - min(a, b))


@helper
def _distance(planes: Bytes, model: Bytes, y: int, x: int) -> np.int16:
    luma = _gap(planes[0, y, x], model[0, y, x])
    return np.int16(luma + _gap(planes[1, y, x], model[1, y, x]) + _gap(planes[2, y, x], model[2, y, x]))


@kernel
def learn(model: Bytes, planes: Bytes, kept: Bytes, least: int, share: int) -> None:
    """Move the model `share` eighths of the way to the picture, in place, but where `kept`. Renew its margins."""
    _, height, width = planes.shape
    rates, one = np.empty(width, np.int16), hidden_one(planes)
    for y in range(height):
        usual, margin = model[USUAL, y], model[MARGIN, y]
        for x in range(width):
            rates[x] = np.int16(0 if kept[y, x] else share)
        for x in range(width):
            seen = min(np.int16(8 * _distance(planes, model, y, x)), np.int16(3 * usual[x] + 32), np.int16(255))
            usual[x] += np.int16(np.int16(rates[x] * np.int16(seen - usual[x])) + np.int16(8)) >> 4
        for c in range(3):
            mean, picture = model[c, y], planes[c, y]
            for x in range(width):
                mean[x] += np.int16(np.int16(rates[x] * np.int16(picture[x] - mean[x])) + np.int16(4)) >> 3
        row, above, below = model[0, y], model[0, max(y - 1, 0), one:], model[0, min(y + 1, height - 1), one:]
        beyond, inner, calm = row[2 * one :], margin[one:], usual[one:]
        for x in range(width - 2):
            slope = np.int16(_gap(row[x], beyond[x]) + _gap(above[x], below[x]))  # since edges tremble
            inner[x] = min(np.int16(np.int16(least) + (calm[x] >> 1) + (slope >> 2)), np.int16(255))
        margin[0] = margin[width - 1] = 255


@kernel
def _measure(planes: Bytes, model: Bytes, labels: Ints, number: int, speck: Doubles, phi: Floats) -> bool:
    """Fill in a piece's level set and its columns. False if it is no speck."""
    left, top, (height, width) = int(speck[LEFT]), int(speck[TOP]), phi.shape
    peak, margin, crowd = ZERO, ZERO, 0
    for y in range(height):
        for x in range(width):
            phi[y, x] = _distance(planes, model, y + top, x + left)
            if labels[y + top, x + left] == number and phi[y, x] > peak:
                peak, margin = phi[y, x], f32(model[MARGIN, y + top, x + left])
    if peak < CLEAR * margin:
        return False
    first, second, third = 0j, 0j, 0.0
    sums, area, border = np.zeros((2, 6)), 0, 2 * (height + width - 2)
    for y in range(height):
        for x in range(width):
            label, outermost = labels[y + top, x + left], not (0 < x < width - 1 and 0 < y < height - 1)
            crowd += outermost and phi[y, x] > max(peak / 5, margin / 2)
            speck[AROUND] += outermost * min(phi[y, x], margin) / border
            level = clamp(f32(4) * (phi[y, x] / peak - LEVEL), -LIMIT, LIMIT)
            phi[y, x] = level if label == number else -abs(level)
            inside = phi[y, x] > ZERO
            if inside:
                area, first, second, third = (
                    area + 1,
                    first + complex(x, y),
                    second + complex(x * x - y * y, 2 * x * y),
                    third + x * x + y * y,
                )
            for c in range(3 if inside or outermost else 0):
                sums[int(inside), c] += planes[c, y + top, x + left]
                sums[int(inside), c + 3] += model[c, y + top, x + left]
    seen = known = 4.0
    for c in range(3):
        seen += abs(sums[1, c] / area - sums[0, c] / border)
        known += abs(sums[1, c + 3] / area - sums[0, c + 3] / border)
    centre = first / max(area, 1)
    skew = second / max(area, 1) - centre * centre
    speck[X], speck[Y], speck[ALONG], speck[ACROSS] = centre.real + left, centre.imag + top, skew.real, skew.imag
    speck[SPREAD], speck[AREA] = third / area - abs(centre) ** 2 + 1, area
    speck[PEAK], speck[EDGE] = peak / margin, np.log(seen / known)
    return area >= FEWEST and crowd <= CROWDED * border and speck[AROUND] < peak / 8


@kernel
def find(planes: Bytes, model: Bytes, longest: int, taken: Bytes) -> tuple[Doubles, Floats]:
    """The small changes that stand alone, a row for each; and their level sets, end to end.

    None is over `longest` pixels long, or lies on `taken`, which is a mask of any size.
    """
    _, height, width = planes.shape
    changed = np.empty((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            changed[y, x] = _distance(planes, model, y, x) > model[MARGIN, y, x]
    labels, stats = pieces(changed, FEWEST)
    specks, room = np.zeros((len(stats), AROUND + 1)), 0
    for i in range(len(stats) if len(stats) <= MOST else 0):
        left, top, right, bottom, _ = stats[i]
        middle = taken[(top + bottom) * len(taken) // (2 * height), (left + right) * taken.shape[1] // (2 * width)]
        if max(right - left, bottom - top) <= longest and not middle:
            left, top = max(0, left - RIM), max(0, top - RIM)
            across, down = min(width, right + RIM) - left, min(height, bottom + RIM) - top
            specks[i, LEFT], specks[i, TOP], specks[i, WIDTH], specks[i, HEIGHT] = left, top, across, down
            specks[i, START], room = room, room + across * down
    pool, count = np.empty(room, np.float32), 0
    for i in range(len(specks)):
        start, across, down = int(specks[i, START]), int(specks[i, WIDTH]), int(specks[i, HEIGHT])
        phi = pool[start : start + across * down].reshape(down, across)
        if across and _measure(planes, model, labels, i + 1, specks[i], phi):
            for column in range(AROUND + 1):
                specks[count, column] = specks[i, column]
            count += 1
    return specks[:count], pool
