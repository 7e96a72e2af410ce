"""Spans of time in which objects move."""

from typing import NamedTuple

from isoline.pipeline.frame import Frame
from isoline.pipeline.objects import TrackedObject

# Seconds. A movement shows only once it has gone some way, and its episode then starts up to this long before.
HINDSIGHT = 1.0


class Episode(NamedTuple):
    """On the frames' clock. While it is open, `end` is its latest movement."""

    number: int  # from 1
    start: float
    end: float
    objects: int = 0  # how many have moved
    labels: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()  # in which they moved


class Activity(NamedTuple):
    """On a frame: the episode that is open, and the objects that are moving in it now."""

    episode: Episode | None = None
    moving: tuple[TrackedObject, ...] = ()


class Turns:
    """Tells a sink where episodes end and start."""

    def __init__(self) -> None:
        self.open: Episode | None = None
        self._ended = 0  # the number of the last one

    def at(self, frame: Frame) -> tuple[Episode | None, Episode | None]:
        """The episode that is over by this frame, and the one that starts with it."""
        now = frame[Activity].episode
        now = now if now and now.number != self._ended else None
        same = now and self.open and now.number == self.open.number
        ended, self.open = None if same else self.end(), now
        return ended, None if same else now

    def end(self) -> Episode | None:
        """End the open one, as when the frames stop."""
        ended, self.open = self.open, None
        self._ended = ended.number if ended else self._ended
        return ended
