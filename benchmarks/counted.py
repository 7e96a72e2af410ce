"""What --objects costs beside a plain run, and how its memory grows with the length of a rendered arena."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from timing import ISOLINE, process

from isoline import read
from isoline.measured_scenes import Arena
from isoline.sinks import VideoWriter

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("videos", nargs="*", metavar="VIDEO=N")
parser.add_argument("--seconds", type=float, nargs="*", default=[30, 300], help="of arenas with eight animals")
parser.add_argument("--write", choices=["jsonl", "mp4"], default="jsonl")
parser.add_argument("--runs", type=int, default=3)
args = parser.parse_args()


def compare(video, count):
    plain = *ISOLINE, "track", Path(video).absolute(), "-o", f"out.{args.write}"
    runs = [(*process(*plain), *process(*plain, "--objects", count)) for _ in range(args.runs)]
    before, small, after, large = map(median, zip(*runs, strict=True))
    print(
        f"{video}: {before:.1f} s, {small:.0f} MB; with --objects {after:.1f} s, {large:.0f} MB; {after / before:.2f}x",
        flush=True,
    )


for text in args.videos:
    compare(*text.rsplit("=", 1))
with tempfile.TemporaryDirectory() as folder:
    for seconds in args.seconds:
        video = Path(folder, f"arena-{seconds:g}s.mp4")
        read(Arena(8, seconds, (480, 360)).scene).run(VideoWriter(video, style="none"))
        compare(video, 8)
