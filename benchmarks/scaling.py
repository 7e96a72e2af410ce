"""How time and memory grow, and what each feature costs, on rendered scenes. Give it a folder to keep them in."""

import argparse
import os
import shutil
import sys
import tempfile
from itertools import chain, islice, repeat
from pathlib import Path

import cv2
import numpy as np
from timing import ISOLINE, RECIPE, best, process

import isoline
from isoline import sinks, stages
from isoline.scenes import Actor, Scene

SIZES = {"240p": (426, 240), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
FRAMES, RATE = 100, 25
CACHED_CALL = "import av, cv2, numba\n\n\n@numba.njit(cache=True)\ndef f(x):\n    return x + 1\n\n\nf(1)\n"


def video(size="720p", objects=5, frames=FRAMES):
    """Objects that circle on a grid, once in FRAMES, so that a longer video only repeats them."""
    path = FOLDER / f"{size}-{objects}-{frames}.mp4"
    if not path.exists():
        rng, rows = np.random.default_rng(objects), max(2, round((objects / 1.8) ** 0.5 + 0.4))
        actors, radius = [], min(0.07, 0.22 / rows)
        for number in range(objects):
            centre = complex(number // rows + 0.5, number % rows + 0.5) / rows * 0.9 + 0.04 + 0.04j
            turns = centre + 2 * radius * np.exp(2j * np.pi * np.arange(17) / 16)
            path_ = [(i * FRAMES / RATE / 16, z.real, z.imag) for i, z in enumerate(turns)]
            actors.append(Actor(path_, radius, tuple(rng.permutation([40, rng.uniform(40, 220), 220])), wobble=0))
        images = list(Scene(actors, FRAMES / RATE, SIZES["720p"], seed=objects)[:frames])
        looped = islice(chain.from_iterable(repeat(images)), frames)
        (isoline.read(looped) | stages.resize(*SIZES[size])).run(sinks.VideoWriter(path))
    return path


def report(name, path, *flags, frames=FRAMES, **options):
    command, megabytes = min(process(*ISOLINE, "track", path, "-o", "a.jsonl", *flags) for _ in range(2))
    python, _ = best(lambda: (isoline.read(path) | stages.track_objects(**options)).run(), 1 + (frames == FRAMES))
    print(
        f"{name}: command {command:.2f} s, {megabytes:.0f} MB; Python {1000 * python / frames:.2f} ms a frame",
        flush=True,
    )


def growth():
    for size in SIZES:
        report(size, video(size))
    for objects in (0, 20, 200):
        report(f"720p, {objects} objects", video(objects=objects))
    for frames in (200, 2000):
        report(f"1080p, {frames} frames", video("1080p", frames=frames), frames=frames)


def methods():
    for size in ("240p", "4K"):
        report(f"regions, {size}", video(size), "--method", "regions", method="regions")
        report(f"moving camera, {size}", video(size), "--camera", "moving", camera="moving")
        for front in ("hermes", "narrow-band", "fast-marching"):
            report(
                f"{front}, {size}",
                video(size),
                "--method",
                "geodesic",
                "--front",
                front,
                method="geodesic",
                front=front,
            )


def outputs():
    for size, objects in (("240p", 5), ("720p", 200), ("4K", 5)):
        frames, times = list(isoline.read(video(size, objects)) | stages.track_objects()), {}
        with tempfile.TemporaryDirectory() as folder:
            for sink, name in (
                (sinks.ContourLog, "a.jsonl"),
                (sinks.CsvWriter, "a.csv"),
                (sinks.MotWriter, "a.txt"),
                (sinks.Summary, "a.html"),
                (sinks.MaskWriter, "masks"),
                (sinks.VideoWriter, "a.mp4"),
            ):
                writer = sink(Path(folder, name))
                writer.prepare(isoline.Stream())
                times[sink.__name__] = best(lambda: list((isoline.pipeline.Chain() | writer)(frames)), 1)[0]  # noqa: B023
            times["replay"] = best(isoline.replay(Path(folder, "a.jsonl")).run)[0]
            for index, frame in enumerate(frames[:10]):
                cv2.imwrite(Path(folder, f"{index}.jpg"), frame.image)
            times["JPEG folder"] = best(isoline.read(folder).run)[0] * FRAMES / 10
        times["video file"] = best(isoline.read(video(size, objects)).run)[0]
        print(
            f"{size}, {objects} objects, ms a frame:",
            ", ".join(f"{k} {1000 * s / FRAMES:.2f}" for k, s in times.items()),
            flush=True,
        )


def stills():
    for size in ("240p", "1080p", "4K"):
        pair = [frame.image for frame in islice(isoline.read(video(size)), 2)]
        paths = [FOLDER / f"{size}-{number}.png" for number in range(2)]
        for path, image in zip(paths, pair, strict=True):
            cv2.imwrite(path, image)
        for name, arguments, words in (
            ("segment", pair[:1], [paths[0], "--labels", "a.png"]),
            ("flow", pair, [*paths, "-o", "a.flo"]),
        ):
            python = best(lambda: getattr(isoline, name)(*arguments), 1 + (size == "240p"))[0]  # noqa: B023
            print(
                f"{name}, {size}: command {process(*ISOLINE, name, *words)[0]:.2f} s; Python {python:.2f} s", flush=True
            )


def empty():
    short, long = video(objects=0, frames=1100), video(objects=0, frames=3100)
    ours = [min(process(*ISOLINE, "track", path, "-o", "a.jsonl")[0] for _ in range(3)) for path in (short, long)]
    theirs = [process(*RECIPE, path, "a.jsonl")[0] for path in (short, long)]
    print(f"empty 720p, ms a further frame: {(ours[1] - ours[0]) / 2:.2f}; recipe {(theirs[1] - theirs[0]) / 2:.2f}")


def start():
    (FOLDER / "cached_call.py").write_text(CACHED_CALL)
    floor = min(process(sys.executable, FOLDER / "cached_call.py")[0] for _ in range(5))
    warm = min(process(*ISOLINE, "track", video(), "--end", 0.04, "-o", "a.jsonl")[0] for _ in range(5))
    with tempfile.TemporaryDirectory() as cache:
        cold = process(*ISOLINE, "track", video(), "-o", "a.jsonl", env=os.environ | {"NUMBA_CACHE_DIR": cache})[0]
    print(f"a run of one frame {warm:.2f} s; imports and one cached call {floor:.2f} s; first run ever {cold:.1f} s")


def overhead():
    source, same = isoline.read([np.zeros((2, 2), np.uint8)] * 10_000), isoline.per_frame(lambda frame: frame.add(0))
    bare, staged = best(source.run)[0], best((source | same | same | same | same | same).run)[0]
    print(f"overhead: {(staged - bare) / 50_000 * 1e6:.2f} microseconds for each stage and frame")


def batch():
    for name, source, count in (("long", video(frames=1000), 4), ("short", video("240p", frames=10), 1000)):
        with tempfile.TemporaryDirectory() as folder:
            for number in range(count):
                shutil.copy(source, Path(folder, f"{number}.mp4"))
            loop = sum(process(*ISOLINE, "track", source, "-o", "a.jsonl")[0] for _ in range(4)) / 4 * count
            print(
                f"{count} {name} files: batch {process(*ISOLINE, 'batch', folder, '--out-dir', 'out')[0]:.1f} s;",
                f"one by one {loop:.1f} s (from 4 runs)",
            )


PARTS = {part.__name__: part for part in (growth, methods, outputs, stills, empty, start, overhead, batch)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
args = parser.parse_args()
FOLDER = args.folder.absolute()
FOLDER.mkdir(exist_ok=True)
for part in args.parts:
    PARTS[part]()
