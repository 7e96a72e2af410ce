"""A long run with objects coming and going: soak.py [FRAMES]. Memory and time a frame must stay level."""

import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil

from isoline import read
from isoline.scenes import Actor, Scene
from isoline.sinks import ContourLog, Segments, VideoWriter
from isoline.stages import count_line, count_zone, track_objects

FRAMES, PERIOD = int(sys.argv[1]) if sys.argv[1:] else 100_000, 500
rng, me = np.random.default_rng(0), psutil.Process()
actors = [
    Actor(
        [(t, -0.2 + 1.7 * way, rng.random()), (t + 4, 1.5 - 1.7 * way, rng.random())],
        rng.uniform(0.04, 0.1),
        tuple(rng.permutation([40, 90, 220])),
    )
    for t, way in zip(np.linspace(0.5, 15.5, 10), cycle((0, 1)))
]
IMAGES = list(Scene(actors, PERIOD / 25))


def run(frames):
    """For each period of the scene: seconds, megabytes, and the last id."""
    marks, last = [], 0
    counted = (
        track_objects() | count_line("gate", (160, 0), (160, 240)) | count_zone("yard", [(0, 0), (99, 0), (99, 240)])
    )
    with tempfile.TemporaryDirectory() as folder:
        sinks = Segments(ContourLog(Path(folder, "a.jsonl")), 60), Segments(VideoWriter(Path(folder, "a.mp4")), 60)
        for frame in read(islice(cycle(IMAGES), frames + 1)) | counted | sinks[0] | sinks[1]:
            last = max([last, *(found.id for found in frame.objects)])
            if frame.index % PERIOD == 0:
                marks.append((time.perf_counter(), me.memory_info().rss / 2**20, last))
    return np.array(marks)


run(4 * PERIOD)
before = me.num_threads(), me.num_fds()
clock, megabytes, ids = run(FRAMES + FRAMES // 20)[FRAMES // 20 // PERIOD :].T
tenth = len(clock) // 10
for name, values in (("ms a frame", 1000 * np.diff(clock) / PERIOD), ("MB", megabytes)):
    first, last = np.median(values[:tenth]), np.median(values[-tenth:])
    print(f"{name}: first tenth {first:.2f}, last {last:.2f} ({last / first - 1:+.1%})")
print(f"{ids[-1] - ids[0]:.0f} ids for {len(actors) * FRAMES // PERIOD} visits")
print(f"threads and descriptors: {before} before, {me.num_threads(), me.num_fds()} after")
