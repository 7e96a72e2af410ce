import io
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from isoline import InputError, read
from isoline.scenes import Scene
from isoline.stages import read_images
from isoline.stages.sources.decoding import Clock
from isoline.stages.sources.reading import seconds
from support import WALK, WALKER, encode

IMAGES = list(Scene([WALKER], seconds=0.8, size=(96, 64), noise=0))
LEVELS = [np.full((32, 32, 3), 37 * index % 250, np.uint8) for index in range(120)]


def assert_shows(source, images=IMAGES, error=3, **options):
    frames = list(read(source, **options))
    assert [frame.index for frame in frames] == list(range(len(images))) and frames[0].stream.intact
    for frame, image in zip(frames, images, strict=True):
        assert frame.image.shape == image.shape and cv2.absdiff(frame.image, image).mean() < error
        assert frame.picture.planes[0].shape == image.shape[:2]
    return frames


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_rotation_and_mirroring(tmp_path, angle, mirrored):
    stored = [np.rot90(image[:, ::-1] if mirrored else image, -angle // 90) for image in IMAGES]
    assert_shows(encode(tmp_path / "a.mp4", stored, prepare=lambda v: v.set_display_rotation(angle, hflip=mirrored)))


def test_non_square_pixels(tmp_path):
    narrow = [cv2.resize(image, (72, 64), interpolation=cv2.INTER_AREA) for image in IMAGES]
    assert_shows(
        encode(
            tmp_path / "a.mp4",
            narrow,
            prepare=lambda v: setattr(v.codec_context, "sample_aspect_ratio", Fraction(4, 3)),
        ),
        error=4,
    )


@pytest.mark.parametrize(
    ("codec", "pixels"), [("ffv1", "yuv420p10le"), ("ffv1", "yuv444p"), ("ffv1", "bgr0"), ("mjpeg", "yuvj420p")]
)
def test_pixel_formats_at_odd_sizes(tmp_path, codec, pixels):
    odd = [image[:63, :95] for image in IMAGES]
    assert_shows(encode(tmp_path / "a.mkv", odd, codec=codec, pixels=pixels, options={"b": "2M"}), odd, 4)


def test_a_change_of_size_where_the_timestamps_restart(tmp_path):
    halves = IMAGES * 2, [cv2.resize(image, None, fx=2, fy=2) for image in IMAGES]
    (tmp_path / "a.ts").write_bytes(b"".join(encode(io.BytesIO(), half, format="mpegts").getvalue() for half in halves))
    assert [f.time for f in assert_shows(tmp_path / "a.ts", IMAGES * 3, 4)] == pytest.approx(np.arange(60) / 25)


def test_interlaced_fields_are_not_left_combed(tmp_path):
    woven = [first.copy() for first in WALK[:30:6]]
    for picture, second in zip(woven, WALK[3:30:6], strict=True):
        picture[::2] = second[::2]
    video = encode(tmp_path / "a.ts", woven, codec="mpeg2video", options={"b": "8M", "flags": "+ildct+ilme"})

    def combing(image):
        return (abs(np.diff(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(int), 2, axis=0)) > 40).sum()

    frames = list(read(video))
    assert len(frames) == 5 and combing(frames[2].image) < combing(woven[2]) / 4


def test_a_variable_rate_keeps_its_times(tmp_path):
    times = np.cumsum([0, *np.random.default_rng(0).integers(10, 400, 19)]) / 1000
    assert [f.time for f in read(encode(tmp_path / "a.mp4", IMAGES, times=times + 7))] == pytest.approx(times)


@pytest.mark.parametrize("name", ["a.h264", "a.avi", "cam1:café 100% %03d [x].mp4"])
def test_files_without_timestamps_and_with_any_name(tmp_path, monkeypatch, name):
    encode(tmp_path / name, IMAGES)
    monkeypatch.chdir(tmp_path)
    assert [f.time for f in assert_shows(name)] == pytest.approx(np.arange(20) / 25)


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([5, 5, 7, 7], [0, 1, 2, 3]),
        ([None, 3, None, 5], [0, 1, 2, 3]),
        ([0, 0, 0], [0, 1, 2]),
        ([9, 10, 0, 1], [0, 1, 2, 3]),
        ([0, 1, 1, 2, 3], [0, 1, 2, 2.5, 3]),
    ],
)
def test_the_clock_always_rises(stamps, times):
    clock = Clock()
    assert [clock(stamp, 1) for stamp in stamps] == times


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "h264"])
@pytest.mark.parametrize("start", [0.4, 7.6])
def test_trimming_is_exact(tmp_path, suffix, start):
    video = encode(tmp_path / f"a.{suffix}", LEVELS, rate=10)
    first = round(10 * start)
    frames = assert_shows(video, LEVELS[first : first + 15], 5, start=start, end=f"0:{start + 1.5}")
    assert frames[0].time == 0 and frames[0].stream.start == pytest.approx(start)


