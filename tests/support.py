"""What several test files share."""

import json
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from isoline import read
from isoline.pipeline import Contour, TrackedObject
from isoline.pipeline.boxes import BoxXYWH
from isoline.scenes import Actor, Scene
from isoline.stages import track_objects

RED, BLUE, YELLOW = (60, 70, 210), (210, 120, 40), (40, 200, 230)
WALKER = Actor([(0, 0.2, 0.4), (3, 1.1, 0.6)])
WALK = Scene([WALKER], seconds=1.6)
COMMAND = [sys.executable, "-m", "isoline"]


def isoline(*words, **options):
    """Run the command in a process of its own."""
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=200, **options)


def encode(
    path,
    images,
    *,
    rate=25,
    codec="libx264",
    pixels="yuv420p",
    times=None,
    sound=None,
    options=None,
    prepare=None,
    **container,
):
    """Write a video. `sound` is a codec and a rate, for a tone that is silent until one second in."""
    with av.open(path if hasattr(path, "write") else f"file:{path}", "w", **container) as out:
        options = {"crf": "16", "g": "12"} if options is None else options
        repeatable = {"x264-params": "cpu-independent=1", "threads": "1"} if codec == "libx264" else {}
        video = out.add_stream(codec, Fraction(rate), repeatable | options)
        video.cctx.height, video.cctx.width = images[0].shape[:2]
        video.cctx.pix_fmt = pixels
        if times is not None:
            video.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(video)
        audio = out.add_stream(sound[0], sound[1], layout="mono") if sound else None
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            frame.pts, frame.time_base = (
                round(1000 * (index / rate if times is None else times[index])),
                Fraction(1, 1000),
            )
            out.mux(video.encode(frame))
        out.mux(video.encode())
        if audio:
            clock = np.arange(int(sound[1] * len(images) / rate)) / sound[1]
            tone = (9000 * np.sin(2 * np.pi * 440 * clock) * (clock >= 1)).astype(np.int16)
            for start in range(0, len(tone), 800):
                frame = av.AudioFrame.from_ndarray(tone[None, start : start + 800], "s16", "mono")
                frame.rate, frame.pts = sound[1], start
                out.mux(audio.encode(frame))
            out.mux(audio.encode())
    return path


def decode(path):
    """The times and BGR images of a video."""
    with av.open(f"file:{path}") as file:
        frames = list(file.decode(video=0))
        return [f.time for f in frames], [f.to_ndarray(format="bgr24") for f in frames]


def iou(a, b):
    return np.count_nonzero(a & b) / max(1, np.count_nonzero(a | b))


class Outcome(NamedTuple):
    frames: list
    ids: set  # every id that was reported
    overlaps: dict  # for each actor, {frame index: the best IoU} where it is in view
    names: dict  # for each actor, how often each id matched it

    def follows(self, actor, overlap=0.85, share=0.9):
        """Whether one id has the actor in that share of its frames, with that mean IoU."""
        scores = list(self.overlaps[actor].values())
        steady = max(self.names[actor].values(), default=0) >= share * len(scores)
        return steady and np.mean(scores) >= overlap

    def __repr__(self):
        means = {actor: round(float(np.mean(list(scores.values()))), 3) for actor, scores in self.overlaps.items()}
        counts = {actor: len(scores) for actor, scores in self.overlaps.items()}
        return f"ids {sorted(self.ids)}, IoU {means}, frames {counts}, matches {self.names}"


def judge(scene, stages=None, *, source=None, truth=None, since=0.0, **options):
    """Track a scene, and compare the outlines with its truth."""
    pipeline = (source or read(scene, fps=scene.rate)) | (stages or track_objects(**options))
    frames, overlaps, names = [], {}, {}
    for frame in pipeline:
        frames.append(frame.objects)
        if frame.time < since:
            continue
        labels = (truth or scene.truth)(frame.index)
        masks = {found.id: found.mask(scene.size) for found in frame.objects}
        for number, actor in enumerate(scene.actors, 1):
            real = labels == number
            if real.sum() > 0.3 * np.pi * actor.tall * (actor.radius * scene.size[1]) ** 2:
                score, name = max(((iou(real, mask), name) for name, mask in masks.items()), default=(0, 0))
                overlaps.setdefault(number, {})[frame.index] = score
                names.setdefault(number, Counter()).update([name] if score > 0.5 else [])
    return Outcome(frames, {found.id for objects in frames for found in objects}, overlaps, names)


def square(identity, x, y, side=20.0):
    """An object whose centroid is at (x, y)."""
    box = BoxXYWH(x - side / 2, y - side / 2, side, side)
    ring = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)]) * np.float32(side) + np.float32(box[:2])
    return TrackedObject(identity, box, (x, y), side * side, (0.0, 0.0), (Contour(ring),), box)


def blank(count, size=(64, 48), **options):
    """A source of frames whose grey level is their index."""
    return read([np.full(size[::-1], index % 256, np.uint8) for index in range(count)], **options)


def staged(paths, size=(320, 240), **options):
    """A source with objects already on it: `paths` has, for each frame, {id: (x, y)}."""

    def place(frames):
        for frame in frames:
            yield frame.replace(objects=[square(key, *at) for key, at in paths[frame.index].items()])

    return blank(len(paths), size, **options) | place


def records(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*command, **options):
    """A process that is killed at the end, whatever happens."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def lines_in(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def _publish(port, path, done):
    with (
        suppress(av.FFmpegError),
        av.open(
            f"rtsp://127.0.0.1:{port}/{path}", "w", "rtsp", options={"rtsp_transport": "tcp", "timeout": "3000000"}
        ) as out,
    ):
        video = out.add_stream(
            "libx264", 20, {"g": "10", "tune": "zerolatency", "preset": "ultrafast"}, width=320, height=240
        )
        for index in range(2400):
            frame = av.VideoFrame.from_ndarray(WALK[index % len(WALK)], "bgr24")
            frame.pts, frame.time_base = index, Fraction(1, 20)
            out.mux(video.encode(frame))
            if done.wait(0.05):
                break


@contextmanager
def publishing(port, path):
    """Send video to an RTSP server."""
    publisher = threading.Thread(target=_publish, args=(port, path, done := threading.Event()))
    publisher.start()
    try:
        yield
    finally:
        done.set()
        publisher.join()
