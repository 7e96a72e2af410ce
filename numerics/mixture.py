"""The static and mobile components of a difference image (Paragios and Deriche, 3.1)."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.compiled import Bytes, Floats, helper, kernel

Law = Literal["laplacian", "gaussian"]

# Grey levels. Codecs make most differences exactly 0, which would shrink the static scale to nothing.
SMALLEST_STATIC = 0.8
# The mobile scale is at least this many static ones, and this many grey levels, or it would fit the noise.
SEPARATION, SMALLEST_MOBILE = 3.0, 8.0
# Nats that a mobile component must add to the log-likelihood to be believed.
SIGNIFICANCE = 30.0
ITERATIONS = 60


class Mixture(NamedTuple):
    """Eq. 8. A scale is 1 / lambda of Eq. 9, or sigma of Eq. 10. `mobile_share` is 0 if nothing moves."""

    law: Law
    static_scale: float
    mobile_scale: float
    mobile_share: float

    def log_ratios(self) -> Floats:
        """log(p_M / p_S) for the absolute differences 0 to 255."""
        power = 2 if self.law == "gaussian" else 1
        steepness = (self.static_scale**-power - self.mobile_scale**-power) / power
        at_zero = math.log(self.static_scale / self.mobile_scale)
        return np.asarray(np.arange(256) ** power * steepness + at_zero, np.float32)


@helper
def _density(difference: int, scale: float, gaussian: bool) -> float:
    """Eq. 10, whose normaliser is misprinted in the paper, or Eq. 9."""
    if gaussian:
        return math.exp(-0.5 * (difference / scale) ** 2) / (math.sqrt(2 * math.pi) * scale)
    return math.exp(-difference / scale) / (2 * scale)


@helper
def _scale(moment: float, weight: float, gaussian: bool) -> float:
    mean = moment / max(weight, 1e-9)
    return math.sqrt(mean) if gaussian else mean


@kernel
def _fit(counts: NDArray[np.float64], gaussian: bool) -> tuple[float, float, float]:
    total = moment = 0.0
    for d in range(len(counts)):
        total += counts[d]
        moment += counts[d] * (d * d if gaussian else d)
    alone = max(_scale(moment, total, gaussian), SMALLEST_STATIC)
    static, mobile, share = max(alone / 2, SMALLEST_STATIC), max(4 * alone, SMALLEST_MOBILE), 0.1
    for _ in range(ITERATIONS):
        mobile_weight = mobile_moment = 0.0
        for d in range(len(counts)):
            if counts[d]:
                moving = share * _density(d, mobile, gaussian) + 1e-300
                weight = counts[d] * moving / (moving + (1 - share) * _density(d, static, gaussian))
                mobile_weight += weight
                mobile_moment += weight * (d * d if gaussian else d)
        before, share = share, mobile_weight / total
        static = max(_scale(moment - mobile_moment, total - mobile_weight, gaussian), SMALLEST_STATIC)
        mobile = max(_scale(mobile_moment, mobile_weight, gaussian), SEPARATION * static, SMALLEST_MOBILE)
        if abs(share - before) < 2e-3 * share:
            break
    gain = 0.0
    for d in range(len(counts)):
        if counts[d]:
            both = share * _density(d, mobile, gaussian) + (1 - share) * _density(d, static, gaussian)
            gain += counts[d] * math.log((both + 1e-300) / (_density(d, alone, gaussian) + 1e-300))
    if gain < SIGNIFICANCE:
        return alone, max(SEPARATION * alone, SMALLEST_MOBILE), 0.0
    return static, mobile, share


@kernel
def histogram(differences: Bytes, stride: int) -> NDArray[np.float64]:
    """How often each value occurs, among the pixels that are `stride` apart each way."""
    # Most are 0, so taking turns between tables keeps each increment from waiting for the last.
    counts, total = np.zeros((4, 256), np.int32), np.empty(256)
    for y in range(0, differences.shape[0], stride):
        for turn in range((differences.shape[1] + stride - 1) // stride):
            counts[turn & 3, differences[y, np.uint64(turn * stride)]] += 1
    for value in range(256):
        total[value] = counts[0, value] + counts[1, value] + counts[2, value] + counts[3, value]
    return total


def fit_mixture(counts: NDArray[np.number], law: Law = "laplacian") -> Mixture:
    """Maximise Eq. 11, given how often each absolute difference 0, 1, 2, ... occurs.

    Departures: EM on the histogram replaces gradient descent on the pixels, and reaches the same
    maximum. Both scales have floors, and a mobile component that explains nothing is dropped.
    """
    if law not in ("laplacian", "gaussian"):
        raise ValueError(f"the law is laplacian or gaussian, not {law!r}")
    if not counts.any():
        raise ValueError("the histogram is empty")
    return Mixture(law, *_fit(np.asarray(counts, np.float64).ravel(), law == "gaussian"))
