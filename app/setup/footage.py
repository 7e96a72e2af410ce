"""The pictures to draw on, and the stretch that the tracker is tried on."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from time import monotonic
from typing import Any

import av
import cv2
import numpy as np

from isoline.jobs import build_pipeline
from isoline.pipeline import Frame, InputError, IsolineError, Picture, Pipeline, Source, Stream
from isoline.pipeline.errors import require
from isoline.settings import Settings
from isoline.sinks.page import encoded
from isoline.stages import read
from isoline.stages.sources.decoding import open_container
from isoline.stages.sources.live import Live
from isoline.stages.sources.reading import seconds
from isoline.stages.sources.recorded import VideoFile

STRETCH_SECONDS, FEWEST_FRAMES, MOST_FRAMES = 8.0, 50, 300
BACK_STEPS = 0, 2, 30  # seconds before a time at which to look for a picture, since sound can outlast the last one
SILENCE = 2.0  # seconds without a camera's picture that are worth a word


class Recorded:
    """A file or images: any time can be looked at."""

    def __init__(self, source: str, settings: Settings) -> None:
        self._source, self._fps = source, settings.fps
        opened = read(source, fps=self._fps).source
        self.stream = self._first(0).stream
        self.duration = self._measured(opened.path) if isinstance(opened, VideoFile) else self.stream.duration or 0.0
        self.start = min(seconds(settings.start or 0, "start"), self.duration)

    def _first(self, start: float) -> Frame:
        with closing(iter(read(self._source, start=start, fps=self._fps))) as frames:
            return next(frames)

    def _measured(self, path: Path) -> float:
        """A video's length. A raw stream's is only guessed from its size, and an unfinished header has none."""
        count, first, last, step = 0, math.inf, -math.inf, 1 / float(self.stream.rate)
        with open_container(str(path.absolute()), {"pattern_type": "none"}) as container, suppress(av.FFmpegError):
            is_raw = container.format.flags & av.format.Flags.no_timestamps.value
            if self.stream.duration and not is_raw:
                return self.stream.duration
            for packet in container.demux(video=0):
                count += bool(packet.size)
                if packet.pts is not None and not is_raw:
                    time = float(packet.pts * packet.time_base)
                    first, last = min(first, time), max(last, time)
        return last - first + step if first < last else count * step

    def picture(self, time: float) -> Picture:
        for step in BACK_STEPS:
            with suppress(InputError):
                if not step:
                    return self._first(max(0, time - 0.5 / self.stream.rate)).picture
                return deque(read(self._source, start=max(0, time - step), fps=self._fps), 1)[0].picture
        raise InputError(f"there is no picture at {time:.1f} s")

    def stretch(self, start: float) -> tuple[Any, Source, float]:
        """What tells it from other stretches, its frames and its length. One that would be cut short starts earlier."""
        rate = float(self.stream.rate)
        length = min(max(STRETCH_SECONDS, FEWEST_FRAMES / rate), MOST_FRAMES / rate)
        start = max(0, min(start, self.duration - length))
        source = read(self._source, start=start, end=start + length, fps=self._fps).source
        return start, source, min(length, self.duration)

    def describe(self) -> dict[str, Any]:
        return {"camera": False, "start": self.start, "duration": self.duration}

    def close(self) -> None:
        pass


@dataclass(frozen=True, eq=False)
class _Take(Source):
    """Seconds of a camera, kept compressed so that each trial sees the same ones. It fills while it is read."""

    jpegs: list[tuple[float, bytes]]
    whole: threading.Event
    rate: Fraction

    def frames(self, stream: Stream) -> Iterator[Frame]:
        stream.rate, index = self.rate, 0
        while not stream.stopping.is_set():
            is_whole = self.whole.is_set()
            if index < len(self.jpegs):
                time, jpeg = self.jpegs[index]
                picture = Picture(np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)))
                stream.size = picture.size
                yield Frame(index, time - self.jpegs[0][0], picture, stream)
                index += 1
            elif is_whole:
                return
            else:
                self.whole.wait(0.05)


class Camera:
    """A camera, URL or pipe, which can be opened only once. Its first seconds are kept, and later ones on request."""

    def __init__(self, source: Source) -> None:
        self.stream, self._problem = Stream(), ""
        self._latest: Picture | None = None
        self._started = threading.Event()
        self._take: _Take | None = None
        self._thread = threading.Thread(target=self._watch, args=(source,), name="isoline-camera", daemon=True)
        self._thread.start()
        self._started.wait()
        require(self._latest is not None, self._problem or f"{self.stream.source}: it sent no picture")

    def _watch(self, source: Source) -> None:
        try:
            Pipeline(source).run(self._keep, stream=self.stream)
        except IsolineError as error:
            self._problem = str(error)
        finally:
            if self._take:
                self._take.whole.set()
            self._started.set()

    def _keep(self, frame: Frame) -> None:
        self._latest, self._arrived = frame.picture, monotonic()
        take = self._take = self._take or _Take([], threading.Event(), frame.stream.rate)
        if not take.whole.is_set():
            take.jpegs.append((frame.time, encoded(frame.image, quality=92)))
            if len(take.jpegs) == MOST_FRAMES or frame.time - take.jpegs[0][0] >= STRETCH_SECONDS:
                take.whole.set()
        elif not frame.stream.live:
            frame.stream.stop()
        self._started.set()

    def record(self) -> None:
        """Keep the coming seconds instead."""
        require(self._thread.is_alive(), "the input has ended")
        if old := self._take:
            self._take = _Take([], threading.Event(), old.rate)
            old.whole.set()

    def picture(self, time: float) -> Picture:
        assert self._latest
        return self._latest

    def stretch(self, start: float) -> tuple[Any, Source, float]:
        assert self._take
        return self._take, self._take, min(STRETCH_SECONDS, MOST_FRAMES / float(self.stream.rate))

    def describe(self) -> dict[str, Any]:
        silence, is_open = monotonic() - self._arrived, self._thread.is_alive()
        is_silent = is_open and silence > max(SILENCE, 3 / float(self.stream.rate))
        trouble = f"No picture has come for {silence:.0f} s." if is_silent else self._problem
        return {"camera": True, "open": is_open, "trouble": trouble}

    def close(self) -> None:
        self.stream.stop()
        self._thread.join()


def open_footage(source: str, settings: Settings) -> Recorded | Camera:
    require(not source.lower().endswith(".jsonl"), f"{source}: setup draws on the video, not on its log")
    reading = Settings(**settings.given("fps", "size", "timeout", "live", "insecure"))
    opened = build_pipeline(source, reading).source
    return Camera(opened) if isinstance(opened, Live) else Recorded(source, settings)
