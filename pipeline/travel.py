"""How far and how fast one object went, without the jitter of its outline. A size is the square root of its area."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from isoline.pipeline.units import HORIZON, Places, Units, is_cut

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]

STRIDE = 0.15  # sizes that it must have gone for the way to count,
STRIDE_JITTERS = 10.0  # and times its jitter, which then adds under 1%
JITTER = 0.008, 0.05  # sizes: the least that a centroid wavers by, and the most that is not put down to real turns
FOOT_JITTER = 0.025  # sizes, as feet lift and shadows come and go
PIXEL_JITTER = 0.1, 0.5  # the same two limits in pixels, for small things
SPEED_ERROR = 0.015  # of a speed: it is averaged over as few frames as bring the jitter's share down to this
REACHES = 1, 2, 3, 4, 6, 9, 14, 20, 30, 45, 70, 100  # frames on each side that are tried for that
LEAP = 0.25  # log ratio of areas from frame to frame, past which it has gained or lost a piece rather than moved
REST_SECONDS, REST_REACH = 0.5, 0.05  # it rests while it stays for so long within so many sizes,
REST_JITTERS = 5.0  # or times its jitter
GAP = 4.0  # usual steps without a sighting, over which no speed is taken


class Sightings(NamedTuple):
    """Columns with a value for each frame in which an object was seen, in source pixels."""

    time: Numbers
    x: Numbers
    y: Numbers
    left: Numbers
    top: Numbers
    width: Numbers
    height: Numbers
    velocity_x: Numbers
    velocity_y: Numbers
    area: Numbers
    length: Numbers  # NaN if it is not known
    whole: Numbers  # 1 unless it was partly hidden or estimated


class Travel(NamedTuple):
    """In the plane's unit, or in pixels. NaN stands for what could not be measured."""

    distance: float
    top_speed: float
    resting: float  # seconds
    velocities: Places  # at each sighting
    area: float
    length: float


def measure(seen: Sightings, size: tuple[int, int], units: Units | None) -> Travel:
    """`size` is the picture's."""
    standing = units is not None and not units.overhead
    points = seen.x + 1j * (seen.top + seen.height if standing else seen.y)
    in_view = ~is_cut((seen.left, seen.top, seen.width, seen.height), size, standing)
    mapped = units.nearness(points) > HORIZON if units else np.ones(len(points), bool)
    if not mapped.any():
        return Travel(math.nan, math.nan, math.nan, np.full(len(points), complex(math.nan)), math.nan, math.nan)
    clear = next(flags for flags in (mapped & in_view & (seen.whole > 0), mapped & in_view, mapped) if flags.any())

    def held(values: Numbers) -> Numbers:
        return np.asarray(np.interp(seen.time, seen.time[clear], values[clear]))

    sizes, jitter = held(np.sqrt(seen.area)), _jitter(points[clear])
    low, high = (np.maximum(share * sizes, least) for share, least in zip(JITTER, PIXEL_JITTER, strict=True))
    jitters = np.clip(jitter, np.maximum(low, standing * FOOT_JITTER * sizes), high)
    if not standing:
        points = _reckoned(points, seen, clear)
    least, most = units.stretch(held(points.real) + 1j * held(points.imag)) if units else np.ones((2, len(points)))
    places = units.to_real(np.where(mapped, points, points[clear][0])) if units else points
    sizes, jitters = sizes * least, jitters * most
    velocities, sure = _velocities(seen, places, jitters, clear)
    if standing:
        places = _carried_on(places, velocities, seen, clear)
    distance = _distance(places, np.maximum(STRIDE * sizes, STRIDE_JITTERS * jitters))
    speeds = np.abs(velocities[sure if sure.any() else clear])
    top = float(np.median(sliding_window_view(speeds, min(5, len(speeds))), 1).max()) if distance else 0.0
    reach = np.maximum(REST_REACH * sizes, REST_JITTERS * jitters)
    # A snail is given longer to show that it moves.
    patience = max(REST_SECONDS, 4 * float(np.median(reach)) / top if top else math.inf)
    lengths = (seen.length * np.sqrt(least * most))[clear & np.isfinite(seen.length)]
    return Travel(
        distance,
        top,
        _resting(seen.time, places, reach, patience),
        velocities,
        math.nan if standing else float(np.median((seen.area * least * most)[clear])),
        math.nan if standing or not len(lengths) else float(np.median(lengths)),
    )


def _jitter(points: Places) -> float:
    """The deviation of each coordinate, from third differences, in which smooth motion leaves little."""
    return float(np.median(np.abs(np.diff(points, 3)))) / math.sqrt(40 * math.log(2)) if len(points) > 3 else 0.0


