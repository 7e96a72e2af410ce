"""A camera left on for a simulated week: soak.py [DAYS]. Memory, disk and what is open must stay level.

Someone passes every quarter of an hour. The camera sends 10 frames a second then, and one every 10 s in between, so
that the week takes minutes. Each day it is lost for an hour, and the webhook is dead for three. Half way, the clock is
set back.
"""

import gc
import json
import sys
import tempfile
import threading
import time
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import av
import numpy as np
import psutil

from isoline import Frame
from isoline.cli import tune_process
from isoline.pipeline import Picture, Pipeline, Source
from isoline.pipeline.stream import Gap
from isoline.scenes import Actor, Scene
from isoline.sinks import Clips, ContourLog, Keep, Notify, Segments, VideoWriter
from isoline.stages import count_line, count_zone, find_episodes, track_objects

DAYS = float(sys.argv[1]) if sys.argv[1:] else 7
DAY, HOUR, PERIOD, RATE, SIZE, MEGABYTES = 86400, 3600, 900, 10, (160, 120), 10
VISITS = [
    list(Scene([Actor([(3, -0.2 + 1.7 * way, 0.3), (6, 1.5 - 1.7 * way, 0.7)], 0.12, colour)], 10, SIZE, RATE))
    for way, colour in enumerate([(60, 70, 210), (210, 120, 40)])
]
me, heard, now = psutil.Process(), dict.fromkeys(("start", "end", "cross", "enter", "exit", "lost", "back"), 0), 0.0


class Camera(Source):
    def __init__(self, days):
        self.seconds, self.visits = round(days * DAY), 0

    def describe(self, stream):
        stream.source, stream.live = "camera", True

    def frames(self, stream):
        global now
        stream.size, stream.rate, index, began = SIZE, Fraction(RATE), 0, time.time()
        for start in range(0, self.seconds, PERIOD):
            if start % DAY // HOUR == 5:
                if stream.lost is None:
                    stream.lost = now
                    for tell in stream.on_loss:
                        tell()
                continue
            stream.gaps += [] if stream.lost is None else [Gap(now, start)]
            stream.lost, stream.epoch = None, began - HOUR * (start > self.seconds / 2)
            images, self.visits = VISITS[self.visits % 2], self.visits + 1
            idle = ((seconds, images[seconds // 10 % 20]) for seconds in range(10, PERIOD, 10))
            for seconds, image in [*((n / RATE, image) for n, image in enumerate(images)), *idle]:
                now, index = start + seconds, index + 1
                yield Frame(index - 1, now, Picture(image), stream)


class Webhook(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        kind = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["kind"]
        if not 10 <= now % DAY // HOUR < 13:
            heard[kind] += 1
            self.send_response(200)
            self.end_headers()


def megabytes(folder):
    total = 0
    for path in folder.rglob("*.*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / 1e6


def run(days, url):
    """For each hour: megabytes of memory and of disk, threads and descriptors."""
    marks, camera = [], Camera(days)
    heard.update(dict.fromkeys(heard, 0))
    counted = count_line("gate", (80, 0), (80, 120)) | count_zone("yard", [(0, 0), (50, 0), (50, 120), (0, 120)])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def measure(frame):
            if frame.time % HOUR == 100:
                marks.append((me.memory_info().rss / 1e6, megabytes(folder), me.num_threads(), me.num_fds()))

        segments = (
            Segments(kind(folder / f"{{time}}.{end}"), 600)
            for kind, end in ((ContourLog, "jsonl"), (VideoWriter, "mp4"))
        )
        sinks = Clips(folder / "clips"), *segments, Notify(url), Keep(f"{MEGABYTES}MB"), measure
        stream = (Pipeline(camera) | track_objects() | counted | find_episodes).run(*sinks)
        clips = list(folder.glob("clips/*.mp4"))
        for clip in clips:
            with av.open(f"file:{clip}") as file:
                assert sum(1 for _ in file.decode(video=0)) > 30, clip
        report = f"{camera.visits} visits; heard {heard}; {stream.unsent} dropped; the {len(clips)} clips left all play"
    return np.array(marks), report


with HTTPServer(("127.0.0.1", 0), Webhook) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}/"
    tune_process()  # as the command does, whose collector seldom runs
    run(0.05, address)
    gc.collect()
    before = me.num_threads(), me.num_fds()
    marks, report = run(DAYS, address)
    gc.collect()
    print(report)
    for day, (memory, disk, threads, descriptors) in enumerate(
        part.T for part in np.array_split(marks, max(1, round(DAYS)))
    ):
        print(
            f"day {day + 1}: memory {np.median(memory):.1f} MB; at most {disk.max():.2f} of {MEGABYTES} MB of disk, "
            f"{threads.max():.0f} threads and {descriptors.max():.0f} descriptors"
        )
    print(f"threads and descriptors: {before} before, {me.num_threads(), me.num_fds()} after")
