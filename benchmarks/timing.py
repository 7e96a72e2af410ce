"""Timing whole processes and single calls."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ISOLINE = [sys.executable, "-m", "isoline"]
RECIPE = [sys.executable, str(Path(__file__).with_name("recipe.py"))]


def process(*command, env=None):
    """Seconds and peak megabytes of a command, run in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        # Through a small process, since a child's peak starts from its parent's size.
        done = subprocess.run(
            [sys.executable, __file__, *map(str, command)], cwd=folder, env=env, capture_output=True, text=True
        )
    if done.returncode:
        sys.exit(f"{command}: {done.stderr}")
    return tuple(map(float, done.stdout.split()[-2:]))


def best(function, runs=3):
    """The least seconds of a call, and its result."""
    times = []
    for _ in range(runs):
        began, result = time.perf_counter(), function()
        times.append(time.perf_counter() - began)
    return min(times), result


if __name__ == "__main__":
    seconds, _ = best(lambda: subprocess.run(sys.argv[1:], check=True), 1)
    print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
