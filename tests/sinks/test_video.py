import resource
import subprocess

import av
import numpy as np
import pytest

from isoline import OutputError, read, read_log
from isoline.sinks import ContourLog, Segments, VideoWriter
from isoline.sinks.overlay import STYLES, colour_of
from isoline.stages import every, track_objects
from support import COMMAND, WALK, blank, decode, encode, records, staged

PLAIN = [np.full((48, 64, 3), (200, 60, 30), np.uint8)] * 75


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", None), ("a.MOV", None), ("a.mkv", "hevc"), ("a.mp4", "hevc"), ("a.webm", None)]
)
def test_every_frame_keeps_its_time(tmp_path, name, codec):
    times = np.cumsum([0, *np.random.default_rng(0).integers(10, 300, 74)]) / 1000
    read(encode(tmp_path / "in.mp4", PLAIN, times=times)).run(VideoWriter(tmp_path / name, codec=codec))
    assert decode(tmp_path / name)[0] == pytest.approx(times, abs=0.001)


@pytest.mark.parametrize(("matrix", "full"), [(1, False), (6, True), (9, False), (2, False)])
@pytest.mark.parametrize("through_bgr", [False, True])
def test_colours_and_their_tags_survive(tmp_path, matrix, full, through_bgr):
    def tag(video):
        video.codec_context.colorspace, video.codec_context.color_range = matrix, 1 + full

    source = read(encode(tmp_path / "in.mp4", PLAIN[:3], prepare=tag))
    if through_bgr:
        source |= lambda frames: (frame.replace(image=frame.image) for frame in frames)
    source.run(VideoWriter(tmp_path / "out.mp4"))
    assert decode(tmp_path / "out.mp4")[1][1] == pytest.approx(decode(tmp_path / "in.mp4")[1][1].astype(float), abs=4)
    with av.open(tmp_path / "out.mp4") as file:
        assert file.streams.video[0].codec_context.colorspace == matrix


def heard(path):
    """The codec, when the tone starts after the first picture, and when the sound ends."""
    origin = decode(path)[0][0]
    with av.open(path) as file:
        frames = list(file.decode(audio=0))
        loud = (
            (f, np.flatnonzero(abs(f.to_ndarray()[0] / (32768 if "s16" in f.format.name else 1)) > 0.1)) for f in frames
        )
        frame, where = next((f, where) for f, where in loud if len(where))
        end = frames[-1].time + frames[-1].samples / frame.rate
        return (
            file.streams.audio[0].codec_context.codec.canonical_name,
            frame.time + where[0] / frame.rate - origin,
            end - origin,
        )


@pytest.mark.parametrize(
    ("sound", "name", "codec"),
    [
        (("aac", 44100), "a.mp4", "aac"),
        (("aac", 44100), "a.mkv", "aac"),
        (("aac", 44100), "a.webm", "opus"),
        (("mp3", 44100), "a.mp4", "mp3"),
        (("pcm_mulaw", 8000), "a.mp4", "aac"),
        (("pcm_s16le", 48000), "a.mp4", "aac"),
        (("pcm_s16le", 48000), "a.mov", "pcm_s16le"),
    ],
)
@pytest.mark.parametrize(("start", "end"), [(0, 3), (0.6, 2.2)])
def test_audio_stays_in_step_when_trimmed_and_when_frames_are_dropped(tmp_path, sound, name, codec, start, end):
    source = encode(tmp_path / "in.mov", PLAIN, sound=sound)
    (read(source, start=start, end=end) | every(2)).run(VideoWriter(tmp_path / name))
    found, onset, length = heard(tmp_path / name)
    assert (
        found == codec
        and onset == pytest.approx(1 - start, abs=0.012)
        and length == pytest.approx(end - start, abs=0.11)
    )


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv"])
def test_aac_from_a_transport_stream_is_copied(tmp_path, name):
    source = encode(tmp_path / "in.ts", PLAIN, sound=("aac", 44100))
    read(source).run(VideoWriter(tmp_path / name))
    assert heard(tmp_path / name)[:2] == ("aac", pytest.approx(heard(source)[1], abs=0.012))


def test_audio_stays_in_step_after_a_seek(tmp_path):
    source = encode(tmp_path / "in.mp4", PLAIN * 3, sound=("aac", 44100))
    read(source, start=5, end=7).run(VideoWriter(tmp_path / "a.mp4"))
    assert heard(tmp_path / "a.mp4")[1:] == pytest.approx((0, 2), abs=0.06)


