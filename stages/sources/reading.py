"""`read`: picking the source that a user's argument names."""

import math
import os
import re
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from isoline.pipeline import Chain, InputError, Pipeline
from isoline.pipeline.compose import SOURCE_THREAD
from isoline.pipeline.errors import require
from isoline.pipeline.secrets import is_url, looked_up
from isoline.pipeline.stream import DEFAULT_RATE
from isoline.stages.sources.arrays import Arrays
from isoline.stages.sources.devices import Device, Generated, looks_like_device
from isoline.stages.sources.endpoints import Pipe
from isoline.stages.sources.live import Live
from isoline.stages.sources.recorded import Span, VideoFile
from isoline.stages.sources.stills import TIFFS, Stills


def seconds(value: float | str, name: str = "a time") -> float:
    """Seconds from a number, or from text as s, m:ss or h:mm:ss."""
    if not isinstance(value, str):
        require(value >= 0, f"{name} cannot be {value}")
        return float(value)
    if not re.fullmatch(r"([0-9]+:([0-5]?[0-9]:)?(?=[0-5]?[0-9](\.|$)))?([0-9]+\.?[0-9]*|\.[0-9]+)", value.strip()):
        raise InputError(f"{name} is seconds or h:mm:ss, not {value!r}")
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(value.split(":"))))


def names_stills(source: str | os.PathLike[str]) -> bool:
    """Whether it is a folder, a TIFF, or a glob that is not itself a file's name."""
    text = os.fspath(source)
    # Unlike pathlib's, these tests do not raise on a name that is too long.
    is_glob = not is_url(text) and re.search(r"[*?]|\[.+\]", text) and not os.path.exists(text)  # noqa: PTH110
    is_tiff = text.lower().endswith(TIFFS) and os.path.isfile(text)  # noqa: PTH113
    return bool(is_glob) or is_tiff or os.path.isdir(text)  # noqa: PTH112


def _local_path(url: str) -> str:
    """From file:///C:/x.mp4 and file://server/share/x.mp4 too."""
    from urllib.request import url2pathname  # slow to import

    _, host, path, *_ = urlsplit(url)
    return url2pathname(path if host in ("", "localhost") else f"//{host}{path}")


def read(
    source: str | os.PathLike[str] | int | Iterable[Any],
    *,
    start: float | str | None = None,
    end: float | str | None = None,
    fps: float | None = None,
    size: tuple[int, int] | None = None,
    timeout: float = 10.0,
    live: bool | None = None,
    insecure: bool = False,
) -> Pipeline:
    """Describe a source of frames. Nothing is opened until they are pulled.

    `source` is a video file; a folder or glob of images; a TIFF stack; a camera's number or path, or
    "camera:NAME"; a URL; "-" for standard input; or an iterable of BGR or grey uint8 arrays. "env:NAME" and "@FILE"
    stand for the URL that they hold.

    `start` and `end` trim it, in seconds or as h:mm:ss. `fps` is the rate of images, arrays and raw streams, and
    with `size` it is what a camera is asked for. A camera or URL is lost after `timeout` seconds of silence.
    `live` says whether a URL or pipe may drop frames to keep up; by default it may unless it outruns real time.
    `insecure` accepts any server's certificate.
    """
    span = Span(seconds(start or 0, "start"), math.inf if end is None else seconds(end, "end"))
    require(span.start < span.end, "end must come after start")
    require(fps is None or 1e-3 <= fps <= 1e4, f"fps must be between 0.001 and 10000, not {fps}")
    rate = Fraction(fps).limit_denominator(1001) if fps else DEFAULT_RATE
    if not isinstance(source, str | os.PathLike | int):
        return Pipeline(Arrays(source, rate, span))
    require(0 < timeout <= 3600, f"timeout must be between 0 and 3600 seconds, not {timeout}")
    text = str(source) if isinstance(source, int) else os.fspath(source)
    require(text != "", "the input's name is empty")
    if isinstance(source, str) and not os.path.exists(text) and not (text[0] == "@" and names_stills(text)):  # noqa: PTH110
        text = looked_up(text)
    if text.lower().startswith("file://"):
        text = _local_path(text)
    typed = not isinstance(source, os.PathLike) or text.startswith("/dev/")
    exists = os.path.isfile(text) or os.path.isdir(text)  # noqa: PTH112, PTH113
    if isinstance(source, int) or (typed and not exists and looks_like_device(text)):
        device = Generated(text.removeprefix("lavfi:")) if text.startswith("lavfi:") else Device(text, size, fps)
        return Pipeline(Live(device, span, timeout, live))
    require(size is None, "size is for cameras; the resize stage scales other sources")
    path = Path(text)
    if names_stills(text):
        return Pipeline(Stills(path, rate, span), Chain((SOURCE_THREAD,)))
    paced = rate if fps else None
    if is_url(text):
        from isoline.stages.sources.network import Url  # slow to import

        return Pipeline(Live(Url(text.strip(), insecure), span, timeout, live, paced))
    if typed and text == "-":
        return Pipeline(Live(Pipe(), span, timeout, live, paced))
    if not exists and os.path.exists(text):  # noqa: PTH110 - a named pipe, or a shell's <(...)
        return Pipeline(Live(Pipe(path), span, timeout, live, paced))
    return Pipeline(VideoFile(path, span, paced), Chain((SOURCE_THREAD,), {"fps": fps} if fps else {}))
