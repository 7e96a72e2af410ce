"""Errors of distance, speed and heading on rendered scenes, through an H.264 file and the whole tracker."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from isoline import read
from isoline.measured_scenes import Arena, Road, Vehicle
from isoline.pipeline.tabulate import Tabulator
from isoline.sinks import VideoWriter
from isoline.stages import calibrate, measure_bodies, track_objects

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
parser.add_argument("--only", choices=["arena", "rest", "road"])
args = parser.parse_args()


def tracked(scene, units):
    """The rows of objects.csv, and each frame's time and objects."""
    with tempfile.TemporaryDirectory() as folder:
        read(scene, fps=scene.rate).run(VideoWriter(video := Path(folder, "scene.mp4"), style="none"))
        tables, frames = Tabulator(), []
        pipeline = read(video) | track_objects() | measure_bodies | units
        pipeline.run(tables.add, lambda frame: frames.append((frame.time, frame.objects)))
    return tables.objects().rows, frames


def report(name, row, distance, top, turns):
    errors = row["distance"] / distance, row["mean_speed"] * row["seconds"] / distance, row["top_speed"] / top
    shares = "distance {:+.1%}, mean speed {:+.1%}, top speed {:+.1%}".format(*np.subtract(errors, 1))
    turns = np.abs((np.array(turns) + 180) % 360 - 180)
    print(
        f"{name}: {shares}, heading {turns.mean():.1f} degrees (99% within {np.percentile(turns, 99):.1f})", flush=True
    )


def in_arena(arena):
    rows, frames = tracked(arena.scene, calibrate(scale="0,0 100,0=10cm"))
    row = max(rows, key=lambda row: row["seconds"])
    places, facing = arena.poses[round(row["first"] * arena.rate) : round(row["last"] * arena.rate) + 1, 0].T
    steps, facing = np.abs(np.diff(places)) / 10, np.angle(arena.poses[:, 0, 1], deg=True)
    seen = [(index, found) for index, (_, objects) in enumerate(frames) for found in objects if found.id == row["id"]]
    turns = [found.heading - facing[index] for index, found in seen if found.heading is not None]
    return row, steps.sum(), steps.max() * arena.rate, turns


for seed in args.seeds:
    if args.only in (None, "arena"):
        for length, size in ((30, (320, 240)), (14, (320, 240)), (60, (640, 480))):
            report(f"arena {seed}, {length} px", *in_arena(Arena(seconds=20, size=size, length=length, seed=seed)))
    if args.only in (None, "rest"):
        plain = Arena(seconds=12, rest=(6, 6.01), seed=seed)
        excess = [
            row["distance"] / true for row, true, *_ in map(in_arena, (plain, replace(plain, seconds=72, rest=(6, 66))))
        ]
        print(
            f"rest {seed}: a minute's rest adds {excess[1] - excess[0]:+.2%}, to an error of {excess[1] - 1:+.2%}",
            flush=True,
        )
    if args.only in (None, "road"):
        rng = np.random.default_rng(seed)
        for name, vehicle in {
            "away": Vehicle(5.2, -12, rng.uniform(8, 14)),
            "towards": Vehicle(1.8, 70, -rng.uniform(14, 20), colour=(210, 120, 40)),
            "braking": Vehicle(5.2, -12, rng.uniform(14, 16), -1.5),
            "van": Vehicle(1.8, -14, rng.uniform(8, 14), shape=(2.2, 6, 2.8), colour=(230, 230, 230)),
            "walker": Vehicle(3.5, 4, rng.uniform(1.2, 1.8), shape=(0.5, 0.4, 1.8), colour=(60, 40, 40)),
        }.items():
            road = Road([vehicle], seconds=6, size=(640, 480))
            rows, frames = tracked(road.scene, calibrate(ground=road.ground))
            row = max(rows, key=lambda row: row["seconds"])
            ends = [vehicle.along(row[end]) for end in ("first", "last")]
            reals = [
                (time, one.real) for time, objects in frames for one in objects if one.id == row["id"] and one.real
            ]
            top = max(abs(vehicle.speed + vehicle.acceleration * time) for time, _ in reals)  # while its feet show
            turns = [real.heading - np.copysign(90, vehicle.speed) for _, real in reals if real.heading is not None]
            report(f"road {seed}, {name}", row, abs(ends[1] - ends[0]), top, turns)
            misses = [real.speed / abs(vehicle.speed + vehicle.acceleration * time) - 1 for time, real in reals]
            print(f"    each frame's speed: median {np.median(misses):+.1%}, worst {max(misses, key=abs):+.1%}")
