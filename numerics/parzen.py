"""Region statistics: Gaussian and Parzen densities of quantised features (Brox et al., 2.1 and 2.2).

Features are codes from 0 to BINS - 1. Densities are probabilities of bins, so that energies are never
negative, which the repulsion of Eq. 27 relies on.
"""

import numpy as np

from isoline.numerics.compiled import ZERO, Bytes, Floats, f32, kernel

BINS = 64
SIGMA = 8 * BINS / 256  # the paper's 8 on a 0-255 range
UNSEEN = f32(0.02 / BINS)  # every bin's least probability, which bounds the say of one channel

_RADIUS = int(3 * SIGMA)
_WINDOW = np.exp(-0.5 * (np.arange(-_RADIUS, _RADIUS + 1) / SIGMA) ** 2).astype(f32)


@kernel
def histograms(codes: Bytes, weights: Floats) -> Floats:
    """Weighted counts, channels x BINS, of codes that are channels x height x width."""
    counts = np.zeros((len(codes), BINS), np.float32)
    for y in range(weights.shape[0]):
        for x in range(weights.shape[1]):
            weight = weights[y, x]
            if weight > ZERO:
                for c in range(len(codes)):
                    counts[c, codes[c, y, x]] += weight
    return counts


@kernel
def parzen_energy(counts: Floats) -> Floats:
    """-log p for each bin, with p from Eq. 6."""
    out = np.zeros_like(counts)
    padded = np.zeros(BINS + 2 * _RADIUS, np.float32)
    for c in range(len(counts)):
        row, total = out[c], f32(1e-9)
        for i in range(BINS):
            padded[i + _RADIUS] = counts[c, i]
        for k in range(len(_WINDOW)):
            for i in range(BINS):
                row[i] += _WINDOW[k] * padded[i + k]
        for i in range(BINS):
            total += row[i]
        for i in range(BINS):
            row[i] = -np.log(min(row[i] / total + UNSEEN, f32(1)))
    return out


def gaussian_energy(counts: Floats) -> Floats:
    """-log p for each bin, with the mean and deviation of Eq. 4 and 5, floored at one bin."""
    levels, shares = np.arange(BINS), counts / (counts.sum(1, keepdims=True) + 1e-9)
    squares = (levels - (shares * levels).sum(1, keepdims=True)) ** 2
    variance = np.maximum((shares * squares).sum(1, keepdims=True), 1)
    return np.asarray(-np.log(np.exp(-squares / (2 * variance)) / np.sqrt(2 * np.pi * variance) + UNSEEN), f32)


@kernel
def look_up(codes: Bytes, table: Floats) -> Floats:
    """Each pixel's sum over channels of table[channel, code]: the energy e of Eq. 28."""
    out = np.zeros(codes.shape[1:], np.float32)
    flat = out.reshape(-1)
    for c in range(len(codes)):
        channel, values = codes[c].reshape(-1), table[c]
        for i in range(len(flat)):
            flat[i] += values[channel[i]]
    return out
