"""Sixteen-bit grey. Scientific cameras keep 10, 12 or 14 bits in it, unscaled, which would show as black."""

from collections.abc import Iterable, Iterator

import av
import numpy as np

from isoline.stages.sources.upright import Timed

DEEP_GREY = "gray16le", "gray16be"


def bits_used(brightest: int) -> int:
    """The camera's depth, judged by the brightest value seen: 8, 10, 12, 14 or 16."""
    bits = brightest.bit_length()
    return max(8, bits + bits % 2)


def stretched(frames: Iterable[Timed], brightest: int) -> Iterator[Timed]:
    """Deep grey frames scaled to fill their range. `brightest` is what is known beforehand; nothing is ever clipped."""
    for time, frame in frames:
        if frame.format.name in DEEP_GREY and bits_used(brightest) < 16:
            levels = np.asarray(frame.to_ndarray(), np.uint16)
            brightest = max(brightest, int(levels.max()))
            wide = np.ascontiguousarray(levels << (16 - bits_used(brightest)), np.uint16)
            frame = av.VideoFrame.from_ndarray(wide, "gray16le")
        yield time, frame
