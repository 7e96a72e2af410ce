"""Timing whole processes and single calls."""

import os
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
        began = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), cwd=folder, stderr=subprocess.DEVNULL, env=env)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"exit {child.returncode}: {command}")
        return time.perf_counter() - began, usage.ru_maxrss / 1024


def best(function, runs=3):
    """The least seconds of a call, and its result."""
    times = []
    for _ in range(runs):
        began, result = time.perf_counter(), function()
        times.append(time.perf_counter() - began)
    return min(times), result
