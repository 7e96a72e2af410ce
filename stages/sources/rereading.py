"""Decoding a file's pictures again, for frames that were held too long to keep them."""

import threading
import weakref
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path

from isoline.pipeline import Frame, InputError, Picture

# Pixels. A few seconds of pictures up to this size fit in memory, and are not worth decoding twice.
SMALL = 1280 * 720
JUMP = 250  # frames ahead, past which seeking is quicker than decoding on

Again = Callable[[float | None], Generator[Frame, None, None]]  # from a time of the source, or from the start


class Rereader:
    """A second pass over a file, which starts when a picture is first missed and goes only as far as it must."""

    def __init__(self, path: Path, frames: Again, seeks: Callable[[], bool]) -> None:
        self._path, self._start, self._seeks = path, frames, seeks
        self._state = self._stat()
        self._frames: Generator[Frame, None, None] | None = None
        self._reached, self._first = -1, 0
        self._waiting: weakref.WeakValueDictionary[int, Picture] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    def _stat(self) -> tuple[int, int] | None:
        return (self._path.stat().st_dev, self._path.stat().st_ino) if self._path.exists() else None

    def offer(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Let each large picture be lightened."""
        for frame in frames:
            if frame.picture.size[0] * frame.picture.size[1] > SMALL:
                frame.picture.lighten = partial(self.stand_in, frame.index, frame.stream.start + frame.time)
            yield frame

    def stand_in(self, index: int, time: float, picture: Picture) -> Picture:
        """A promise of the frame at that time of the source, which is like this picture."""
        return self._waiting.setdefault(index, Picture.promised(picture, partial(self._fetch, index, time)))

    def _fetch(self, index: int, time: float) -> None:
        with self._lock:
            if index not in self._waiting:
                return
            is_there, behind = self._stat() == self._state, index <= self._reached
            jumps = is_there and index > JUMP + (0 if behind else self._reached) and self._seeks()
            if self._frames is None or behind or jumps:
                if not is_there:
                    raise InputError(f"{self._path}: it was moved or replaced before its frames were used")
                self._frames, self._first = (self._start(time), index) if jumps else (self._start(None), 0)
            for frame in self._frames:
                self._reached = self._first + frame.index
                # Another thread may be a few frames behind.
                if waiting := self._waiting.pop(self._reached, None):
                    waiting.keep_promise(frame.picture)
                if self._reached == index:
                    return
            raise InputError(f"{self._path}: it was cut short before its frames were used")

    def close(self) -> None:
        with self._lock:
            if self._frames:
                self._frames.close()
            self._frames = None
