"""A background reference: comparing a picture with it, and learning it.

A model is 6 x height x width: the mean Y, U and V, then the usual deviation of luma, chroma and texture.
A gain is a coarse map from `isoline.numerics.lighting`, stretched to the picture's width.
"""

import numpy as np

from isoline.numerics.compiled import HALF, ONE, ZERO, Bytes, Floats, clamp, f32, helper, hidden_one, kernel

# Video's black is 16. Ratios are taken from a little below it, so that they stay tame in the dark.
BLACK, WHITE, GREY = f32(6), f32(240), f32(128)
SHINING = f32(170)  # grey levels, above which a pixel may be a light of its own: sky, a window, a lamp

# Usual deviations, in grey levels, that no pixel is trusted to beat. A codec freezes what is still, so the harder
# it compresses, the calmer the background seems, until something passes and it is coded afresh.
LEAST_LUMA, LEAST_CHROMA, LEAST_TEXTURE = f32(2.0), f32(3.0), f32(2.0)
LUMA_MARGIN, CHROMA_MARGIN, TEXTURE_MARGIN = f32(1.0), f32(0.5), f32(2.0)  # grey levels added to them
SLOPE_SHARE = f32(0.1)  # of the reference's slope is added to them, since edges tremble
GAIN_SHARE = f32(0.1)  # of a lighting correction is added too, since it is never exact
TEXTURE_WEIGHT = f32(1.5)  # it counts for its two directions, which are not quite independent
# Beside a larger difference, this share of the excess is taken for blur. Chroma, at half size, bleeds fully.
BLEED = f32(0.35)

SHADOW_COST = f32(1.7)  # nats for explaining a change of brightness as a shadow or a glow
DEEPEST_SHADOW, BRIGHTEST_GLOW = f32(0.5), f32(0.1)  # shares of the reference's brightness
SHADOW_SLOPE = f32(15.0)  # nats for each share past those
SHADOW_TINT = f32(2.0)  # chroma levels that a full shadow may add, as skylight is blue
MOST_SHOWING, MOST_HIDING = f32(3.0), f32(4.0)  # nats for a shadow if texture shows through, and against if not

THRESHOLD = f32(3.8)  # nats of misfit at which an object is as likely as the background
MOST_FOR, MOST_AGAINST = f32(5.0), f32(4.0)  # nats: no one pixel may outvote a neighbourhood
LONGEST_STEP = f32(3)  # usual deviations, so that a passing object that nobody tracked leaves little mark
UNIT = f32(4)  # deviations are kept in bytes, in quarters of a grey level

VECTOR = 32  # pixels

TEXTURE = 5  # its plane of a model, which light leaves alone
KEEP, LEARN, REPLACE = 0, 1, 2  # what to do with a pixel of the reference
LIT, CHANGE, LUMA, CHROMA = range(4)  # the relit reference, luma's difference from it, its size, and chroma's


@helper
def _relit(planes: Bytes, model: Floats, gain: Floats, y: int, out: Floats) -> None:
    """One row of the reference's luma under the gain. What was white may have been brighter, and stays so.

    A bright pixel that is nearer its old level keeps it: a cloud that dims the ground leaves the sky as it was.
    """
    place = clamp((y + 0.5) * len(gain) / model.shape[1] - 0.5, 0, len(gain) - 1)
    above, below, share = gain[int(place)], gain[min(int(place) + 1, len(gain) - 1)], f32(place - int(place))
    levels, seen = model[0, y], planes[0, y]
    for x in range(len(levels)):
        lit = min(BLACK + (levels[x] - BLACK) * (above[x] + share * (below[x] - above[x])), max(WHITE, levels[x]))
        unchanged = abs(f32(seen[x]) - levels[x]) < abs(f32(seen[x]) - lit)
        out[x] = levels[x] if unchanged & (levels[x] > SHINING) else lit


@helper
def _differences(planes: Bytes, model: Floats, gain: Floats, tint: Floats, y: int, out: Floats) -> None:
    """One row's LIT, CHANGE, LUMA and CHROMA, with a pixel of rim at each end."""
    width, tint_u, tint_v = planes.shape[2], tint[0], tint[1]
    _relit(planes, model, gain, y, out[LIT, 1:])
    for x in range(width):
        change = f32(planes[0, y, x]) - out[LIT, x + 1]
        out[CHANGE, x + 1], out[LUMA, x + 1] = change, abs(change)
    for x in range(width):
        u, v = f32(planes[1, y, x]) - model[1, y, x] - tint_u, f32(planes[2, y, x]) - model[2, y, x] - tint_v
        out[CHROMA, x + 1] = abs(u) + abs(v)
    for c in range(4):
        out[c, 0], out[c, width + 1] = out[c, 1], out[c, width]


