"""Narrow Band (2.3.1)."""

import numpy as np

from isoline.numerics.compiled import ZERO, Bytes, Floats, Ints, clamp, f32, helper, kernel
from isoline.numerics.fronts.motion import RIM, at, distance_beyond, front_distance, on_front, velocity

FIXED = 255  # the layer of the rim


@helper
def _signed(phi: Floats, pixel: int, distance: np.float32) -> None:
    phi[np.uint64(pixel)] = distance if at(phi, pixel) > ZERO else -distance


@kernel
def rebuild(phi: Floats, width: int, layers: Bytes, band: Ints, count: int, reach: int, scratch: Floats) -> int:
    """Make `phi` a signed distance up to `reach`, and list those pixels in `band`, layer by layer from 1.

    The front must lie among the first `count` pixels listed. Returns the new count.
    """
    found, far = 0, f32(reach + 1)
    for i in range(count):
        if on_front(phi, band[i], width):
            scratch[found] = front_distance(phi, band[i], width)
            band[i], band[found] = band[found], band[i]
            found += 1
    for i in range(count):
        layers[band[i]] = i < found
        _signed(phi, band[i], scratch[i] if i < found else far)
    first = 0
    for layer in range(2, reach + 1):
        last = found
        for i in range(first, last):
            for near in (band[i] - 1, band[i] + 1, band[i] - width, band[i] + width):
                if not layers[np.uint64(near)]:
                    layers[np.uint64(near)], band[found] = layer, near
                    found += 1
        for i in range(last, found):
            _signed(phi, band[i], distance_beyond(phi, band[i], width))
        first = last
    return found


@kernel
def whole_band(level_set: Floats, reach: int) -> tuple[Bytes, Ints, int, Floats]:
    """Start from every pixel of the picture. Returns the layers, the band, its count and scratch space."""
    height, width = level_set.shape
    layers, band = np.full(height * width, FIXED, np.uint8), np.empty(height * width, np.int32)
    scratch, count = np.empty(height * width, np.float32), 0
    for y in range(RIM, height - RIM):
        for x in range(RIM, width - RIM):
            band[count] = y * width + x
            count += 1
    return layers, band, rebuild(level_set.reshape(-1), width, layers, band, count, reach, scratch), scratch


@kernel
def narrow_band(
    level_set: Floats, speeds: Floats, metrics: Floats, step: np.float32, reach: int, stall: float, duration: float
) -> None:
    """Evolve in place, only within `reach` of the front. The band is rebuilt when the front nears its edge."""
    width = level_set.shape[1]
    phi, speed, metric = level_set.reshape(-1), speeds.reshape(-1), metrics.reshape(-1)
    layers, band, count, changes = whole_band(level_set, reach)
    # The side that each pixel was on at the last look, and how often it has changed sides between looks.
    sides, turns = np.empty(len(phi), np.bool_), np.zeros(len(phi), np.uint8)
    for pixel in range(len(phi)):
        sides[pixel] = phi[pixel] > ZERO
    time = moved = built = 0.0
    far = f32(reach + 1)
    while count and time < duration and (duration < np.inf or time - moved < 2 / stall):
        span, near_edge = f32(min(float(step), duration - time)), False
        for i in range(count):
            changes[i] = velocity(phi, speed, metric, band[i], width)
        for i in range(count):
            pixel = band[i]
            phi[np.uint64(pixel)] = level = clamp(at(phi, pixel) + span * changes[i], -far, far)
            if (level > ZERO) != sides[np.uint64(pixel)]:
                sides[pixel] = not sides[pixel]
                near_edge |= layers[pixel] >= reach - 1
                if turns[pixel] < 3:  # one that goes back and forth is trembling, not moving
                    turns[pixel], moved = turns[pixel] + 1, time
        time += float(step)
        if near_edge or time - built > 1 / stall:
            count, built = rebuild(phi, width, layers, band, count, reach, changes), time
    rebuild(phi, width, layers, band, count, reach, changes)
