"""Positions, speeds and sizes in real units."""

import cmath
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from isoline.pipeline import Chain, Frame, Frames, InputError, TrackedObject, stage
from isoline.pipeline.links import in_order
from isoline.pipeline.objects import Real
from isoline.pipeline.shapes import check_in_view
from isoline.pipeline.travel import DIP, DIP_FRAMES
from isoline.pipeline.units import HORIZON, Units, is_cut, units_from
from isoline.pipeline.units import speed_unit as known_speed_unit
from isoline.stages.measures.bodies import degrees, measured

# Where things stand on the ground, a velocity is the slope of a line through the places of their feet.
REACH_SECONDS, REACH_FRAMES = 0.5, (2, 15)  # on each side
SLOWEST = 0.1  # sizes a second, under which the way that feet move says nothing about the heading


def calibrate(*, scale: str | None = None, ground: str | None = None, speed_unit: str | None = None) -> Chain:
    """Give each object its `real` measures, and each frame its `Units`. The arguments are the command's options.

    With only `speed_unit`, the units are those that the frames have already, as from a log.
    """
    if scale is None and ground is None and speed_unit is not None:
        return _show_speeds(known_speed_unit(speed_unit))
    return _calibrate(units_from(scale, ground, speed_unit))


@stage(needs=[TrackedObject], provides=[Units])
def _show_speeds(frames: Frames, speed_unit: str) -> Iterator[Frame]:
    units = None
    for frame in frames:
        if Units not in frame:
            raise InputError("speed-unit needs a scale or ground points")
        units = units or replace(frame[Units], speed_unit=speed_unit)
        yield frame.add(units)


@stage(needs=[TrackedObject], provides=[Units], check=in_order)
def _calibrate(frames: Frames, units: Units) -> Iterator[Frame]:
    return _calibrated(frames, units)


def _calibrated(frames: Iterable[Frame], units: Units) -> Iterator[Frame]:
    held: deque[tuple[Frame, list[complex | None]]] = deque()
    flat, feet, reach, checked = _Flat(units), _Feet(units), 0, False
    for frame in frames:
        if not checked:
            points = np.array(units.points, np.float32)
            check_in_view(points, units.kind, frame.stream.size)
            checked, feet.reach = True, round(np.clip(REACH_SECONDS * float(frame.stream.rate), *REACH_FRAMES))
            reach = 0 if frame.stream.live or frame.stream.settings.get("causal") else feet.reach
        if units.overhead:
            yield frame.replace(objects=[one.replace(real=flat(one)) for one in frame.objects]).add(units)
            continue
        held.append((frame, feet.add(frame)))
        if len(held) > reach:
            yield feet.onto(*held.popleft())
    while held:
        yield feet.onto(*held.popleft())


@stage(needs=[TrackedObject], provides=[])
def remeasure(frames: Frames) -> Iterator[Frame]:
    """Measure changed objects again, in the units that the frames have."""
    if (first := next(frames, None)) is None:
        return
    units, every = first.get(Units), chain([first], frames)
    if units and not units.overhead:  # velocities there come of paths, which have changed
        yield from _calibrated(measured(every), units)
        return
    flat = units and _Flat(units)
    for frame in measured(every):
        if flat and not all(found.real for found in frame.objects):
            frame = frame.replace(objects=[one.replace(real=flat(one)) for one in frame.objects])
        yield frame


_calibrate.__name__ = _show_speeds.__name__ = "calibrate"


class _Flat:
    """Seen from above, an outline lies on the plane."""

    def __init__(self, units: Units) -> None:
        self._units, self._fine = units, 10**units.digits
        self._step = units.steps(0j)[0].real if units.kind == "scale" else None

    def __call__(self, found: TrackedObject) -> Real | None:
        (x, y), (vx, vy), heading, length = found.centroid, found.velocity, found.heading, found.length
        if step := self._step:  # the usual case, by the shortest way
            x, y, vx, vy, area = (x + 0.5) * step, (y + 0.5) * step, vx * step, vy * step, found.area * step * step
        elif self._units.nearness(point := complex(x, y)) > HORIZON:
            place, (across, down) = self._units.to_real(point), self._units.steps(point)
            velocity, facing = across * vx + down * vy, cmath.rect(1, math.radians(heading or 0))
            facing, square = across * facing.real + down * facing.imag, abs((across.conjugate() * down).imag)
            x, y, vx, vy, area = place.real, place.imag, velocity.real, velocity.imag, found.area * square
            heading, step = (None, math.sqrt(square)) if heading is None else (degrees(facing), abs(facing))
        else:
            return None
        fine = self._fine
        return Real(
            (round(x * fine) / fine, round(y * fine) / fine),
            (round(vx * fine) / fine, round(vy * fine) / fine),
            heading,
            length and round(length * step * fine) / fine,
            round(area * fine * fine) / (fine * fine),
        )


