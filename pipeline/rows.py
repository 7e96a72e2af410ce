"""A row for each object and frame, as the CSV and pandas have it."""

from collections.abc import Iterator
from typing import Any

from isoline.pipeline.events import Counts
from isoline.pipeline.frame import Frame
from isoline.pipeline.log import as_json
from isoline.pipeline.units import Units

COLUMNS = (
    *("frame", "time", "id", "state", "x", "y", "width", "height", "centroid_x", "centroid_y", "area"),
    *("velocity_x", "velocity_y", "zones", "events", "source", "label", "score", "data", "heading", "length"),
    *("real_x", "real_y", "real_velocity_x", "real_velocity_y", "real_speed", "real_heading", "real_length"),
    *("real_area", "unit"),
)
NAMES = slice(COLUMNS.index("zones"), COLUMNS.index("score"))  # the cells that hold users' text
_UNMEASURED = (None,) * (len(COLUMNS) - COLUMNS.index("real_x"))


def frame_rows(frame: Frame) -> Iterator[list[Any]]:
    (events, marks), units = frame.get(Counts) or Counts(), frame.get(Units)
    for found in frame.objects:
        zones = "|".join(mark.name for mark in marks if found.id in mark.inside)
        happened = "|".join(f"{e.direction or e.kind} {e.name}" for e in events if e.id == found.id)
        row: list[Any] = [
            frame.index,
            frame.time,
            found.id,
            found.state,
            *found.box,
            *found.centroid,
            found.area,
            *found.velocity,
        ]
        row += zones, happened, frame.stream.source, found.label or "", found.score
        row += as_json(dict(found.data)).decode() if found.data else "", found.heading, found.length
        if units and (real := found.real):
            row += *real.position, *real.velocity, round(real.speed, units.digits), *real[2:], units.unit
        else:
            row += _UNMEASURED
        yield row
