"""Real units: a scale for a view from above, or a plane in perspective."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from isoline.pipeline.errors import InputError, require
from isoline.pipeline.objects import TrackedObject
from isoline.pipeline.shapes import checked_points, line, parse_points

Pairs = tuple[tuple[float, float], ...]
Places = NDArray[np.complex128]  # x + iy

METRES = {"um": 1e-6, "mm": 1e-3, "cm": 0.01, "m": 1.0, "km": 1e3, "in": 0.0254, "ft": 0.3048, "yd": 0.9144}
SPEEDS = {"km/h": 1 / 3.6, "mph": 0.44704} | {f"{unit}/s": metres for unit, metres in METRES.items()}  # in m/s
_SPELT = {
    **{"micron": "um", "micrometre": "um", "\u00b5m": "um", "\u03bcm": "um", "millimetre": "mm", "centimetre": "cm"},
    **{"metre": "m", "kilometre": "km", "inch": "in", "inche": "in", "foot": "ft", "feet": "ft", "yard": "yd"},
    **{"kmh": "km/h", "kph": "km/h", "mi/h": "mph"},
}

SHORTEST = 5.0  # pixels of a scale: on a shorter one, a click that is one pixel off changes every result by a fifth
THINNEST = 0.01  # of its longest side: the height under which a triangle of points counts as a line
MOST_POINTS = 24
MISFIT = 0.03  # of their spread in the picture, by which points may miss the plane that fits them best
OVERHEAD = 0.9  # the sine of the elevation above which a camera sees things' tops rather than their sides
HORIZON = 0.02  # of the furthest given point's height below it: nearer than that, a pixel is too long a way to measure


@dataclass(frozen=True)
class Units:
    """On a frame: how its pixels map to a real plane. `points` in the picture are at `places`, in `unit`."""

    kind: Literal["scale", "ground"]
    points: Pairs
    places: Pairs
    unit: str
    speed_unit: str | None = None  # that labels show, and that tables add

    @property
    def text(self) -> str:
        """As the option takes it."""
        points = [f"{x:.10g},{y:.10g}" for x, y in self.points]
        if self.kind == "scale":
            return f"{' '.join(points)}={self.places[1][0]:.10g}{self.unit}"
        pairs = (f"{point}={x:.12g},{y:.12g}" for point, (x, y) in zip(points, self.places, strict=True))
        return f"{' '.join(pairs)} {self.unit}"

    @cached_property
    def _matrix(self) -> list[list[float]]:
        """The homography, with its last row giving 1 at the furthest point."""
        if self.kind == "scale":
            step = self.places[1][0] / math.dist(*self.points)
            return [[step, 0, step / 2], [0, step, step / 2], [0, 0, 1]]  # from the picture's top-left corner
        matrix = _homography(np.array(self.points), np.array(self.places))
        return list((matrix / min(np.array(self.points) @ matrix[2, :2] + matrix[2, 2], key=abs)).tolist())

    def nearness(self, point: Any) -> Any:
        """How far x + iy is below the horizon, as a share of how far the furthest given point is."""
        across, down, rest = self._matrix[2]
        return across * point.real + down * point.imag + rest

    def to_real(self, point: Any) -> Any:
        """Map x + iy, or an array of them, from source pixels to the plane."""
        (a, b, c), (d, e, f), (g, h, i) = self._matrix
        x, y = point.real, point.imag
        return (a * x + b * y + c + 1j * (d * x + e * y + f)) / (g * x + h * y + i)

    def steps(self, point: Any) -> tuple[Any, Any]:
        """The way on the plane that one pixel across and one pixel down are, at x + iy."""
        (a, b, _), (d, e, _), (g, h, _) = self._matrix
        place, nearness = self.to_real(point), self.nearness(point)
        return (complex(a, d) - g * place) / nearness, (complex(b, e) - h * place) / nearness

    def stretch(self, point: Any) -> tuple[Any, Any]:
        """The least and the most that a pixel's step is on the plane, over all directions."""
        across, down = self.steps(point)
        turning, mirrored = abs(across - 1j * down) / 2, abs(across + 1j * down) / 2
        return abs(turning - mirrored), turning + mirrored

    @cached_property
    def overhead(self) -> bool:
        """Whether things are seen from above, so that their outlines lie on the plane. Otherwise they stand on it."""
        least, most = self.stretch(complex(*np.mean(self.points, 0)))
        return bool(least / most > OVERHEAD)

    @cached_property
    def digits(self) -> int:
        """The decimals that keep a hundredth of a pixel."""
        finest = min(self.stretch(complex(*point))[0] for point in self.points)
        return max(0, math.ceil(2 - math.log10(finest)))

    def in_speed_unit(self, speed: float) -> float:
        return speed * METRES[self.unit] / SPEEDS[self.speed_unit or f"{self.unit}/s"]

    def caption(self, found: TrackedObject) -> str:
        """An object's speed for its label, if a unit was chosen for that."""
        if not (self.speed_unit and found.real):
            return ""
        speed = self.in_speed_unit(found.real.speed)
        return f"{speed:.{int(speed < 9.95)}f} {self.speed_unit}"

    def to_record(self) -> dict[str, Any]:
        return {"unit": self.unit, self.kind: self.text} | ({"speed_unit": self.speed_unit} if self.speed_unit else {})


