"""A tracked object as users see it, and its form in the contour log."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.pipeline.boxes import BoxXYWH

Points = NDArray[np.float32]
State = Literal["moving", "resting", "partly hidden", "hidden"]


class Contour(NamedTuple):
    """One piece of an object. Each ring is n x 2 of (x, y), and does not repeat its first point."""

    outer: Points
    holes: tuple[Points, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class TrackedObject:
    """One object in one frame, in displayed source pixels. The top-left pixel's centre is (0, 0).

    `box` is (x, y, width, height) round what is visible; `extent` also takes in parts that are hidden.
    `velocity` is in pixels a second. `label` and `score` are a detector's, and `data` is for the user's own values.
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

    def replace(self, **changes: Any) -> "TrackedObject":
        """A copy with changes, such as `label` or `data`."""
        return replace(self, **changes)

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
        extras = {"label": self.label, "score": self.score, "data": dict(self.data) or None}
        return {
            "id": self.id,
            "box": tuple(self.box),
            "centroid": self.centroid,
            "area": self.area,
            "velocity": self.velocity,
            "state": self.state,
            "extent": tuple(self.extent),
            "contours": [{"outer": outer, "holes": holes} for outer, holes in self.contours],
        } | {key: value for key, value in extras.items() if value is not None}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "TrackedObject":
        def ring(points: list[list[float]]) -> Points:
            return np.array(points, np.float32).reshape(-1, 2)

        def numbers(key: str, count: int) -> Any:
            if len(values := tuple(map(float, record[key]))) != count:
                raise ValueError(repr(key))
            return values

        return cls(
            id=int(record["id"]),
            box=BoxXYWH(*numbers("box", 4)),
            centroid=numbers("centroid", 2),
            area=abs(float(record["area"])),
            velocity=numbers("velocity", 2),
            contours=tuple(Contour(ring(c["outer"]), tuple(map(ring, c["holes"]))) for c in record["contours"]),
            extent=BoxXYWH(*numbers("extent" if "extent" in record else "box", 4)),
            state=record.get("state", "moving"),
            label=None if record.get("label") is None else str(record["label"]),
            score=None if record.get("score") is None else float(record["score"]),
            data=dict(record.get("data", {})),
        )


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
