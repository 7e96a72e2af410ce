"""Joining sources, stages and sinks with `|`."""

import atexit
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from inspect import isgeneratorfunction
from traceback import walk_stack
from typing import Any

from isoline.pipeline.errors import ChainError
from isoline.pipeline.frame import Frame
from isoline.pipeline.links import Frames, Link, check_order
from isoline.pipeline.showing import in_notebook, notebook
from isoline.pipeline.sink import FunctionSink, Sink, sink_link
from isoline.pipeline.stream import Stream
from isoline.pipeline.threads import prefetch

NEW_THREAD = Link("(wait for thread)", prefetch, provides=(), role="thread", trusted=True)
SOURCE_THREAD = replace(NEW_THREAD, run=partial(prefetch))
# For speed alone, so not worth a frame of lag on a live source.
THREAD_FOR_FILES = replace(NEW_THREAD, run=partial(prefetch, if_live=False))


class Source:
    """A description of where frames come from. It opens nothing until `frames` is pulled."""

    provides: tuple[type, ...] = ()

    def describe(self, stream: Stream) -> None:
        """Set `stream.source` and `stream.inputs`, without opening the source."""

    def frames(self, stream: Stream) -> Iterator[Frame]:
        raise NotImplementedError

    def samples(self, stream: Stream) -> Iterator[Frame] | None:
        """A bounded number of frames spread over the start, or None if it cannot be read twice."""
        return None


