"""Splitting a stream into branches, and joining them again by frame."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

from isoline.pipeline.compose import Chain, StageLike, as_chain
from isoline.pipeline.errors import ChainError
from isoline.pipeline.events import Counts
from isoline.pipeline.frame import Frame
from isoline.pipeline.links import Frames, Link, in_order
from isoline.pipeline.objects import Hidden
from isoline.pipeline.stream import Stream

Join = Callable[[Frame, Sequence[Frame | None]], Frame | None]
PATIENCE = 64  # frames: more than a tracker holds back


def merge(frame: Frame, results: Sequence[Frame | None]) -> Frame:
    """The usual join: the frame as it was, with the data and the new objects that the branches added."""
    kept = [result for result in results if result is not None]
    added = [value for result in kept for kind, value in result.data.items() if frame.data.get(kind) is not value]
    added = [value for value in added if not (isinstance(value, Hidden) and Hidden in frame)]  # see the objects
    if counted := [value for value in added if isinstance(value, Counts)]:
        added.append((frame.get(Counts) or Counts()).joined(counted))
    known = {found.id for found in frame.objects}
    new = list(dict.fromkeys(found for result in kept for found in result.objects if found.id not in known))
    if len({found.id for found in new}) < len(new):
        raise ChainError("two branches made different objects with one id: choose between them with join=")
    return frame.add(*added).replace(objects=[*frame.objects, *new] if new else None)


class _Abandoned(BaseException):
    """Unwinds a branch whose run has ended early."""


class _Branch:
    """Runs links in a thread. A generator pulls its input, so only a thread lets it be fed."""

    def __init__(self, links: Sequence[Link], trunk: Frames) -> None:
        self.results: deque[Frame] = deque()
        self.ended = False
        self._inbox: deque[Frame | BaseException | None] = deque()
        self._hungry = False
        self._error: BaseException | None = None
        self._changed = threading.Condition()
        first = Frames("branch", self._fed, sample=trunk.look_ahead, fed_by=trunk)
        self.frames = reduce(Frames.then, links, first)
        self._thread = threading.Thread(target=self._work, name="isoline-branch", daemon=True)
        self._thread.start()

    def _fed(self) -> Iterator[Frame]:
        while True:
            with self._changed:
                self._hungry = True
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._inbox)
                item, self._hungry = self._inbox.popleft(), False
            if isinstance(item, BaseException):
                raise item
            if item is None:
                return
            yield item

    def _work(self) -> None:
        try:
            try:
                for frame in self.frames:
                    self.results.append(frame)
            finally:
                self.give(_Abandoned())  # frees a thread of this branch that still waits for input
                self.frames.close()
        except _Abandoned:
            pass
        except BaseException as error:
            self._error = error
        with self._changed:
            self.ended = True
            self._changed.notify_all()

    def give(self, item: Frame | BaseException | None) -> None:
        with self._changed:
            if not self.ended:
                self._inbox.append(item)
                self._changed.notify_all()

    def wait(self, to_end: bool = False) -> None:
        """Until it wants another frame, or has ended."""
        with self._changed:
            self._changed.wait_for(lambda: self.ended or (not to_end and self._hungry and not self._inbox))
        if (error := self._error) is not None:
            self._error = None
            raise error

    def take(self, index: int) -> Frame | None:
        if self.results and self.results[0].index < index:
            what = f"repeated frame {self.results[0].index}, put it out of order or held it back too long"
            raise ChainError(f"the branch that ends in {self.frames.name} {what}: see patience=")
        return self.results.popleft() if self.results and self.results[0].index == index else None

    def close(self) -> None:
        self.give(_Abandoned())
        self._thread.join()


def _run(chains: tuple[Chain, ...], join: Join, patience: int, frames: Frames) -> Iterator[Frame]:
    branches = [_Branch(chain.links, frames) for chain in chains]
    pending: deque[Frame] = deque()

    def joined() -> Iterator[Frame]:
        # A branch may have dropped a frame or be holding it. Only a later frame, or patience, tells which.
        while pending and (len(pending) > patience or all(b.ended or b.results for b in branches)):
            frame = pending.popleft()
            if (result := join(frame, [b.take(frame.index) for b in branches])) is not None:
                yield result

    try:
        for frame in frames:
            pending.append(frame)
            for one in branches:
                one.give(frame)
            for one in branches:
                one.wait()
            yield from joined()
        for one in branches:
            one.give(None)
        for one in branches:
            one.wait(to_end=True)
        yield from joined()
    finally:
        for one in branches:
            one.close()
        frames.branches = [one.frames for one in branches]


def _prepare(chains: tuple[Chain, ...], stream: Stream) -> None:
    for chain in chains:
        chain.prepare(stream)


def branch(*branches: StageLike, join: Join = merge, patience: int = PATIENCE) -> Chain:
    """Send every frame down each branch, and hand on `join(frame, results)`.

    A result is None where its branch dropped the frame; `join` may return None to drop it too. A branch may
    hold back up to `patience` frames, which bounds the memory.
    """
    chains = tuple(map(as_chain, branches))
    links = [link for chain in chains for link in chain.links]
    declared = join is merge and all(link.provides is not None for link in links)
    provides = tuple(dict.fromkeys(kind for link in links for kind in link.provides or ())) if declared else None
    run, prepare = partial(_run, chains, join, patience), partial(_prepare, chains)
    trusted, below = join is merge and all(link.trusted for link in links), tuple(chain.links for chain in chains)
    return Chain((Link("branch", run, (), provides, "stage", prepare, below, check=in_order, trusted=trusted),))
