"""Time tables and corrections from a one-hour log, as whole processes."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from timing import ISOLINE, process

from isoline.measured_scenes import Arena
from isoline.pipeline import Contour, Frame, Picture, Stream, TrackedObject
from isoline.pipeline.boxes import BoxXYWH
from isoline.pipeline.log import end_line, frame_line, header_line

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--objects", type=int, nargs="+", default=[1, 3, 8], help="in every frame, at 25 frames a second")
parser.add_argument("--keep", type=Path, help="a folder for the logs")
args = parser.parse_args()

MARKS = "--zone", "centre=200,150 440,150 440,330 200,330", "--line", "half=320,0 320,480"
RUNS = {
    "tables": ("--tables", "t"),
    "corrected log": ("--correct", "swap 1 2 from 20:00", "-o", "new.jsonl"),
    "corrected, scaled and counted tables": (
        "--correct",
        "swap 1 2 from 20:00",
        "--scale",
        "0,0 640,0=1m",
        *MARKS,
        "--tables",
        "t",
    ),
}


def write(path, count):
    arena, stream = Arena(count, 3600, (640, 480)), Stream("arena.mp4", size=(640, 480))
    picture, velocities = Picture(np.zeros((2, 2), np.uint8)), np.gradient(arena.poses[..., 0], axis=0) * 25
    with path.open("wb") as file:
        file.write(header_line(Frame(0, 0.0, picture, stream)))
        for index, poses in enumerate(arena.poses):
            objects = []
            for key, (ring, (place, facing), v) in enumerate(
                zip(arena.rings(index), poses.tolist(), velocities[index].tolist(), strict=True), 1
            ):
                box = BoxXYWH.between(*ring.min(0).tolist(), *ring.max(0).tolist()).rounded()
                centroid, velocity = ((round(z.real, 2), round(z.imag, 2)) for z in (place, v))
                found = TrackedObject(
                    key, box, centroid, 226.0, velocity, (Contour(ring.round(1).astype(np.float32)),), box
                )
                objects.append(found.replace(heading=round(float(np.angle(facing, deg=True)) % 360, 1), length=30.0))
            file.write(frame_line(Frame(index, round(index / 25, 6), picture, stream, tuple(objects))))
        file.write(end_line(stream, len(arena.poses), True))


with tempfile.TemporaryDirectory() as folder:
    for count in args.objects:
        if not (log := Path(args.keep or folder, f"{count}.jsonl").absolute()).exists():
            write(log, count)
        for name, flags in RUNS.items():
            seconds, megabytes = process(*ISOLINE, "track", log, *flags)
            print(
                f"{count} objects, {log.stat().st_size >> 20} MB, {name}: {seconds:.1f} s, {megabytes:.0f} MB",
                flush=True,
            )
