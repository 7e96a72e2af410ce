"""One clip's file, from packets."""

import math
from collections import deque
from pathlib import Path
from typing import Any

import av

from isoline.pipeline import Stream
from isoline.pipeline.stream import Coded, Sound
from isoline.sinks.encoding import TICK, open_output, tag_for_players
from isoline.sinks.soundtrack import Soundtrack


def mended(path: Path) -> bool:
    """Cut a clip that was never closed back to its last whole piece, and say whether that plays."""
    try:
        with path.open("r+b") as raw:
            size, place, whole = path.stat().st_size, 0, 0
            while len(head := raw.read(16)) >= 8:
                length = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
                if length < 8 or (place := raw.seek(place + length)) > size:
                    break
                whole = whole if head[4:8] == b"moof" else place  # which only describes the box after it
            raw.truncate(whole)
        with av.open(f"file:{path.absolute()}", format="mp4") as file:
            return bool(file.streams.video) and next(file.decode(video=0), None) is not None
    except (av.FFmpegError, OSError):
        return False


class ClipFile:
    """An MP4 that starts with a keyframe. Players skip from there to `start`, so it need not be cut again."""

    def __init__(self, path: Path, first: Coded, start: float, stream: Stream, sounds: deque[Sound] | None) -> None:
        self.track, self.start = first.track, start
        self._first, self._stored, self._end = first.time, -math.inf, start
        self._last: av.Packet[Any] | None = None
        self._container = open_output(path, ".mp4", stream, start)
        try:
            self._video = self._container.add_stream_from_template(first.track, opaque=True)
            self._video.time_base = TICK
            tag_for_players(self._video)
            heard = stream.audio if sounds is not None else None
            self._soundtrack = heard and Soundtrack(self._container, heard, sounds, start)  # type: ignore[arg-type]
            self._container.start_encoding()
        except BaseException:
            self._container.close()
            raise

    def put(self, coded: Coded) -> None:
        if coded.time < self._first:
            return  # it leans on a picture before the keyframe
        time, stored = (round((seconds - self.start) * TICK.denominator) for seconds in (coded.time, coded.stored))
        packet: av.Packet[Any] = av.Packet(coded.data)
        self._stored = packet.dts = int(max(min(stored, time), self._stored + 1))
        packet.pts, packet.duration = max(time, packet.dts), round(coded.duration * TICK.denominator)
        packet.is_keyframe, packet.stream, packet.time_base = coded.key, self._video, TICK
        self._end = max(self._end, coded.time + coded.duration)
        if self._soundtrack:
            self._soundtrack.write_until(coded.stored)
        previous, self._last = self._last, packet
        if previous:
            self._container.mux(previous)

    def close(self) -> None:
        with self._container:
            if last := self._last:
                # FFmpeg ends an MP4 with its last piece, which need not hold the frame that is shown last.
                last.duration = round((self._end - self.start) * TICK.denominator) - (last.pts or 0)
                self._container.mux(last)
            if self._soundtrack:
                self._soundtrack.write_until(self._end)
                self._soundtrack.close()
