"""Sinks, and the link that feeds a group of them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from isoline.pipeline.errors import IsolineError, OutputError, StageError
from isoline.pipeline.frame import Frame
from isoline.pipeline.links import Frames, Link, in_order
from isoline.pipeline.stream import Stream
from isoline.pipeline.threads import Worker


class Sink:
    """Takes frames and changes nothing. Override `write`, and the rest as needed.

    Make a run's state in `open`, not in `__init__`, so that a pipeline can be pickled and run again.
    """

    threaded = False  # whether `write` is slow enough to deserve a thread
    ordered = False  # whether it needs frames whose times rise

    @property
    def name(self) -> str:
        return type(self).__name__

    def prepare(self, stream: Stream) -> None:
        """Called before the source opens: refuse a bad destination here."""

    def open(self, frame: Frame) -> None:
        """Called with the first frame, before it is written."""

    def write(self, frame: Frame) -> None:
        raise NotImplementedError

    def close(self, complete: bool) -> None:
        """Called on any exit once opened. `complete` says that all the input arrived, undamaged."""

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


def _write(sink: Sink, frame: Frame) -> None:
    with _blame(sink, frame.index):
        sink.write(frame)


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
            _write(sink, frame)
        undo.pop_all()


def _feed(sinks: tuple[Sink, ...], frames: Frames) -> Iterator[Frame]:
    first = next(frames, None)
    if first is None:
        return
    if first.stream.sampling:  # a look ahead that passes through a branch
        yield first
        yield from frames
        return
    _start(sinks, first)

    def close(sink: Sink, failure: type[BaseException] | None, *_: object) -> None:
        with _blame(sink, frames.index):
            sink.close(failure is None and frames.finished and first.stream.intact)

    with ExitStack() as stack:
        writers: list[Callable[[Frame], None]] = []
        for sink in sinks:
            stack.push(partial(close, sink))
            sink.commit()
            writers.append(partial(_write, sink))
            if sink.threaded:
                writers[-1] = worker = Worker(writers[-1])
                stack.callback(worker.close)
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
