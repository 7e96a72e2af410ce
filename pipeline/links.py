"""The links of a chain, and the iterator that joins one running link to the next."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from time import perf_counter
from typing import Any, Literal

from isoline.pipeline.errors import ChainError, IsolineError, StageError
from isoline.pipeline.frame import Frame, missing
from isoline.pipeline.stream import Stream

_HOW = "a stage loops over its frames and yields them; put @per_frame on a function of one frame"

# Given a frame and the one before, says what a stage needs and does not get, or None.
Check = Callable[[Frame, Frame | None], str | None]


def in_order(frame: Frame, before: Frame | None) -> str | None:
    """For a stage that remembers earlier frames."""
    if before is None or before.time < frame.time < inf:
        return None
    return f"frames in order, each once, not frame {frame.index} after frame {before.index}"


@dataclass(frozen=True)
class Link:
    """One stage with its options bound."""

    name: str
    run: Callable[["Frames"], Iterable[Frame]]
    needs: tuple[type, ...] = ()
    provides: tuple[type, ...] | None = None  # None: not declared, so it may provide anything
    role: Literal["stage", "thread", "sinks", "opens loop", "closes loop"] = "stage"
    prepare: Callable[[Stream], None] | None = None  # called before the source opens
    branches: tuple[tuple["Link", ...], ...] = ()
    sinks: tuple[Any, ...] = ()
    check: Check | None = None  # of its input, made only where a link that is not trusted has had a hand in it
    trusted: bool = False


def check_order(links: Sequence[Link], provided: Iterable[type] = (), unknown: bool = False) -> None:
    """Refuse a chain in which a stage lacks what it needs, or a thread cuts a feedback loop."""
    have = set(provided)
    for place, link in enumerate(links):
        later = links[place + 1 :]
        for kind in link.needs:
            comes_later = any(kind in (other.provides or ()) for other in later)
            if kind not in have and (comes_later or not unknown):
                raise ChainError(f"{link.name} needs {missing(kind)}")
        roles = [other.role for other in later]
        if link.role == "opens loop" and "closes loop" in roles:
            end = roles.index("closes loop")
            if "thread" in roles[:end]:
                raise ChainError(f"{link.name} learns from {later[end].name}, so they move to a thread only together")
        for branch in link.branches:
            check_order(branch, have, unknown)
        have.update(link.provides or ())
        unknown |= link.provides is None


class Frames(Iterator[Frame]):
    """What a stage is handed: the frames of the link before it. Names failures and keeps time."""

    def __init__(
        self,
        name: str,
        start: Callable[[], Iterable[Frame]],
        upstream: "Frames | None" = None,
        sample: "Callable[[Stream | None], Frames | None] | None" = None,
        fed_by: "Frames | None" = None,
    ) -> None:
        self.name = name
        self.upstream = upstream
        self.branches: list[Frames] = []  # the ends of those that were fed from here
        self.index: int | None = None  # of the last frame handed on
        self.seconds = 0.0  # spent here and upstream
        self._start, self._sample = start, sample
        self._frames: Iterator[Frame] | None = None
        self._ended = self._enough = False
        self._origin = upstream or fed_by
        self.suspects: tuple[str, ...] = fed_by.suspects if fed_by else ()  # links up to here that are not trusted
        self._guarded: Link | None = None  # the next link, if it checks these frames
        self._passed: tuple[Check | None, ...] = ()  # checks made since the last of those links
        self._last: Frame | None = None

    def then(self, link: Link) -> "Frames":
        """These frames after one more link."""

        def sample(whole: Stream | None) -> Frames | None:
            samples = self.look_ahead(whole)
            return samples.then(link) if samples and link.role not in ("thread", "sinks") else samples

        result = Frames(link.name, lambda: link.run(self), self, sample)
        result.suspects = self.suspects if link.trusted else (*self.suspects, link.name)
        result._passed = (*self._passed, link.check) if link.trusted else ()
        self._guarded = link if link.check and self.suspects and link.check not in self._passed else None
        return result

    def look_ahead(self, whole: Stream | None = None) -> "Frames | None":
        """A second, short pass over samples of the source through the same stages, if it can be read twice.

        Given a new stream, it is a pass over all the frames. Close that stream's resources after it.
        """
        return self._sample(whole) if self._sample else None

    @property
    def finished(self) -> bool:
        """Whether every link up to here ran to its end."""
        return self._enough or (self._ended and (self._origin is None or self._origin.finished))

    def enough(self) -> None:
        """Say that the rest is not wanted, so that stopping here does not count as being cut short."""
        self._enough = True

    def __next__(self) -> Frame:
        began = perf_counter()
        try:
            if self._frames is None:
                if (results := self._start()) is None:
                    raise ChainError(f"{self.name} yields nothing: {_HOW}")
                self._frames = iter(results)
            frame = next(self._frames)
            if not isinstance(frame, Frame):
                raise TypeError(f"a stage yields frames, not {type(frame).__name__}")
        except StopIteration:
            self._ended = True
            raise
        except IsolineError:
            raise
        except Exception as error:
            if isinstance(error, AttributeError) and isinstance(error.obj, Frames):
                raise ChainError(f"{self.name} takes all the frames for one: {_HOW}") from error
            raise StageError.caused_by(error, self.name, self._failing_index()) from error
        finally:
            self.seconds += perf_counter() - began
        self.index = frame.index
        if (link := self._guarded) and link.check:
            if fault := link.check(frame, self._last):
                raise ChainError(f"{link.name} needs {fault}: see the stage {' or '.join(reversed(self.suspects))}")
            self._last = frame
        return frame

    def _failing_index(self) -> int | None:
        if self.upstream is not None:
            return self.upstream.index
        return None if self.index is None else self.index + 1

    def close(self) -> None:
        """Finalise this link, then those before it."""
        try:
            if close := getattr(self._frames, "close", None):
                close()
        finally:
            if self.upstream is not None:
                self.upstream.close()

    def own_seconds(self) -> list[tuple[str, float]]:
        """The time of each link up to here, without the time it waited for the one before."""
        branched = [entry for end in self.branches for entry in end.own_seconds()[1:]]
        if self.upstream is None:
            return [(self.name, self.seconds), *branched]
        return [*self.upstream.own_seconds(), (self.name, self.seconds - self.upstream.seconds), *branched]