@pytest.mark.parametrize(
    ("style", "point"),
    [("outline", (110, 100)), ("box", (100, 90)), ("trail", (70, 100)), ("fill", (100, 100)), ("label", (94, 83))],
)
def test_each_style_draws_in_the_objects_colour(tmp_path, style, point):
    source = staged([{5: (x, 100)} for x in (40, 70, 100)], size=(321, 241))
    source.run(VideoWriter(tmp_path / "a.mp4", style=style, quality=5))
    image, (x, y) = decode(tmp_path / "a.mp4")[1][-1].astype(float), point
    near = image[y - 3 : y + 4, x - 3 : x + 4].reshape(-1, 3)
    drawn, wanted = near[near.std(1).argmax()], colour_of(5)[::-1]
    assert image.shape[:2] == (242, 322) and image[150:].max() < 6 and style in STYLES
    assert drawn.std() > 15 and np.corrcoef(drawn, wanted)[0, 1] > 0.9


def test_a_lower_crf_is_a_larger_file_and_bad_choices_are_refused(tmp_path):
    read(WALK).run(VideoWriter(tmp_path / "fine.mp4", quality=15), VideoWriter(tmp_path / "rough.mp4", quality=35))
    assert (tmp_path / "fine.mp4").stat().st_size > 3 * (tmp_path / "rough.mp4").stat().st_size
    for name, options in (("a.webm", {"codec": "h264"}), ("a.mp4", {"quality": 99}), ("a.avi", {})):
        with pytest.raises(OutputError):
            VideoWriter(name, **options)


def test_segments_hold_every_frame_once_with_their_audio(tmp_path):
    source = read(encode(tmp_path / "in.mp4", PLAIN, sound=("aac", 44100)))
    source.run(Segments(VideoWriter(tmp_path / "a.mp4"), 1.2), Segments(ContourLog(tmp_path / "a.jsonl"), 1.2))
    logs = [read_log(path) for path in sorted(tmp_path.glob("a-*.jsonl"))]
    assert [frame.frame for log in logs for frame in log] == list(range(75)) and all(log.complete for log in logs)
    assert [len(decode(path)[0]) for path in sorted(tmp_path.glob("a-*.mp4"))] == [30, 30, 15]
    assert heard(tmp_path / "a-00001.mp4")[1:] == pytest.approx((0, 1.2), abs=0.06)
    with pytest.raises(OutputError, match="exists"):
        source.run(Segments(ContourLog(tmp_path / "a.jsonl"), 1.2))
    blank(3).run(Segments(ContourLog(tmp_path / "a.jsonl", overwrite=True), 1.2))
    read("lavfi:testsrc2=d=0.2").run(Segments(ContourLog(tmp_path / "a.jsonl"), 5))
    assert [path.name for path in sorted(tmp_path.glob("a-*.jsonl"))] == ["a-00000.jsonl", "a-00001.jsonl"]


def test_when_the_disk_fills_what_was_written_still_plays(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000))

    video = encode(tmp_path / "in.mp4", list(WALK) * 6)
    (read(video, end=0.3) | track_objects()).run()  # so that the limit does not meet the compiler's cache
    words = "track", video, "-o", tmp_path / "a.mp4", "-o", tmp_path / "a.jsonl", "--quality", "10"
    done = subprocess.run([*COMMAND, *words], preexec_fn=limit, capture_output=True, text=True, timeout=200)
    assert done.returncode == 1 and "a.mp4" in done.stderr and "Traceback" not in done.stderr
    assert len(list(read(tmp_path / "a.mp4"))) > 10 and records(tmp_path / "a.jsonl")[-1]["complete"] is False


def test_the_video_plays_in_a_browser(page, tmp_path):
    (read(encode(tmp_path / "in.mp4", WALK, sound=("aac", 44100))) | track_objects()).run(
        VideoWriter(tmp_path / "a.mp4")
    )
    (tmp_path / "a.html").write_text('<video src="a.mp4" width="900" muted autoplay></video>')
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_function("document.querySelector('video').ended")
    state = page.evaluate(
        "(v => [v.videoWidth, v.duration, v.webkitAudioDecodedByteCount > 0])(document.querySelector('video'))"
    )
    assert state == [320, pytest.approx(1.6, abs=0.05), True]
