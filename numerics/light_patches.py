"""Patches of light and shade: headlights, sun, clouds. Under them the scene keeps its structure."""

import numpy as np

from isoline.numerics.compiled import HALF, ONE, ZERO, Bytes, Floats, Ints, f32, kernel
from isoline.numerics.pieces import pieces
from isoline.numerics.reference import GREY, LEAST_CHROMA, LEAST_LUMA, UNIT

DARK, CLIPPED = f32(10), f32(226)  # grey levels: a little under video's black; and from where the sensor may be full
CHANGED = f32(2.5)  # usual deviations
SMALLEST = 24  # pixels of a patch, and of its misfits
REACH = 4  # pixels beyond a patch in which its light is tried too, since a sharp edge spoils the estimate so far
# Smooth light may misfit by these shares of its own slope, which a sharp edge passes threefold; of the texture; and
# of the usual deviation.
CURVE, TREMBLE, NOISE = f32(0.22), f32(0.24), f32(0.6)
TINT = f32(16)  # chroma levels that light may add for each factor of e: lamps are not the colour of the sky
SHOWS, HIDDEN, PLAIN = 0.75, 0.45, 1.0  # correlations with the reference's texture; and grey levels of too little
SOFT = 0.6  # the share of a plain patch's rim that must fade out
DEEPEST = 0.35  # the gain under which shade hides texture as well as a black object does
FRESH = 0.15  # the share of a patch's misfits that must be outside all objects for it to be worth a look
EXPLAINED = f32(-3)  # nats

SEEN, KNOWN, GAIN, FINE, EXPECTED, MISFIT, ROOM, TINTED, SPARE = range(9)


@kernel
def _blur(image: Floats, out: Floats, spare: Floats) -> None:
    """By the binomial 1 2 1 each way, with the window taken as one long row. `out` may be `image`."""
    width, source, middle, target = image.shape[1], image.reshape(-1), spare.reshape(-1), out.reshape(-1)
    one = min(width, 1)
    for step, before, after in ((one, source, middle), (width, middle, target)):
        here, beyond, inner = before[step:], before[2 * step :], after[step:]
        for i in range(len(beyond)):
            inner[i] = f32(0.25) * (before[i] + beyond[i]) + f32(0.5) * here[i]
        for i in range(step):
            after[i], after[len(after) - 1 - i] = before[i], before[len(after) - 1 - i]


@kernel
def _fit(planes: Bytes, model: Floats, left: int, top: int, noise: np.float32, work: Floats) -> None:
    """Fill a window's layers: the smooth gain that best explains it, and how far the picture is from that."""
    _, height, width = work.shape
    for y in range(height):
        seen, known = planes[0, y + top, left:], model[0, y + top, left:]
        for x in range(width):
            work[SEEN, y, x] = max(f32(seen[x]) - DARK, ONE)
        for x in range(width):
            work[KNOWN, y, x] = max(known[x] - DARK, ONE)
    for source, target in ((SEEN, FINE), (KNOWN, GAIN)):
        _blur(work[source], work[target], work[SPARE])
        _blur(work[target], work[target], work[SPARE])
    flat = work.reshape(len(work), -1)
    for i in range(flat.shape[1]):
        flat[GAIN, i] = flat[FINE, i] / flat[GAIN, i]
    for i in range(flat.shape[1]):
        flat[EXPECTED, i] = flat[GAIN, i] * flat[KNOWN, i] - flat[FINE, i]
    for i in range(flat.shape[1]):
        flat[FINE, i] = flat[SEEN, i] - flat[FINE, i]
    gains, slopes, levels = flat[GAIN], flat[SPARE, width:], flat[KNOWN, width:]
    before, after, below = gains[width - 1 :], gains[width + 1 :], gains[2 * width :]
    flat[SPARE] = ZERO
    for i in range(len(below)):
        slopes[i] = HALF * levels[i] * np.sqrt((after[i] - before[i]) ** 2 + (below[i] - gains[i]) ** 2)
    for y in range(height):
        usual, usual_chroma = model[3, y + top, left:], model[4, y + top, left:]
        u, v = planes[1, y + top, left:], planes[2, y + top, left:]
        old_u, old_v = model[1, y + top, left:], model[2, y + top, left:]
        gain, seen, room, misfit, tinted = work[GAIN, y], work[SEEN, y], work[ROOM, y], work[MISFIT, y], work[TINTED, y]
        for x in range(width):
            room[x] = (max(usual[x], LEAST_LUMA) + noise) * np.sqrt(max(gain[x], ONE))
        for x in range(width):
            off = max(abs(work[FINE, y, x] - work[EXPECTED, y, x]) - TREMBLE * abs(work[EXPECTED, y, x]), ZERO)
            full = (seen[x] > CLIPPED - DARK) & (gain[x] > ONE)
            misfit[x] = ZERO if full else off / (NOISE * room[x] + CURVE * work[SPARE, y, x])
        for x in range(width):
            g = gain[x]
            scaled = abs(f32(u[x]) - GREY - g * (old_u[x] - GREY)) + abs(f32(v[x]) - GREY - g * (old_v[x] - GREY))
            off = min(scaled, abs(f32(u[x]) - old_u[x]) + abs(f32(v[x]) - old_v[x]))
            allowed = f32(2) * max(usual_chroma[x], LEAST_CHROMA) + TINT * f32(2) * abs(g - ONE) / (g + ONE)
            tinted[x] = off / allowed
    _blur(work[MISFIT], work[MISFIT], work[SPARE])


