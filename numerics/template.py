"""What a tracker remembers of an object, and finding it again.

A template is LAYERS x height x width on a window of the picture: the level set of what was last visible;
the belief, from 0 to 1, that each pixel belongs to the object, hidden or not; and its Y, U and V; and room for one
frame's work: the distance from the shape, and the two claims of `isoline.numerics.competition`.
"""

import numpy as np

from isoline.numerics.compiled import HALF, ONE, ZERO, Bytes, Floats, Ints, clamp, f32, helper, kernel
from isoline.numerics.levelset import LIMIT

Pair = tuple[float, float]

PHI, SHAPE, COLOUR, DISTANCE, GAIN, BID, LAYERS = 0, 1, 2, 5, 6, 7, 8

SEARCH = 16  # shifts tried along each axis: one vector of the processor
PAD = 2 * SEARCH
MOST_POINTS = 250
MISMATCH = 40  # grey levels past which a pixel is just different, as where something covers it
ON_BACKGROUND = 20  # added where it looks like the background
HALO = 2  # pixels round an object that its blur may reach
SHORTEST_SIDE = 8  # pixels: lower parts have no neck to speak of
OFF_PICTURE = 22  # the cost beyond the picture: no reason to go there, or to stay away


@kernel
def pack(planes: Bytes, evidence: Floats) -> Ints:
    """Y, U, V and a background cost in the bytes of one word a pixel, inside a margin of -1."""
    _, height, width = planes.shape
    out = np.full((height + 2 * PAD, width + 2 * PAD), -1, np.int32)
    for y in range(height):
        row = out[y + PAD, PAD:]
        for x in range(width):
            cost = ON_BACKGROUND if evidence[y, x] < ZERO else 0
            row[x] = planes[0, y, x] | planes[1, y, x] << 8 | planes[2, y, x] << 16 | cost << 24
    return out


