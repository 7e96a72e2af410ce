"""What an outline looks like, in few enough numbers to remember."""

import numpy as np

from isoline.numerics.compiled import ONE, ZERO, Bytes, Floats, clamp, f32, kernel

BANDS, BINS = 3, 16  # from top to bottom; and of each of Y, U and V
CHROMA_GAIN = f32(3.5)  # most things are within 36 levels of grey
MOST_POINTS = 600


@kernel
def colours_of(phi: Floats, left: int, top: int, first: float, last: float, planes: Bytes) -> Floats:
    """Histograms, BANDS x 3 x BINS, of the pixels inside a level set. The bands lie between rows `first` and `last`."""
    height, width = phi.shape
    out = np.zeros((BANDS, 3, BINS), np.float32)
    stride = max(1, int(np.sqrt(height * width / (2 * MOST_POINTS)) + 0.5))
    for y in range(max(0, -top), min(height, planes.shape[1] - top), stride):
        band = out[int(clamp(BANDS * (y + top - first) / max(last - first, 1), 0, BANDS - 1))]
        for x in range(max(0, -left), min(width, planes.shape[2] - left), stride):
            if phi[y, x] > ZERO:
                for c in range(3):
                    level = (f32(planes[c, y + top, x + left]) - f32(128)) * (CHROMA_GAIN if c else ONE)
                    place = clamp(level * f32(BINS / 256) + f32(BINS / 2 - 0.5), ZERO, f32(BINS - 1.001))
                    share = place - f32(int(place))
                    band[c, int(place)] += ONE - share
                    band[c, int(place) + 1] += share
    return out


def unlikeness(first: Floats, second: Floats) -> Floats:
    """The Hellinger distance, from 0 to 1, of each of n looks to each of m, over the bands that both show."""
    masses = [looks[:, :, 0].sum(2) + 1e-6 for looks in (first, second)]
    a, b = (np.sqrt(looks / mass[..., None, None]) for looks, mass in zip((first, second), masses, strict=True))
    shared = np.einsum("nbck,mbck->nmbc", a, b).prod(3)
    weights = np.sqrt(np.einsum("nb,mb->nmb", *masses))
    return np.asarray(np.sqrt(np.maximum(1 - (shared * weights).sum(2) / weights.sum(2), 0)), f32)
