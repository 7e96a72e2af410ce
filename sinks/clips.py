"""A clip and a still for each episode."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from isoline.pipeline import Frame, Picture, Stream
from isoline.pipeline.episodes import HINDSIGHT, Activity, Episode, Turns
from isoline.pipeline.errors import require
from isoline.pipeline.sink import report_unwritten
from isoline.pipeline.stream import Coded, Sound
from isoline.sinks.clip import ClipFile
from isoline.sinks.clip_folder import ClipFolder, part_of
from isoline.sinks.encoding import Encoding
from isoline.sinks.files import ReplacingSink, StrPath
from isoline.sinks.overlay import DEFAULT_STYLE, Overlay, Trails, check_style
from isoline.sinks.page import encoded, fitted
from isoline.sinks.reel import Reel
from isoline.sinks.soundtrack import drop_before

BEFORE, AFTER, LONGEST = 2.0, 3.0, 300.0  # seconds
WIDEST_MARGIN = 600.0
CUT_OFF = 0.25  # of its area, which is what an object at the picture's border is worth to a still
RETRY_SECONDS = 30.0  # after a live clip could not be written
INSTANT = 1e-4  # seconds, by which a packet's time may differ from its frame's
STILL, GLIMPSE = 1920, 640  # the longest side of a still beside a clip, and of one alone


class Saved(NamedTuple):
    """What was written of an episode, or of one part of a long one."""

    episode: int  # its number
    clip: Path | None
    still: Path | None


def _worth(frame: Frame) -> float:
    """How much of what moves can be seen."""
    left, top, width, height = frame.view
    total = 0.0
    for found in frame[Activity].moving:
        x, y, right, bottom = found.box.xyxy
        clear = min(x - left, y - top, left + width - right, top + height - bottom) > width / 100
        total += found.area * (1 if clear else CUT_OFF)
    return total


@dataclass(eq=False)
class _Take:
    """An episode that is being recorded."""

    episode: Episode
    start: float  # of its next file
    packets: deque[Coded]
    sounds: deque[Sound]
    is_open: bool = True
    named: float | None = None  # the time in that file's name, if not its start
    path: Path | None = None
    file: ClipFile | None = None
    best: tuple[float, Frame, Trails] | None = field(default=None, repr=False)
    retry: float = -math.inf


class Clips(ReplacingSink):
    """Writes an MP4 and a JPEG into a folder for each episode, from `before` its start to `after` its end.

    With no `style`, `codec` or `quality`, and no stage that edits pictures, the source's packets are copied. A clip
    is split at the first keyframe after `longest` seconds. A file's clips are named by `name`, or its own, and their
    time in it; live ones by the time of day. `video=False` writes only the stills. `on_saved` hears of each.
    """

    threaded = ordered = True

    def __init__(
        self,
        folder: StrPath,
        *,
        before: float = BEFORE,
        after: float = AFTER,
        longest: float = LONGEST,
        style: str | Iterable[str] = DEFAULT_STYLE,
        codec: str | None = None,
        quality: int | None = None,
        audio: bool = True,
        video: bool = True,
        name: str | None = None,
        on_saved: Callable[[Saved], object] | None = None,
        overwrite: bool = False,
    ) -> None:
        for what, seconds in (("before", before), ("after", after)):
            require(0 <= seconds <= WIDEST_MARGIN, f"{what} is from 0 to {WIDEST_MARGIN:g} seconds, not {seconds:g}")
        require(longest >= 1, f"a clip's longest is at least 1 second, not {longest}")
        self.folder, self.before, self.after, self.longest = Path(folder), before, after, longest
        self.style, self.encoding = check_style(style), Encoding(Path("clips.mp4"), codec, quality)
        self.audio, self.video, self.threaded = audio and video, video, video
        self.prefix, self.on_saved, self.overwrite = name, on_saved, overwrite

    @property
    def name(self) -> str:
        return f"Clips({self.folder})"

    def prepare(self, stream: Stream) -> None:
        self._folder = ClipFolder(self.folder, stream, self.prefix, self.overwrite)
        self._stream, self._overlay = stream, Overlay(self.style)
        self._heard = stream.listen() if self.audio else deque[Sound]()
        self._reel = Reel(stream, self.encoding, self._overlay) if self.video else None

    def open(self, frame: Frame) -> None:
        # Only now is it certain whether the source is live.
        self._folder = ClipFolder(self.folder, frame.stream, self.prefix, self.overwrite)
        self._replacement = self._folder.open()
        self._turns, self._takes, self._time = Turns(), list[_Take](), frame.time
        self._began = frame.time
        self._packets, self._sounds, self._failing = deque[Coded](), deque[Sound](), False

    def commit(self) -> None:
        super().commit()
        self._folder.recover(self._time)

    def abandon(self) -> None:
        super().abandon()
        self._folder.abandon()

    def write(self, frame: Frame) -> None:
        ended, started = self._turns.at(frame)
        trails, self._time = self._overlay.remember(frame), frame.time
        if ended:
            self._takes[-1].is_open = False
        if self._reel and self._reel.stops_copying(frame):
            self._break_off()
        if started:
            start = max(started.start - self.before, self._began) + INSTANT
            self._takes.append(_Take(started, start, self._packets.copy(), self._sounds.copy(), named=started.start))
        if self._turns.open:
            take = self._takes[-1]
            take.episode = self._turns.open
            if (worth := _worth(frame)) > (take.best[0] if take.best else 0):
                take.best = worth, frame, trails
        if self._reel:
            self._hold(self._reel.add(frame, trails, bool(self._takes), self._earliest))
        for take in list(self._takes):
            self._advance(take)

    @property
    def _earliest(self) -> float:
        """That the clip of an episode to come can start."""
        return self._time - self.before - HINDSIGHT

    def _hold(self, packets: Iterable[Coded]) -> None:
        for coded in packets:
            for queue in (self._packets, *(take.packets for take in self._takes)):
                queue.append(coded)
            if coded.key:
                _drop_before(self._packets, self._earliest)
        while self._heard:
            sound = self._heard.popleft()
            for sounds in (self._sounds, *(take.sounds for take in self._takes)):
                sounds.append(sound)
        drop_before(self._sounds, self._earliest)

    def _advance(self, take: _Take) -> None:
        """Write what is sure to be in the clip. The rest waits, since the episode may go on."""
        end = take.episode.end + self.after
        with self._sparing(take):
            if take.file is None:
                take.start = max(take.start, take.retry)
                _drop_before(take.packets, take.start)
                drop_before(take.sounds, min(take.start, self._time))
            ready = take.file or (take.start <= end and any(coded.time >= take.start for coded in take.packets))
            while ready and take.packets and take.packets[0].stored <= end:
                self._put(take, take.packets.popleft())
        # Packets lag behind frames while an encoder holds some.
        passed = not self._reel or (take.packets and take.packets[-1].stored > end)
        if not take.is_open and passed:
            self._takes.remove(take)
            with self._sparing(take):
                self._finish(take)

    def _put(self, take: _Take, coded: Coded) -> None:
        is_long = coded.key and coded.time >= take.start + self.longest
        if take.file and (is_long or coded.track is not take.file.track):
            self._finish(take)
            take.start = coded.time
        if take.file is None:
            if not coded.key:
                return
            # It starts with the frame that is on show at its start.
            times = (other.time for other in (coded, *take.packets) if other.time <= take.start)
            take.start = max([coded.time, *times])
            part = part_of(self._name(take))
            take.file = ClipFile(part, coded, take.start, self._stream, take.sounds if self.audio else None)
            self._folder.begin(part, self._time)
        take.file.put(coded)

    def _name(self, take: _Take) -> Path:
        if take.path is None:
            take.path, take.named = self._folder.new_path(take.start if take.named is None else take.named), None
            self._stream.clips.extend([(take.episode.number, take.path)] * self.video)
        return take.path

    def _finish(self, take: _Take) -> None:
        """Close its file, and save the still."""
        file, best, clip, still = take.file, take.best, None, None
        if not (file or best):
            return
        path = self._name(take)
        take.file = take.path = take.best = None
        try:
            try:
                if file:
                    file.close()
            finally:
                clip = self._folder.publish(part_of(path), path, self._time) if file else None
            still = self._photograph(path.with_suffix(".jpg"), *best[1:]) if best else None
            self._failing = False
        finally:
            if self.on_saved and (clip or still):
                self.on_saved(Saved(take.episode.number, clip, still))

    def _photograph(self, path: Path, frame: Frame, trails: Trails) -> Path:
        image = fitted(Picture(self._overlay.render(frame, trails)).bgr, STILL if self.video else GLIMPSE)
        return self._folder.put(path, encoded(image), self._time)

    @contextmanager
    def _sparing(self, take: _Take) -> Iterator[None]:
        """A live clip that cannot be written ends where it is, and the run goes on."""
        try:
            yield
        except OSError as error:
            if not self._stream.live:
                raise
            report_unwritten(self._stream, self.folder, error, quietly=self._failing)
            path = take.path
            with suppress(OSError):
                self._finish(take)
            with suppress(OSError):
                if path:
                    part_of(path).unlink()
            take.retry, take.path, self._failing = self._time + RETRY_SECONDS, None, True

    def _break_off(self) -> None:
        """End every file now, since no packet to come can follow on from these."""
        if self._reel:
            self._hold(self._reel.flush())
        for take in list(self._takes):
            self._advance(take)
        for take in self._takes:
            with self._sparing(take):
                self._finish(take)
            take.packets.clear()
            take.start = self._time
        self._takes = [take for take in self._takes if take.is_open]
        self._packets.clear()

    def lost(self) -> None:
        if self._turns.end():
            self._takes[-1].is_open = False
        self._break_off()

    def close(self, complete: bool) -> None:
        if not self._replacement:  # or the start has failed
            self.lost()


def _drop_before(packets: deque[Coded], time: float) -> None:
    """Keep the packets from the keyframe that is needed at that time, which is of the track that goes on from then."""
    first, track = 0, None
    for place, coded in enumerate(packets):
        if coded.key and (coded.time <= time or coded.track is not track):
            first, track = place, coded.track
        if coded.time > time and track:
            break
    for _ in range(first):
        packets.popleft()
