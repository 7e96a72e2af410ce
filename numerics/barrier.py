"""How far a pixel is cut off from the picture's border: the minimum barrier distance of Strand et al."""

import numpy as np

from isoline.numerics.compiled import ZERO, Floats, kernel

SWEEPS = 3


@kernel
def barrier(image: Floats) -> Floats:
    """The least range of values on any way to the border, as raster sweeps find it."""
    height, width = image.shape
    ranges, highest, lowest = np.zeros_like(image), image.copy(), image.copy()
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            ranges[y, x] = np.inf
    for sweep in range(SWEEPS):
        way = 1 if sweep % 2 else -1
        for row in range(1, height - 1):
            y = row if way > 0 else height - 1 - row
            for column in range(1, width - 1):
                x = column if way > 0 else width - 1 - column
                for at_y, at_x in ((y - way, x), (y, x - way)):
                    high, low = max(highest[at_y, at_x], image[y, x]), min(lowest[at_y, at_x], image[y, x])
                    if high - low < ranges[y, x]:
                        ranges[y, x], highest[y, x], lowest[y, x] = max(high - low, ZERO), high, low
    return ranges
