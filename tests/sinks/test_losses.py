"""Nothing of the user's is deleted, and nothing of the input is left out."""

import shutil
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest

from isoline import OutputError, read, read_log, replay
from isoline.sinks import ContourLog, CsvWriter, MaskWriter, Overlay, Segments, Summary, VideoWriter, lettering
from isoline.sinks.lettering import legible
from isoline.stages import count_line, count_zone
from support import WALK, blank, decode, encode, staged

SMALL = [image[::4, ::4] for image in WALK]


def names(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


@pytest.mark.parametrize(("kind", "suffix"), [(VideoWriter, "mp4"), (CsvWriter, "csv")])
def test_overwriting_segments_removes_only_those_that_isoline_wrote(tmp_path, kind, suffix):
    def run(seconds):
        blank(25 * seconds).run(Segments(kind(tmp_path / f"yard.{suffix}", overwrite=True), 1))

    run(4)
    own = [f"yard-{number}.{suffix}" for number in ("00003", "20240101", "240101")]
    for name in own:
        (tmp_path / name).write_text("mine")
    run(2)
    assert names(tmp_path) == [f"yard-00000.{suffix}", f"yard-00001.{suffix}", *own]
    run(5)
    assert [(tmp_path / name).read_text() for name in own] == ["mine"] * 3 and len(names(tmp_path)) == 8


def test_a_file_in_the_way_of_the_first_segment_is_named_and_kept(tmp_path):
    (tmp_path / "a-00000.jsonl").write_text("mine")
    with pytest.raises(OutputError, match="cannot tell that it wrote"):
        blank(3).run(Segments(ContourLog(tmp_path / "a.jsonl", overwrite=True), 1))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_live_run_numbers_on_after_segments_and_not_after_dates(tmp_path):
    for name in ("a-00004.jsonl", "a-20240101.jsonl"):
        (tmp_path / name).write_text("mine")
    read("lavfi:testsrc2=s=64x48,realtime", end=0.2).run(Segments(ContourLog(tmp_path / "a.jsonl"), 1))
    assert names(tmp_path) == ["a-00004.jsonl", "a-00005.jsonl", "a-20240101.jsonl"]


def test_the_segments_of_a_killed_run_are_still_known(tmp_path):
    code = """
import os, numpy
from isoline import read
from isoline.sinks import ContourLog, Segments
read([numpy.zeros((16, 16), "u1")] * 99).run(Segments(ContourLog("a.jsonl"), 1), lambda f: f.index > 60 and os._exit(0))
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert len(names(tmp_path)) == 3
    blank(3).run(Segments(ContourLog(tmp_path / "a.jsonl", overwrite=True), 1))
    assert names(tmp_path) == ["a-00000.jsonl"]


def test_overwriting_masks_keeps_photographs(tmp_path):
    blank(3).run(MaskWriter(tmp_path))
    for name in ("20240101.png", "240101.png", "000002.png"):
        cv2.imwrite(tmp_path / name, WALK[0])
    blank(1).run(MaskWriter(tmp_path, overwrite=True))
    assert names(tmp_path) == ["000000.png", "000002.png", "20240101.png", "240101.png"]
    with pytest.raises(OutputError, match=r"000002\.png: isoline cannot tell"):
        blank(3).run(MaskWriter(tmp_path, overwrite=True))
    assert np.array_equal(cv2.imread(tmp_path / "000002.png"), WALK[0])


@pytest.mark.parametrize(
    "sink",
    [
        lambda folder: ContourLog(folder / "a.jsonl", overwrite=True),
        lambda folder: VideoWriter(folder / "a.mp4", overwrite=True),
        lambda folder: MaskWriter(folder, overwrite=True),
        lambda folder: Segments(ContourLog(folder / "a.jsonl", overwrite=True), 1),
    ],
)
def test_a_second_run_on_one_output_is_refused_and_harms_nothing(tmp_path, sink):
    (alone := tmp_path / "alone").mkdir(), (shared := tmp_path / "shared").mkdir()
    blank(30).run(sink(alone))
    for frame in blank(30) | sink(shared):
        if frame.index in (0, 27):
            with pytest.raises(OutputError, match="another run"):
                blank(2).run(sink(shared))
    assert names(shared) == names(alone)
    assert all((shared / name).read_bytes() == (alone / name).read_bytes() for name in names(alone))
    blank(2).run(sink(shared))


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mp4", "h264"), ("mov", "h264"), ("mp4", "hevc"), ("mkv", "h264"), ("webm", "vp9")]
)
def test_every_length_keeps_its_last_frame(tmp_path, suffix, codec):
    path = tmp_path / f"a.{suffix}"
    for length in range(1, 41):
        read(SMALL[:length]).run(VideoWriter(path, codec=codec, overwrite=True))
        assert decode(path)[0] == pytest.approx(np.arange(length) / 25, abs=1e-3)


def gapped(path, gap, codec):
    """Twenty frames with their sound, and `gap` seconds between the halves."""
    with av.open(path, "w") as out:
        video = out.add_stream("libx264", 25, {"bf": "0"}, width=80, height=60)
        audio = out.add_stream(codec, 48000, layout="mono")
        for index, image in enumerate(SMALL[:20]):
            tick = index + 25 * gap * (index >= 10)
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            tone = av.AudioFrame.from_ndarray(np.int16([9000 * np.sin(np.arange(1920) / 9)]), "s16", "mono")
            picture.pts, tone.pts, tone.rate = tick, 1920 * tick, 48000
            out.mux(video.encode(picture) + audio.encode(tone))
        out.mux(video.encode() + audio.encode())
    return path


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mp4", "aac"), ("mov", "pcm_s16le"), ("mp4", "pcm_s16le"), ("webm", "aac")]
)
def test_a_gap_of_hours_is_kept_and_costs_little(tmp_path, suffix, codec):
    gap, out = 2 if suffix == "mov" else 14 * 3600, tmp_path / f"a.{suffix}"
    read(gapped(tmp_path / "in.mkv", gap, codec)).run(VideoWriter(out))
    times = np.array(decode(out)[0])
    assert all(abs(times - times[0] - index / 25 - gap * (index >= 10)).min() < 0.03 for index in range(20))
    with av.open(out) as file:
        heard = [frame.time for frame in file.decode(audio=0)]
    assert heard[-1] == pytest.approx(gap + 0.8, abs=0.1) and out.stat().st_size < 300_000  # MOV stores PCM's silence


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [("a.mp4", None, "yuv420p10le"), ("a.webm", None, "yuv420p10le"), ("a.mp4", "h264", "yuv420p")],
)
def test_ten_bits_are_kept_beside_what_is_drawn(tmp_path, name, codec, layout):
    ramp = np.full((96, 256), 512, np.uint16)
    ramp[:64] = 401 + np.arange(256) // 32
    with av.open(tmp_path / "in.mkv", "w") as out:
        video = out.add_stream("ffv1", 25, width=256, height=64, pix_fmt="yuv420p10le")
        out.mux(video.encode(av.VideoFrame.from_ndarray(ramp, "yuv420p10le")) + video.encode())
    marked = read(tmp_path / "in.mkv") | (lambda frames: frames) | count_line("a", (5, 0), (5, 20))
    marked.run(VideoWriter(tmp_path / name, codec=codec, quality=1))
    with av.open(tmp_path / name) as file:
        frame = next(file.decode(video=0))
    assert frame.format.name == layout
    if codec is None:
        written = frame.to_ndarray().astype(int)
        assert abs(written - ramp)[40:64].mean() < 0.4 and written[:20, :10].max() > 800


def test_each_segments_summary_has_its_own_counts_and_its_log_replays_on_its_video(tmp_path):
    paths = [{1 + index // 25: (60.0 + 4 * (index % 25), 99.0)} for index in range(75)]
    sinks = Summary(tmp_path / "a.html"), ContourLog(tmp_path / "a.jsonl"), VideoWriter(tmp_path / "a.mp4")
    (staged(paths, (321, 241)) | count_line("gate", (100, 0), (100, 200))).run(*(Segments(sink, 1) for sink in sinks))
    for number in range(3):
        assert "left 0, right 1" in (tmp_path / f"a-{number:05}.html").read_text()
        log = tmp_path / f"a-{number:05}.jsonl"
        frames = list(replay(log, log.with_suffix(".mp4")))
        assert [(f.index, f.time) for f in frames] == [(logged.frame, logged.time) for logged in read_log(log)]
        assert [int(f.image[-9, -9, 0]) for f in frames] == pytest.approx([f.index for f in frames], abs=3)
    whole = encode(tmp_path / "whole.mkv", [f.image for f in blank(75, (321, 241))], codec="ffv1", options={})
    assert [int(f.image[0, 0, 0]) for f in replay(tmp_path / "a-00001.jsonl", whole)] == pytest.approx(
        range(25, 50), abs=2
    )


@pytest.mark.parametrize("fonts", [True, False])
@pytest.mark.parametrize(
    "pair", ["Вход Двор", "入口 大门", "公司 公私", "πύλη αυλή", "입구 마당", "ประตู สนาม", "🚗 🚲"]
)
def test_names_in_any_script_are_drawn_differently(pair, fonts, monkeypatch):
    if not fonts:
        monkeypatch.setattr(shutil, "which", lambda _: None)
    lettering._font_for.cache_clear(), lettering.plate.cache_clear()
    first, second = (
        count_zone(name, [(9, y), (99, y), (99, y + 9)]) for name, y in zip(pair.split(), (40, 140), strict=True)
    )
    luma = Overlay().draw(next(iter(staged([{}]) | first | second))).to_ndarray()
    assert abs(luma[20:38].astype(int) - luma[120:138]).max() > 100 and "?" not in legible(pair)
