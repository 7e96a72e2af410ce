import gc
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from unattended import camera, names, visits

from isoline import OutputError, read
from isoline.sinks import Clips, reel
from isoline.stages import every, resize
from support import decode, encode

RATE = 10
IMAGES = [np.tile(np.repeat(np.unpackbits(np.uint8(n)) * 200, 8)[:, None], (48, 1, 3)) for n in range(200)]  # its bits


def number(image):
    return int(np.packbits(np.median(image[..., 0], 0)[4::8] > 100)[0])


def numbers(path):
    """Which frames of the source a clip shows."""
    return list(map(number, decode(path)[1]))


def shows(path, first, last):
    """Whether it has every frame from one to about the other, at its own time."""
    times, found = decode(path)[0], numbers(path)
    assert times == pytest.approx(np.subtract(found, first) / RATE, abs=1e-3)
    return found[: last - first] == list(range(first, last)) and found[-1] <= last + 6


def packets(path):
    with av.open(f"file:{path}") as file:
        return [bytes(packet) for packet in file.demux(video=0) if packet.size]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("clips") / "yard.mp4"
    return encode(path, IMAGES, rate=RATE, sound=("aac", 44100), options={"crf": "5", "g": "25"})


@pytest.mark.parametrize("style", ["none", "outline"])
def test_a_clip_and_a_still_for_each_episode_with_their_margins_and_audio(video, tmp_path, style):
    (read(video) | visits((4, 5), (9, 12))).run(sink := Clips(tmp_path / "clips", style=style))
    assert names(tmp_path / "clips") == [f"yard-00h00m0{s}s.{kind}" for s in (4, 9) for kind in ("jpg", "mp4")]
    first, second = sorted(tmp_path.glob("clips/*.mp4"))
    assert shows(first, 20, 80) and shows(second, 70, 150)
    assert (set(packets(first)) <= set(packets(video))) == (style == "none")
    assert 90 <= number(cv2.imread(second.with_suffix(".jpg"))) <= 120
    with av.open(f"file:{second}") as file:
        heard = list(file.decode(audio=0))
    assert heard[0].time == pytest.approx(0, abs=0.06) and heard[-1].time == pytest.approx(8, abs=0.5)
    pickle.dumps(sink)


@pytest.mark.parametrize("suffix", ["mkv", "ts", "avi"])
def test_other_containers_and_a_trimmed_start(tmp_path, suffix):
    source = encode(tmp_path / f"a.{suffix}", IMAGES, rate=RATE, options={"crf": "5", "g": "25"})
    (read(source, start=6) | visits((3, 4))).run(Clips(tmp_path / "c", style="none", before=1, after=1))
    assert shows(tmp_path / "c/a-00h00m09s.mp4", 80, 110)


def test_a_copy_keeps_its_rotation_and_reaches_no_further_than_the_span(tmp_path):
    source = encode(tmp_path / "a.mp4", IMAGES[:80], rate=RATE, prepare=lambda video: video.set_display_rotation(90))
    (read(source, start=1.5, end=5) | visits((0, 9))).run(Clips(tmp_path / "c", style="none"))
    frames, found = list(read(clip := tmp_path / "c/a-00h00m01s.mp4")), numbers(clip)
    assert frames[0].image.shape == (64, 48, 3) and found[0] == 15 and 45 <= found[-1] < 50


def test_nothing_that_a_stage_has_edited_or_dropped_is_copied(video, tmp_path):
    def censor(frames):
        return (f.replace(image=np.zeros_like(f.image)) if 5 <= f.time < 6 else f for f in frames)

    for name, stage in {"edited": censor, "dropped": lambda frames: (f for f in frames if not 5 <= f.time < 6)}.items():
        (read(video) | stage | visits((4, 7))).run(Clips(tmp_path / name, style="none"))
        found = [number for clip in (tmp_path / name).glob("*.mp4") for number in numbers(clip)]
        assert not set(range(50, 60)) & set(found) and {*range(20, 45), *range(60, 100)} <= set(found)
    (read(video) | resize(32) | every(2) | visits((4, 7))).run(Clips(tmp_path / "small", style="none"))
    (clip,) = (tmp_path / "small").glob("*.mp4")
    assert decode(clip)[1][0].shape == (24, 32, 3)


@pytest.mark.parametrize("style", ["none", "box"])
def test_a_long_episode_is_split_and_loses_no_frame(video, tmp_path, style):
    (read(video) | visits((2, 16))).run(Clips(tmp_path, style=style, longest=5))
    parts = [numbers(clip) for clip in sorted(tmp_path.glob("*.mp4"))]
    assert list(np.concatenate(parts)[:190]) == list(range(190)) and max(map(len, parts)) <= 75
    assert len(names(tmp_path, "*.jpg")) >= 3


