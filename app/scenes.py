"""Synthetic footage with known truth, for the demo, the tests and the benchmarks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import overload

import cv2
import numpy as np
from numpy.typing import NDArray

from isoline.pipeline.picture import Pixels

Shades = NDArray[np.float32]
Colour = tuple[float, float, float]  # blue, green, red


def texture(size: tuple[int, int], colour: Colour, contrast: float, grain: float, seed: int) -> Shades:
    """Blotches round a colour, about `grain` pixels across, with finer ones on top."""
    rng, out = np.random.default_rng(seed), np.zeros((size[1], size[0], 3), np.float32)
    for scale, weight in ((grain, 1.0), (grain / 3, 0.5)):
        cells = int(size[1] / scale) + 2, int(size[0] / scale) + 2
        noise = rng.normal(0, 1, (*cells, 1)) + rng.normal(0, 0.25, (*cells, 3))
        out += weight * contrast * cv2.resize(noise.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    return np.asarray(out + np.array(colour, np.float32), np.float32)


@dataclass(frozen=True)
class Actor:
    """A textured blob. Lengths are shares of the picture's height, so a scene is the same at any size."""

    path: Sequence[tuple[float, float, float]]  # seconds, x and y; straight between them, at rest beyond
    radius: float = 0.09
    colour: Colour = (60, 70, 210)
    contrast: float = 18.0
    wobble: float = 0.12  # how far its outline deforms
    tall: float = 1.0

    def place(self, time: float) -> tuple[float, float]:
        times, xs, ys = zip(*self.path, strict=True)
        return float(np.interp(time, times, xs)), float(np.interp(time, times, ys))


@dataclass(frozen=True)
class Scene(Sequence[Pixels]):
    """Actors before a backdrop, later ones in front. A sequence of BGR images, which `read` accepts."""

    actors: Sequence[Actor]
    seconds: float = 4.0
    size: tuple[int, int] = (320, 240)
    rate: float = 25.0
    noise: float = 2.0
    seed: int = 0
    behind: Callable[[Shades, float], Shades] | None = None  # changes the backdrop, given the time
    effect: Callable[[Shades, float], Shades] | None = None  # changes the whole picture

    @cached_property
    def backdrop(self) -> Shades:
        return texture(self.size, (128, 138, 130), 14, self.size[1] / 14, self.seed)

    @cached_property
    def _skins(self) -> list[Shades]:
        sides = [int(2 * a.radius * max(1, a.tall) * (1 + a.wobble) * self.size[1]) + 6 for a in self.actors]
        return [
            texture((side, side), actor.colour, actor.contrast, max(3, self.size[1] / 30), self.seed + number)
            for number, (actor, side) in enumerate(zip(self.actors, sides, strict=True), 1)
        ]

    @cached_property
    def _grain(self) -> Shades:
        shape = self.size[1] + 64, self.size[0] + 64, 1
        return np.random.default_rng(self.seed).normal(0, self.noise, shape).astype(np.float32)

    def _sprites(self, time: float) -> Iterator[tuple[int, tuple[slice, slice], Shades, Shades]]:
        """Each actor in view: its number from 1, its window, how much of each pixel it covers, and its colours."""
        for number, (actor, skin) in enumerate(zip(self.actors, self._skins, strict=True), 1):
            centre, half = np.multiply(actor.place(time), self.size[1]) - 0.5, len(skin) / 2
            (left, top), (right, bottom) = (np.clip(centre + way * half, 0, self.size).astype(int) for way in (-1, 1))
            if left < right and top < bottom:
                y, x = (np.mgrid[top:bottom, left:right] - centre[::-1, None, None]).astype(np.float32)
                angle = np.arctan2(y / actor.tall, x)
                waves = 0.6 * np.sin(3 * angle + 2.5 * time + number) + 0.4 * np.sin(2 * angle - 3.5 * time)
                reach = actor.radius * self.size[1] * (1 + actor.wobble * waves)
                cover = np.clip(reach - np.hypot(x, y / actor.tall) + 0.5, 0, 1)
                colours = cv2.remap(skin, x + half, y + half, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
                yield number, (slice(top, bottom), slice(left, right)), cover, np.asarray(colours, np.float32)

    def truth(self, index: int) -> NDArray[np.uint16]:
        """Each pixel's actor, from 1, or 0. Effects do not move it."""
        labels = np.zeros(self.size[::-1], np.uint16)
        for number, window, cover, _ in self._sprites(index / self.rate):
            labels[window][cover >= 0.5] = number
        return labels

    def __len__(self) -> int:
        return round(self.seconds * self.rate)

    @overload
    def __getitem__(self, index: int) -> Pixels: ...
    @overload
    def __getitem__(self, index: slice) -> list[Pixels]: ...
    def __getitem__(self, index: int | slice) -> Pixels | list[Pixels]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        index = range(len(self))[index]
        time, picture = index / self.rate, self.backdrop.copy()
        picture = self.behind(picture, time) if self.behind else picture
        for _, window, cover, colours in self._sprites(time):
            picture[window] += cover[..., None] * (colours - picture[window])
        picture = self.effect(picture, time) if self.effect else picture
        x, y = np.random.default_rng([self.seed, index]).integers(64, size=2)
        picture = picture + self._grain[y : y + self.size[1], x : x + self.size[0]]
        return np.asarray(picture.clip(0, 255) + 0.5, np.float32).astype(np.uint8)


def demo_scene() -> Scene:
    """Four objects that enter, cross, rest and leave."""
    actors = [
        Actor([(0, 0.2, 0.36), (8, 1.65, 0.5)], 0.11, (55, 65, 215), wobble=0.2),
        Actor([(0, 1.6, 0.3), (8, 0.15, 0.62)], 0.09, (215, 120, 40), wobble=0.15, tall=1.4),
        Actor([(0.5, -0.15, 0.85), (3, 0.6, 0.8), (5, 0.6, 0.8), (8, 1.3, 0.86)], 0.08, (40, 205, 235), wobble=0.25),
        Actor([(2, 1.45, -0.12), (4, 1.4, 0.2), (7.5, 1.5, 1.15)], 0.06, (70, 45, 55), wobble=0.2),
    ]
    return Scene(actors, seconds=8, size=(640, 360))
