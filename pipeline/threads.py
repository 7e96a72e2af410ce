"""Bounded queues between threads."""

import threading
from collections.abc import Callable, Iterator
from queue import Queue, SimpleQueue

from isoline.pipeline.frame import Frame

# Enough to ride out a keyframe or a slow frame; at 4K each place holds 12 MB.
QUEUE_FRAMES = 4
MOST_AHEAD, AHEAD_PIXELS = 16, 20e6  # smaller frames are read further ahead, since their costs vary more


def prefetch(frames: Iterator[Frame], if_live: bool = True) -> Iterator[Frame]:
    """Pull `frames` in a thread of their own, a few frames ahead. Its errors are raised here, in order."""
    ready: SimpleQueue[Frame | BaseException | None] = SimpleQueue()
    room: SimpleQueue[bool] = SimpleQueue()
    closing = threading.Event()

    def work() -> None:
        try:
            while room.get() and not closing.is_set() and (frame := next(frames, None)) is not None:
                ready.put(frame)
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    worker = threading.Thread(target=work, name="isoline-prefetch", daemon=True)
    worker.start()
    try:
        room.put(True)
        item = ready.get()
        # Frames queued from a live source would only grow old.
        if isinstance(item, Frame) and item.stream.live and not if_live:
            room.put(False)
            yield item
            yield from frames
            return
        if isinstance(item, Frame) and not item.stream.live:
            ahead = int(AHEAD_PIXELS / (item.picture.size[0] * item.picture.size[1]))
            for _ in range(min(max(QUEUE_FRAMES, ahead), MOST_AHEAD) - 1):
                room.put(True)
        while item is not None:
            if isinstance(item, BaseException):
                raise item
            room.put(True)
            yield item
            item = ready.get()
    finally:
        closing.set()
        room.put(False)
        worker.join()


class Worker:
    """Calls a function on frames in a thread of its own. Its first error is raised by the next call."""

    def __init__(self, function: Callable[[Frame], None]) -> None:
        self._queue: Queue[Frame | None] = Queue(QUEUE_FRAMES)
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._work, args=(function,), name="isoline-sink", daemon=True)
        self._thread.start()

    def _work(self, function: Callable[[Frame], None]) -> None:
        failed = False
        while (frame := self._queue.get()) is not None:
            try:
                if not failed:
                    function(frame)
            except BaseException as error:
                self._error, failed = error, True

    def _raise(self) -> None:
        if (error := self._error) is not None:
            self._error = None
            raise error

    def __call__(self, frame: Frame) -> None:
        self._raise()
        self._queue.put(frame)

    def close(self) -> None:
        """Wait for the queued frames."""
        self._queue.put(None)
        self._thread.join()
        self._raise()