def test_times_as_people_type_them():
    assert [seconds(text) for text in ("90", " 1:30", "1:02:03.5", "75:00", ".5")] == [90, 90, 3723.5, 4500, 0.5]
    for text in ("1:75", "-3", "1,5", "nan", "", "1:2:3:4"):
        with pytest.raises(InputError):
            seconds(text)


def test_a_start_past_the_end_is_refused(walk):
    with pytest.raises(InputError, match="no frame in the span"):
        read(walk, start=60).run()


@pytest.mark.parametrize(("suffix", "options"), [("mkv", {}), ("avi", {}), ("mp4", {"movflags": "faststart"})])
def test_a_truncated_file_is_never_intact(tmp_path, suffix, options):
    video = encode(tmp_path / f"a.{suffix}", IMAGES * 5, container_options=options)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 6 // 10])
    frames = list(read(video))
    assert 20 < len(frames) < 80 and not frames[0].stream.intact


def test_a_damaged_packet_is_skipped_and_counted(tmp_path):
    video = encode(tmp_path / "a.mp4", IMAGES, options={"g": "1"})
    with av.open(video) as file:
        packet = list(file.demux())[8]
    with video.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    frames = list(read(video))
    assert [round(f.time * 25) for f in frames] == [*range(8), *range(9, 20)] and frames[0].stream.damaged == 1


@pytest.mark.parametrize(("content", "reason"), [(b"", "empty"), (b"Link expired.\n" * 99, "not a video|no video")])
@pytest.mark.parametrize("name", ["a.mp4", "a.txt"])
def test_what_is_no_video_is_refused_by_name(tmp_path, name, content, reason):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*({reason})"):
        read(tmp_path / name).run()


@pytest.mark.parametrize(
    ("name", "header"), [("a.y4m", b"YUV4MPEG2 W12000 H9000 F25:1\nFRAME\n"), ("a.pgm", b"P5 12000 9000 255\n")]
)
def test_a_huge_picture_is_refused_from_its_header(tmp_path, name, header):
    (tmp_path / name).write_bytes(header + bytes(5000))
    with pytest.raises(InputError, match="limit"):
        read(tmp_path / name).run()


