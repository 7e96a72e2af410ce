"""What the tests of episodes, clips and notifications share."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from isoline import Frame
from isoline.pipeline import Picture, Pipeline, Source
from isoline.pipeline.stream import Gap
from isoline.stages import find_episodes
from support import square

NOON = 1_750_075_200.0  # 2025-06-16 12:00 UTC


def visits(*spans):
    """Stages that put an object in each span of seconds, which goes to and fro, and find the episodes."""

    def place(frames):
        for frame in frames:
            here = [
                (key, frame.time - start) for key, (start, end) in enumerate(spans, 1) if start <= frame.time <= end
            ]
            yield frame.replace(objects=[square(key, 16 + abs(30 * since % 60 - 30), 24, 12) for key, since in here])

    return place | find_episodes()


@dataclass(frozen=True)
class Simulated(Source):
    """A camera that need not be waited for. Its `steps` are {time: seconds that the clock is set forward}."""

    seconds: float
    epoch: float = NOON
    rate: int = 10
    steps: dict = field(default_factory=dict)
    outages: tuple = ()

    def describe(self, stream):
        stream.source, stream.live = "camera", True

    def frames(self, stream):
        stream.size, stream.rate, index, last = (64, 48), Fraction(self.rate), 0, 0.0
        noise = np.random.default_rng(0).integers(0, 255, (96, 64), np.uint8)
        for tick in range(round(self.seconds * self.rate)):
            now = tick / self.rate
            if any(start <= now < end for start, end in self.outages):
                if stream.lost is None:
                    stream.lost = last
                    for tell in stream.on_loss:
                        tell()
                continue
            if stream.lost is not None:
                stream.gaps.append(Gap(last, now))
            stream.lost, stream.epoch = None, self.epoch + sum(by for at, by in self.steps.items() if at <= now)
            yield Frame(index, now, Picture(noise[tick * 7 % 48 :][:48]), stream)
            index, last = index + 1, now


def camera(seconds, **options):
    return Pipeline(Simulated(seconds, **options))


def names(folder, pattern="*"):
    return sorted(path.name for path in folder.glob(pattern) if not path.name.startswith("."))


@contextmanager
def webhook(port=0, answer=lambda: 200):
    """A server whose `got` has each message that it took, with its `_path`, `_login` and `_arrived`."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.tries.append(time.time())
            if (status := answer()) == 200:
                server.got.append(message | {"_path": self.path, "_login": self.headers["Authorization"]})
                server.got[-1]["_arrived"] = time.time()
            self.send_response(status)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.got, server.tries, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
