"""A background reference: comparing a picture with it, and learning it.

A model is 6 x height x width: the mean Y, U and V, then the usual deviation of luma, chroma and texture.
"""

import numpy as np

from isoline.numerics.compiled import HALF, ONE, ZERO, Bytes, Floats, clamp, copy_rim, f32, helper, kernel

# Video's black is 16. Ratios are taken from a little below it, so that they stay tame in the dark.
BLACK, WHITE, GREY = f32(6), f32(240), f32(128)

# Deviations, in grey levels, that no pixel is trusted to beat: luma, chroma, texture.
LUMA_FLOOR, CHROMA_FLOOR, TEXTURE_FLOOR = f32(2.0), f32(1.5), f32(3.0)
SLOPE_SHARE = f32(0.1)  # of the reference's slope is added to them, since edges tremble
GAIN_SHARE = f32(0.1)  # of a lighting correction is added too, since it is never exact
SPREAD_WEIGHT = f32(1.0)
TEXTURE_WEIGHT = f32(1.5)
BLEED, CHROMA_BLEED, EDGE_SHARE = f32(0.35), f32(1.0), f32(0.6)

# A change of brightness alone may be a shadow, and then costs this many nats at most.
SHADOW_COST = f32(1.9)
DEEPEST_SHADOW, BRIGHTEST_GLOW = f32(0.5), f32(0.1)  # shares of the reference's brightness
SHADOW_SLOPE = f32(15.0)  # nats for each unit of ratio past those
SHADOW_TINT = f32(2.0)  # chroma levels that a full shadow may add, as skylight is blue
HIDING_WEIGHT, MOST_SHOWING, MOST_HIDING = f32(1.0), f32(3.0), f32(4.0)

MOST_FOR, MOST_AGAINST = f32(5.0), f32(4.0)  # no one pixel may outvote a neighbourhood

KEEP, LEARN, REPLACE = 0, 1, 2  # what to do with a pixel of the reference


@helper
def _lit(level: np.float32, gain: np.float32) -> np.float32:
    return f32(min(BLACK + (level - BLACK) * gain, max(WHITE, level)))


@helper
def _rough(before: np.float32, here: np.float32, after: np.float32) -> np.float32:
    """The smaller one-sided difference. Unlike a central one, it does not spill over an object's edge."""
    return f32(min(abs(here - before), abs(after - here)))


@helper
def _most_near(image: Floats, y: int, x: int) -> np.float32:
    return f32(max(max(image[y, x + 1], image[y + 2, x + 1]), max(image[y + 1, x], image[y + 1, x + 2])))


