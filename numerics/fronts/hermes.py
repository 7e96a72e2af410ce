"""Hermes (2.3.3): always move the front where it is fastest."""

import numpy as np

from isoline.numerics.compiled import ONE, TWO, ZERO, Floats, clamp, f32, kernel
from isoline.numerics.fronts.motion import at, distance_beyond, heap_put, heap_remove, on_front, rank, velocity
from isoline.numerics.fronts.narrow_band import FIXED, whole_band

RADIUS = 2
FAR = f32(RADIUS + 1)
# Offsets by distance: first the window, then the ring round it whose velocities it affects.
_NEAR = sorted((np.hypot(x, y), x, y) for x in range(-3, 4) for y in range(-3, 4) if np.hypot(x, y) <= RADIUS + 1)
_XS, _YS = (np.array([near[axis] for near in _NEAR]) for axis in (1, 2))
_SHARES = np.array([1 / (1 + distance) for distance, _, _ in _NEAR if distance <= RADIUS], f32)


@kernel
def hermes(
    level_set: Floats, speeds: Floats, metrics: Floats, step: np.float32, stall: np.float32, stiffest: np.float32
) -> None:
    """Evolve in place until no front pixel is faster than `stall`.

    Departures: a pixel is active only if its velocity would carry it across the front, since the others can
    change nothing; the window's repeated steps at fixed velocities are taken as one; and only its front
    pixels take them, since reinitialising overwrites the rest.
    """
    width = level_set.shape[1]
    phi, speed, metric = level_set.reshape(-1), speeds.reshape(-1), metrics.reshape(-1)
    layers, affected, count, _ = whole_band(level_set, RADIUS)
    keys, pixels, places = np.empty(len(phi), np.int64), np.empty(len(phi), np.int32), np.full(len(phi), -1, np.int32)
    spent, rates = np.zeros(len(phi), np.float32), np.empty(len(_SHARES), np.float32)
    # Velocities go stale as the curvature changes, so with a metric a window takes only a few steps.
    longest = max(step, ONE / max(TWO * stiffest, stall))
    size = entries = 0
    while True:
        # RemoveInactivePixels, AddNewActivePixels and UpdateAffectedVelocities.
        for i in range(count):
            pixel, pace = affected[i], ZERO
            if on_front(phi, pixel, width) and at(spent, pixel) * stall < TWO:
                pace = velocity(phi, speed, metric, pixel, width) * (-ONE if at(phi, pixel) > ZERO else ONE)
                pace = pace if len(metric) or pace <= ZERO else abs(at(speed, pixel))  # exactly, so that ties are ties
            place = places[np.uint64(pixel)]
            if pace < stall:
                if place >= 0:
                    size = heap_remove(keys, pixels, places, size, place)
            elif place < 0:
                size, entries = size + 1, entries + 1
                heap_put(keys, pixels, places, size, size - 1, rank(ONE / pace, entries), pixel)
            elif len(metric):  # it keeps its time of entry: first in, first out among equals
                heap_put(keys, pixels, places, size, place, rank(ONE / pace, keys[place] & 0xFFFFFFFF), pixel)
        if not size:
            return
        # SelectHighestVelocity and EvolveLevelSetLocally, until the front moves.
        centre, time = pixels[0], longest
        for i in range(len(_SHARES)):
            pixel = centre + _YS[i] * width + _XS[i]
            movable = layers[np.uint64(pixel)] != FIXED and on_front(phi, pixel, width)
            rates[i] = _SHARES[i] * velocity(phi, speed, metric, pixel, width) if movable else ZERO
            if rates[i] * at(phi, pixel) < ZERO:
                time = min(time, step * (ONE + np.floor(-at(phi, pixel) / (rates[i] * step))))
        spent[centre] += time if len(metric) else ZERO  # only curvature can make a pixel tremble for ever
        felt = len(_XS) if len(metric) else len(_SHARES)  # without curvature, the ring feels only a change of sign
        for i in range(len(_SHARES)):
            pixel = centre + _YS[i] * width + _XS[i]
            before = at(phi, pixel)
            phi[np.uint64(pixel)] = before + time * rates[i]
            if i and (before > ZERO) != (at(phi, pixel) > ZERO):
                felt = len(_XS)
        # FindFrontLocally and ReinitializeLevelSetLocally.
        count = 0
        for i in range(felt):
            pixel = centre + _YS[i] * width + _XS[i]
            if layers[np.uint64(pixel)] != FIXED:
                affected[count] = pixel
                count += 1
                distance = clamp(abs(at(phi, pixel)), f32(1e-4), ONE)
                if not on_front(phi, pixel, width):
                    distance = min(distance_beyond(phi, pixel, width), FAR)
                phi[np.uint64(pixel)] = distance if at(phi, pixel) > ZERO else -distance
