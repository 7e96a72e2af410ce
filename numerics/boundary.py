"""Where a moving area meets a still one (Paragios and Deriche, 3.2)."""

import cv2
import numpy as np

from isoline.numerics.compiled import HALF, ONE, Floats, f32

# From a pixel to the centres of the 3 x 3 windows on its two sides, at 0, 45, 90 and 135 degrees.
_SIDES = (2, 0), (2, 2), (0, 2), (-2, 2)


def mobile_probability(log_ratios: Floats) -> Floats:
    """That the 3 x 3 window round each pixel is mobile, from each pixel's log(p_M / p_S)."""
    total = cv2.boxFilter(log_ratios, -1, (3, 3), normalize=False)
    return np.asarray(1 / (1 + np.exp(-total.clip(-30, 30))), f32)


def boundary_probability(mobile: Floats) -> Floats:
    """I_D: the largest entry of Eq. 13, whose garbled last rows are the same ratio as the first at their angles.

    Dividing Eq. 12 through by the static densities leaves the chance that exactly one side is mobile.
    Beyond the picture all is static.
    """
    height, width = mobile.shape
    leaning = np.asarray(cv2.copyMakeBorder(2 * mobile - 1, 2, 2, 2, 2, cv2.BORDER_CONSTANT, value=-1), f32)
    agreement = np.ones_like(mobile)
    for x, y in _SIDES:
        one, other = (leaning[2 + way * y :, 2 + way * x :][:height, :width] for way in (1, -1))
        np.minimum(agreement, one * other, out=agreement)
    return (ONE - agreement) * HALF


def stopping(strength: Floats, sigma: float) -> Floats:
    """g of Eq. 14. Departure: it has no factor in front, since 2.2 needs g(0) = 1."""
    return np.asarray(np.exp(strength * strength * f32(-0.5 / sigma**2)), f32)


def joint_metric(boundary: Floats, slope: Floats, gamma: float, sigma_d: float, sigma_t: float) -> Floats:
    """The g whose geodesic flow is Eq. 15, which is linear in g. Gamma 1 detects and 0 tracks."""
    return f32(gamma) * stopping(boundary, sigma_d) + f32(1 - gamma) * stopping(slope, sigma_t)
