"""Bounding the disk, and a disk that is full."""

import resource
from contextlib import contextmanager

import av
import pytest
from unattended import NOON, camera, names, visits

from isoline import InputError, StageError, read_log
from isoline.sinks import Clips, ContourLog, Keep, Segments, VideoWriter, ledger
from support import blank, decode

DAY = 86400


def logs(folder, name="a.jsonl"):
    return Segments(ContourLog(folder / name), 10)


def numbers(folder):
    return [int(name[2:7]) for name in names(folder, "a-*")]


@pytest.mark.parametrize(
    ("text", "age", "size"),
    [
        ("7d", 7 * DAY, None),
        (" 2 Weeks ", 14 * DAY, None),
        ("30m", 1800, None),
        ("1.5h", 5400, None),
        ("50GB", None, 50e9),
        ("500 mb", None, 5e8),
        ("1GiB,12h", DAY / 2, 2**30),
    ],
)
def test_limits(text, age, size):
    assert (Keep(text).age, Keep(text).size) == (age or float("inf"), size or float("inf"))


@pytest.mark.parametrize("text", ["", "7", "500M", "1,5GB", "0d", "-1d", "7d 8d", "3months", "5ms", "1e3GB"])
def test_a_limit_that_is_unclear_is_refused(text):
    with pytest.raises(InputError, match="keep"):
        Keep(text)


def test_by_age_across_runs_and_never_without_it_nor_what_others_wrote_or_changed(tmp_path):
    camera(40, rate=2).run(logs(tmp_path))
    (tmp_path / "a-00001.jsonl").write_text("changed")
    (tmp_path / "a-00004.jsonl").write_text("mine")
    camera(10, rate=2, epoch=NOON + 9 * DAY).run(logs(tmp_path))
    assert numbers(tmp_path) == [0, 1, 2, 3, 4, 5]
    camera(60, rate=2, epoch=NOON + 9 * DAY + 10).run(logs(tmp_path), Keep("25s"))
    assert numbers(tmp_path) == [1, 4, 9, 10, 11]


def test_by_size_for_clips_and_segments_together_oldest_first(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "SPARE_LINES", 5)
    sizes = []

    def measure(frame):
        sizes.append(sum(path.stat().st_size for path in tmp_path.glob("[!.]*")))

    clips = Clips(tmp_path, before=1, after=1)
    clips.threaded = False  # so that it can be measured
    (camera(200) | visits(*((at, at + 2) for at in range(3, 200, 10)))).run(
        clips, logs(tmp_path), Keep("200kB"), measure
    )
    kept = names(tmp_path, "*.mp4")
    assert 200_000 < max(sizes) < 240_000 and 120_000 < sum(p.stat().st_size for p in tmp_path.glob("[!.]*")) <= 200_000
    assert [name.replace(".jpg", ".mp4") for name in names(tmp_path, "*.jpg")] == kept and "-03-13" in kept[-1]
    assert (
        numbers(tmp_path) == list(range(20))[-len(numbers(tmp_path)) :] and abs(len(kept) - len(numbers(tmp_path))) <= 1
    )
    assert all(len(path.read_bytes().splitlines()) <= 30 for path in tmp_path.glob(".*"))


@pytest.mark.parametrize("step", [50 * 365 * DAY, -5 * DAY])
def test_setting_the_clock_ages_nothing(tmp_path, step):
    camera(60, rate=2, steps={25: step}).run(logs(tmp_path), Keep("1d"))
    camera(5, rate=2, epoch=NOON + step + 100).run(logs(tmp_path), Keep("1d"))
    assert numbers(tmp_path) == list(range(7))
    camera(5, rate=2, epoch=NOON + step + DAY + 28).run(logs(tmp_path), Keep("1d"))
    assert numbers(tmp_path) == list(range(3, 8))


def test_segments_carry_their_time_of_day_and_can_be_named_and_cut_by_it(tmp_path):
    sinks = Segments(VideoWriter(tmp_path / "a.mkv"), 10), logs(tmp_path, "b-{time}.jsonl")
    camera(20, epoch=NOON + 4).run(*sinks)
    with av.open(f"file:{tmp_path}/a-00001.mkv") as file:
        assert file.metadata["creation_time"].startswith("2025-06-16T12:00:14")
    assert [name[19:21] for name in names(tmp_path, "b-*")] == ["04", "10", "20"]
    assert [len(list(read_log(tmp_path / name))) for name in names(tmp_path, "b-*")] == [60, 100, 40]
    blank(500).run(logs(tmp_path, "c-{time}.jsonl"))
    assert names(tmp_path, "c-*") == ["c-00h00m00s.jsonl", "c-00h00m10s.jsonl"]


@contextmanager
def room():
    """A function that sets how large a file can grow."""
    was = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        yield lambda size=was[0]: resource.setrlimit(resource.RLIMIT_FSIZE, (size, was[1]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, was)


@pytest.mark.parametrize(("full", "size"), [(0, 0), (7, 0), (7, 9000)])
def test_a_full_disk_costs_recordings_and_says_so_and_they_resume(tmp_path, caplog, full, size):
    source, seen = camera(80) | visits((5, 9), (20, 22), (70, 72)), []
    sinks = Clips(tmp_path / "c"), Segments(VideoWriter(tmp_path / "a.mp4"), 10)
    with room() as limit:

        def fill(frames):
            for frame in frames:
                limit(size) if full <= frame.time < 30 else limit()
                yield frame

        whole = [ContourLog(tmp_path / "whole.jsonl")] if full else []
        stream = (source | fill).run(*sinks, *whole, seen.append)
    assert len(seen) == 800 and stream.unwritten >= 2 and "the disk is full" in caplog.text
    assert len(caplog.records) <= 6 and not names(tmp_path / "c", "*.part")
    clips, segments = sorted(tmp_path.glob("c/*.mp4")), sorted(tmp_path.glob("a-*"))
    assert all(decode(clip)[0] for clip in clips) and len(decode(clips[-1])[0]) == pytest.approx(71, abs=1)
    assert len(decode(segments[-2])[0]) == 100 and all(path.stat().st_size for path in segments)
    camera(3, epoch=NOON + DAY).run(Segments(VideoWriter(tmp_path / "a.mp4"), 10), Keep("1h"))
    assert len(names(tmp_path, "a-*")) == 1


def test_a_files_run_still_fails_on_a_full_disk(tmp_path):
    with room() as limit, pytest.raises(StageError):
        limit(300)
        (blank(200) | visits((1, 3))).run(Clips(tmp_path))