@kernel
def _lit(work: Floats, labels: Ints, count: int, changed: Bytes, occupied: Bytes) -> Bytes:
    """Which of the smooth patches are light: the texture shows through, or they are plain and fade out.

    So does an object that is blurred by its speed, so that is not enough where one is being followed.
    """
    height, width = labels.shape
    sums = np.zeros((count + 1, 8))
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            if labels[y, x]:
                own, fine, expected = sums[labels[y, x]], work[FINE, y, x], work[EXPECTED, y, x]
                own[6] += 1 if occupied[y, x] else -1
                own[7] += work[GAIN, y, x] - DEEPEST
                if work[SEEN, y, x] <= CLIPPED - DARK:
                    own[0] += max(work[GAIN, y, x], ONE) ** 2  # which raises the reference's own noise
                    own[1], own[2] = own[1] + fine * fine, own[2] + expected * expected
                    own[3] += fine * expected
                for at_y, at_x in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                    if not labels[at_y, at_x]:
                        own[4], own[5] = own[4] + (not changed[at_y, at_x] and work[MISFIT, at_y, at_x] < 1), own[5] + 1
    lit = np.zeros(count + 1, np.uint8)
    for number in range(1, count + 1):
        area, seen, known, both, soft, rim, taken, light = sums[number]
        shows = both > SHOWS * np.sqrt(seen * known) and known > PLAIN * area > SMALLEST
        hidden = both < HIDDEN * known and known > 2 * PLAIN * area  # a reference that has learnt some light is rough
        lit[number] = shows or (soft > SOFT * rim and not hidden and taken < 0 < light)
    return lit


@kernel
def explain_light(
    odds: Floats, deviations: Bytes, planes: Bytes, model: Floats, occupied: Bytes, noise: np.float32
) -> None:
    """Lower, in place, the odds and deviations of pixels that a patch of light or shade explains."""
    rows, columns = odds.shape
    changed = np.empty((rows, columns), np.uint8)
    for y in range(rows):
        for x in range(columns):
            usual = CHANGED * UNIT * (max(model[3, y, x], LEAST_LUMA) + noise)
            changed[y, x] = (f32(deviations[0, y, x]) > usual) | (odds[y, x] > ZERO)
    patches, stats = pieces(changed, 2 * SMALLEST)
    for number in range(1, len(stats) + 1):
        left, top, right, bottom, _ = stats[number - 1]
        left, top, right, bottom = max(0, left - 3), max(0, top - 3), min(columns, right + 3), min(rows, bottom + 3)
        own, misfits, free = np.empty((bottom - top, right - left), np.uint8), 0, 0
        height, width = own.shape
        for y in range(height):
            row, odd, taken = patches[y + top, left:], odds[y + top, left:], occupied[y + top, left:]
            for x in range(width):
                own[y, x] = row[x] == number
                misfits += (row[x] == number) & (odd[x] > ZERO)
                free += (row[x] == number) & (odd[x] > ZERO) & (taken[x] == 0)
        if free < max(SMALLEST // 2, FRESH * misfits) or min(height, width) < 4:
            continue
        work, smooth = np.empty((SPARE + 1, height, width), np.float32), np.empty_like(own)
        _fit(planes, model, left, top, noise, work)
        for y in range(height):
            for x in range(width):
                smooth[y, x] = own[y, x] & (work[MISFIT, y, x] < ONE) & (work[TINTED, y, x] < ONE)
        labels, parts = pieces(smooth, SMALLEST)
        lit = _lit(work, labels, len(parts), own, occupied[top:bottom, left:right])
        if not lit.any():
            continue
        # Carry the gain a little way out of the lit parts, as the mean of what is near.
        weight, gain = work[FINE], work[EXPECTED]
        for y in range(height):
            for x in range(width):
                weight[y, x] = lit[labels[y, x]]
                gain[y, x] = weight[y, x] * work[GAIN, y, x]
        for _ in range(REACH):
            _blur(weight, weight, work[SPARE])
            _blur(gain, gain, work[SPARE])
        for y in range(height):
            for x in range(width):
                if own[y, x] and weight[y, x] > ZERO and work[TINTED, y, x] < ONE:
                    seen, known = work[SEEN, y, x], work[KNOWN, y, x]
                    relit = known * gain[y, x] / weight[y, x]
                    room = CHANGED * work[ROOM, y, x] + f32(0.2) * abs(relit - known)
                    if lit[labels[y, x]] or min(known, relit) - room < seen < max(known, relit) + room:
                        odds[y + top, x + left] = min(odds[y + top, x + left], EXPLAINED)
                        for c in range(3):
                            deviations[c, y + top, x + left] = min(UNIT * model[c + 3, y + top, x + left], f32(255))