def _homography(points: NDArray[np.float64], places: NDArray[np.float64]) -> NDArray[np.float64]:
    # OpenCV fits in single precision, which a map's coordinates would overflow, and fixes the last entry at 1.
    start, end = points.mean(0), places.mean(0)
    # It minimises the error in its second argument, and clicks err in the picture.
    inverse = cv2.findHomography(places - end, points - start)[0]
    require(inverse is not None and np.linalg.matrix_rank(inverse) == 3, "ground's points fit no plane")
    before, after = np.eye(3), np.eye(3)
    before[:2, 2], after[:2, 2] = -start, end
    return np.asarray(after @ np.linalg.inv(inverse) @ before)


def _named(word: str, known: Sequence[str], what: str) -> str:
    name = "".join(word.lower().split())
    name = name if name in known else _SPELT.get(name.replace("meter", "metre").removesuffix("s"), name)
    require(name in known, f"{what} is one of {', '.join(known)}, not {word!r}")
    return name


def speed_unit(word: str) -> str:
    return _named(word, list(SPEEDS), "speed-unit")


def _without_unit(text: str, option: str, example: str) -> tuple[str, str]:
    word = re.split(r"[\s\d.,;=()\[\]]", text := text.strip())[-1]
    require("=" in text, f'{option} is written like "{example}", not {text!r}')
    require(bool(word), f'{option} needs its unit at the end, as in "{example}"')
    return text.removesuffix(word), _named(word, list(METRES), f"{option}'s unit")


def parse_scale(text: str) -> Units:
    """From "x,y x,y=50cm": two points, and the length between them."""
    rest, unit = _without_unit(text, "scale", "10,20 410,20=50cm")
    ends, _, typed = rest.partition("=")
    line(points := parse_points(ends, "scale"), "scale")
    try:
        length = float(typed)
    except ValueError:
        raise InputError(f"scale's length is one number, with a point for decimals, not {typed.strip()!r}") from None
    require(1e-9 < length < 1e9, f"scale's length must be above 0, not {typed.strip()}")
    require(math.dist(*points) >= SHORTEST, f"scale's points are under {SHORTEST:g} pixels apart: take a longer length")
    return Units("scale", tuple(points), ((0.0, 0.0), (length, 0.0)), unit)


