"""Running one job at the terminal: progress, signals, the closing summary and the exit status."""

import logging
import os
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from isoline.jobs import build_pipeline, build_sinks
from isoline.pipeline import Counts, Frame, InputError, Sink, StageError, Stream
from isoline.pipeline.episodes import Activity
from isoline.pipeline.events import Mark
from isoline.settings import Settings
from isoline.terminal import progress_bar, say

if TYPE_CHECKING:
    from rich.progress import Progress

REFRESH_SECONDS = 0.2


class Tally(Sink):
    """Counts what goes by."""

    def __init__(self) -> None:
        self.began, self.frames, self.objects, self.episodes = 0.0, 0, 0, 0
        self.started = False
        self.marks: tuple[Mark, ...] = ()
        self.complete = True
        self._recent: dict[int, None] = {}

    def prepare(self, stream: Stream) -> None:
        self.began = monotonic()

    def open(self, frame: Frame) -> None:
        self.started = True
        if frame.stream.live:  # a file's first frame comes only after many have been tracked
            self.began = monotonic()

    def write(self, frame: Frame) -> None:
        self.frames += 1
        self.marks = (frame.get(Counts) or Counts()).marks
        if (activity := frame.get(Activity)) and activity.episode:
            self.episodes = activity.episode.number
        for found in frame.objects:
            self.objects += self._recent.pop(found.id, True) is True
            self._recent[found.id] = None
        while len(self._recent) > 10_000:  # ids do not come back from that far
            del self._recent[next(iter(self._recent))]

    def close(self, complete: bool) -> None:
        self.complete = complete


class _Bar(Tally):
    def __init__(self, shown: bool) -> None:
        super().__init__()
        self.progress: Progress | None = progress_bar() if shown else None
        self._due = 0.0

    def prepare(self, stream: Stream) -> None:
        super().prepare(stream)
        stream.on_survey.append(partial(self._survey, stream))

    def _start(self, stream: Stream) -> None:
        if self.progress and not self.progress.tasks:
            self.progress.start()
            stream.resources.callback(self.progress.stop)  # a run may fail before this sink opens
            self._task = self.progress.add_task(stream.source, total=stream.duration, note="")

    def _survey(self, stream: Stream, time: float) -> None:
        if self.progress and (now := monotonic()) >= self._due:
            self._start(stream)
            self._due = now + REFRESH_SECONDS
            self.progress.update(self._task, completed=min(time, 0.99 * (stream.duration or 0)), note="first pass")

    def open(self, frame: Frame) -> None:
        super().open(frame)
        self._start(frame.stream)

    def write(self, frame: Frame) -> None:
        super().write(frame)
        if self.progress and (now := monotonic()) >= self._due:
            self._due, dropped = now + REFRESH_SECONDS, frame.stream.dropped
            note = f"{(self.frames - 1) / (now - self.began):.0f} frames/s, {len(frame.objects)} in view"
            self.progress.update(self._task, completed=frame.time, note=note + f", {dropped} dropped" * bool(dropped))

    def close(self, complete: bool) -> None:
        super().close(complete)
        if self.progress:
            self.progress.stop()


def faults(stream: Stream) -> str:
    """What was wrong with the input, or nothing."""
    found = [f"{stream.damaged} damaged or missing part(s) skipped"] * bool(stream.damaged)
    found += [f"recording failed {stream.unwritten} time(s)"] * bool(stream.unwritten)
    return "; ".join(found + [f"the stream was lost {len(stream.gaps)} time(s)"] * bool(stream.gaps))


def _segments(path: Path) -> Path:
    return path.with_stem(path.stem.replace("{time}", "*") if "{time}" in path.stem else f"{path.stem}-*")


def _summarise(stream: Stream, tally: Tally, settings: Settings) -> None:
    rate = tally.frames / max(monotonic() - tally.began, 1e-3)
    dropped = f", {stream.dropped} dropped" * bool(stream.dropped)
    say(f"{stream.source}: {tally.frames} frames, {tally.objects} objects, {rate:.0f} frames/s{dropped}")
    for mark in tally.marks:
        say(f"{mark.kind} {mark.name}: {mark.summary()}")
    if settings.clips or settings.notify:
        say(f"{tally.episodes} episode(s)")
    written = [_segments(path) if settings.segment_time else path for path in settings.output or ()]
    written += settings.given("tables", "masks", "images", "clips").values()
    if written:
        say(f"Wrote {', '.join(map(str, written))}")
    elif not (tally.marks or settings.preview or settings.notify):
        say("Nothing was kept: add -o FILE to write results, or --preview to watch.")


def track(source: str, settings: Settings) -> int:
    """Run one input, and return the exit status."""
    stream, tally, caught = Stream(), _Bar(sys.stderr.isatty() and not settings.quiet), list[int]()

    def interrupt(number: int, _: Any) -> None:
        if caught or not tally.started:  # asked twice, or there is nothing to finalise
            os.write(2, b"\x1b[?25h\n" if sys.stderr.isatty() else b"")
            os._exit(128 + number)
        caught.append(number)
        stream.stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    logging.getLogger("isoline").addHandler(_Notices())
    sinks, pipeline = build_sinks(settings), build_pipeline(source, settings)
    # With nothing else to do, a file is played for its viewer.
    player: Any = sinks[0] if len(sinks) == 1 and sinks[0].name == "Preview" else None
    if player:
        player.play = True
    try:
        pipeline.run(tally, *sinks, stream=stream)
    except InputError as error:
        if tally.frames > 1:  # too late to be a refusal, which promises that nothing was written
            raise StageError("the input", tally.frames, str(error)) from None
        raise
    except SystemExit as error:  # whose status, even 0, would pass for ours
        raise StageError("a stage", tally.frames, f"it called sys.exit({error.code!r})") from None
    if not tally.frames:
        raise StageError("the run", None, "its stages dropped every frame, so nothing was written")
    if not settings.quiet:
        _summarise(stream, tally, settings)
    if settings.profile:
        say(*str(pipeline).splitlines(), "", "ms a frame  stage")
        say(*(f"{1000 * seconds / max(1, tally.frames):10.3f}  {name}" for name, seconds in stream.seconds.items()))
    if stream.interrupted:
        say(f"{stream.source}: stopped before its end")
        return 128 + caught[0] if caught else 1
    if problem := faults(stream) or ("" if tally.complete else "a stage ended the run before the input's end"):
        say(f"{stream.source}: {problem}")
    if player and not caught:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            say(f"The preview stays at {player.url} until Ctrl-C")
            player.stay(pipeline)
    elif player:
        player.stop()
    return 0 if stream.intact and not stream.unwritten else 3


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # stderr may be a file on the disk that is full
            say(record.getMessage())