class _Trail:
    """One object's recent places, and the sums that fit a line through them."""

    def __init__(self, time: float, place: complex) -> None:
        self.heading: float | None = None
        self.seen, self.area = 0, 0.0  # its last frame, and its usual area at a standard distance
        self.rows: deque[tuple[int, float, complex]] = deque()
        self._start(time, place)

    def _start(self, time: float, place: complex) -> None:
        self._time, self._place = time, place
        self._t, self._tt, self._p, self._tp = 0.0, 0.0, 0j, 0j

    def _sum(self, time: float, place: complex, sign: int) -> None:
        t, p = time - self._time, sign * (place - self._place)
        self._t, self._tt = self._t + sign * t, self._tt + sign * t * t
        self._p, self._tp = self._p + p, self._tp + t * p

    def add(self, number: int, time: float, place: complex) -> None:
        self.rows.append((number, time, place))
        self._sum(time, place, 1)
        if not number % 1024 or len(self.rows) == 1:  # before rounding errors build up
            self._start(time, place)
            for _, then, there in self.rows:
                self._sum(then, there, 1)

    def forget(self, before: int) -> None:
        while self.rows and self.rows[0][0] < before:
            self._sum(*self.rows.popleft()[1:], -1)

    def velocity(self) -> complex | None:
        count = len(self.rows)
        spread = count * self._tt - self._t * self._t
        return (count * self._tp - self._t * self._p) / spread if count > 2 and spread > 0 else None


class _Feet:
    """Seen from the side, only the lowest point of an outline is on the plane."""

    def __init__(self, units: Units) -> None:
        self._units, self._fine = units, 10**units.digits
        self._trails: dict[int, _Trail] = {}
        self._added = self._given = self.reach = 0

    def add(self, frame: Frame) -> list[complex | None]:
        """Note the place of each object whose feet can be seen."""
        places: list[complex | None] = []
        for found in frame.objects:
            foot = complex(*found.foot)
            if is_cut(found.box, frame.stream.size, True) or (nearness := self._units.nearness(foot)) <= HORIZON:
                places.append(None)
                continue
            places.append(place := self._units.to_real(foot))
            if (trail := self._trails.get(found.id)) is None:
                trail = self._trails[found.id] = _Trail(frame.time, place)
            area, trail.seen = found.area / nearness**2, self._added
            trail.area = max(area, trail.area * (1 - 1 / DIP_FRAMES))
            if found.state != "partly hidden" or area > DIP * trail.area:  # or what looks like its foot may not be
                trail.add(self._added, frame.time, place)
        self._added += 1
        return places

    def onto(self, frame: Frame, places: list[complex | None]) -> Frame:
        """The next frame, with what is known by now."""
        objects, fine, oldest = [], self._fine, min(self._given - self.reach, self._added - 1 - 2 * self.reach)
        for found, place in zip(frame.objects, places, strict=True):
            real = None
            if place is not None:
                (trail := self._trails[found.id]).forget(oldest)
                if (velocity := trail.velocity()) is None:
                    across, down = self._units.steps(complex(*found.foot))
                    velocity = across * found.velocity[0] + down * found.velocity[1]
                if velocity and math.hypot(*found.velocity) > SLOWEST * math.sqrt(found.area):
                    trail.heading = degrees(velocity)
                position = round(place.real * fine) / fine, round(place.imag * fine) / fine
                speeds = round(velocity.real * fine) / fine, round(velocity.imag * fine) / fine
                real = Real(position, speeds, trail.heading)
            objects.append(found.replace(real=real))
        self._given += 1
        if not self._given % 256:
            self._trails = {key: one for key, one in self._trails.items() if one.seen > oldest - 256}
        return frame.replace(objects=objects).add(self._units)
