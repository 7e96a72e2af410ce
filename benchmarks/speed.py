"""Race `isoline track` against the OpenCV recipe, as whole processes taking turns."""

import argparse
import shlex
import subprocess
from pathlib import Path
from statistics import geometric_mean, median

from timing import ISOLINE, RECIPE, process

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("videos", nargs="+", type=Path)
parser.add_argument("--write", choices=["jsonl", "mp4"], default="jsonl")
parser.add_argument("--flags", type=shlex.split, default=[], help='for isoline, as --flags="--method geodesic"')
parser.add_argument("--runs", type=int, default=3)
parser.add_argument("--profile", action="store_true", help="also show each stage's time")
args = parser.parse_args()

ratios = []
for video in map(Path.absolute, args.videos):
    ours, theirs = [*ISOLINE, "track", video, *args.flags], [*RECIPE, video, f"out.{args.write}"]
    subprocess.run([*ours, "--quiet", "--profile" if args.profile else "--end=1"], check=True)  # also fills the cache
    runs = [(*process(*ours, "-o", f"out.{args.write}"), process(*theirs)[0]) for _ in range(args.runs)]
    seconds, megabytes, recipe = map(median, zip(*runs, strict=True))
    ratios.append(recipe / seconds)
    print(
        f"{video.parent.name}/{video.name}: {seconds:.2f} s, {megabytes:.0f} MB;",
        f"recipe {recipe:.2f} s; {ratios[-1]:.2f}x",
        flush=True,
    )
print(f"{geometric_mean(ratios):.2f} times the recipe's speed")
