import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest

from support import COMMAND, free_port, isoline, listens, records, running, wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"
# Holds the first attempt at slow.mp4 for ever, and says which process has it.
HANG = """
import os, pathlib, time

def hang(frames):
    flag = pathlib.Path(__file__).with_name("pid")
    for frame in frames:
        if frame.index == 5 and "slow" in frame.stream.source and not flag.exists():
            flag.write_text(str(os.getpid()))
            time.sleep(120)
        yield frame
"""


@pytest.fixture
def archive(walk, tmp_path):
    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(walk.read_bytes())
        (tmp_path / "hang.py").write_text(HANG)
        return tmp_path

    return make


def outputs(folder):
    """Each file's own."""
    shared = {".isoline", "stills", "episodes.csv", "index.html"}
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file() and not shared & set(p.parts))


def test_names_do_not_collide_logs_equal_single_runs_and_a_bad_file_costs_only_itself(archive):
    root = archive("a/x.mp4", "b/x.mp4", "b/x.mov", "c/deep/y.mp4", "z.mp4")
    (root / "c/bad.mp4").write_text("no video")
    cv2.imwrite(root / "mask.png", np.pad(np.full((10, 320), 255, np.uint8), ((0, 230), (0, 0))))
    inputs, masked = ("a/x.mp4", "b/*", "c", "z.mp4", "./z.mp4", "gone.mp4"), ("--ignore", "mask.png")
    done = isoline("batch", *inputs, *masked, "--out-dir", "out", cwd=root)
    assert done.returncode == 3 and "5 done, 0 damaged, 2 failed" in done.stderr
    assert "c/bad.mp4  not a video" in done.stderr and "gone.mp4   No such file" in done.stderr
    assert outputs(root / "out") == ["a/x.jsonl", "b/x.mov.jsonl", "b/x.mp4.jsonl", "deep/y.jsonl", "z.jsonl"]
    isoline("track", "z.mp4", *masked, "-o", "single.jsonl", cwd=root, check=True)
    assert (root / "single.jsonl").read_bytes() == (root / "out/z.jsonl").read_bytes()


def test_a_rerun_skips_only_what_was_finished_with_the_same_settings(archive):
    root = archive("a.mp4", "b.mp4")
    words = "batch", ".", "--out-dir", "out", "--write", "jsonl,mp4"
    isoline(*words, cwd=root, check=True)
    stamp = (root / "out/a.jsonl").stat().st_mtime_ns
    (root / "out/b.mp4").unlink()
    assert "1 finished before" in isoline(*words, cwd=root, check=True).stderr
    assert outputs(root / "out") == ["a.jsonl", "a.mp4", "b.jsonl", "b.mp4"]
    done = isoline(*words, "--causal", cwd=root)
    assert done.returncode == 2 and "--overwrite" in done.stderr and (root / "out/a.jsonl").stat().st_mtime_ns == stamp
    isoline(*words, "--causal", "--overwrite", cwd=root, check=True)
    assert records(root / "out/a.jsonl")[0]["settings"]["causal"] is True
    assert isoline("batch", "a.mp4", "--out-dir", ".", "--write", "mp4", "--overwrite", cwd=root).returncode == 2


def test_a_bad_setting_is_refused_once_and_not_for_each_file(archive):
    root = archive("a.mp4")
    done = isoline("batch", "a.mp4", "--out-dir", "out", "--front", "hermes", cwd=root)
    assert done.returncode == 2 and "geodesic" in done.stderr and not (root / "out").exists()


def batch_with_a_killed_worker(root, *options):
    with running(
        *COMMAND,
        "batch",
        "*.mp4",
        "--out-dir",
        "out",
        "--stage",
        "hang.py:hang",
        *options,
        cwd=root,
        stderr=subprocess.PIPE,
        text=True,
    ) as run:
        pid = wait_for(lambda: (root / "pid").exists() and (root / "pid").read_text(), 150)
        assert not (root / "out/slow.jsonl").exists()
        os.kill(int(pid), signal.SIGKILL)
        messages = run.communicate(timeout=150)[1]
    assert not list((root / "out/.isoline").glob("*.partial"))
    return run.returncode, messages


def test_a_killed_local_worker_costs_only_its_file(archive):
    root = archive("a.mp4", "slow.mp4", "y.mp4", "z.mp4")
    status, messages = batch_with_a_killed_worker(root, "--jobs", 2)
    assert status == 3 and "slow.mp4  its worker was lost" in messages
    assert outputs(root / "out") == ["a.jsonl", "y.jsonl", "z.jsonl"]


def test_a_dask_cluster_finishes_although_a_worker_is_killed(archive, tmp_path_factory):
    root, port, elsewhere = (
        archive("a.mp4", "slow.mp4", "y.mp4", "z.mp4"),
        free_port(),
        tmp_path_factory.mktemp("workers"),
    )
    dask, address = (sys.executable, "-m", "dask"), f"tcp://127.0.0.1:{port}"
    quiet = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:
        stack.enter_context(running(*dask, "scheduler", "--port", port, *quiet, cwd=elsewhere))
        wait_for(lambda: listens(port))
        for _ in range(2):
            stack.enter_context(running(*dask, "worker", address, "--nthreads", 1, "--no-nanny", *quiet, cwd=elsewhere))
        status, messages = batch_with_a_killed_worker(root, "--scheduler", address)
        example = subprocess.run(
            [sys.executable, EXAMPLES / "cluster.py", address, root / "a.mp4"],
            capture_output=True,
            text=True,
            timeout=150,
        )
    assert status == 0 and "4 done" in messages
    isoline("track", "slow.mp4", "-o", "single.jsonl", cwd=root, check=True)
    assert (root / "single.jsonl").read_bytes() == (root / "out/slow.jsonl").read_bytes()
    assert "a.mp4: 1 objects" in example.stdout


def test_an_edit_to_a_stages_module_or_to_its_helper_makes_results_stale(walk, tmp_path):
    (package := tmp_path / "rules").mkdir()
    (package / "__init__.py").touch()
    (package / "limits.py").write_text("LEAST = 1")
    (package / "mine.py").write_text(
        "from isoline.stages import filter_objects\nfrom .limits import LEAST\nbig = filter_objects(min_area=LEAST)"
    )
    run = partial(isoline, "batch", walk, "--out-dir", "out", "--stage", "rules.mine:big", cwd=tmp_path)
    assert run().returncode == 0 and "1 finished before" in run().stderr
    (package / "limits.py").write_text("LEAST = 99999")
    assert run().returncode == 2 and run("--overwrite").returncode == 0
    assert not any(line.get("objects") for line in records(tmp_path / "out/walk.jsonl"))


def test_links_are_followed_what_is_passed_over_is_said_and_sys_exit_costs_one_file(walk, tmp_path):
    for name in ("in/a.264", "far/b.MOD", "in/quits.mp4", "in/c.xyz"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(walk.read_bytes())
    (tmp_path / "in/linked").symlink_to("../far")
    (tmp_path / "far/circle").symlink_to("../in")
    (tmp_path / "mine.py").write_text(
        "import sys\ndef quits(frames):\n    return (sys.exit() if 'quits' in f.stream.source else f for f in frames)"
    )
    done = isoline("batch", "in", "--out-dir", "out", "--stage", "mine.py:quits", "--jobs", 1, cwd=tmp_path)
    assert done.returncode == 3 and "1 .xyz" in done.stderr and "in/quits.mp4  a stage called sys.exit" in done.stderr
    assert sorted(path.stem for path in (tmp_path / "out").rglob("*.jsonl")) == ["a", "b"]
    assert not list((tmp_path / "out").rglob("*.partial"))