def parse_ground(text: str) -> Units:
    """From "x,y=X,Y x,y=X,Y x,y=X,Y x,y=X,Y m": four or more points of a plane, each with its real place."""
    example = "0,400=0,0 600,400=7,0 380,100=7,30 220,100=0,30 m"
    rest, unit = _without_unit(text, "ground", example)
    spaced = re.sub(r"\s*([,=])\s*", r"\1", re.sub(r"[()\[\];]", " ", rest))
    words = re.sub(r"(=[^,=\s]+,[^,=\s]+),(?=[^,=\s]+,[^,=\s]+=)", r"\1 ", spaced).split()  # commas between points
    require(len(words) <= MOST_POINTS, f"ground takes at most {MOST_POINTS} points")
    pairs = []
    for word in words:
        try:
            (x, y), (across, along) = (map(float, side.split(",")) for side in word.strip(",").split("="))
        except ValueError:
            raise InputError(f'each point of ground is x,y=X,Y, as in "{example}", not {word!r}') from None
        pairs.append(((x, y), (across, along)))
    require(len(pairs) >= 4, f"ground needs four or more points, not {len(pairs)}; from above, scale needs only two")
    points, places = zip(*pairs, strict=True)
    checked_points(points, "ground", 4)
    require(bool((np.abs(places) < 1e9).all()), "ground's real places must be ordinary numbers")
    units = Units("ground", points, places, unit)
    _check_spread(np.array(points) @ (1, 1j), "in the picture", 2.0)
    _check_spread(np.array(places) @ (1, 1j), "on the ground", 0.0)
    _check_fit(units)
    return units


def _check_spread(points: Places, where: str, least: float) -> None:
    """A plane is fixed by four points of which no three are in line."""
    for (first, a), (second, b) in combinations(enumerate(points, 1), 2):
        require(abs(a - b) > least, f"ground's points {first} and {second} are at one place {where}")

    def in_line(*corners: int) -> bool:
        a, b, c = points[list(corners)]
        longest = max(abs(a - b), abs(b - c), abs(c - a))
        return bool(abs(((b - a) * (c - a).conjugate()).imag) / longest <= max(THINNEST * longest, least))

    lines = {three for three in combinations(range(len(points)), 3) if in_line(*three)}
    if not any(lines.isdisjoint(combinations(four, 3)) for four in combinations(range(len(points)), 4)):
        a, b, c = (number + 1 for number in min(lines))
        raise InputError(
            f"ground's points {a}, {b} and {c} lie on one line {where}: it needs four with no three in line"
        )


def _misfit(points: NDArray[np.float64], places: NDArray[np.float64]) -> float:
    back = np.c_[places, np.ones(len(places))] @ np.linalg.inv(_homography(points, places)).T
    return float(np.hypot(*(back[:, :2] / back[:, 2:] - points).T).max())


def _check_fit(units: Units) -> None:
    points, places = np.array(units.points), np.array(units.places)
    allowed = MISFIT * math.hypot(*np.ptp(points, axis=0))
    if (misfit := _misfit(points, places)) > allowed:
        culprits = []
        for number in range(len(points)) if len(points) > 5 else ():  # any four points fit
            try:
                if _misfit(np.delete(points, number, 0), np.delete(places, number, 0)) < allowed / 3:
                    culprits.append(number + 1)
            except (InputError, np.linalg.LinAlgError):
                continue
        advice = f"check point {culprits[0]}" if len(culprits) == 1 else "check each one's two places"
        raise InputError(f"ground's points miss any one plane by {misfit:.0f} pixels: {advice}")
    if (units.nearness(points @ (1, 1j)) <= 0).any():
        raise InputError("ground's points go round in another order than their real places: two may be swapped")


def units_from(scale: str | None = None, ground: str | None = None, speed: str | None = None) -> Units:
    """From the options' text."""
    require(scale is None or ground is None, "give scale or ground, not both")
    require(scale is not None or ground is not None, "real units need a scale or ground points")
    units = parse_ground(ground) if ground is not None else parse_scale(scale or "")
    return Units(units.kind, units.points, units.places, units.unit, speed and speed_unit(speed))


def cut_sides(start: Any, extent: Any, room: int, size: tuple[int, int]) -> tuple[Any, Any]:
    """Along one axis of a picture, whether a box reaches its near edge, and its far one. Also takes arrays."""
    margin = 0.5 + max(size) / 400  # outlines stop about a working pixel short of the edge
    return start < margin, start + extent > room - 1 - margin


def is_cut(box: Any, size: tuple[int, int], feet_only: bool) -> Any:
    """Whether the picture's edge hides some of a box, or of each of an array's columns. Feet are not at the top."""
    (left, right), (top, bottom) = cut_sides(box[0], box[2], size[0], size), cut_sides(box[1], box[3], size[1], size)
    return left | right | bottom if feet_only else left | right | bottom | top
