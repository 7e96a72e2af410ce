"""Shadows need something to cast them."""

import numpy as np

from isoline.numerics.compiled import Bytes, Floats, f32, kernel
from isoline.numerics.pieces import pieces
from isoline.numerics.reference import UNIT

DEEP = int(20 * UNIT)  # grey levels of change that make a patch
SMALLEST = 60  # pixels
CASTER_ODDS, CASTER_SHARE = f32(4), 0.1  # a patch with this share of such odds holds an object already
SHOWING_ODDS = -2.0  # mean odds under which the background's texture shows through
SHARP = 0.2  # of the patch's depth, at most, is left two pixels outside a sharp edge
STEADY = 8  # times the usual deviation that its depth must be
PROMOTED = f32(3)


@kernel
def promote_uncast(odds: Floats, deviations: Bytes, model: Floats) -> None:
    """Raise, in place, the odds of patches that passed for shadows but have sharp edges and nothing beside them.

    On a plain floor that is all that tells a plain grey object from a shadow.
    """
    height, width = odds.shape
    deep = np.empty((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            deep[y, x] = (deviations[0, y, x] > DEEP) | (odds[y, x] > CASTER_ODDS)
    labels, stats = pieces(deep, SMALLEST)
    for number in range(1, len(stats) + 1):
        left, top, right, bottom, area = stats[number - 1]
        if left < 2 or top < 2 or right > width - 2 or bottom > height - 2:
            continue  # its caster may be out of view
        sure = 0
        for y in range(top, bottom):
            own, row = labels[y, left:right], odds[y, left:right]
            for x in range(len(own)):
                sure += (own[x] == number) & (row[x] > CASTER_ODDS)
        if sure >= CASTER_SHARE * area + 2 * np.sqrt(area):  # a sharp rim is sure too
            continue
        total = depth = usual = outside = 0.0
        rim = 0
        for y in range(top, bottom):
            for x in range(left, right):
                if labels[y, x] == number:
                    total += odds[y, x]
                    depth, usual = depth + deviations[0, y, x], usual + UNIT * model[3, y, x]
                    dx, dy = deep[y, x - 1] > deep[y, x + 1], deep[y - 1, x] > deep[y + 1, x]
                    if dx or dy:
                        outside, rim = outside + deviations[0, y + 2 * dy, x + 2 * dx], rim + 1
        if total > SHOWING_ODDS * area and depth > STEADY * usual and outside * area < SHARP * depth * rim:
            for y in range(top, bottom):
                for x in range(left, right):
                    if labels[y, x] == number:
                        odds[y, x] = max(odds[y, x], PROMOTED)
