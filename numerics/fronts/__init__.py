"""Three ways to move a front (Paragios and Deriche, 2.3), behind one function."""

import math
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.compiled import Floats, f32
from isoline.numerics.fronts.fast_marching import march
from isoline.numerics.fronts.hermes import hermes
from isoline.numerics.fronts.motion import RIM
from isoline.numerics.fronts.narrow_band import narrow_band

Front = Literal["hermes", "narrow-band", "fast-marching"]
FRONTS: tuple[Front, ...] = get_args(Front)
STALL = 0.1
BAND = 4


def _rimmed(image: NDArray[np.generic], value: float) -> Floats:
    out = np.full((image.shape[0] + 2 * RIM, image.shape[1] + 2 * RIM), value, f32)
    out[RIM:-RIM, RIM:-RIM] = image
    return out


def _checked(start: NDArray[np.generic], speed: NDArray[np.floating] | float, stall: float) -> tuple[Floats, Floats]:
    """The level set and the speed, inside a rim that is outside and cannot move."""
    if start.ndim != 2 or np.shape(speed) not in ((), start.shape):
        raise ValueError(f"the start and the speed are images of one size, not {start.shape} and {np.shape(speed)}")
    if not stall > 0:
        raise ValueError("stall must be positive")
    phi = _rimmed(start.astype(f32) - 0.5 if start.dtype == bool else start, -0.5)
    rate = _rimmed(np.broadcast_to(speed, start.shape), 0)
    if not (np.isfinite(phi).all() and np.isfinite(rate).all()):
        raise ValueError("the start and the speed must be finite")
    rate[abs(rate) < stall] = 0
    return phi, rate


def _marched(phi: Floats, speed: Floats, duration: float) -> tuple[Floats, int]:
    """Arrival times, and 1 if the front moves outwards or -1 if inwards."""
    grows, shrinks = speed.max() > 0, speed.min() < 0
    if grows and shrinks:
        raise ValueError("fast marching cannot solve a speed that changes sign: its front passes each pixel once")
    way = -1 if shrinks else 1
    return march(phi * f32(way), abs(speed), f32(duration))[RIM:-RIM, RIM:-RIM], way


def arrival_times(start: NDArray[np.generic], speed: NDArray[np.floating] | float, *, stall: float = 1e-9) -> Floats:
    """When the front of `start` reaches each pixel, by fast marching: 0 behind it, infinity where it never does."""
    return _marched(*_checked(start, speed, stall), math.inf)[0]


def propagate(
    start: NDArray[np.generic],
    speed: NDArray[np.floating] | float,
    *,
    metric: NDArray[np.floating] | float | None = None,
    front: Front = "hermes",
    stall: float = STALL,
    duration: float = math.inf,
    step: float | None = None,
    band: int = BAND,
) -> Floats:
    """Move a front until it stops, and return its level set, positive inside.

        d phi / dt = (speed + g K) |grad phi| + grad g . grad phi          (Eq. 5, with a balloon term)

    `start` is a boolean mask or a level set; everything beyond the picture counts as outside. A positive
    `speed` moves outwards. `metric` is g: 1 gives curvature flow, an edge function a geodesic active contour.

    The paper's speeds are never 0, so here a front has stopped, for all three algorithms, where it moves less
    than `stall` pixels in a unit of time. `duration` ends it sooner. `step` is the time step, by default the
    largest stable one, and `band` is the narrow band's half-width.
    """
    if front not in FRONTS:
        raise ValueError(f"the front is {', '.join(FRONTS)}, not {front!r}")
    phi, rate = _checked(start, speed, stall)
    if front == "fast-marching":
        if metric is not None:
            raise ValueError("fast marching cannot solve a speed that depends on curvature, which may change sign")
        times, way = _marched(phi, rate, duration)
        return np.where(np.isfinite(times) & (times <= duration), f32(way / 2), f32(-way / 2))
    g = np.zeros((0, 0), f32)
    if metric is not None:
        g = np.pad(np.broadcast_to(metric, start.shape).astype(f32), RIM, "edge")
        if not (np.isfinite(g).all() and g.min() >= 0):
            raise ValueError("the metric must be finite, and not negative")
    stiffest = float(g.max(initial=0))
    step = step or 1 / max(1.5 * float(abs(rate).max()) + 3 * stiffest, 1e-6)
    if front == "narrow-band":
        narrow_band(phi, rate, g, f32(step), max(3, band), stall, duration)
    elif duration < math.inf:
        raise ValueError("hermes moves one pixel at a time and keeps no common clock, so it takes no duration")
    else:
        hermes(phi, rate, g, f32(step), f32(stall), f32(stiffest))
    return phi[RIM:-RIM, RIM:-RIM]
