import os
import pty
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from isoline import InputError, read_log
from isoline.config import read_config
from support import COMMAND, WALK, decode, encode, isoline, lines_in, records, running, wait_for


def test_one_run_writes_every_kind_of_output_and_the_log_is_the_same_on_one_core(walk, tmp_path):
    outputs = [word for suffix in ("mp4", "jsonl", "csv", "txt", "html") for word in ("-o", f"a.{suffix}")]
    done = isoline("track", walk, *outputs, "--masks", "masks", "--profile", cwd=tmp_path)
    assert done.returncode == 0 and not done.stdout
    assert "40 frames, 1 objects" in done.stderr and "identify" in done.stderr
    assert (
        len(decode(tmp_path / "a.mp4")[0])
        == len(list((tmp_path / "masks").iterdir()))
        == lines_in(tmp_path / "a.txt")
        == 40
    )
    pin = (
        (lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])) if hasattr(os, "sched_setaffinity") else None
    )
    isoline("track", walk, "-o", "b.jsonl", cwd=tmp_path, preexec_fn=pin, check=True)
    assert (tmp_path / "a.jsonl").read_bytes() == (tmp_path / "b.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.mp4"], "absent.mp4: No such file or directory"),
        (["odd\x1b[2J\n.mp4"], r"odd\x1b[2J\n.mp4: No such file"),
        (["WALK", "-o", "kept.jsonl"], "kept.jsonl: it exists already (--overwrite"),
        (["WALK", "-o", "a.xyz"], "a.xyz: an output's name ends in .mp4"),
        (["WALK", "-o", "nowhere/a.csv"], "there is no folder nowhere"),
        (["WALK", "--front", "hermes"], "front is an option of the geodesic method"),
        (["WALK", "--start", "1:99"], "start is seconds or h:mm:ss"),
        (["WALK", "--line", "a=1,2 3"], "line 'a' needs points"),
        (["WALK", "--zone", "1,2 3,4"], "needs 3 or more points"),
        (["WALK", "--ignore", "absent.png"], "absent.png: No such file"),
        (["WALK", "--stage", "absent.py:f"], "absent.py: no such file"),
        (["WALK", "--style", "fil", "-o", "a.mp4"], "there is no style 'fil'"),
    ],
)
def test_a_refusal_is_one_line_and_exit_2_and_writes_nothing(walk, tmp_path, words, message):
    (tmp_path / "kept.jsonl").write_text("precious")
    done = isoline("track", *(walk if word == "WALK" else word for word in words), "-o", "new.jsonl", cwd=tmp_path)
    (line,) = (line for line in done.stderr.splitlines() if not line.startswith("Compiling"))
    assert done.returncode == 2 and message in line
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_damage_gives_exit_3_and_a_log_that_is_not_complete(tmp_path):
    video = encode(tmp_path / "a.mkv", list(WALK) * 2)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    done = isoline("track", video, "-o", tmp_path / "a.jsonl")
    assert done.returncode == 3 and "damaged" in done.stderr and records(tmp_path / "a.jsonl")[-1]["complete"] is False


def test_a_file_name_that_is_not_utf_8(walk, tmp_path):
    name = os.fsdecode(b"caf\xe9.mp4")
    (tmp_path / name).write_bytes(walk.read_bytes())
    isoline(
        "track", name, "-o", "a.jsonl", "-o", "a.csv", "-o", "a.html", "-o", f"out-{name}", cwd=tmp_path, check=True
    )
    assert records(tmp_path / "a.jsonl")[0]["source"] == "caf?.mp4"


STAGES = """
import time
from isoline import per_frame

def none(frames):
    return (frame.replace(objects=[]) for frame in frames)

@per_frame
def slow(frame):
    time.sleep(0.02)
    return frame

@per_frame
def broken(frame):
    return frame if frame.index < 5 else frame.nonsense
"""


