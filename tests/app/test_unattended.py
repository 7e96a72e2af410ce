"""The command, left on a real RTSP camera that is killed and comes back."""

import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from unattended import names, webhook

from isoline.scenes import Actor, Scene
from support import COMMAND, decode, free_port, listens, running, wait_for

RATE = 20
SCENE = Scene([Actor([(2, -0.15, 0.4), (3.5, 1.2, 0.5), (5, 0.2, 0.6), (6.5, 1.2, 0.5), (8, -0.2, 0.5)])], 8, rate=RATE)


def _publish(url, done):
    with suppress(av.FFmpegError), av.open(url, "w", "rtsp", options={"rtsp_transport": "tcp"}) as out:
        video = out.add_stream("libx264", RATE, {"g": "10", "tune": "zerolatency"}, width=320, height=240)
        audio = out.add_stream("pcm_mulaw", 8000, layout="mono")
        for index in range(RATE * 200):
            frame = av.VideoFrame.from_ndarray(SCENE[index % len(SCENE)], "bgr24")
            frame.pts, frame.time_base = index, Fraction(1, RATE)
            sound = av.AudioFrame.from_ndarray(np.tile(np.int16([0, 9000, 0, -9000]), (1, 100)), "s16", "mono")
            sound.rate, sound.pts = 8000, 400 * index
            out.mux([*video.encode(frame), *audio.encode(sound)])
            if done.wait(1 / RATE):
                break


@contextmanager
def rtsp_camera(mediamtx, port, folder):
    (folder / "mediamtx.yml").write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\npaths: {{yard: {{}}}}\n"
        + "".join(f"{name}: false\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    )
    publisher = threading.Thread(target=_publish, args=(f"rtsp://127.0.0.1:{port}/yard", done := threading.Event()))
    with (log := folder / "mediamtx.log").open("w") as out, running(mediamtx, stdout=out, cwd=folder):
        wait_for(lambda: listens(port))
        publisher.start()
        try:
            wait_for(lambda: "is publishing" in log.read_text())
            yield
        finally:
            done.set()
    publisher.join()


def test_clips_segments_and_messages_go_on_through_an_outage(program, tmp_path):
    mediamtx, port, clips = program("mediamtx"), free_port(), tmp_path / "clips"
    environment = os.environ | {"YARD": f"rtsp://127.0.0.1:{port}/yard?token=s3cret"}
    options = "--clips clips --style none -o yard-{time}.mp4 --segment-time 2 --keep 1d --notify @hook"

    def heard():
        return " ".join(message["kind"] for message in server.got)

    with webhook() as server, ExitStack() as stack:
        (tmp_path / "hook").write_text(f"{server.url}/s3cret\n")
        words = *COMMAND, "track", "env:YARD", *options.split(), "--notify", f"http://127.0.0.1:{free_port()}/s3cret"
        with rtsp_camera(mediamtx, port, tmp_path):
            run = stack.enter_context(running(*words, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True))
            wait_for(lambda: heard().endswith("start") and names(clips, "*.part"), 200)
        wait_for(lambda: heard().endswith("end lost") and names(clips, "*.mp4") and not names(clips, "*.part"))
        with rtsp_camera(mediamtx, port, tmp_path):
            wait_for(lambda: "lost back start" in heard() and names(clips, "*.part"))
            run.send_signal(signal.SIGTERM)
            messages = run.communicate(timeout=30)[1]
    assert run.returncode == 3 and heard().endswith("end") and "notification(s) dropped" in messages
    assert "s3cret" not in messages + str([message["source"] for message in server.got])
    videos = [*clips.glob("*.mp4"), *tmp_path.glob("yard-*.mp4")]
    assert len(names(clips, "*.jpg")) == len(names(clips, "*.mp4")) >= 2 and all(decode(path)[0] for path in videos)
    with av.open(f"file:{max(clips.glob('*.mp4'))}") as file:
        assert abs(np.concatenate([part.to_ndarray() for part in file.decode(audio=0)], 1)).max() > 0.1
    with av.open(f"file:{max(clips.glob('*.mp4'))}") as file:
        keys = [packet.is_keyframe for packet in file.demux(video=0) if packet.size]
    assert keys == [place % 10 == 0 for place in range(len(keys))], "they are not the camera's own packets"


def test_the_systemd_units_command_line(tmp_path):
    unit = (Path(__file__).parents[2] / "examples/isoline@.service").read_text()
    line = re.search(r"ExecStart=\S+ (.*)", unit)[1].replace("%i", "yard")
    (tmp_path / "isoline").mkdir()
    (tmp_path / "yard.toml").write_text("before = 1\nepisode-smallest = 100")
    (tmp_path / "camera").write_text(f"http://127.0.0.1:{(port := free_port())}/video\n")
    with webhook() as server, running(sys.executable, Path(__file__).parents[1] / "mjpeg_server.py", port):
        (tmp_path / "notify").write_text(server.url)
        wait_for(lambda: listens(port))
        with running(*COMMAND, *re.sub("%d|%S|/etc/isoline", str(tmp_path), line).split()) as run:
            wait_for(lambda: server.got and names(tmp_path / "isoline/yard"), 200)
            run.send_signal(signal.SIGTERM)
            assert run.wait(30) == 0
    assert [message["kind"] for message in server.got] == ["start", "end"] and decode(server.got[1]["clips"][0])[0]
