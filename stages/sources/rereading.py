"""Decoding a file's pictures again, for frames that were held too long to keep them."""

import threading
import weakref
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path

from isoline.pipeline import Frame, InputError, Picture

# Pixels. A few seconds of pictures up to this size fit in memory, and are not worth decoding twice.
SMALL = 1280 * 720


class Rereader:
    """A second pass over a file, which starts when a picture is first missed and goes only as far as it must."""

    def __init__(self, path: Path, frames: Callable[[], Generator[Frame, None, None]]) -> None:
        self._path, self._start = path, frames
        self._state = self._stat()
        self._frames: Generator[Frame, None, None] | None = None
        self._reached = -1
        self._waiting: weakref.WeakValueDictionary[int, Picture] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    def _stat(self) -> tuple[int, int] | None:
        return (self._path.stat().st_dev, self._path.stat().st_ino) if self._path.exists() else None

    def offer(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Let each large picture be lightened."""
        for frame in frames:
            if frame.picture.size[0] * frame.picture.size[1] > SMALL:
                frame.picture.lighten = partial(self._stand_in, frame.index)
            yield frame

    def _stand_in(self, index: int, picture: Picture) -> Picture:
        return self._waiting.setdefault(index, Picture.promised(picture, partial(self._fetch, index)))

    def _fetch(self, index: int) -> None:
        with self._lock:
            if index not in self._waiting:
                return
            if self._frames is None or index <= self._reached:
                if self._stat() != self._state:
                    raise InputError(f"{self._path}: it was moved or replaced before its frames were used")
                self._frames = self._start()
            for frame in self._frames:
                self._reached = frame.index
                # Another thread may be a few frames behind.
                if waiting := self._waiting.pop(frame.index, None):
                    waiting.keep_promise(frame.picture)
                if frame.index == index:
                    return
            raise InputError(f"{self._path}: it was cut short before its frames were used")

    def close(self) -> None:
        with self._lock:
            if self._frames:
                self._frames.close()
            self._frames = None
