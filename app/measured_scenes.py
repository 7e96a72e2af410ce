"""Rendered scenes whose true distances and speeds are known: animals from above, and a road in perspective."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from isoline.scenes import Colour, Scene, Shades

FINE = 4  # samples across a pixel


def _paint(picture: Shades, ring: NDArray[np.float64], colour: Colour) -> None:
    """Fill a polygon, each pixel by the share of it that is covered."""
    left, top = np.floor(ring.min(0)).clip(0, picture.shape[1::-1]).astype(int)
    right, bottom = np.ceil(ring.max(0) + 1).clip(0, picture.shape[1::-1]).astype(int)
    if left < right and top < bottom:
        fine = np.zeros((FINE * (bottom - top), FINE * (right - left)), np.uint8)
        cv2.fillPoly(fine, [np.rint(((ring - (left, top) + 0.5) * FINE - 0.5) * 16).astype(np.int32)], 255, shift=4)
        cover = cv2.resize(fine, (right - left, bottom - top), interpolation=cv2.INTER_AREA)[..., None] / 255
        picture[top:bottom, left:right] += cover * (np.array(colour) - picture[top:bottom, left:right])


@dataclass(frozen=True)
class Arena:
    """Tapered animals that dart, cruise, turn and rest, and pass over each other. Places are x + iy in pixels."""

    count: int = 1
    seconds: float = 10.0
    size: tuple[int, int] = (320, 240)
    rate: float = 25.0
    length: float = 30.0
    variety: float = 0.1  # by which their lengths and shades differ
    rest: tuple[float, float] = (0.0, 0.0)  # seconds between which all keep still
    seed: int = 0

    @cached_property
    def lengths(self) -> NDArray[np.float64]:
        return np.asarray(self.length * (1 + self.variety * np.linspace(-1, 1, self.count) * (self.count > 1)))

    @cached_property
    def poses(self) -> NDArray[np.complex128]:
        """Frames x animals x 2: each one's centroid, and its heading as a number of length 1."""
        rng, step, frames = np.random.default_rng(self.seed), 1 / self.rate, round(self.seconds * self.rate)
        middle = complex(*self.size) / 2
        poses, times = np.zeros((frames, self.count, 2), complex), np.arange(frames) * step
        for number in range(self.count):
            knots = np.cumsum(rng.uniform(0.6, 1.8, int(2 * self.seconds) + 4)) - 1.8
            eased = np.interp(times, knots, np.arange(len(knots)))
            eased -= np.sin(2 * np.pi * eased) / (2 * np.pi)
            paces = rng.choice([0, 0, 1, 1.5, 2, 4], len(knots)) * self.length
            speeds = np.interp(eased, np.arange(len(knots)), paces)
            speeds *= np.clip(np.maximum(self.rest[0] - times, times - self.rest[1]) * 2, 0, 1) if self.rest[1] else 1
            bends = np.interp(times, knots, rng.normal(0, 0.4, len(knots))) / self.length
            spot = cmath.rect(0.55, 2 * np.pi * number / self.count + 0.2)
            place, angle = middle + complex(spot.real * middle.real, spot.imag * middle.imag), rng.uniform(0, 2 * np.pi)
            for index in range(frames):
                poses[index, number] = place, (facing := cmath.rect(1, angle))
                ahead = place + 2.2 * self.length * facing - middle
                walled = abs(ahead.real) > middle.real or abs(ahead.imag) > middle.imag
                bend = math.copysign(1.6, ((middle - place) / facing).imag) / self.length if walled else bends[index]
                way = speeds[index] * step
                place, angle = place + cmath.rect(way, angle + bend * way / 2), angle + bend * way
        return poses

    @cached_property
    def _body(self) -> NDArray[np.complex128]:
        turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)
        ring = np.cos(turn) / 2 + 0.16j * np.sin(turn) * (1 + 0.45 * np.cos(turn))
        moments = cv2.moments(np.c_[ring.real, ring.imag].astype(np.float32))
        return np.asarray(ring - moments["m10"] / moments["m00"])

    def rings(self, index: int) -> list[NDArray[np.float64]]:
        """Each animal's outline."""
        bodies = (p + h * size * self._body for (p, h), size in zip(self.poses[index], self.lengths, strict=True))
        return [np.c_[body.real, body.imag] for body in bodies]

    def _draw(self, picture: Shades, time: float) -> Shades:
        picture = picture / np.float32(3) + np.float32(150)
        for ring, size in zip(self.rings(round(time * self.rate)), self.lengths, strict=True):
            shade = 50 + 100 * (size / self.length - 1)
            _paint(picture, ring, (shade - 20, shade, shade + 20))
        return picture

    @cached_property
    def scene(self) -> Scene:
        return Scene([], self.seconds, self.size, self.rate, seed=self.seed, effect=self._draw)


@dataclass(frozen=True)
class Vehicle:
    """A box that drives along the road, in metres and seconds."""

    lane: float  # across the road
    start: float  # along it, at time 0
    speed: float
    acceleration: float = 0.0
    shape: tuple[float, float, float] = (1.8, 4.2, 1.5)  # across, along and up
    colour: Colour = (60, 70, 210)

    def along(self, time: float) -> float:
        return self.start + time * (self.speed + time * self.acceleration / 2)


@dataclass(frozen=True)
class Road:
    """A road along the y axis, from x = 0 to 7 m, through a camera on a pole."""

    vehicles: Sequence[Vehicle]
    seconds: float = 4.0
    size: tuple[int, int] = (480, 360)
    rate: float = 25.0
    camera: tuple[float, float, float] = (-2.0, -12.0, 9.0)
    aim: tuple[float, float, float] = (3.5, 8.0, 0.0)

    def pixels(self, places: Sequence[Sequence[float]] | NDArray[np.float64]) -> NDArray[np.float64]:
        """Where each (x, y, z) is in the picture; NaN behind the camera."""
        ahead = np.subtract(self.aim, self.camera)
        right = np.cross(ahead, (0, 0, 1))
        axes = np.array([way / np.linalg.norm(way) for way in (right, np.cross(ahead, right), ahead)])
        seen = (np.array(places) - self.camera) @ axes.T
        depth = np.where(seen[:, 2:] > 1, seen[:, 2:], np.nan)
        return np.asarray(1.4 * self.size[0] * seen[:, :2] / depth + np.divide(self.size, 2) - 0.5)

    @property
    def ground(self) -> str:
        """The option that calibrates it."""
        corners = [(0, 3, 0), (7, 3, 0), (7, 20, 0), (0, 20, 0)]
        pairs = zip(self.pixels(corners), corners, strict=True)
        return " ".join(f"{u:.1f},{v:.1f}={x},{y}" for (u, v), (x, y, _) in pairs) + " m"

    def _draw(self, picture: Shades, time: float) -> Shades:
        for vehicle in sorted(self.vehicles, key=lambda one: -one.along(time)):
            cube = np.array(list(np.ndindex(2, 2, 2))) - (0.5, 0.5, 0)
            corners = cube * vehicle.shape + (vehicle.lane, vehicle.along(time), 0)
            if np.isfinite(points := self.pixels(corners)).all():
                _paint(picture, cv2.convexHull(points.astype(np.float32))[:, 0].astype(float), vehicle.colour)
                blue, green, red = (0.7 * level for level in vehicle.colour)
                _paint(picture, points[[1, 3, 7, 5]], (blue, green, red))
        return picture

    @cached_property
    def scene(self) -> Scene:
        return Scene([], self.seconds, self.size, self.rate, effect=self._draw)
