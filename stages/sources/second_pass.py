"""A file's frames once more, for a stage that has to read them all before it hands on the first."""

import threading
import weakref
from functools import partial

from isoline.pipeline import Counts, Frame, Frames, InputError, Picture, Stream, Units, View
from isoline.pipeline.log import Replayed


class SecondPass:
    """It runs the source and the stages again, but only as far as pictures, sound or a user's data are wanted."""

    def __init__(self, frames: Frames, first: Frame) -> None:
        """`first` has just come of `frames`, which must be able to look ahead."""
        self.stream, self._frames, self._like = first.stream, frames, first.picture
        self._kept = [first.data[kind] for kind in (Replayed, Units) if kind in first]
        self._kept += [first[Counts].outdated()] if Counts in first else []
        # Sound and packets wait for their frames, so they are taken from this pass instead of piling up.
        self._listeners, self._taps = self.stream.listeners, self.stream.taps
        self.stream.listeners, self.stream.taps = [], []
        self._eager = bool(self._listeners or self._taps or frames.suspects)
        self._again: tuple[Frames, Stream] | None = None
        self._waiting: weakref.WeakValueDictionary[int, Picture] = weakref.WeakValueDictionary()
        self._reached, self._lock = -1, threading.Lock()

    def frame(self, index: int, time: float, view: View) -> Frame:
        """The next frame, without its objects."""
        if not self._eager:
            picture = self._waiting[index] = Picture.promised(self._like, partial(self._fetch, index))
            return Frame(index, time, picture, self.stream, view=view).add(*self._kept)
        if self._again is None:
            for queues in (self._listeners, self._taps):
                for queue in queues:
                    queue.clear()
            self.stream.listeners, self.stream.taps = self._listeners, self._taps
        frame = self._read_to(index)
        return Frame(index, time, frame.picture, self.stream, (), frame.data, frame.view).add(*self._kept)

    def _fetch(self, index: int) -> None:
        with self._lock:
            if index in self._waiting:
                self._read_to(index)

    def _read_to(self, index: int) -> Frame:
        if self._again is None or index <= self._reached:
            self.close()
            stream = Stream(repeating=True, settings=dict(self.stream.settings), listeners=self.stream.listeners)
            stream.has_detector, stream.redacted = self.stream.has_detector, self.stream.redacted
            frames = self._frames.look_ahead(stream)
            assert frames is not None
            self._again = frames, stream
            self.stream.resources.callback(self.close)  # sinks in other threads may still be fetching until then
        frames, stream = self._again
        stream.taps = self.stream.taps
        for frame in frames:
            self._reached = frame.index
            if waiting := self._waiting.pop(frame.index, None):
                waiting.keep_promise(frame.picture)
            if frame.index >= index:
                break
        if self._reached != index:
            raise InputError(f"{self.stream.source}: it, or a stage, gave other frames when it was read again")
        return frame

    def close(self) -> None:
        if self._again:
            (frames, stream), self._again, self._reached = self._again, None, -1
            with stream.resources:
                frames.close()