def _reckoned(points: Places, seen: Sightings, clear: Flags) -> Places:
    """The centroid of what is partly out of sight does not move as the thing does, so there go by its velocity."""
    velocity = seen.velocity_x + 1j * seen.velocity_y
    steps = np.diff(seen.time)
    way = np.r_[0, np.cumsum((velocity[1:] + velocity[:-1]) / 2 * np.where(_gaps(seen.time), 0, steps))]
    return np.asarray(way + np.interp(seen.time, seen.time[clear], (points - way)[clear]))


def _carried_on(places: Places, velocities: Places, seen: Sightings, clear: Flags) -> Places:
    """Where its feet are out of sight it goes straight. At either end it keeps its speed, unless it plainly slows."""
    places = np.interp(seen.time, seen.time[clear], places[clear])
    pace, (first, last) = np.hypot(seen.velocity_x, seen.velocity_y), np.flatnonzero(clear)[[0, -1]]
    for part in (np.s_[first::-1], np.s_[last:]):
        share = np.minimum(1, 2 * pace[part][1:] / max(pace[part][0], 1e-9))
        places[part][1:] += velocities[part][0] * np.cumsum(share * np.diff(seen.time[part]))
    return np.asarray(places)


def _gaps(times: Numbers) -> Flags:
    steps = np.diff(times)
    return np.asarray(steps > GAP * np.median(steps)) if len(steps) else np.zeros(0, bool)


def _velocities(seen: Sightings, places: Places, jitters: Numbers, clear: Flags) -> tuple[Places, Flags]:
    """The slope of a line through each sighting's neighbours; and whether those were all plain to see."""
    times, places, jitters, count = seen.time[clear], places[clear], jitters[clear], int(clear.sum())
    leaps = np.abs(np.diff(np.log(np.maximum(seen.area[clear], 1)))) > LEAP
    stretch = np.r_[0, np.cumsum(leaps | _gaps(times))]  # the number of each one's unbroken run
    velocities, sure, open_ = np.zeros(count, complex), np.zeros(count, bool), np.ones(count, bool)
    if count > 1:
        velocities = np.gradient(places, times)
    first, end = (np.asarray(stretch.searchsorted(stretch, side)) for side in ("left", "right"))
    for reach in REACHES:
        wide = 2 * reach + 1
        if not len(rows := np.flatnonzero(open_ & (end - first >= wide))):
            break
        starts = np.clip(rows - reach, first[rows], end[rows] - wide)  # near an end, the window stays inside
        weights = np.arange(-reach, reach + 1.0)
        span, way = (np.correlate(values - values[0], weights)[starts] for values in (times, places))
        velocities[rows], sure[rows] = way / span, True
        open_[rows] = SPEED_ERROR * np.abs(way) < jitters[rows] * np.linalg.norm(weights)
    trusted, everywhere = sure if sure.any() else np.ones(count, bool), np.zeros(len(clear), bool)
    everywhere[clear] = sure
    return np.asarray(np.interp(seen.time, times[trusted], velocities[trusted])), everywhere


def _distance(places: Places, strides: Numbers) -> float:
    """The length of the path in strides, so that what happens within one adds nothing."""
    total, anchor, way, furthest, ahead = 0.0, complex(places[0]), 0j, 0j, 0.0
    for place, stride in zip(places.tolist(), strides.tolist(), strict=True):
        step = place - anchor
        if (reached := (step * way).real) > ahead:
            furthest, ahead = step, reached
        if (length := abs(step)) >= stride:
            # One that has turned back went as far as the turning point first.
            total += abs(furthest) + abs(step - furthest) if reached < 0 else length
            anchor, way, furthest, ahead = place, step.conjugate() / length, 0j, 0.0
    return total and total + abs(complex(places[-1]) - anchor)


def _resting(times: Numbers, places: Places, reach: Numbers, patience: float) -> float:
    """The seconds that lie in some span of `patience` seconds in which it goes nowhere."""
    if times[-1] - times[0] <= patience:
        return (
            float(times[-1] - times[0])
            if np.abs(places - places[0]).max() < 2 * reach[0] or patience == math.inf
            else 0.0
        )
    ends = np.searchsorted(times, times + patience - 1e-9)
    starts = np.flatnonzero(ends < len(times))
    ends, middles = ends[starts], (starts + ends[starts]) // 2
    still = np.maximum(np.abs(places[ends] - places[starts]), np.abs(places[middles] - places[starts])) < reach[starts]
    covers = np.bincount(starts[still], minlength=len(times)) - np.bincount(ends[still], minlength=len(times))
    return float(np.diff(times)[np.cumsum(covers)[:-1] > 0].sum())