@kernel
def compare(
    planes: Bytes,
    model: Floats,
    gain: Floats,
    tint: Floats,
    doubt: Floats,
    noise: np.float32,
    bar: np.float32,
) -> tuple[Floats, Floats]:
    """The log-odds that each pixel shows an object, and the 3 deviations behind them.

    The reference is first relit by `gain`, and by `tint` (added to U and V). A pixel is then either unchanged
    or shaded, whichever costs fewer nats; at `bar` nats an object is as likely. `doubt` and `noise` are grey
    levels added to the usual deviations.
    """
    _, height, width = planes.shape
    odds, deviations = np.empty((height, width), np.float32), np.empty((3, height, width), np.float32)
    # The relit reference, the luma's signed and absolute difference from it, and the chroma's; with a rim.
    work = np.empty((4, height + 2, width + 2), np.float32)
    lit, change, luma, chroma = work[0], work[1], work[2], work[3]
    tint_u, tint_v = tint[0], tint[1]
    for y in range(height):
        for x in range(width):
            lit[y + 1, x + 1] = _lit(model[0, y, x], gain[y, x])
        for x in range(width):
            change[y + 1, x + 1] = f32(planes[0, y, x]) - lit[y + 1, x + 1]
            luma[y + 1, x + 1] = deviations[0, y, x] = abs(change[y + 1, x + 1])
        for x in range(width):
            u, v = (
                f32(planes[1, y, x]) - model[1, y, x] - tint_u,
                f32(planes[2, y, x]) - model[2, y, x] - tint_v,
            )
            chroma[y + 1, x + 1] = deviations[1, y, x] = abs(u) + abs(v)
    for c in range(4):
        copy_rim(work[c])
    rows = np.empty((7, width), np.float32)
    ratios, slopes, shaded, shaded_chroma, hidden = rows[0], rows[1], rows[2], rows[3], rows[4]
    own_luma, own_chroma = rows[5], rows[6]
    for y in range(height):
        for x in range(width):
            here, was = change[y + 1, x + 1], lit[y + 1, x + 1]
            left, right, up, down = (
                change[y + 1, x],
                change[y + 1, x + 2],
                change[y, x + 1],
                change[y + 2, x + 1],
            )
            deviations[2, y, x] = _rough(left, here, right) + _rough(up, here, down)
            ratios[x] = here / max(was - BLACK, ONE)
        for x in range(width):
            share, was = ratios[x], lit[y + 1, x + 1]
            left, right, up, down = lit[y + 1, x], lit[y + 1, x + 2], lit[y, x + 1], lit[y + 2, x + 1]
            slopes[x] = abs(right - left) + abs(down - up)
            here = change[y + 1, x + 1] - share * was
            across = _rough(change[y + 1, x] - share * left, here, change[y + 1, x + 2] - share * right)
            shaded[x] = across + _rough(
                change[y, x + 1] - share * up, here, change[y + 2, x + 1] - share * down
            )
        # A shadow dims the background's texture. An object, however grey, hides it.
        for x in range(width):
            was_x, was_y = lit[y + 1, x + 2] - lit[y + 1, x], lit[y + 2, x + 1] - lit[y, x + 1]
            dx, dy = change[y + 1, x + 2] - change[y + 1, x], change[y + 2, x + 1] - change[y, x + 1]
            unexplained = abs(dx - ratios[x] * was_x) + abs(dy - ratios[x] * was_y)
            hidden[x] = clamp(
                (unexplained - abs(dx + was_x) - abs(dy + was_y)) * HIDING_WEIGHT, -MOST_SHOWING, MOST_HIDING
            )
        for x in range(width):
            u, v, ratio = f32(planes[1, y, x]) - GREY, f32(planes[2, y, x]) - GREY, ONE + ratios[x]
            was_u, was_v = model[1, y, x] + tint_u - GREY, model[2, y, x] + tint_v - GREY
            shaded_chroma[x] = abs(u - ratio * was_u) + abs(v - ratio * was_v)
        # A pixel beside a much larger difference is blur or chroma bleed from it, not part of the object.
        for x in range(width):
            own_luma[x] = luma[y + 1, x + 1] - BLEED * max(ZERO, _most_near(luma, y, x) - luma[y + 1, x + 1])
        for x in range(width):
            own_chroma[x] = chroma[y + 1, x + 1] - CHROMA_BLEED * max(
                ZERO, _most_near(chroma, y, x) - chroma[y + 1, x + 1]
            )
        for x in range(width):
            unsure = doubt[y, x] + GAIN_SHARE * abs(lit[y + 1, x + 1] - model[0, y, x])
            slack = unsure + noise + SLOPE_SHARE * slopes[x]
            usual_luma = LUMA_FLOOR + SPREAD_WEIGHT * model[3, y, x] + slack
            usual_chroma = CHROMA_FLOOR + SPREAD_WEIGHT * model[4, y, x] + HALF * HALF * unsure
            usual_texture = (
                TEXTURE_FLOOR
                + SPREAD_WEIGHT * model[5, y, x]
                + slack
                + EDGE_SHARE * (luma[y + 1, x + 1] - own_luma[x])
            )
            tinted, depth = max(own_chroma[x], ZERO), min(abs(ratios[x]), ONE)
            unchanged = max(own_luma[x], ZERO) / usual_luma + tinted / usual_chroma
            unchanged += TEXTURE_WEIGHT * deviations[2, y, x] / usual_texture
            beyond = max(ZERO, max(-DEEPEST_SHADOW - ratios[x], ratios[x] - BRIGHTEST_GLOW))
            in_shade = SHADOW_COST + hidden[x] + SHADOW_SLOPE * beyond
            in_shade += TEXTURE_WEIGHT * shaded[x] / usual_texture
            in_shade += min(shaded_chroma[x], tinted) / (usual_chroma + SHADOW_TINT * depth)
            odds[y, x] = clamp(min(unchanged, in_shade) - bar, -MOST_AGAINST, MOST_FOR)
    return odds, deviations


@kernel
def learn(
    model: Floats,
    planes: Bytes,
    deviations: Floats,
    gain: Floats,
    tint: Floats,
    actions: Bytes,
    rate: np.float32,
    spread_rate: np.float32,
) -> None:
    """Move the model towards the picture, in place. Where `actions` says KEEP, it follows only the lighting.

    Steps are capped at a few usual deviations, so a passing object that nobody tracked leaves little mark.
    """
    _, height, width = planes.shape
    for y in range(height):
        action = actions[y]
        for c in range(3):
            mean, picture, spread = model[c, y], planes[c, y], model[min(c, 1) + 3, y]
            shift = tint[c - 1] if c else ZERO
            for x in range(width):
                expected = mean[x] + shift if c else _lit(mean[x], gain[y, x])
                cap = f32(3) * (spread[x] + LUMA_FLOOR)
                step = ZERO if action[x] == KEEP else clamp(f32(picture[x]) - expected, -cap, cap)
                mean[x] = (
                    f32(picture[x]) if action[x] == REPLACE else mean[x] + rate * (expected - mean[x] + step)
                )
        for c in range(3):
            spread, seen = model[c + 3, y], deviations[c, y]
            for x in range(width):
                step = min(seen[x], f32(3) * spread[x] + LUMA_FLOOR) - spread[x]
                spread[x] += spread_rate * step if action[x] == LEARN else ZERO