@dataclass(frozen=True)
class Chain:
    """Stages with no source. It is itself a stage: call it on frames, or join it with `|`."""

    links: tuple[Link, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)  # recorded in the log's header

    def __or__(self, other: "StageLike") -> "Chain":
        after = as_chain(other)
        links = self.links + after.links
        if self.links and after.links and self.links[-1].sinks and after.links[0].sinks:
            # Sinks side by side start together, or not at all.
            links = (*self.links[:-1], sink_link(*self.links[-1].sinks, *after.links[0].sinks), *after.links[1:])
        return Chain(links, {**self.settings, **after.settings})

    def __ror__(self, other: "StageLike") -> "Chain":
        return as_chain(other) | self

    def __call__(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        check_order(self.links, unknown=True)
        first = frames if isinstance(frames, Frames) else Frames("input", lambda: frames)
        first.suspects = first.suspects if first is frames else ("that feeds this chain",)
        last = reduce(Frames.then, self.links, first)
        try:
            yield from last
        finally:
            last.close()

    def prepare(self, stream: Stream) -> None:
        """Let each link refuse the run or get ready, before the source opens."""
        stream.settings |= self.settings
        for link in self.links:
            if link.prepare:
                link.prepare(stream)

    def __str__(self) -> str:
        return "\n".join(_lines(self.links))

    def _repr_html_(self) -> str:
        return str(notebook().graph(self.links))


StageLike = Chain | Sink | Callable[..., Iterable[Frame]]


def as_chain(stage: StageLike) -> Chain:
    if isinstance(stage, Chain):
        return stage
    if isinstance(stage, Sink):
        return Chain((sink_link(stage),))
    if with_defaults := getattr(stage, "with_defaults", None):
        return as_chain(with_defaults())
    if not callable(stage):
        raise ChainError(f"a stage is a generator function or a sink, not {type(stage).__name__}")
    return Chain((Link(getattr(stage, "__name__", type(stage).__name__), stage),))


def threaded(stages: StageLike) -> Chain:
    """Run stages in a thread of their own, with a bounded queue on each side."""
    return Chain((NEW_THREAD,)) | stages | Chain((NEW_THREAD,))


def _lines(links: Sequence[Link]) -> Iterator[str]:
    for place, link in enumerate(links):
        if link.role != "thread":
            provides = ", ".join(kind.__name__ for kind in link.provides or ())
            yield f"| {link.name}" + (f"  -> {provides}" if provides else "")
        elif not place or links[place - 1].role != "thread":
            yield "~ next thread"
        for branch in link.branches:
            for number, line in enumerate(_lines(branch)):
                yield ("|   " if number else "|-> ") + line


# A loop left early may leave its iterator alive. Its sinks must close while threads still run.
_running: weakref.WeakSet[Generator[Frame, None, None]] = weakref.WeakSet()


@atexit.register
def _close_running() -> None:
    for run in list(_running):
        if not run.gi_running:  # type: ignore[attr-defined]
            run.close()


def _inside_a_run() -> bool:
    """Whether a stage or a sink is the caller."""
    return any(frame.f_code is Pipeline._frames.__code__ for frame, _ in walk_stack(None))


@dataclass(frozen=True)
class Pipeline:
    """A source and its stages. It only describes the work: each loop over it is a fresh run."""

    source: Source
    chain: Chain = field(default_factory=Chain)

    def __or__(self, other: StageLike) -> "Pipeline":
        chain = self.chain | other
        if chain.links[:1] == (SOURCE_THREAD,) and THREAD_FOR_FILES in chain.links:
            # Decoding shares that thread, since a third one would only queue for the GIL.
            chain = replace(chain, links=chain.links[1:])
        return Pipeline(self.source, chain)

    def _reading(self) -> str:
        stream = Stream()
        self.source.describe(stream)
        return f"read {stream.source}"

    def __str__(self) -> str:
        return "\n".join([self._reading(), *_lines(self.chain.links)])

    def __repr__(self) -> str:
        return str(self)  # and not its fields, which may hold a password, or every pixel of the input

    def _repr_html_(self) -> str:
        return str(notebook().graph(self.chain.links, self._reading()))

    def __iter__(self) -> Generator[Frame, None, None]:
        return self._begin(Stream())

    def run(self, *sinks: Sink | Callable[[Frame], object], stream: Stream | None = None, show: bool = True) -> Stream:
        """Pull every frame into the sinks, and return the run's record.

        Pass a new `Stream` to watch the run, or to stop it, from another thread. Its `source`, if set, is how
        messages and logs name the input. In a notebook it shows its progress, and the record its summary, unless `show`
        is false.
        """
        stream = stream or Stream()
        for sink in sinks:
            if not isinstance(sink, Sink) and (
                not callable(sink) or isinstance(sink, Chain) or isgeneratorfunction(sink)
            ):
                raise ChainError(f"run takes sinks, such as VideoWriter(path), not {sink!r}; join stages with |")
        group = [sink if isinstance(sink, Sink) else FunctionSink(sink) for sink in sinks]
        if show and in_notebook() and not _inside_a_run():
            group.append(notebook().Progress())
        whole = self | Chain((sink_link(*group),)) if group else self
        frames = whole._begin(stream)
        try:
            deque(frames, maxlen=0)
        finally:
            frames.close()
        return stream

    def _begin(self, stream: Stream) -> Generator[Frame, None, None]:
        run = self._frames(stream)
        _running.add(run)
        return run

    def _samples(self, name: str, whole: Stream | None) -> Frames | None:
        stream = whole or Stream(sampling=True)
        self.source.describe(stream)
        stream.source = name
        if (samples := self.source.samples(stream)) is None:
            return None
        if whole:
            return Frames("read", lambda: self.source.frames(stream), sample=partial(self._samples, name))
        return Frames("read", lambda: samples)

    def _frames(self, stream: Stream) -> Generator[Frame, None, None]:
        links = self.chain.links
        check_order(links, self.source.provides)
        given = stream.source
        self.source.describe(stream)
        stream.source = given or stream.source
        frames = Frames("read", lambda: self.source.frames(stream), sample=partial(self._samples, stream.source))
        for place, link in enumerate(links):
            if not (place and link.role == links[place - 1].role == "thread"):
                frames = frames.then(link)
        with stream.resources:
            self.chain.prepare(stream)
            try:
                for frame in frames:  # noqa: UP028 - `yield from` would close the chain before the stop below
                    yield frame
            finally:
                interrupted = stream.interrupted
                stream.stop()
                frames.close()
                stream.interrupted = interrupted  # a source that was reading ahead takes that stop for a user's
                for name, seconds in frames.own_seconds():
                    if name != NEW_THREAD.name:
                        stream.seconds[name] = stream.seconds.get(name, 0.0) + seconds
