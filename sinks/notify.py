"""Telling another program what happens."""

from datetime import datetime
from typing import Any

from isoline.pipeline import Counts, Frame, Sink, Stream
from isoline.pipeline.episodes import Activity, Episode, Turns
from isoline.pipeline.log import printable
from isoline.pipeline.secrets import looked_up, only_host
from isoline.sinks.outbox import Outbox
from isoline.sinks.receivers import Broker, Webhook, parse

LIVE_GRACE, FILE_GRACE = 1.0, 3.0  # seconds that the end of a run waits for the receiver


class Notify(Sink):
    """Sends a JSON object for each start and end of an episode, each count, and each loss and return of a camera.

    `url` is http(s)://, or mqtt(s):// with the topic as its path; or "env:NAME" or "@FILE", which hold one. The run
    never waits for the receiver. What it could not be given is counted in the stream's `unsent`.
    """

    def __init__(self, url: str) -> None:
        self._url = looked_up(url)
        parse(self._url)

    @property
    def name(self) -> str:
        return f"Notify({only_host(self._url)})"

    def __getstate__(self) -> dict[str, Any]:
        return {"_url": self._url}

    def prepare(self, stream: Stream) -> None:
        url = parse(self._url)
        self._stream, self._turns, self._time = stream, Turns(), 0.0
        self._outages, self._is_lost = 0, False
        self._outbox = Outbox(Broker(url) if url.scheme.startswith("mqtt") else Webhook(url), only_host(self._url))
        stream.resources.callback(self._finish)  # after the recordings are safe

    def _send(self, kind: str, time: float, **more: Any) -> None:
        at = (self._stream.time_of_day(time) or datetime.now().astimezone()).isoformat(timespec="milliseconds")
        source, time = printable(self._stream.source), round(self._stream.start + time, 3)
        self._outbox.put({"kind": kind, "source": source, "at": at, "time": time} | more)

    def _tell(self, kind: str, episode: Episode | None) -> None:
        if episode is None:
            return
        more = {"episode": episode.number, "objects": episode.objects, "labels": episode.labels, "zones": episode.zones}
        if kind == "end":
            own = (path for number, path in list(self._stream.clips) if number == episode.number)
            clips = [printable(str(path.absolute())) for path in own]
            more |= {"seconds": round(episode.end - episode.start, 3)} | ({"clips": clips} if clips else {})
        self._send(kind, episode.end if kind == "end" else episode.start, **more)

    def write(self, frame: Frame) -> None:
        gaps = self._stream.gaps
        if self._is_lost and len(gaps) > self._outages and gaps[self._outages].end <= frame.time:
            back, self._is_lost = [gap for gap in gaps[self._outages :] if gap.end <= frame.time], False
            self._outages += len(back)
            self._send("back", back[-1].end, seconds=round(back[-1].end - back[0].start, 3))
        if Activity in frame:
            ended, started = self._turns.at(frame)
            self._tell("end", ended)
            self._tell("start", started)
        for event in (frame.get(Counts) or Counts()).events:
            record = event.to_record()
            self._send(record.pop("kind"), record.pop("time", frame.time), **record)
        self._time = frame.time

    def lost(self) -> None:
        self._tell("end", self._turns.end())
        if not self._is_lost:
            self._send("lost", self._time)
        self._is_lost = True

    def close(self, complete: bool) -> None:
        self._tell("end", self._turns.end())

    def _finish(self) -> None:
        hurried = self._stream.live or self._stream.interrupted
        self._outbox.close(LIVE_GRACE if hurried else FILE_GRACE, again=not hurried)
        self._stream.unsent += self._outbox.dropped
