"""A log or a pipeline as a pandas table, and as a dataset of the `movement` package."""

import cmath
import math
import os
from array import array
from importlib import import_module
from typing import Any, Literal

import numpy as np

from isoline.pipeline import IsolineError, Pipeline, Units
from isoline.pipeline.errors import require
from isoline.pipeline.rows import COLUMNS, frame_rows
from isoline.pipeline.tabulate import Tabulator
from isoline.stages import measure_bodies, replay
from isoline.stages.sources.reading import seconds

Tracks = str | os.PathLike[str] | Pipeline
TABLES = "frames", "objects", "events", "intervals", "doubts"
KEYPOINTS = "centroid", "head", "tail"
MOST_CELLS = 50_000_000  # frames times objects, each of which takes about 70 bytes there


def _library(module: str) -> Any:
    extra = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise IsolineError(f"this needs {extra}, which is an extra: pip install {extra}") from error


def _frames(tracks: Tracks) -> Pipeline:
    return (tracks if isinstance(tracks, Pipeline) else replay(tracks)) | measure_bodies()


def to_pandas(
    tracks: Tracks,
    table: Literal["frames", "objects", "events", "intervals", "doubts"] = "frames",
    *,
    interval: float | str | None = None,
) -> Any:
    """A `DataFrame` from a contour log's path or a pipeline: the CSV's row for each object and frame, or a table."""
    require(table in TABLES, f"table is one of {', '.join(TABLES)}, not {table!r}")
    pandas = _library("pandas")
    if table == "frames":
        rows = [row for frame in _frames(tracks) for row in frame_rows(frame)]
        numbers = [name for name in COLUMNS if name in ("score", "heading", "length") or name.startswith("real_")]
        return pandas.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(numbers, float))
    tabulator = Tabulator(None if interval is None else seconds(interval, "interval"))
    _frames(tracks).run(tabulator.add)
    columns, records = getattr(tabulator, table)()
    result = pandas.DataFrame(records, columns=columns)
    for name in columns:
        if name in ("at", "first_at", "last_at", "start_at", "end_at"):
            offsets = {text[23:] for text in result[name]}  # they differ across a change of the clock
            result[name] = pandas.to_datetime(result[name], utc=len(offsets) > 1)
        elif name not in ("label", "direction") and records and result[name].isna().all():
            result[name] = result[name].astype(float)
    return result


def to_movement(tracks: Tracks) -> Any:
    """A `movement` dataset of poses, in real units if there are any. Head and tail are on the body's axis.

    Confidence is 1 where the object was seen whole, 0.5 where it was partly hidden, and 0 where it was estimated.
    """
    loader, times, rows = _library("movement.io.load_poses"), list[float](), array("d")
    for frame in _frames(tracks):
        units = frame.get(Units)
        for found in frame.objects:
            if body := found.real if units else found:
                place = found.real.position if units and found.real else found.centroid
                known = body.length and body.heading is not None
                half = cmath.rect((body.length or 0) / 2, math.radians(body.heading or 0)) if known else math.nan * 1j
                sure = {"partly hidden": 0.5, "estimated": 0.0}.get(found.state, 1.0)
                rows.extend((len(times), found.id, *place, half.real, half.imag, sure))
        times.append(frame.time)
    require(bool(rows), "there are no objects to make a dataset of")
    table = np.array(rows).reshape(-1, 7)
    at, (ids, columns) = table[:, 0].astype(int), np.unique(table[:, 1].astype(int), return_inverse=True)
    require(len(times) * len(ids) <= MOST_CELLS, f"{len(ids)} objects in {len(times)} frames are too many for movement")
    position, confidence = np.full((len(times), 2, 3, len(ids)), np.nan), np.full((len(times), 3, len(ids)), np.nan)
    centres, halves = table[:, 2:4], table[:, 4:6]
    position[at, :, :, columns] = np.stack([centres, centres + halves, centres - halves], 2)
    confidence[at, :, columns] = table[:, 6:]
    confidence[np.isnan(position[:, 0])] = np.nan
    names = [f"id_{key}" for key in ids]
    dataset = loader.from_numpy(position, confidence, names, list(KEYPOINTS), float(frame.stream.rate), "isoline")
    # Its own times assume that no frame was dropped or late.
    return dataset.assign_coords(time=times).assign_attrs(space_unit=units.unit if units else "px")