def test_a_users_stage_runs_and_its_fault_is_shown_with_exit_1(walk, tmp_path):
    (tmp_path / "pipeline.py").write_text(STAGES)
    assert "0 objects" in isoline("track", walk, "--stage", "pipeline.py:none", cwd=tmp_path).stderr
    assert "did you mean 'broken'" in isoline("track", walk, "--stage", "pipeline.py:brokn", cwd=tmp_path).stderr
    done = isoline("track", walk, "--stage", "pipeline.py:broken", "-o", "a.mp4", cwd=tmp_path)
    assert done.returncode == 1 and "broken failed at frame 5" in done.stderr and "frame.nonsense" in done.stderr
    assert len(decode(tmp_path / "a.mp4")[0]) == 5


def test_ctrl_c_on_a_file_finalises_the_outputs_and_is_not_success(tmp_path):
    (tmp_path / "mine.py").write_text(STAGES)
    video, log = encode(tmp_path / "in.mp4", list(WALK) * 8), tmp_path / "a.jsonl"
    with running(*COMMAND, "track", video, "--stage", "mine.py:slow", "-o", log, "-o", "a.mp4", cwd=tmp_path) as run:
        wait_for(lambda: lines_in(log) > 5)
        run.send_signal(signal.SIGINT)
        assert run.wait(2) == 130
    assert records(log)[-1]["complete"] is False and records(log)[-1]["frames"] == len(decode(tmp_path / "a.mp4")[0])


def test_a_terminal_gets_a_progress_bar(walk, tmp_path):
    (tmp_path / "mine.py").write_text(STAGES)
    ours, theirs = pty.openpty()
    shown = b""
    with running(
        *COMMAND,
        "track",
        walk,
        "--stage",
        "mine.py:slow",
        stderr=theirs,
        cwd=tmp_path,
        env=os.environ | {"TERM": "xterm"},
    ):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"in view" in shown and b"%" in shown and b"0:00:0" in shown


def test_flags_override_a_settings_file_whose_paths_are_its_own(walk, tmp_path):
    (tmp_path / "s.toml").write_text(
        'output = "a.jsonl"\ncausal = true\nend = 1.2\n[line]\n"a=b" = [[140, 0], [140, 240]]\n'
    )
    isoline("track", walk, "--config", tmp_path / "s.toml", "--no-causal", "--end", "1.6", check=True)
    log = read_log(tmp_path / "a.jsonl")
    assert [(event.name, event.direction) for frame in log for event in frame.events] == [("a=b", "right")]
    assert log.header["settings"]["causal"] is False and log.end["frames"] == 40
    done = isoline("track", tmp_path / "a.jsonl", "--line", "x=100,0 100,240")
    assert "line x: left 0, right 1" in done.stderr


def test_a_settings_file_as_people_write_it(tmp_path):
    text = '\ufeffSegment_Time = 00:10:00\r\nmethod = "Fused"\r\ndetail = 2\r\n'
    text += 'style = ["box", "fill"]\r\nwatch = [[0, 0], [9, 0], [9, 9]]\r\n'
    (tmp_path / "s.toml").write_bytes(text.encode())
    wanted = {
        "segment_time": "00:10:00",
        "method": "fused",
        "detail": 2.0,
        "style": "box,fill",
        "watch": ["[[0, 0], [9, 0], [9, 9]]"],
    }
    assert read_config(tmp_path / "s.toml") == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sensitivty = 2", "did you mean 'sensitivity'"),
        ("[tracking]\ndetail = 2", "under no heading"),
        ('causal = "no"', "causal needs true or false"),
        ("detail = true", "detail needs a number"),
        ("detail = 1,5", "line 1"),
        ('masks = "C:\\new\\tests"', "single quotes"),
        ('[zone]\na = "1,1 9,1 9,9"\ndetail = 2', "above"),
    ],
)
def test_a_mistake_in_a_settings_file_is_named(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_config(tmp_path / "s.toml")


def test_the_demo_finds_its_four_objects(tmp_path):
    subprocess.run([*COMMAND, "demo"], cwd=tmp_path, check=True, timeout=200)
    folder = Path(tmp_path, "isoline-demo")
    assert {found.id for frame in read_log(folder / "tracked.jsonl") for found in frame.objects} == {1, 2, 3, 4}
    assert len(decode(folder / "tracked.mp4")[0]) == 200