@helper
def _rough(before: np.float32, here: np.float32, after: np.float32) -> np.float32:
    """The smaller one-sided difference. Unlike a central one, it does not spill over an object's edge."""
    return f32(min(abs(here - before), abs(after - here)))


@helper
def _store(deviations: Floats, out: Bytes) -> None:
    for x in range(len(out)):
        out[x] = np.int32(min(deviations[x] * UNIT + HALF, f32(255)))


@kernel
def compare(
    planes: Bytes, model: Floats, gain: Floats, tint: Floats, doubt: Floats, noise: np.float32, keenness: np.float32
) -> tuple[Floats, Bytes]:
    """The log-odds that each pixel shows an object, and the 3 deviations behind them.

    The reference is first relit by `gain`, and by `tint` (added to U and V). A pixel is then either unchanged
    or shaded, whichever costs fewer nats; each misfit counts `keenness` times. `noise`, and `doubt` (an image,
    or one row for all), are grey levels added to the usual deviations.
    """
    _, height, width = planes.shape
    odds, deviations = np.empty((height, width), np.float32), np.empty((3, height, width), np.uint8)
    # Three rows of differences take turns, so that the work stays in the nearest cache.
    ring, rows = np.empty((3, 4, width + 2), np.float32), np.empty((7, width), np.float32)
    rough, bled, tinted, usual_chroma, per_texture, cost, ratio = (
        rows[0],
        rows[1],
        rows[2],
        rows[3],
        rows[4],
        rows[5],
        rows[6],
    )
    tint_u, tint_v = tint[0] - GREY, tint[1] - GREY
    one = hidden_one(planes)
    for ahead in range(height + 1):
        if ahead < height:
            _differences(planes, model, gain, tint, ahead, ring[ahead % 3])
        if not ahead:
            continue
        y = ahead - 1
        up, row, down = ring[max(y - 1, 0) % 3], ring[y % 3], ring[min(y + 1, height - 1) % 3]
        lit, change, luma, chroma = row[LIT, one:], row[CHANGE, one:], row[LUMA, one:], row[CHROMA, one:]
        unsure, out = doubt[y % len(doubt)], odds[y]
        for x in range(width):
            across = _rough(row[CHANGE, x], change[x], row[CHANGE, x + 2])
            rough[x] = across + _rough(up[CHANGE, x + 1], change[x], down[CHANGE, x + 1])
        for x in range(width):
            most = max(max(row[LUMA, x], row[LUMA, x + 2]), max(up[LUMA, x + 1], down[LUMA, x + 1]))
            bled[x] = BLEED * max(ZERO, most - luma[x])
        for x in range(width):
            most = max(max(row[CHROMA, x], row[CHROMA, x + 2]), max(up[CHROMA, x + 1], down[CHROMA, x + 1]))
            tinted[x] = max(ZERO, chroma[x] - max(ZERO, most - chroma[x]))
        _store(luma, deviations[0, y])
        _store(chroma, deviations[1, y])
        _store(rough, deviations[2, y])
        for x in range(width):
            doubted = unsure[x] + GAIN_SHARE * abs(lit[x] - model[0, y, x])
            slope = abs(row[LIT, x + 2] - row[LIT, x]) + abs(down[LIT, x + 1] - up[LIT, x + 1])
            cost[x] = doubted + noise + SLOPE_SHARE * slope
            usual_chroma[x] = CHROMA_MARGIN + max(model[4, y, x], LEAST_CHROMA) + HALF * HALF * doubted
        for x in range(width):
            per_texture[x] = TEXTURE_WEIGHT / (
                TEXTURE_MARGIN + max(model[5, y, x], LEAST_TEXTURE) + cost[x] + HALF * bled[x]
            )
            cost[x] = max(luma[x] - bled[x], ZERO) / (LUMA_MARGIN + max(model[3, y, x], LEAST_LUMA) + cost[x])
        low, high = np.int32(width), np.int32(0)
        for x in range(width):
            out[x] = keenness * (cost[x] + tinted[x] / usual_chroma[x] + rough[x] * per_texture[x]) - THRESHOLD
            low = min(low, np.int32(x if out[x] > ZERO else width))
            high = max(high, np.int32(x + 1 if out[x] > ZERO else 0))
        if high:
            # Only a misfit can be a shadow. The span is rounded out to whole vectors.
            first = max(0, int(low)) & -VECTOR
            count = min((high + VECTOR - 1) & -VECTOR, width) - first
            for i in range(count):
                x = first + i
                share = ratio[x] = change[x] / max(lit[x] - BLACK, ONE)
                left, right = row[CHANGE, x] - share * row[LIT, x], row[CHANGE, x + 2] - share * row[LIT, x + 2]
                above, below = (
                    up[CHANGE, x + 1] - share * up[LIT, x + 1],
                    down[CHANGE, x + 1] - share * down[LIT, x + 1],
                )
                here = change[x] - share * lit[x]
                rough[x] = _rough(left, here, right) + _rough(above, here, below)
                bled[x] = abs(right - left) + abs(below - above)
            for i in range(count):
                x = first + i
                # A shadow dims the background's texture. An object, however grey, hides it.
                across = row[CHANGE, x + 2] + row[LIT, x + 2] - row[CHANGE, x] - row[LIT, x]
                along = down[CHANGE, x + 1] + down[LIT, x + 1] - up[CHANGE, x + 1] - up[LIT, x + 1]
                cost[x] = clamp(bled[x] - abs(across) - abs(along), -MOST_SHOWING, MOST_HIDING)
            for i in range(count):
                x = first + i
                dimmed = ONE + ratio[x]
                u = f32(planes[1, y, x]) - GREY - dimmed * (model[1, y, x] + tint_u)
                v = f32(planes[2, y, x]) - GREY - dimmed * (model[2, y, x] + tint_v)
                tinted[x] = min(abs(u) + abs(v), tinted[x]) / (usual_chroma[x] + SHADOW_TINT * min(abs(ratio[x]), ONE))
            for i in range(count):
                x = first + i
                beyond = max(ZERO, max(-DEEPEST_SHADOW - ratio[x], ratio[x] - BRIGHTEST_GLOW))
                shaded = (
                    SHADOW_COST + cost[x] + keenness * (SHADOW_SLOPE * beyond + rough[x] * per_texture[x] + tinted[x])
                )
                out[x] = min(out[x], shaded - THRESHOLD) if out[x] > ZERO else out[x]
        for x in range(width):
            out[x] = clamp(out[x], -MOST_AGAINST, MOST_FOR)
    return odds, deviations