def test_a_long_lead_in_is_held_compressed_and_an_idle_file_is_not_encoded(video, tmp_path, monkeypatch):
    encoded, encode_one = [], reel.Reel._encode
    monkeypatch.setattr(reel.Reel, "_encode", lambda *args: encoded.append(len(args[0]._waiting)) or encode_one(*args))
    (read(video) | visits()).run(Clips(tmp_path))
    assert not encoded and not names(tmp_path)
    monkeypatch.setattr(reel, "WAITING_BYTES", 5 * reel.FRAME_BYTES)
    (read(video) | visits((15, 16))).run(Clips(tmp_path, before=12, style="box"))
    assert max(encoded) <= 5 and shows(tmp_path / "yard-00h00m15s.mp4", 30, 190)


def test_a_rerun_needs_overwrite_and_replaces_only_its_own(video, tmp_path):
    (tmp_path / "yard-00h00m09s.mp4").write_text("mine")
    (read(video, end=7) | visits((4, 5))).run(Clips(tmp_path, style="none"))
    with pytest.raises(OutputError, match="exists already"):
        (read(video) | visits((9, 10))).run(Clips(tmp_path))
    (read(video) | visits((9, 10))).run(Clips(tmp_path, style="none", overwrite=True))
    assert names(tmp_path) == ["yard-00h00m09s.mp4", "yard-00h00m09s_2.jpg", "yard-00h00m09s_2.mp4"]
    assert (tmp_path / "yard-00h00m09s.mp4").read_text() == "mine"


@pytest.fixture
def london(monkeypatch):
    monkeypatch.setenv("TZ", "GMT0BST,M3.5.0/1,M10.5.0")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_live_clips_are_named_by_the_time_of_day_through_changes_of_the_clock(tmp_path, london):
    change = 1_761_440_400  # 2025-10-26 01:00 UTC, when summer time ends
    source = camera(40, epoch=change - 10, steps={25: -10})
    (source | visits((5, 6), (20, 21), (30, 31))).run(Clips(tmp_path))
    expected = "01-00-10+0000", "01-00-10+0000_2", "01-59-55+0100"
    assert names(tmp_path, "*.mp4") == [f"2025-10-26_{name}.mp4" for name in expected]
    with av.open(f"file:{tmp_path}/2025-10-26_01-59-55+0100.mp4") as file:
        assert file.metadata["creation_time"].startswith("2025-10-26T00:59:53")


def test_an_outage_finishes_the_clip_at_once(tmp_path):
    seen = {}
    source = camera(30, outages=[(8, 20)]) | visits((5, 25))
    for frame in source | Clips(tmp_path):
        if frame.time == 21:
            seen = names(tmp_path, "*.mp4")
    clips = sorted(tmp_path.glob("*.mp4"))
    assert seen == [clips[0].name] and [len(decode(clip)[0]) for clip in clips] == [50, pytest.approx(81, abs=2)]


def test_a_killed_runs_clip_is_given_its_name_by_the_next(tmp_path):
    code = f"""
import os, sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from isoline.sinks import Clips
from unattended import camera, visits
(camera(30) | visits((5, 25))).run(Clips("."), lambda frame: frame.time > 10 and os._exit(0))
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    (part,) = names(tmp_path)
    (camera(1) | visits()).run(Clips(tmp_path))
    assert names(tmp_path) == [part.removesuffix(".part")] != [part]
    assert len(decode(tmp_path / names(tmp_path)[0])[0]) >= 55


def test_a_folder_that_is_deleted_meanwhile_is_made_again_and_two_cameras_cannot_share_one(tmp_path):
    for frame in camera(25) | visits((2, 3), (17, 18)) | Clips(folder := tmp_path / "c"):
        if frame.time == 1:
            with pytest.raises(OutputError, match="another run"):
                (camera(1) | visits()).run(Clips(folder))
        if frame.time == 12:
            shutil.rmtree(folder)
    assert len(names(folder)) == 2 and len(list(folder.glob(".*.clips"))) == 1


def test_a_copied_clip_plays_in_a_browser_from_its_own_start(page, video, tmp_path):
    (read(video) | visits((6, 7))).run(Clips(tmp_path, style="none"))
    (tmp_path / "a.html").write_text('<video src="yard-00h00m06s.mp4" muted></video>')
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_function("document.querySelector('video').readyState >= 2")
    assert page.evaluate("document.querySelector('video').duration") == pytest.approx(6.3, abs=0.3)


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_outages_leave_no_encoder_behind(tmp_path):
    source, threads = camera(40, outages=[(at, at + 1) for at in range(2, 40, 4)]) | visits(), []
    gc.disable()
    try:
        source.run(Clips(tmp_path), lambda _: threads.append(len(list(Path("/proc/self/task").iterdir()))))
    finally:
        gc.enable()
    assert max(threads[-60:]) <= max(threads[:90])
