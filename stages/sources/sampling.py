"""Which frames of a file are looked at before it is tracked."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import av
import numpy as np

from isoline.stages.sources.decoding import Decoder
from isoline.stages.sources.upright import Timed

# An opening stretch is decoded. After it come only keyframes, which cost one picture each, and the very end.
OPENING_SECONDS, OPENING_SAMPLES = 10.0, 24
FEWEST_FRAMES, MOST_FRAMES = 75, 250  # in that stretch
LATER_SECONDS, KEYFRAME_SPACING = 90.0, 5.0  # for which they are taken this closely
FAR_SAMPLES = 12  # over all the rest
ENDING_BYTES = 4 << 20  # the most that is decoded to reach the last frame
OPENING_STILLS = 1000

Packets = Iterator["av.Packet[Any]"]


def sampled(count: int) -> list[int]:
    """Which of so many images to look at, where any can be had for the same cost."""
    opening = min(count, OPENING_STILLS)
    rest = np.linspace(opening - 1, count - 1, FAR_SAMPLES).astype(int).tolist()
    return sorted({*range(0, opening, max(1, opening // OPENING_SAMPLES)), *rest}) if count > 0 else []


def _opening_frames(decoder: Decoder) -> int:
    return min(max(round(OPENING_SECONDS * decoder.rate), FEWEST_FRAMES), MOST_FRAMES)


def thinned(frames: Iterable[Timed], decoder: Decoder) -> Iterator[Timed]:
    """Of the frames that `sample_packets` gives, those that are far enough apart, and the last."""
    opening = min(_opening_frames(decoder) / float(decoder.rate), decoder.stream.duration or math.inf)
    due, first, passed = -math.inf, math.inf, None
    for passed in frames:
        if (time := passed[0]) >= due:
            first = min(first, time)
            due = time + opening / (OPENING_SAMPLES if time - first < opening else 3) * 0.999
            yield passed
            passed = None
    if passed:
        yield passed


def _keyframes(decoder: Decoder, packets: Packets) -> Packets:
    """Some keyframes of the next while, and the file's ending if that comes first."""
    began, due, size = decoder.reached, 0.0, 0
    ending: list[av.Packet[Any]] | None = []
    for packet in packets:
        elapsed = decoder.reached - began
        if elapsed > LATER_SECONDS or packet.pts is None:
            return
        if packet.is_keyframe:
            ending, size = [], 0
        if packet.is_keyframe and elapsed >= due:
            due = elapsed + KEYFRAME_SPACING
            yield packet
        elif ending is not None:
            ending.append(packet)
            size += packet.size
            ending = ending if size <= ENDING_BYTES and len(ending) <= MOST_FRAMES else None
    yield from ending or ()


def _far(decoder: Decoder, end: float) -> Packets:
    """Keyframes from here to the timestamp `end`, found by seeking."""
    drain: av.Packet[Any] = av.Packet()  # or a seek would lose the pictures that the decoder still holds
    drain.stream, last = decoder.video, decoder.reached
    for target in np.linspace(last, end, FAR_SAMPLES + 1)[1:].tolist():
        yield drain
        decoder.container.seek(int(target / decoder.unit), stream=decoder.video)
        key = next((packet for packet in decoder.packets() if packet.is_keyframe), None)
        if key is None or key.pts is None:
            return
        if key.pts * decoder.unit > last or target == end:
            decoder.reached = last = key.pts * decoder.unit
            yield key
    yield from _keyframes(decoder, decoder.packets())


def sample_packets(decoder: Decoder, start: float, end: float) -> Packets:
    """The packets that show the span from `start` to `end` here and there."""
    decoder.video.cctx.skip_frame = "NONREF"
    container, packets, opening = decoder.container, decoder.packets(), _opening_frames(decoder)
    for packet in packets:
        yield packet
        opening -= (decoder.clock.last or 0) >= start
        if not opening:
            break
    yield from _keyframes(decoder, packets)
    end = (container.start_time or 0) / av.time_base + min((container.duration or 0) / av.time_base, end)
    if decoder.unit and -math.inf < decoder.reached < end - KEYFRAME_SPACING:
        with suppress(av.FFmpegError):  # not every container can seek
            yield from _far(decoder, end)