@kernel
def learn(
    model: Floats,
    planes: Bytes,
    deviations: Bytes,
    gain: Floats,
    tint: Floats,
    actions: Bytes,
    rate: np.float32,
    spread_rate: np.float32,
) -> None:
    """Move the model towards the picture, in place. Where `actions` says KEEP, it follows only the lighting."""
    _, height, width = planes.shape
    expected = np.empty(width, np.float32)
    for y in range(height):
        action = actions[y]
        for c in range(3):
            mean, picture, spread = model[c, y], planes[c, y], model[min(c, 1) + 3, y]
            if c:
                shift = tint[c - 1]
                for x in range(width):
                    expected[x] = mean[x] + shift
            else:
                _relit(planes, model, gain, y, expected)
            for x in range(width):
                cap = LONGEST_STEP * (spread[x] + LEAST_LUMA)
                step = f32(action[x] != KEEP) * clamp(f32(picture[x]) - expected[x], -cap, cap)
                moved = mean[x] + rate * (expected[x] - mean[x] + step)
                mean[x] = moved + f32(action[x] == REPLACE) * (f32(picture[x]) - moved)
        for c in range(3):
            spread, seen = model[c + 3, y], deviations[c, y]
            for x in range(width):
                step = min(f32(seen[x]) / UNIT, LONGEST_STEP * spread[x] + LEAST_LUMA) - spread[x]
                # The floor keeps a noiseless scene from decaying into denormal numbers, which are slow.
                spread[x] = max(spread[x] + f32(action[x] == LEARN) * spread_rate * step, f32(1e-3))
