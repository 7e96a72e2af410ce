"""Real servers on loopback, killed, frozen and restarted."""

import os
import signal
import subprocess
import sys
import time
import traceback
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from isoline import InputError, Stream, read, read_log
from isoline.pipeline.secrets import masked
from isoline.sinks import ContourLog, VideoWriter
from isoline.stages import track_objects
from support import COMMAND, WALK, decode, encode, free_port, lines_in, listens, publishing, records, running, wait_for

TEST_CARD = "lavfi:testsrc2=s=160x120:r=25,realtime"


@contextmanager
def mjpeg(port, *more):
    with running(
        sys.executable, Path(__file__).parents[1] / "mjpeg_server.py", port, *more, stderr=subprocess.DEVNULL
    ) as server:
        wait_for(lambda: listens(port))
        yield server


def freeze(server):
    """Stop it, and wait until it has stopped: the signal alone leaves it time to answer."""
    server.send_signal(signal.SIGSTOP)
    os.waitpid(server.pid, os.WUNTRACED)


@pytest.fixture(params=["mjpeg", "rtsp"])
def camera(request, program, tmp_path):
    """A URL without its user and password, and a function that starts its server."""
    port = free_port()
    if request.param == "mjpeg":
        return f"http://{{}}127.0.0.1:{port}/locked", lambda: mjpeg(port)
    mediamtx, config = program("mediamtx"), tmp_path / "mediamtx.yml"
    config.write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\n"
        + "".join(f"{name}: false\n" for name in ("rtmp", "hls", "webrtc", "srt"))
        + "authInternalUsers:\n- {user: any, permissions: [{action: publish}]}\n"
        + "- {user: user, pass: s3cret, permissions: [{action: read}]}\npaths: {locked: {}}\n"
    )

    @contextmanager
    def start():
        log = tmp_path / "mediamtx.log"
        with log.open("w") as out, running(mediamtx, config, stdout=out, cwd=tmp_path) as server:
            wait_for(lambda: listens(port))
            with publishing(port, "locked"):
                try:
                    wait_for(lambda: "is publishing" in log.read_text())
                    yield server
                finally:
                    server.kill()

    return f"rtsp://{{}}127.0.0.1:{port}/locked", start


def test_a_camera_that_is_killed_and_then_frozen_is_followed_throughout(camera, tmp_path):
    (url, start), log, video = camera, tmp_path / "a.jsonl", tmp_path / "a.mp4"

    def frames_after(gaps):
        wait_for(lambda: log.exists() and log.read_text().count('"gap"') >= gaps)
        enough = lines_in(log) + 10
        wait_for(lambda: lines_in(log) >= enough)

    with ExitStack() as stack:
        with start():
            words = ("track", url.format("user:s3cret@") + "?token=t0ps3cret", "--timeout", 3, "-o", log, "-o", video)
            run = stack.enter_context(running(*COMMAND, *words, stderr=subprocess.PIPE, text=True))
            frames_after(0)
        with start() as server:
            frames_after(1)
            freeze(server)
            time.sleep(7)
            server.send_signal(signal.SIGCONT)
            frames_after(2)
            freeze(server)
            time.sleep(0.5)
            run.send_signal(signal.SIGTERM)
            messages = run.communicate(timeout=2)[1]
    reader = read_log(log)
    times = [frame.time for frame in reader]
    assert run.returncode == 3 and reader.end["complete"] is False and "reconnecting" in messages
    assert len(reader.gaps) == 2 and reader.gaps[1].end - reader.gaps[1].start > 3 and (np.diff(times) > 0).all()
    assert decode(video)[0] == pytest.approx(np.subtract(times, times[0]), abs=0.002)
    assert "s3cret" not in messages + log.read_text() and b"s3cret" not in video.read_bytes()


STALLED_AT_EXIT = """
import os, signal, sys, threading, time

class Lingering:
    def __del__(self, sleep=time.sleep):  # while the interpreter is being taken down
        sleep(0.5)

lingering = Lingering()

from isoline import Stream, read

url, server, when = sys.argv[1:]
source, stream = read(url, timeout=600), Stream()
if when == "reading":
    frames = iter(source)
    next(frames)
os.kill(int(server), signal.SIGSTOP)
if when == "opening":
    threading.Timer(0.5, stream.stop).start()
    source.run(stream=stream)
time.sleep(0.3)
"""


