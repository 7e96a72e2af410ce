"""A tracked object as users see it, and its form in the contour log."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
import orjson
from numpy.typing import NDArray

from isoline.pipeline.boxes import BoxXYWH
from isoline.pipeline.errors import InputError

Points = NDArray[np.float32]
State = Literal["moving", "resting", "partly hidden", "hidden", "estimated"]
APART = 0.15  # of the square root of an object's area: the gap from which a piece is no limb of it


class Contour(NamedTuple):
    """One piece of an object. Each ring is n x 2 of (x, y), and does not repeat its first point."""

    outer: Points
    holes: tuple[Points, ...] = ()


class Real(NamedTuple):
    """An object in real units. What stands on a ground in perspective has no length or area there."""

    position: tuple[float, float]
    velocity: tuple[float, float]
    heading: float | None = None
    length: float | None = None
    area: float | None = None

    @property
    def speed(self) -> float:
        return math.hypot(*self.velocity)

    def to_record(self) -> dict[str, Any]:
        return {key: value for key, value in zip(self._fields, self, strict=True) if value is not None}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Real":
        (x, y), (vx, vy), get = record["position"], record["velocity"], record.get
        heading, length, area = get("heading"), get("length"), get("area")
        return cls(
            (x + 0.0, y + 0.0),
            (vx + 0.0, vy + 0.0),
            heading and heading + 0.0,
            length and length + 0.0,
            area and area + 0.0,
        )


@dataclass(frozen=True, eq=False)
class TrackedObject:
    """One object in one frame, in displayed source pixels. The top-left pixel's centre is (0, 0).

    `box` is (x, y, width, height) round what is visible; `extent` also takes in parts that are hidden.
    `velocity` is in pixels a second. `label` and `score` are a detector's, and `data` is for the user's own values.
    `heading` is in degrees from the x axis towards the y axis, and `length` is the body's.
    """

    id: int
    box: BoxXYWH
    centroid: tuple[float, float]
    area: float
    velocity: tuple[float, float]
    contours: tuple[Contour, ...] = field(repr=False)
    extent: BoxXYWH
    state: State = "moving"
    label: str | None = None
    score: float | None = None
    data: Mapping[str, Any] = field(default_factory=dict)
    heading: float | None = None
    length: float | None = None
    real: Real | None = None

    def replace(self, **changes: Any) -> "TrackedObject":
        """A copy with changes, such as `label` or `data`."""
        if not changes.keys() <= _FIELDS:
            raise TypeError(f"an object has no {min(changes.keys() - _FIELDS)!r}")
        return _made(type(self), self.__dict__ | changes)

    def joined(self, other: "TrackedObject") -> "TrackedObject":
        """With another piece. The larger gives its id, state and label, and it has to be measured again."""
        area = self.area + other.area
        share = other.area / area if area else 0.5

        def mean(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
            return round(a[0] + share * (b[0] - a[0]), 2), round(a[1] + share * (b[1] - a[1]), 2)

        return (other if share > 0.5 else self).replace(
            box=self.box.union(other.box).rounded(),
            extent=self.extent.union(other.extent).rounded(),
            centroid=mean(self.centroid, other.centroid),
            velocity=mean(self.velocity, other.velocity),
            area=round(area, 2),
            contours=self.contours + other.contours,
            heading=None,
            length=None,
            real=None,
        )

    @property
    def foot(self) -> tuple[float, float]:
        """Where it stands: the bottom of its outline, below its centroid. A scrap that lies apart has no say."""
        if self._is_one_piece():
            return self.centroid[0], self.box[1] + self.box[3]
        rings = sorted((outer for outer, _ in self.contours), key=cv2.contourArea, reverse=True)
        boxes = [BoxXYWH.between(*ring.min(0).tolist(), *ring.max(0).tolist()) for ring in rings]
        near = [box for box in boxes if box.gap_to(boxes[0]) < APART * math.sqrt(self.area)]
        x = self.centroid[0] if len(near) == len(boxes) else boxes[0].centre.real
        return x, max((box.y + box.height for box in near), default=self.centroid[1])

    def _is_one_piece(self) -> bool:
        return len(self.contours) < 2

    @property
    def rings(self) -> list[Points]:
        """Every outer ring and hole."""
        return [ring for outer, holes in self.contours for ring in (outer, *holes)]

    def mask(self, size: tuple[int, int]) -> NDArray[np.bool_]:
        """The pixels whose centres are inside, on a picture of (width, height)."""
        out = np.zeros(size[::-1], bool)
        fill(out, self.rings, True)
        return out

    def to_record(self) -> dict[str, Any]:
        return self._record([{"outer": outer, "holes": holes} for outer, holes in self.contours])

    def to_log(self) -> dict[str, Any]:
        """Like `to_record`, but only orjson can write it."""
        return self.to_record()

    def _record(self, contours: Any) -> dict[str, Any]:
        record = {
            "id": self.id,
            "box": tuple(self.box),
            "centroid": self.centroid,
            "area": self.area,
            "velocity": self.velocity,
            "state": self.state,
            "extent": tuple(self.extent),
            "contours": contours,
        }
        extras = self.heading, self.length, self.real and self.real.to_record(), self.label, self.score
        for key, value in zip(("heading", "length", "real", "label", "score"), extras, strict=True):
            if value is not None:
                record[key] = value
        return record | {"data": dict(self.data)} if self.data else record

    @staticmethod
    def from_record(record: dict[str, Any], contours: str | None = None) -> "TrackedObject":
        """`contours` is their JSON, if that was left out of the record to be read only if it is used."""
        (x, y), (vx, vy), get = record["centroid"], record["velocity"], record.get
        label, score, heading, length, real = get("label"), get("score"), get("heading"), get("length"), get("real")
        values = {
            "id": int(record["id"]),
            "box": (box := _box(record["box"])),
            "centroid": (x + 0.0, y + 0.0),
            "area": abs(record["area"] + 0.0),
            "velocity": (vx + 0.0, vy + 0.0),
            "extent": _box(record["extent"]) if "extent" in record else box,
            "state": get("state", "moving"),
            "label": None if label is None else str(label),
            "score": None if score is None else float(score),
            "data": dict(get("data", ())),
            "heading": heading and heading + 0.0,
            "length": length and length + 0.0,
            "real": real and Real.from_record(real),
        }
        if contours is None:
            return _made(TrackedObject, values | {"contours": _contours(record["contours"])})
        values["_json"] = contours
        return _made(_Logged, values)


_FIELDS = {one.name for one in fields(TrackedObject)}


def _made(kind: type[TrackedObject], values: dict[str, Any]) -> TrackedObject:
    # A frozen class's own __init__ takes ten times as long, and an hour's log has a million objects.
    found = object.__new__(kind)
    object.__setattr__(found, "__dict__", values)
    return found


def _box(sides: list[float]) -> BoxXYWH:
    x, y, width, height = sides
    return tuple.__new__(BoxXYWH, (x + 0.0, y + 0.0, width + 0.0, height + 0.0))


def _contours(records: list[dict[str, Any]]) -> tuple[Contour, ...]:
    def ring(points: list[list[float]]) -> Points:
        return np.array(points, np.float32).reshape(-1, 2)

    return tuple(Contour(ring(piece["outer"]), tuple(map(ring, piece["holes"]))) for piece in records)


class _Logged(TrackedObject):
    """One from a log. Its contours are most of the log, and counts and tables never look at them."""

    _json: str

    @cached_property
    def contours(self) -> tuple[Contour, ...]:
        try:
            return _contours(orjson.loads(self._json))
        except (KeyError, TypeError, ValueError):
            raise InputError(f"the log garbles the contours of object {self.id}, at {self.centroid}") from None

    def _is_one_piece(self) -> bool:
        return len(self.contours) < 2 if "contours" in self.__dict__ else "},{" not in self._json

    def to_log(self) -> dict[str, Any]:
        return self.to_record() if "contours" in self.__dict__ else self._record(orjson.Fragment(self._json))


class Hidden(NamedTuple):
    """On a frame: the objects that are wholly out of sight. They have estimated places, and no contours."""

    objects: tuple[TrackedObject, ...] = ()


def fill(image: NDArray[Any], rings: Iterable[Points], value: Any) -> None:
    """Set the pixels whose centres are inside the rings, by the even-odd rule.

    OpenCV's fillPoly also paints every pixel that the boundary touches, which fattens small objects.
    """
    rings = list(rings)
    if not rings:
        return
    start = np.concatenate(rings).astype(np.float64)
    end = np.concatenate([part for ring in rings for part in (ring[1:], ring[:1])]).astype(np.float64)
    size = image.shape[1::-1]
    left, top = np.ceil(start.min(0)).clip(0, size).astype(int)
    right, bottom = np.ceil(start.max(0)).clip(0, size).astype(int)
    if left == right or top == bottom:
        return
    first, last = np.ceil(np.sort([start[:, 1], end[:, 1]], 0)).clip(top, bottom).astype(int)
    counts = last - first
    edge = np.repeat(np.arange(len(start)), counts)
    y = np.arange(len(edge)) + (first - counts.cumsum() + counts)[edge]
    (x0, y0), (x1, y1) = start[edge].T, end[edge].T
    x = np.ceil(x0 + (y - y0) * (x1 - x0) / (y1 - y0)).clip(left, right).astype(int)
    # Every row has an even number of crossings, so in reading order they bound alternate runs.
    width = right - left
    runs = np.diff(np.sort((y - top) * width + x - left), prepend=0, append=(bottom - top) * width)
    inside = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, width)
    image[top:bottom, left:right][inside] = value
