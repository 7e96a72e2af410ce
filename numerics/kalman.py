"""A constant-velocity Kalman filter, run from both ends to one moment."""

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.compiled import helper, kernel

Doubles = NDArray[np.float64]
VALUE, RATE, VALUE_VARIANCE, RATE_VARIANCE = range(4)
MOST_ROWS = 24  # each way: the filter has forgotten what is further off
UNKNOWN = 1e3  # times the agility squared: the variance of a rate that has not been measured


@helper
def _filtered(
    times: Doubles, values: Doubles, noises: Doubles, first: int, last: int, way: int, at: float, agility: float
) -> tuple[float, float, float, float, float]:
    """From row `first` to row `last`, and on to `at`: the value, its rate, and their covariances."""
    q = agility * agility
    x, v, xx, xv, vv = values[first], 0.0, noises[first] * noises[first], 0.0, UNKNOWN * q
    for i in range(first + way, last + 2 * way, way):
        dt = (at if i == last + way else times[i]) - times[i - way]
        span = abs(dt)
        x += v * dt
        xx, xv, vv = (
            xx + dt * (2 * xv + dt * vv) + q * span * span * span / 3,
            xv + dt * (vv + q * span / 2),
            vv + q * span,
        )
        if i != last + way:
            weight, miss = 1 / (xx + noises[i] * noises[i]), values[i] - x
            x, v = x + xx * weight * miss, v + xv * weight * miss
            xx, xv, vv = xx - xx * xx * weight, xv - xx * xv * weight, vv - xv * xv * weight
    return x, v, xx, xv, vv


@kernel
def estimate(times: Doubles, values: Doubles, noises: Doubles, agilities: Doubles, count: int, at: float) -> Doubles:
    """The smoothed state at a time within or beyond the first `count` rows: channels x 4, as VALUE and so on.

    `values` and their deviations, `noises`, are channels x rows. A channel's rate drifts by its agility in one unit
    of time. Within the rows the result has no lag, and its rate no bias under a steady acceleration.
    """
    out, split = np.empty((len(values), 4)), 0
    while split < count and times[split] <= at:
        split += 1
    for c in range(len(values)):
        x = v = xx = xv = vv = 0.0
        if split:
            x, v, xx, xv, vv = _filtered(
                times, values[c], noises[c], max(0, split - MOST_ROWS), split - 1, 1, at, agilities[c]
            )
        if split < count:
            y, w, yy, yw, ww = _filtered(
                times, values[c], noises[c], min(count, split + MOST_ROWS) - 1, split, -1, at, agilities[c]
            )
            if split:
                a, b, d = xx + yy, xv + yw, vv + ww
                whole = a * d - b * b
                k00, k01 = (xx * d - xv * b) / whole, (xv * a - xx * b) / whole
                k10, k11 = (xv * d - vv * b) / whole, (vv * a - xv * b) / whole
                x, v = x + k00 * (y - x) + k01 * (w - v), v + k10 * (y - x) + k11 * (w - v)
                xx, vv = xx - k00 * xx - k01 * xv, vv - k10 * xv - k11 * vv
            else:
                x, v, xx, vv = y, w, yy, ww
        out[c, VALUE], out[c, RATE], out[c, VALUE_VARIANCE], out[c, RATE_VARIANCE] = x, v, xx, vv
    return out