@kernel
def locate(
    template: Floats, left: int, top: int, packed: Ints, guess: Pair, expected: Pair, stiffness: float
) -> tuple[int, int, float]:
    """The shift near `guess` at which the template fits best, and its cost in grey levels a pixel.

    Each squared pixel of distance from the `expected` shift adds `stiffness`, up to a limit.
    """
    _, height, width = template.shape
    stride = max(1, int(np.sqrt(height * width / (3 * MOST_POINTS)) + 0.5))
    first_x, first_y = int(np.rint(guess[0] + 0.5)) - SEARCH // 2, int(np.rint(guess[1] + 0.5)) - SEARCH // 2
    costs, points = np.zeros(SEARCH * SEARCH, np.int32), 0
    flat, pitch = packed.reshape(-1), packed.shape[1]
    for y in range(0, height, stride):
        for x in range((y // stride * 3) % stride, width, stride):
            at_x, at_y = left + x + first_x + PAD, top + y + first_y + PAD
            if template[SHAPE, y, x] < HALF or not (0 <= at_x <= pitch - SEARCH and 0 <= at_y <= len(packed) - SEARCH):
                continue
            points += 1
            luma, u, v = np.int32(template[2, y, x]), np.int32(template[3, y, x]), np.int32(template[4, y, x])
            for dy in range(SEARCH):
                start = np.uint64((at_y + dy) * pitch + at_x)
                for dx in range(SEARCH):
                    word = flat[start + np.uint64(dx)]
                    apart = np.int32(_gap(word, 0, luma) + 2 * (_gap(word, 8, u) + _gap(word, 16, v)))
                    cost = np.int32(min(apart, np.int32(MISMATCH)) + (word >> 24))
                    costs[dy * SEARCH + dx] += np.int32(OFF_PICTURE) if word < 0 else cost
    best, best_x, best_y = np.inf, 0, 0
    for dy in range(SEARCH):
        for dx in range(SEARCH):
            stray = stiffness * ((first_x + dx - expected[0]) ** 2 + (first_y + dy - expected[1]) ** 2)
            total = costs[dy * SEARCH + dx] / max(points, 1) + stray / (1 + stray / ON_BACKGROUND)
            if total < best:
                best, best_x, best_y = total, first_x + dx, first_y + dy
    return best_x, best_y, best


@helper
def _gap(word: np.int32, shift: int, level: np.int32) -> np.int32:
    return np.int32(abs(np.int32(((word >> shift) & 255) - level)))


@kernel
def mean_flow(template: Floats, left: int, top: int, flow: Floats) -> tuple[float, float]:
    """The mean, under the visible shape, of a flow at half size."""
    _, height, width = template.shape
    first_x, last_x = overlap(left, width, 2 * flow.shape[2])
    first_y, last_y = overlap(top, height, 2 * flow.shape[1])
    u = v = count = 0.0
    for y in range(first_y, last_y, 2):
        for x in range(first_x, last_x, 2):
            if template[PHI, y, x] > ZERO:
                u += flow[0, (y + top) // 2, (x + left) // 2]
                v += flow[1, (y + top) // 2, (x + left) // 2]
                count += 1
    return u / max(count, 1), v / max(count, 1)


@kernel
def reframe(template: Floats, left: int, top: int, out: Floats) -> None:
    """Copy what a template remembers to another, whose corner is (left, top) in the old one."""
    _, height, width = out.shape
    first, last = max(0, -left), min(width, template.shape[2] - left)
    for y in range(height):
        for c in range(DISTANCE):
            for x in range(width):
                out[c, y, x] = ZERO if c else -LIMIT
        if 0 <= y + top < template.shape[1] and first < last:
            for c in range(DISTANCE):
                source, target = template[c, y + top, first + left :], out[c, y, first:]
                for x in range(last - first):
                    target[x] = source[x]


@helper
def overlap(start: int, length: int, limit: int) -> tuple[int, int]:
    """The part of a window's axis that lies on the picture, in the window's own indices."""
    first = clamp(-start, 0, length)
    return first, clamp(limit - start, first, length)


@kernel
def remember(
    template: Floats, left: int, top: int, planes: Bytes, labels: Ints, label: int, rates: tuple[float, ...]
) -> tuple[float, float, float, float, int, int, int, int]:
    """Update shape and colours in place from the pixels that `labels` gives this object.

    `rates` are for growing, for shrinking, for shrinking behind another object, and for colour. Returns the
    shape's area, the part of it behind others, its centroid x and y, and its left, top, right and bottom.
    """
    _, height, width = template.shape
    first_x, last_x = overlap(left, width, labels.shape[1])
    first_y, last_y = overlap(top, height, labels.shape[0])
    grow, shrink, hide, recolour = f32(rates[0]), f32(rates[1]), f32(rates[2]), f32(rates[3])
    blend = np.empty(width, np.float32)
    area = hidden = sum_x = sum_y = ZERO
    low_x, low_y, high_x, high_y = width, height, 0, 0
    for y in range(height):
        shape, phi = template[SHAPE, y], template[PHI, y]
        if first_y <= y < last_y:
            owners, belief = labels[y + top, first_x + left :], shape[first_x:]
            for x in range(last_x - first_x):
                mine, free = owners[x] == label, owners[x] == 0
                blend[x] = max(recolour, ONE - f32(4) * belief[x]) if mine else ZERO
                hidden += ONE if (belief[x] > HALF) & ~mine & ~free else ZERO
                belief[x] += grow * (ONE - belief[x]) if mine else -belief[x] * (shrink if free else hide)
            for c in range(3):
                colour, seen = template[COLOUR + c, y, first_x:], planes[c, y + top, first_x + left :]
                for x in range(last_x - first_x):
                    colour[x] += blend[x] * (f32(seen[x]) - colour[x])
        start, end, mass = width, 0, ZERO
        for x in range(width):
            present = (shape[x] > HALF) | (phi[x] > ZERO)
            start, end = min(start, x if present else width), max(end, x + 1 if present else 0)
            mass, sum_x = mass + shape[x], sum_x + shape[x] * f32(x)
        area, sum_y = area + mass, sum_y + mass * f32(y)
        if end:
            low_x, low_y, high_x, high_y = min(low_x, start), min(low_y, y), max(high_x, end), y + 1
    area = max(area, f32(1e-3))
    centre_x, centre_y = left + float(sum_x / area), top + float(sum_y / area)
    return float(area), float(hidden), centre_x, centre_y, left + low_x, top + low_y, left + high_x, top + high_y


@kernel
def mark(template: Floats, left: int, top: int, image: Bytes, value: int) -> None:
    """Set the pixels of `image` within HALO of the visible shape."""
    _, height, width = template.shape
    first_x, last_x = overlap(left, width, image.shape[1])
    first_y, last_y = overlap(top, height, image.shape[0])
    near, wide = np.zeros(width + 2 * HALO, np.uint8), np.empty(width, np.uint8)
    for y in range(first_y, last_y):
        for x in range(width):
            near[x + HALO] = wide[x] = 0
        for other in range(max(0, y - HALO), min(height, y + HALO + 1)):
            for x in range(width):
                near[x + HALO] |= template[PHI, other, x] > ZERO
        for shift in range(2 * HALO + 1):
            for x in range(width):
                wide[x] |= near[x + shift]
        row, found = image[y + top, first_x + left :], wide[first_x:]
        for x in range(last_x - first_x):
            row[x] = value if found[x] else row[x]


@kernel
def solid_parts(template: Floats, neck: float, least_side: float) -> Bytes:
    """The shape as a mask, with its hidden parts. It is cut at a neck.

    A neck is a column under `neck` times the tallest on each side, with `least_side` of the area on each.
    """
    _, height, width = template.shape
    mask, columns = np.empty((height, width), np.uint8), np.zeros(width, np.int32)
    tops, bottoms = np.full(width, height, np.int32), np.zeros(width, np.int32)
    for y in range(height):
        for x in range(width):
            mask[y, x] = (template[PHI, y, x] > ZERO) | (template[SHAPE, y, x] > HALF)
            columns[x] += mask[y, x]
            tops[x], bottoms[x] = min(tops[x], y if mask[y, x] else height), y + 1 if mask[y, x] else bottoms[x]
    for x in range(width):  # half of a hole counts, or a ring would have a neck
        columns[x] = (columns[x] + max(bottoms[x] - tops[x], 0)) // 2
    after, area, tallest = np.empty(width, np.int32), 0, 0
    for x in range(width - 1, -1, -1):
        area, tallest = area + columns[x], max(tallest, columns[x])
        after[x] = tallest
    cut, passed, tallest = -1, 0, 0
    for x in range(width):
        passed, tallest = passed + columns[x], max(tallest, columns[x])
        between = least_side * area < passed < (1 - least_side) * area and min(tallest, after[x]) >= SHORTEST_SIDE
        if between and columns[x] < neck * min(tallest, after[x]) and (cut < 0 or columns[x] < columns[cut]):
            cut = x
    for y in range(height if cut >= 0 else 0):
        mask[y, cut] = 0
    return mask
