"""How far and how fast one object went, without the jitter of its outline. A size is the square root of its area."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from isoline.pipeline.units import HORIZON, Places, Units, cut_sides, is_cut

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]

STRIDE = 0.15  # sizes that it must have gone for the way to count,
STRIDE_JITTERS = 10.0  # and times its jitter, which then adds under 1%
JITTER = 0.008, 0.05  # sizes: the least that a centroid wavers by, and the most that is not put down to real turns
PIXEL_JITTER = 0.1, 0.5  # the same two limits in pixels, for small things
GAIT = 4  # frames over which a foot's jitter is judged, since feet lift and fall slowly
SPEED_ERROR = 0.015  # of a speed: it is averaged over as few frames as bring the jitter's share down to this
REACHES = 1, 2, 3, 4, 6, 9, 14, 20, 30, 45, 70, 100  # frames on each side that are tried for that
LEAP = 0.25  # log ratio of areas from frame to frame, past which it has gained or lost a piece rather than moved
JUMP = 3.0  # times the steps on both sides of it, past which a step is an id changing hands
REST_SECONDS, REST_REACH = 0.5, 0.05  # it rests while it stays for so long within so many sizes,
REST_JITTERS = 5.0  # or times its jitter
DIP, DIP_FRAMES = 0.85, 50  # it is partly hidden only while it has under that share of its area before and after
BRUSH = 0.9  # of its area, which it keeps while it only touches the picture's edge
GAP = 4.0  # usual steps without a sighting, over which no speed is taken


class Sightings(NamedTuple):
    """Columns with a value for each frame in which an object was seen, in source pixels."""

    time: Numbers
    x: Numbers  # of its centroid, or of its foot if it stands on a plane in perspective
    y: Numbers
    left: Numbers
    top: Numbers
    width: Numbers
    height: Numbers
    area: Numbers
    length: Numbers  # NaN if it is not known
    hidden: Numbers  # 1 where it was said to be partly hidden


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
    points = seen.x + 1j * seen.y
    in_view = ~is_cut((seen.left, seen.top, seen.width, seen.height), size, standing)
    if in_view.any() and not standing:  # one that only brushes the edge is still whole
        in_view |= seen.area > BRUSH * np.interp(seen.time, seen.time[in_view], seen.area[in_view])
    mapped = units.nearness(points) > HORIZON if units else np.ones(len(points), bool)
    if not mapped.any():
        return Travel(math.nan, math.nan, math.nan, np.full(len(points), complex(math.nan)), math.nan, math.nan)
    # In perspective, areas go with the square of the height below the horizon.
    areas = seen.area / np.maximum(units.nearness(points), HORIZON) ** 2 if units else seen.area
    headless = cut_sides(seen.top, seen.height, size[1], size)[0] & standing  # which explains a dip, and hides no foot
    whole = ~((seen.hidden > 0) & _dips(areas) & ~headless)
    clear = next(flags for flags in (mapped & in_view & whole, mapped & in_view, mapped) if flags.any())

    def held(values: Numbers) -> Numbers:
        return np.asarray(np.interp(seen.time, seen.time[clear], values[clear]))

    if not standing:
        points = _along_edges(points, seen, size, in_view)
    least, most = units.stretch(held(points.real) + 1j * held(points.imag)) if units else np.ones((2, len(points)))
    places = units.to_real(np.where(mapped, points, points[clear][0])) if units else points
    sizes, lag = held(np.sqrt(seen.area)), min(GAIT, int(clear.sum()) // 6) if standing else 1
    low, high = (np.maximum(share * sizes, pixels) for share, pixels in zip(JITTER, PIXEL_JITTER, strict=True))
    sizes, jitters = sizes * least, np.clip(_jitter(places[clear], most[clear], max(lag, 1)), low, high) * most
    velocities, speeds = _velocities(seen, places, jitters, clear)
    if standing:
        places = _carried_on(places, velocities, seen, clear)
    distance = _distance(places, np.maximum(STRIDE * sizes, STRIDE_JITTERS * jitters))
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


def _jitter(places: Places, pixel: Numbers, lag: int) -> float:
    """The deviation of each coordinate in pixels, from third differences, in which smooth motion leaves little."""
    for _ in range(3):
        places = places[lag:] - places[:-lag]
    return float(np.median(np.abs(places) / pixel[: len(places)])) / math.sqrt(40 * math.log(2)) if len(places) else 0.0


def _dips(areas: Numbers) -> Flags:
    """Where the area is low beside the largest both before and after. At an end, it must fall further to count."""
    column, window = areas[:, None], np.ones((DIP_FRAMES, 1), np.uint8)
    before, after = (cv2.dilate(column, window, anchor=(0, row))[:, 0] for row in (DIP_FRAMES - 1, 0))
    before[:DIP_FRAMES] = np.maximum(before, DIP * after)[:DIP_FRAMES]
    after[-DIP_FRAMES:] = np.maximum(after, DIP * before)[-DIP_FRAMES:]
    return np.asarray(areas < DIP * np.minimum(before, after))


def _along_edges(points: Places, seen: Sightings, size: tuple[int, int], in_view: Flags) -> Places:
    """The centroid of what the picture's edge cuts off does not move as the thing does, but its far side does."""
    if in_view.all() or not in_view.any():
        return points
    steps = []
    for start, extent, room in ((seen.left, seen.width, size[0]), (seen.top, seen.height, size[1])):
        near, far = (np.logical_or(cut[1:], cut[:-1]) for cut in cut_sides(start, extent, room, size))
        steps.append(np.diff(start) + np.diff(extent) * (1 + near.astype(int) - far) / 2)
    way = np.r_[0, np.cumsum(steps[0] + 1j * steps[1])]
    return np.asarray(way + np.interp(seen.time, seen.time[in_view], (points - way)[in_view]))