@pytest.mark.parametrize("when", ["opening", "reading"])
def test_a_stalled_read_does_not_crash_the_exit(camera, tmp_path, when):
    url, start = camera
    (script := tmp_path / "stalled.py").write_text(STALLED_AT_EXIT)
    with start() as server:
        words = [sys.executable, script, url.format("user:s3cret@"), str(server.pid), when]
        done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_wrong_password_fails_at_once_and_is_not_shown(camera, tmp_path):
    url, start = camera
    with start():
        source = read(url.format("user:wr0ng@"))
        with pytest.raises(InputError, match="refused the user name, password") as caught:
            source.run(ContourLog(tmp_path / "a.jsonl"))
    assert "wr0ng" not in "".join(traceback.format_exception(caught.value, limit=0)) + repr(source) + str(source)
    assert not (tmp_path / "a.jsonl").exists()


def test_opening_times_out_and_a_missing_server_is_named(camera):
    url, start = camera
    with pytest.raises(InputError, match="Connection refused"):
        read(url.format("")).run()
    with start() as server:
        freeze(server)
        with pytest.raises(InputError, match="timed out"):
            read(url.format(""), timeout=0.5).run()


def test_mjpeg_is_timed_on_arrival_and_tracked(no_threads_left):
    with mjpeg(port := free_port()):
        frames = list(read(f"http://127.0.0.1:{port}/video", end=3) | track_objects())
    assert frames[0].stream.live and frames[-1].index <= 3.2 * 20 + 20 and any(frame.objects for frame in frames)


def test_a_slow_stage_gets_the_newest_frame_and_drops_are_counted(no_threads_left):
    stream, seen = Stream(), []

    def slow(frame):
        seen.append((frame.index, stream.dropped))
        time.sleep(0.2)

    (read(TEST_CARD, end=2) | track_objects()).run(slow, stream=stream)
    # Whatever was decoded before a frame was either handed on or dropped: nothing waits in a queue.
    assert stream.dropped + len(seen) == 50 > 2 * len(seen) and stream.intact
    behind = [handed + dropped - index for handed, (index, dropped) in enumerate(seen)]
    assert min(behind) == min(behind[2:]) == 0  # on a busy computer, more are dropped while some are being tracked


@pytest.mark.parametrize("suffix", ["ts", "mkv"])
def test_a_file_behind_a_url_or_a_pipe_loses_no_frame_and_ends(tmp_path, suffix):
    video = encode(tmp_path / f"a.{suffix}", WALK, sound=("aac", 44100))
    with mjpeg(port := free_port(), video):
        stream = read(f"http://127.0.0.1:{port}/file").run(lambda _: time.sleep(0.05), VideoWriter(tmp_path / "b.mp4"))
    assert stream.intact and not stream.live and len(decode(tmp_path / "b.mp4")[0]) == 40
    subprocess.run(
        [*COMMAND, "track", "-", "-o", tmp_path / "a.jsonl"], input=video.read_bytes(), check=True, timeout=200
    )
    assert records(tmp_path / "a.jsonl")[-1] == {
        "type": "end",
        "frames": 40,
        "dropped": 0,
        "damaged": 0,
        "complete": True,
    }


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_how_a_live_run_ends(tmp_path, number):
    log = tmp_path / "a.jsonl"
    with running(*COMMAND, "track", TEST_CARD, "-o", log, "-o", tmp_path / "a.mkv") as run:
        wait_for(lambda: lines_in(log) > 10)
        run.send_signal(number)
        assert run.wait(2) == 0
    assert records(log)[-1]["frames"] == len(decode(tmp_path / "a.mkv")[0])


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_after_sigkill_the_video_plays_to_about_its_last_second(tmp_path, suffix):
    log, video = tmp_path / "a.jsonl", tmp_path / f"a.{suffix}"
    with running(*COMMAND, "track", TEST_CARD, "-o", log, "-o", video):
        wait_for(lambda: lines_in(log) > 60)
    reader = read_log(log)
    times = [frame.time for frame in reader]
    assert not reader.complete and decode(video)[0][-1] > times[-1] - times[0] - 1


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://localhost:554/Streaming/Channels/101", "rtsp://localhost:554/Streaming/Channels/101"),
        ("rtsp://admin:p@ss/w#rd@localhost/stream1", "rtsp://***@localhost/stream1"),
        ("http://localhost/video.cgi?user=a&pwd=b", "http://localhost/video.cgi?***"),
        ("http://localhost/live?mail=a@secret", "http://***"),
        ("rtsp://localhost/user=admin_password=x_channel=1", "rtsp://localhost/***"),
        ("https://localhost/aB3xK9fQ2mZ7/live.m3u8", "https://localhost/***/live.m3u8"),
        ("rtmp://localhost/live/key", "rtmp://localhost/live/***"),
    ],
)
def test_urls_are_shown_without_secrets(url, shown):
    assert masked(url) == shown
