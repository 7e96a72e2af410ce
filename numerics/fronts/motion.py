"""What the three algorithms share. Images are flat here, and a pixel is one index into them."""

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.compiled import HALF, ONE, TWO, ZERO, Floats, Ints, f32, helper

RIM = 5  # pixels round the picture, so that no window needs a bounds check
Keys = NDArray[np.int64]


@helper
def at(image: Floats, pixel: int) -> np.float32:
    # An unsigned index spares numba its test for negative ones.
    return f32(image[np.uint64(pixel)])


@helper
def on_front(phi: Floats, pixel: int, width: int) -> bool:
    inside = at(phi, pixel) > ZERO
    across = ((at(phi, pixel - 1) > ZERO) != inside) | ((at(phi, pixel + 1) > ZERO) != inside)
    return bool(across | ((at(phi, pixel - width) > ZERO) != inside) | ((at(phi, pixel + width) > ZERO) != inside))


@helper
def front_distance(phi: Floats, pixel: int, width: int) -> np.float32:
    """How far a pixel on the front is from the zero level."""
    here, left, right = at(phi, pixel), at(phi, pixel - 1), at(phi, pixel + 1)
    up, down = at(phi, pixel - width), at(phi, pixel + width)
    slope = HALF * np.sqrt((right - left) * (right - left) + (down - up) * (down - up))
    steepest = max(max(abs(right - here), abs(left - here)), max(abs(down - here), abs(up - here)))
    return f32(max(min(abs(here) / max(slope, steepest), ONE), f32(1e-4)))


@helper
def eikonal(across: np.float32, down: np.float32, cost: np.float32) -> np.float32:
    """The upwind solution of |grad T| = cost, from the smaller neighbour on each axis."""
    low, high = min(across, down), max(across, down)
    if high >= low + cost:
        return f32(low + cost)
    return f32(HALF * (low + high + np.sqrt(TWO * cost * cost - (high - low) * (high - low))))


@helper
def distance_beyond(phi: Floats, pixel: int, width: int) -> np.float32:
    """How far a pixel off the front is from the zero level, judging by its neighbours."""
    across = min(abs(at(phi, pixel - 1)), abs(at(phi, pixel + 1)))
    return eikonal(across, min(abs(at(phi, pixel - width)), abs(at(phi, pixel + width))), ONE)


@helper
def velocity(phi: Floats, speed: Floats, metric: Floats, pixel: int, width: int) -> np.float32:
    """V of Eq. 6: upwind differences for the speed and for grad g, central ones for the curvature."""
    here, push = at(phi, pixel), at(speed, pixel)
    left, right, up, down = at(phi, pixel - 1), at(phi, pixel + 1), at(phi, pixel - width), at(phi, pixel + width)
    way = ONE if push > ZERO else -ONE
    across = max(max(way * (left - here), way * (right - here)), ZERO)
    along = max(max(way * (up - here), way * (down - here)), ZERO)
    total = push * np.sqrt(across * across + along * along)
    if len(metric):
        dx, dy = HALF * (right - left), HALF * (down - up)
        dxx, dyy = left + right - TWO * here, up + down - TWO * here
        falling, rising = (
            at(phi, pixel + width + 1) + at(phi, pixel - width - 1),
            at(phi, pixel + width - 1) + at(phi, pixel - width + 1),
        )
        # The small number gives a lone peak, which has no normal, half its Laplacian.
        bend = dxx * (dy * dy + f32(1e-3)) + dyy * (dx * dx + f32(1e-3)) - HALF * dx * dy * (falling - rising)
        total += at(metric, pixel) * bend / (dx * dx + dy * dy + f32(2e-3))
        gx = HALF * (at(metric, pixel + 1) - at(metric, pixel - 1))
        gy = HALF * (at(metric, pixel + width) - at(metric, pixel - width))
        total += gx * (right - here if gx > ZERO else here - left) + gy * (down - here if gy > ZERO else here - up)
    return f32(total)


@helper
def rank(value: np.float32, tie: int) -> int:
    """A heap key that sorts by a value that is not negative, then by `tie`. Such floats sort like their bits."""
    return int(np.int64(f32(value).view(np.int32)) << 32 | tie)


@helper
def heap_put(keys: Keys, pixels: Ints, places: Ints, size: int, place: int, key: int, pixel: int) -> None:
    """Put a pixel at `place` in a min-heap and bubble it up or down. `places` says where each pixel is."""
    while place and keys[np.uint64((place - 1) >> 1)] > key:
        place = _heap_move(keys, pixels, places, (place - 1) >> 1, place)
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += keys[np.uint64(min(child + 1, size - 1))] < keys[np.uint64(child)]
        if keys[np.uint64(child)] >= key:
            break
        place = _heap_move(keys, pixels, places, child, place)
    keys[np.uint64(place)], pixels[np.uint64(place)], places[np.uint64(pixel)] = key, pixel, place


@helper
def _heap_move(keys: Keys, pixels: Ints, places: Ints, source: int, target: int) -> int:
    pixel = pixels[np.uint64(source)]
    keys[np.uint64(target)], pixels[np.uint64(target)], places[np.uint64(pixel)] = (
        keys[np.uint64(source)],
        pixel,
        target,
    )
    return source


@helper
def heap_remove(keys: Keys, pixels: Ints, places: Ints, size: int, place: int) -> int:
    """Returns the new size."""
    places[np.uint64(pixels[place])] = -1
    if place < size - 1:
        heap_put(keys, pixels, places, size - 1, place, keys[size - 1], pixels[size - 1])
    return size - 1
