"""Handing a source's video packets to the sinks, so that they can record without encoding."""

import math
from collections import deque
from typing import Any

import av

from isoline.pipeline.stream import Coded, Stream, lasting

COPYABLE = {"h264", "hevc", "av1", "vp9"}  # which MP4 holds, and browsers play
LONGEST_GROUP = 64 << 20  # bytes since a keyframe. A stream that refreshes gradually never sends another
MOST_REORDERED = 4  # frames by which one may be stored before it is shown, where the container does not say
STEP_BACK = 0.5  # seconds. Timestamps that go back further have started again


class Tap:
    """Passes packets on, timed by the frames' clock, for as long as that `works`."""

    def __init__(self, video: av.VideoStream, stream: Stream) -> None:
        kind = video.container.format
        timed = kind.name != "avi" and not kind.flags & av.format.Flags.no_timestamps.value
        self.works = bool(stream.taps) and timed and video.cctx.codec.canonical_name in COPYABLE
        self._stream, self._template = stream, lasting(video) if self.works else video
        self._reorders = bool(video.cctx.has_b_frames)
        self._early: deque[Coded] = deque()  # until a picture has set the clock
        self._origin: float | None = None
        self._last, self._group = -math.inf, 0

    def add(self, packet: "av.Packet[Any]") -> None:
        if not self.works or packet.pts is None:
            return
        unit = float(packet.time_base)
        time, duration = packet.pts * unit, (packet.duration or 0) * unit or 1 / float(self._stream.rate)
        stored = time - self._reorders * MOST_REORDERED * duration if packet.dts is None else packet.dts * unit
        self._group = packet.size + (0 if packet.is_keyframe else self._group)
        self.works = stored > self._last - STEP_BACK and self._group < LONGEST_GROUP
        if packet.is_keyframe:  # the first picture may yet come from the group before, but from none earlier
            for _ in range(max((place for place, old in enumerate(self._early) if old.key), default=0)):
                self._early.popleft()
        if self.works:
            self._last = stored
            self._early.append(Coded(time, stored, duration, packet.is_keyframe, bytes(packet), self._template))
            self._pass_on()

    def start(self, origin: float) -> None:
        """`origin` is the timestamp of the frames' time 0."""
        self._origin = origin
        self._pass_on()

    def _pass_on(self) -> None:
        while self._early and self._origin is not None:
            coded = self._early.popleft()
            for queue in self._stream.taps:
                queue.append(coded._replace(time=coded.time - self._origin, stored=coded.stored - self._origin))
