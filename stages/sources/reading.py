"""`read`: picking the source that a user's argument names."""

import math
import os
import re
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

from isoline.pipeline import Chain, InputError, Pipeline
from isoline.pipeline.compose import NEW_THREAD
from isoline.pipeline.errors import require
from isoline.pipeline.stream import DEFAULT_RATE
from isoline.stages.sources.arrays import Arrays
from isoline.stages.sources.recorded import Span, VideoFile
from isoline.stages.sources.stills import Stills


def seconds(value: float | str, name: str = "a time") -> float:
    """Seconds from a number, or from text as s, m:ss or h:mm:ss."""
    if not isinstance(value, str):
        require(value >= 0, f"{name} cannot be {value}")
        return float(value)
    if not re.fullmatch(r"([0-9]+:([0-5]?[0-9]:)?(?=[0-5]?[0-9](\.|$)))?([0-9]+\.?[0-9]*|\.[0-9]+)", value.strip()):
        raise InputError(f"{name} is seconds or h:mm:ss, not {value!r}")
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(value.split(":"))))


def read(
    source: str | os.PathLike[str] | int | Iterable[Any],
    *,
    start: float | str | None = None,
    end: float | str | None = None,
    fps: float | None = None,
) -> Pipeline:
    """Describe a source of frames. Nothing is opened until they are pulled.

    `source` is a video file, a folder or glob of images, or an iterable of BGR or grey uint8 arrays.
    `start` and `end` trim it, in seconds or as h:mm:ss. `fps` is the rate of images and arrays.
    """
    span = Span(seconds(start or 0, "start"), math.inf if end is None else seconds(end, "end"))
    require(span.start < span.end, "end must come after start")
    require(fps is None or 1e-3 <= fps <= 1e4, f"fps must be between 0.001 and 10000, not {fps}")
    rate = Fraction(fps).limit_denominator(1001) if fps else DEFAULT_RATE
    if not isinstance(source, str | os.PathLike | int):
        return Pipeline(Arrays(source, rate, span))
    path = Path(str(source) if isinstance(source, int) else source)
    if os.path.isdir(path) or (not os.path.exists(path) and re.search(r"[*?]|\[.+\]", str(path))):  # noqa: PTH110, PTH112 - these never raise
        return Pipeline(Stills(path, rate, span), Chain((NEW_THREAD,)))
    require(fps is None, f"{path}: fps is for images and cameras; a video has its own times")
    return Pipeline(VideoFile(path, span), Chain((NEW_THREAD,)))