def test_stills_come_in_natural_order_from_a_folder_or_a_glob(tmp_path):
    folder = tmp_path / "shots [1]"
    folder.mkdir()
    for number, image in enumerate(IMAGES, 1):
        (folder / f"{number}.{('png', 'PNG')[number % 2]}").write_bytes(cv2.imencode(".png", image)[1].tobytes())
    for stray in ("Thumbs.db", "._1.png"):
        (folder / stray).write_bytes(bytes(64))
    assert assert_shows(folder, error=0.01, fps=5)[10].time == 2
    assert_shows(str(tmp_path / "*" / "1?.*"), IMAGES[9:19], 0.01)
    (folder / "7.PNG").write_bytes(b"broken")
    frames = list(read(folder))
    assert len(frames) == 19 and frames[0].stream.damaged == 1


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_16_bit_stills_are_scaled_alike_by_the_bits_in_use(tmp_path, bits):
    greys = [np.full((16, 16, 3), level, np.uint8) for level in (10, 200, 60)]
    for number, image in enumerate(greys):
        cv2.imwrite(tmp_path / f"{number}.tif", image[..., 0].astype(np.uint16) << bits - 8)
    assert_shows(tmp_path, greys, 0.01)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_agrees_with_opencv(tmp_path, orientation):
    exif = b"Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0" + bytes([orientation]) + bytes(7)
    jpeg = cv2.imencode(".jpg", IMAGES[0])[1].tobytes()
    (tmp_path / "a.jpg").write_bytes(jpeg[:2] + b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif + jpeg[2:])
    assert cv2.absdiff(read_images(tmp_path / "a.jpg")[0], cv2.imread(tmp_path / "a.jpg")).mean() < 2


def test_arrays_may_be_grey_and_reuse_one_buffer():
    def camera(buffer):
        for level in range(3):
            buffer[:] = level
            yield buffer

    assert [f.image[0, 0, 0] for f in list(read(camera(np.zeros((8, 8), np.uint8))))] == [0, 1, 2]
    with pytest.raises(InputError, match="uint8"):
        read([np.zeros((8, 8))]).run()


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_every_page_of_a_tiff_stack_is_a_frame(tmp_path, kind):
    pages = [np.full((20, 30), 10 * index * (16 if kind is np.uint16 else 1), kind) for index in range(20)]
    for name in ("a[1].tif", "b.TIFF"):
        cv2.imwritemulti(str(tmp_path / "x.tif"), pages)
        (tmp_path / "x.tif").rename(tmp_path / name)
    frames = list(read(tmp_path / "a[1].tif", fps=10))
    assert [(frame.time, frame.image[0, 0, 0]) for frame in frames] == [(i / 10, 10 * i) for i in range(20)]
    assert len(list(read(tmp_path))) == 40
    (tmp_path / "b.TIFF").write_bytes((tmp_path / "b.TIFF").read_bytes()[:2000])
    assert not read(tmp_path / "b.TIFF").run().intact


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_deep_grey_video_fills_the_range_even_if_it_starts_dark(tmp_path, bits):
    levels = [2] * 5 + [100, 250] * 10
    with av.open(tmp_path / "a.mkv", "w") as out:
        video = out.add_stream("ffv1", 25, width=32, height=32, pix_fmt="gray16le")
        for level in levels:
            out.mux(
                video.encode(av.VideoFrame.from_ndarray(np.full((32, 32), level << bits - 8, np.uint16), "gray16le"))
            )
        out.mux(video.encode())
    assert [int(frame.image[0, 0, 0]) for frame in read(tmp_path / "a.mkv")] == pytest.approx(levels, abs=2)


def test_fps_times_a_raw_stream_and_no_other(tmp_path, walk):
    raw = encode(tmp_path / "a.h264", WALK)
    assert [frame.time for frame in read(raw, fps=12.5, start=0.8)] == pytest.approx(np.arange(30) / 12.5)
    with pytest.raises(InputError, match="its own times"):
        read(walk, fps=10).run()


@pytest.mark.parametrize("before", [0.3, 1.4])
def test_a_transport_stream_whose_clock_wraps(tmp_path, before):
    times = 2**33 / 90000 - before + np.arange(40) / 25
    path = encode(tmp_path / "a.ts", WALK, times=times, container_options={"mpegts_copyts": "1"})
    frames = list(read(path))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(40) / 25, abs=2e-3) and frames[0].stream.intact


def test_a_file_url(tmp_path, walk):
    (path := tmp_path / "a b%.mp4").write_bytes(walk.read_bytes())
    assert len(list(read(path.as_uri()))) == len(list(read(path.as_uri().replace("//", "//localhost")))) == 40