def _carried_on(places: Places, velocities: Places, seen: Sightings, clear: Flags) -> Places:
    """Where its feet are out of sight it goes straight. At either end it keeps its speed, unless it plainly slows."""
    places = np.interp(seen.time, seen.time[clear], places[clear])
    centres = seen.x + 1j * (seen.top + seen.y) / 2
    first, last = np.flatnonzero(clear)[[0, -1]]
    for end, inner, part in (
        (first, min(first + 3, last), np.s_[first::-1]),
        (last, max(last - 3, first), np.s_[last:]),
    ):
        if way := centres[end] - centres[inner]:
            pace, steps = way / (seen.time[end] - seen.time[inner]), np.diff(seen.time[part])
            # Of a thing that slides out of sight, the centre moves at half its speed or less.
            share = np.clip(4 * (np.diff(centres[part]) / steps / pace).real, -1, 1)
            places[part][1:] += velocities[end] * np.cumsum(share * steps)
    return np.asarray(places)


def _gaps(times: Numbers) -> Flags:
    steps = np.diff(times)
    return np.asarray(steps > GAP * np.median(steps)) if len(steps) else np.zeros(0, bool)


def _velocities(seen: Sightings, places: Places, jitters: Numbers, clear: Flags) -> tuple[Places, Numbers]:
    """The slope of a line through each sighting's neighbours; and the speeds that it surely had while clear."""
    times, places, jitters, count = seen.time[clear], places[clear], jitters[clear], int(clear.sum())
    leaps = np.abs(np.diff(np.log(np.maximum(seen.area[clear], 1)))) > LEAP
    if count > 3:
        paces = np.pad((steps := np.abs(np.diff(places))) / np.diff(times), 1)
        leaps |= (paces[1:-1] > JUMP * np.maximum(paces[:-2], paces[2:])) & (steps > STRIDE_JITTERS * jitters[1:])
    stretch = np.r_[0, np.cumsum(leaps | _gaps(times))]  # the number of each one's unbroken run
    velocities, sure, open_ = np.zeros(count, complex), np.zeros(count, bool), np.ones(count, bool)
    errors, centred = np.zeros(count), np.zeros(count, bool)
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
        velocities[rows], sure[rows], centred[rows] = way / span, True, starts == rows - reach
        errors[rows] = jitters[rows] * np.linalg.norm(weights) / span - SPEED_ERROR * np.abs(velocities[rows])
        open_[rows] = errors[rows] > 0
    sure |= not sure.any()
    # Neither a stretch that is too short to average the jitter away, nor one window counted often, may set the record.
    speeds = np.maximum(np.abs(velocities) - 2 * errors.clip(0), 0)
    return np.asarray(np.interp(seen.time, times[sure], velocities[sure])), speeds[centred if centred.any() else sure]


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
        stays = patience == math.inf or np.abs(places - places[0]).max() < 2 * reach[0]
        return float(times[-1] - times[0]) if stays else 0.0
    ends = np.searchsorted(times, times + patience - 1e-9)
    starts = np.flatnonzero(ends < len(times))
    ends, middles = ends[starts], (starts + ends[starts]) // 2
    still = np.maximum(np.abs(places[ends] - places[starts]), np.abs(places[middles] - places[starts])) < reach[starts]
    covers = np.bincount(starts[still], minlength=len(times)) - np.bincount(ends[still], minlength=len(times))
    return float(np.diff(times)[np.cumsum(covers)[:-1] > 0].sum())
