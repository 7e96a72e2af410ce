"""Fast Marching (2.3.2)."""

import numpy as np

from isoline.numerics.compiled import ONE, ZERO, Floats, f32, kernel
from isoline.numerics.fronts.motion import at, eikonal, front_distance, heap_put, heap_remove, on_front, rank


@kernel
def march(level_set: Floats, speeds: Floats, duration: np.float32) -> Floats:
    """Solve |grad T| F = 1 outwards from the positive part of a level set, up to a time. F is 0 on the rim."""
    height, width = level_set.shape
    phi, speed = level_set.reshape(-1), speeds.reshape(-1)
    times = np.empty(len(phi), np.float32)  # finite only once final
    keys, pixels, places = np.empty(len(phi), np.int64), np.empty(len(phi), np.int32), np.full(len(phi), -1, np.int32)
    size, never = 0, f32(np.inf)
    for pixel in range(len(phi)):
        times[pixel] = never
        if phi[pixel] > ZERO:
            speed[pixel] = ZERO
        elif speed[pixel] > ZERO and on_front(phi, pixel, width):
            size += 1
            heap_put(
                keys,
                pixels,
                places,
                size,
                size - 1,
                rank(front_distance(phi, pixel, width) / speed[pixel], pixel),
                pixel,
            )
    while size:
        pixel, time = pixels[0], np.int32(keys[0] >> 32).view(np.float32)
        if time > duration:
            break
        size = heap_remove(keys, pixels, places, size, 0)
        times[pixel], speed[pixel] = time, ZERO
        for near in (pixel - 1, pixel + 1, pixel - width, pixel + width):
            if at(speed, near) > ZERO:
                across, down = (
                    min(at(times, near - 1), at(times, near + 1)),
                    min(at(times, near - width), at(times, near + width)),
                )
                key, place = rank(eikonal(across, down, ONE / at(speed, near)), near), places[np.uint64(near)]
                if place < 0:
                    size += 1
                    heap_put(keys, pixels, places, size, size - 1, key, near)
                elif key < keys[place]:
                    heap_put(keys, pixels, places, size, place, key, near)
    for pixel in range(len(phi)):
        times[pixel] = ZERO if phi[pixel] > ZERO else times[pixel]
    return times.reshape(height, width)
