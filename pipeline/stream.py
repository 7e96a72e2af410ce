"""What belongs to a run rather than to any one frame."""

import io
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import av

DEFAULT_RATE = Fraction(25)

Track = TypeVar("Track", av.AudioStream, av.VideoStream)


def lasting(track: Track) -> Track:
    """A copy of a stream's description that outlives its container, such as that of a camera that is lost."""
    return av.open(io.BytesIO(), "w", "null").add_stream_from_template(track, opaque=True)


class Sound(NamedTuple):
    """One audio packet, as stored and as decoded. `time` is on the frames' clock."""

    time: float
    duration: float
    data: bytes
    decoded: list[av.AudioFrame]


class Coded(NamedTuple):
    """One video packet. Its times are on the frames' clock."""

    time: float
    stored: float  # when it is decoded, which sets the packets' order
    duration: float
    key: bool
    data: bytes
    track: av.VideoStream  # describes it. Packets of two tracks cannot share a file


class Gap(NamedTuple):
    """A span of seconds for which a live source was lost."""

    start: float
    end: float


@dataclass(eq=False)
class Stream:
    """One run's source, shared by all its frames. The source fills it in before its first frame."""

    source: str = ""  # safe to show: passwords and tokens are masked
    inputs: list[Path] = field(default_factory=list)  # files that no sink may overwrite
    settings: dict[str, Any] = field(default_factory=dict)
    size: tuple[int, int] = (0, 0)
    depth: int = 8  # bits in each of the source's samples
    rate: Fraction = DEFAULT_RATE  # nominal; frames carry their real times
    duration: float | None = None  # as the source declares it, so only good for progress bars
    start: float = 0.0  # seconds of the source that were trimmed off before the first frame
    live: bool = False
    has_detector: bool = False  # so its objects are what that finds
    sampling: bool = False  # true in the short extra pass that looks ahead in a file
    repeating: bool = False  # true in a second pass over all of a file, which only fetches its pictures again
    on_survey: list[Callable[[float], None]] = field(default_factory=list)  # told the time while frames are held back
    dropped: int = 0
    damaged: int = 0
    gaps: list[Gap] = field(default_factory=list)
    lost: float | None = None  # while a live source is away, the time of its last frame
    on_loss: list[Callable[[], None]] = field(default_factory=list)  # called once its last frame has been handed on
    began: datetime | None = None  # the time of day at time 0, where it is known
    epoch: float | None = None  # of a live source: the Unix time of its time 0, by the computer's clock as it is now
    unwritten: int = 0  # recordings that a full disk cut short
    unsent: int = 0  # notifications that were dropped
    redacted: bool = False  # a stage hides what is private, so no sink may open the source or link to it
    videos: deque[tuple[Path, float]] = field(default_factory=lambda: deque(maxlen=16))  # the latest, and their starts
    clips: deque[tuple[int, Path]] = field(default_factory=lambda: deque(maxlen=64))  # likewise, by episode
    audio: av.AudioStream | None = None
    # Audio bypasses the stages, which may drop frames.
    listeners: list[deque[Sound]] = field(default_factory=list)
    taps: list[deque[Coded]] = field(default_factory=list)  # likewise for the video's own packets
    stopping: threading.Event = field(default_factory=threading.Event)
    interrupted: bool = False  # a finite source was stopped before its end
    resources: ExitStack = field(default_factory=ExitStack)  # closed after every stage and sink
    seconds: dict[str, float] = field(default_factory=dict)  # each stage's own time, once the run is over
    html: str | None = field(default=None, repr=False)  # its summary, if it ran in a notebook

    def _repr_html_(self) -> str | None:
        return self.html

    def listen(self) -> deque[Sound]:
        """A queue that will receive the audio. Ask before the source opens."""
        self.listeners.append(deque())
        return self.listeners[-1]

    def time_of_day(self, time: float) -> datetime | None:
        """When a frame was taken, if that is known. For a live source it follows any change of the clock."""
        if self.epoch is not None:
            return datetime.fromtimestamp(self.epoch + time).astimezone()
        return self.began and self.began + timedelta(seconds=time)

    def stop(self) -> None:
        """End the source now. Frames already read still reach the sinks. Safe from any thread."""
        self.stopping.set()

    @property
    def intact(self) -> bool:
        """Whether nothing of the input was damaged, lost or left unread."""
        return not (self.damaged or self.gaps or self.interrupted)
