"""Turning decoded frames into what a player would show."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import av.filter
import numpy as np

from isoline.pipeline.errors import InputError

# Twice the area of 8K video. One such picture takes 200 MB as BGR.
MAX_PIXELS = 8192 * 8192
UNDECODABLE = "it is damaged, or past the limit of 8192x8192 pixels"  # FFmpeg does not say which

Timed = tuple[float, av.VideoFrame]
Filters = tuple[tuple[str, str | None], ...]


def check_size(name: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name}: {width}x{height} is past the limit of 8192x8192 pixels")


def orientation(frame: av.VideoFrame) -> tuple[bool, bool, bool]:
    """Whether to transpose, then mirror left to right, then mirror top to bottom.

    `frame.rotation` cannot tell a mirror from a half turn, so this reads the display matrix.
    """
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return False, False, False
    a, b, _, c, d = np.frombuffer(bytes(data), np.int32)[:5].tolist()
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)


class Upright:
    """Deinterlaces, turns and mirrors frames, and scales them to the first one's displayed size."""

    def __init__(self, name: str, size: tuple[int, int] | None = None) -> None:
        self.name, self.size = name, size
        self._turn: tuple[bool, bool, bool] | None = None
        self._interlaced = False
        self._key: object = None
        self._graph: av.filter.Graph | None = None
        self._times: deque[float] = deque()
        self._count = 0

    def __call__(self, frames: Iterable[Timed], pixel_aspect: Fraction) -> Iterator[Timed]:
        for time, frame in frames:
            self._interlaced |= frame.interlaced_frame
            key = frame.width, frame.height, frame.format.name, self._interlaced
            if key != self._key:
                yield from self._filter(None)
                self._key, self._graph = key, self._build(frame, self._filters(frame, pixel_aspect))
            if self._graph is None:
                yield time, frame
                continue
            self._times.append(time)
            self._count += 1
            frame.pts = self._count
            yield from self._filter(frame)
        yield from self._filter(None)
        self._key = self._graph = None

    def _filters(self, frame: av.VideoFrame, pixel_aspect: Fraction) -> Filters:
        # Once only: side data ties a frame into a reference cycle, which keeps its pixels until a collection.
        self._turn = transpose, mirror, flip = self._turn or orientation(frame)
        stretched = max(1, round(frame.width * pixel_aspect))
        self.size = size = self.size or ((frame.height, stretched) if transpose else (stretched, frame.height))
        check_size(self.name, *size)
        width, height = size[::-1] if transpose else size
        steps = [
            (self._interlaced, "bwdif", "mode=send_frame:deint=interlaced"),
            ((width, height) != (frame.width, frame.height), "scale", f"{width}:{height}"),
            (transpose, "transpose", "cclock_flip"),
            (mirror, "hflip", None),
            (flip, "vflip", None),
            # vflip only negates the stride, which array views cannot follow.
            (flip, "copy", None),
        ]
        return tuple((name, options) for wanted, name, options in steps if wanted)

    def _build(self, frame: av.VideoFrame, filters: Filters) -> av.filter.Graph | None:
        if not filters:
            return None
        graph = av.filter.Graph()
        source = graph.add(
            "buffer",
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/25"
            f":colorspace={frame.colorspace}:range={frame.color_range}",
        )
        graph.link_nodes(source, *(graph.add(*step) for step in filters), graph.add("buffersink")).configure()
        return graph

    def _filter(self, frame: av.VideoFrame | None) -> Iterator[Timed]:
        if self._graph is None:
            return
        self._graph.vpush(frame)
        while self._times:
            try:
                result = self._graph.vpull()
            except (av.BlockingIOError, av.EOFError):
                return
            yield self._times.popleft(), result
