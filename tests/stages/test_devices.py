"""Cameras: a stand-in under FFmpeg's real V4L2 code, and what macOS and Windows are asked for."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from isoline import InputError, read_log
from isoline.stages.sources import devices
from support import COMMAND, decode, isoline, lines_in, running, wait_for

HOARD = """
def hoard(frames):
    kept = []
    for frame in frames:
        kept.append(frame)
        yield frame
    assert all(frame.image.size for frame in kept)
"""


@pytest.fixture
def webcam(program, tmp_path):
    """The environment of a process that has the camera. Its state is in tmp_path."""
    if sys.platform != "linux":
        pytest.skip("V4L2 is Linux's")
    source, library = Path(__file__).parents[1] / "webcam.c", tmp_path / "webcam.so"
    subprocess.run([program("cc"), "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    cv2.imwrite(tmp_path / "picture.jpg", np.full((720, 1280, 3), 90, np.uint8))
    return os.environ | {"LD_PRELOAD": str(library), "WEBCAM_DIR": str(tmp_path)}


@pytest.mark.parametrize(("state", "size"), [("plain", "320x240"), ("impatient", "320x240"), ("plain", "1280x720")])
def test_a_camera_runs_at_its_best_rate_without_a_gap(webcam, tmp_path, state, size):
    (tmp_path / state).touch()
    done = isoline("track", 7, "--size", size, "--end", 1, "-o", tmp_path / "a.jsonl", env=webcam)
    assert done.returncode == 0, done.stderr
    log = read_log(tmp_path / "a.jsonl")
    assert list(log) and log.complete and log.header["rate"] == 30 and log.header["settings"]["causal"] is True
    assert "{width}x{height}".format(**log.header) == size


@pytest.mark.parametrize("fault", ["unplugged", "frozen"])
def test_a_lost_camera_comes_back_and_its_old_frames_stay_readable(webcam, tmp_path, fault):
    log, video = tmp_path / "a.jsonl", tmp_path / "a.mp4"
    (tmp_path / "mine.py").write_text(HOARD)
    words = "track", 7, "--timeout", 1, "--stage-before", tmp_path / "mine.py:hoard", "-o", log, "-o", video
    with running(*COMMAND, *words, env=webcam, stderr=subprocess.PIPE, text=True) as run:
        wait_for(lambda: lines_in(log) > 10, 120)
        (tmp_path / fault).touch()
        wait_for(lambda: "lost" in run.stderr.readline())
        time.sleep(0.5)
        (tmp_path / fault).unlink()
        enough = lines_in(log) + 10
        wait_for(lambda: lines_in(log) > enough)
        run.send_signal(signal.SIGINT)
        assert run.wait(10) == 3
    reader = read_log(log)
    assert len(list(reader)) == len(decode(video)[0]) and len(reader.gaps) == 1


def test_a_metadata_node_is_no_camera(webcam):
    code = """
import av
from isoline.stages import cameras
av.enumerate_input_devices = lambda _: [av.DeviceInfo(f"/dev/video{n}", "Desk", False, []) for n in (8, 7)]
print(*(camera.name for camera in cameras()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], env=webcam, text=True) == "/dev/video7\n"


def test_a_missing_camera_is_named():
    done = isoline("track", "97")
    assert done.returncode == 2 and "camera 97: there is no such camera" in done.stderr
    assert isoline("cameras").returncode == 0


@pytest.fixture
def system(monkeypatch):
    def become(platform, *listed):
        monkeypatch.setattr(devices, "sys", SimpleNamespace(platform=platform))
        found = [av.DeviceInfo(name, description, False, [kind]) for name, description, kind in listed]
        monkeypatch.setattr(av, "enumerate_input_devices", lambda _: found)

    return become


def test_a_mac_never_takes_a_screen_for_a_camera(system):
    system("darwin", ("0", "4K Cam: desk", "video"), ("1", "Capture screen 0", "video"), ("0", "Microphone", "audio"))
    assert devices.cameras() == [("0", "4K Cam: desk")]
    assert devices.Device("0").address() == devices.Device("camera:4k cam: desk").address() == "0:none"
    with pytest.raises(InputError, match="no such camera"):
        devices.Device("1").address()


def test_a_mac_is_asked_for_modes_until_its_camera_lists_one(system, monkeypatch):
    def opened(name, options, **_):
        if (options["video_size"], options["framerate"]) != ("640x480", "25"):
            raise av.ArgumentError(22, "Invalid argument")
        return "open"

    system("darwin", ("0", "Desk", "video"))
    monkeypatch.setattr(devices, "open_container", opened)
    assert devices.Device("0").open(1) == "open"
    with pytest.raises(av.ArgumentError):
        devices.Device("0", (1280, 720)).open(1)


def test_windows_asks_for_a_rate_first_and_finds_cameras_without_a_microphone(system, monkeypatch):
    def fails(_):
        raise av.OSError(5, "I/O error")

    def lists(*_, **__):
        for part in ('"Desk Cam"', " (video", ")", "\n", '  Alternative name "@device_pnp_1"\n'):
            av.logging.log(av.logging.INFO, "dshow", part)
        raise av.ExitError(1, "Immediate exit requested")

    system("win32")
    monkeypatch.setattr(av, "enumerate_input_devices", fails)
    monkeypatch.setattr(devices, "open_container", lists)
    camera = devices.Device("camera:desk cam", (1280, 720))
    assert camera.address() == "video=@device_pnp_1"
    assert [mode.get("framerate") for mode in camera.modes()] == ["30", None]
