"""Sinks, and the link that feeds a group of them."""

import errno
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import cast

from isoline.pipeline.errors import IsolineError, OutputError, StageError
from isoline.pipeline.frame import Frame
from isoline.pipeline.links import Frames, Link, in_order
from isoline.pipeline.stream import Stream
from isoline.pipeline.threads import Worker

_LOST = cast(Frame, object())  # queued among the frames, so that a sink hears of an outage in its turn


class Sink:
    """Takes frames and changes nothing. Override `write`, and the rest as needed.

    Make a run's state in `open`, not in `__init__`, so that a pipeline can be pickled and run again.
    """

    threaded = False  # whether `write` is slow enough to deserve a thread
    ordered = False  # whether it needs frames whose times rise
    expendable = False  # whether a live run goes on without it once its disk is full

    @property
    def name(self) -> str:
        return type(self).__name__

    def prepare(self, stream: Stream) -> None:
        """Called before the source opens: refuse a bad destination here."""

    def open(self, frame: Frame) -> None:
        """Called with the first frame, before it is written."""

    def write(self, frame: Frame) -> None:
        """Called with each frame."""
        raise NotImplementedError

    def close(self, complete: bool) -> None:
        """Called on any exit once opened. `complete` says that all the input arrived, undamaged."""

    def lost(self) -> None:
        """Called after the last frame before an outage, which may last for hours."""

    def skip(self, frame: Frame) -> None:
        """Called instead of `write` on an expendable sink that a full disk has closed."""

    def commit(self) -> None:
        """Called once every sink beside this one has taken the first frame."""

    def abandon(self) -> None:
        """Called instead of `commit` if one of them failed to: undo what `open` did."""


class FunctionSink(Sink):
    """A function of a frame, as a sink."""

    def __init__(self, function: Callable[[Frame], object]) -> None:
        self.function = function

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def write(self, frame: Frame) -> None:
        self.function(frame)


@contextmanager
def _blame(sink: Sink, index: int | None) -> Iterator[None]:
    try:
        yield
    except IsolineError:
        raise
    except Exception as error:
        raise StageError.caused_by(error, sink.name, index) from error


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def report_unwritten(stream: Stream, what: object, error: OSError, quietly: bool = False) -> None:
    """Count a live recording that could not be written, and say so."""
    stream.unwritten += 1
    if not quietly:
        reason = f"the disk is full ({error.strerror})" if is_full(error) else error.strerror
        logging.getLogger("isoline").warning("%s: not recorded to its end: %s. The watching goes on", what, reason)


class _Fed:
    """A sink that has started."""

    def __init__(self, sink: Sink, frames: Frames, stream: Stream) -> None:
        self.sink, self.frames, self.stream = sink, frames, stream
        self.is_open = True

    @contextmanager
    def _guarded(self, index: int | None) -> Iterator[None]:
        with _blame(self.sink, index):
            try:
                yield
            except OSError as error:
                if not (self.sink.expendable and self.stream.live and is_full(error)):
                    raise
                report_unwritten(self.stream, getattr(self.sink, "path", self.sink.name), error)
                if self.is_open:
                    self.is_open = False
                    with suppress(OSError):
                        self.sink.close(False)

    def write(self, frame: Frame) -> None:
        if frame is _LOST:
            with self._guarded(self.frames.index):
                return self.sink.lost()
        try:
            return self.sink.write(frame) if self.is_open else self.sink.skip(frame)
        except Exception:
            with self._guarded(frame.index):  # entered only now, since that costs more than many a write
                raise

    def close(self, failure: type[BaseException] | None, *_: object) -> None:
        if self.is_open:
            self.is_open = False
            with self._guarded(self.frames.index):
                self.sink.close(failure is None and self.frames.finished and self.stream.intact)


def _start(sinks: tuple[Sink, ...], frame: Frame) -> None:
    """Open all the sinks or none."""

    def close_quietly(sink: Sink) -> None:
        with suppress(Exception):  # the error that stopped the start is the one to report
            sink.close(False)

    with ExitStack() as undo:
        for sink in sinks:
            undo.callback(sink.abandon)
            with _blame(sink, frame.index):
                try:
                    sink.open(frame)
                except OSError as error:
                    raise OutputError(f"{sink.name}: {error.strerror or error}") from error
            undo.callback(close_quietly, sink)
            with _blame(sink, frame.index):
                sink.write(frame)
        undo.pop_all()


def _feed(sinks: tuple[Sink, ...], frames: Frames) -> Iterator[Frame]:
    first = next(frames, None)
    if first is None:
        return
    if first.stream.sampling or first.stream.repeating:  # a second pass that passes through a branch
        yield first
        yield from frames
        return
    _start(sinks, first)

    with ExitStack() as stack:
        writers: list[Callable[[Frame], None]] = []
        for sink in sinks:
            fed = _Fed(sink, frames, first.stream)
            stack.push(fed.close)
            sink.commit()
            writers.append(fed.write)
            if sink.threaded:
                writers[-1] = worker = Worker(writers[-1])
                stack.callback(worker.close)
            first.stream.on_loss.append(tell := partial(writers[-1], _LOST))
            stack.callback(first.stream.on_loss.remove, tell)
        yield first
        for frame in frames:
            for write in writers:
                write(frame)
            yield frame


def _prepare(sinks: tuple[Sink, ...], stream: Stream) -> None:
    for sink in sinks:
        sink.prepare(stream)


def sink_link(*sinks: Sink) -> Link:
    """A link that writes each frame to the sinks and hands it on."""
    name = ", ".join(sink.name for sink in sinks)
    check = in_order if any(sink.ordered for sink in sinks) else None
    run, prepare = partial(_feed, sinks), partial(_prepare, sinks)
    return Link(name, run, provides=(), role="sinks", prepare=prepare, sinks=sinks, check=check, trusted=True)
