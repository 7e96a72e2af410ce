"""What can be drawn, between the page's form of it and the options' text."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from isoline.pipeline.errors import require
from isoline.pipeline.shapes import check_in_view, is_polygon, line, parse_points, polygon
from isoline.pipeline.units import Pairs, Units, parse_ground, parse_scale

MARKS, REGIONS, MEASURES = ("line", "zone"), ("watch", "ignore"), ("scale", "ground")
KINDS = *MARKS, *REGIONS, *MEASURES  # each is the name of its option


@dataclass(frozen=True)
class Shape:
    kind: str
    points: Pairs
    name: str = ""  # of a line or zone
    places: Pairs = ()  # of a scale or ground, as in `Units`
    unit: str = ""

    @classmethod
    def from_page(cls, record: dict[str, Any]) -> "Shape":
        def pairs(key: str) -> Pairs:
            return tuple(map(tuple, np.array(record.get(key, ()), float).reshape(-1, 2).tolist()))  # blanks are NaN

        require(record["kind"] in KINDS, f"a shape is one of {', '.join(KINDS)}")
        name = str(record.get("name", "")).strip()
        return cls(record["kind"], pairs("points"), name, pairs("places"), str(record.get("unit", "")))

    @classmethod
    def from_option(cls, kind: str, text: str, number: int) -> "Shape | None":
        """From an option's `number`th value, or None for a mask's file."""
        if kind in MEASURES:
            units = (parse_scale if kind == "scale" else parse_ground)(text)
            return cls(kind, units.points, "", units.places, units.unit)
        if kind in REGIONS:
            return cls(kind, tuple(parse_points(text, kind))) if is_polygon(text) else None
        name, _, points = text.rpartition("=")
        return cls(kind, tuple(parse_points(points, kind)), name.strip() or f"{kind} {number}")

    @property
    def key(self) -> Any:
        """What tells it from the others of its kind in a file."""
        return self.points if self.kind in REGIONS else self.name

    @property
    def corners(self) -> str:
        return " ".join(f"{x:.10g},{y:.10g}" for x, y in self.points)

    @property
    def text(self) -> str:
        """As its option takes it."""
        if self.kind in MEASURES:
            return Units("scale" if self.kind == "scale" else "ground", self.points, self.places, self.unit).text
        return f"{self.name}={self.corners}" if self.kind in MARKS else self.corners

    def check(self, size: tuple[int, int]) -> None:
        """Refuse what `track` would."""
        if self.kind in MEASURES:
            blank = "the length between its ends" if self.kind == "scale" else "the real X and Y of each point"
            require(not np.isnan(self.places).any(), f"type {blank}")
            self.from_option(self.kind, self.text, 1)
            return
        require(bool(self.name) or self.kind in REGIONS, "give it a name")
        require(not any(ord(character) < 32 for character in self.name), "its name holds a control character")
        check_in_view((line if self.kind == "line" else polygon)(self.points, "it"), "it", size)
