"""Redaction fails safe, and cut-outs have soft edges."""

import av
import cv2
import numpy as np
import pytest

from isoline import Hidden, InputError, read
from isoline.pipeline import Picture
from isoline.scenes import Actor, Scene
from isoline.sinks import ImageWriter, VideoWriter
from isoline.stages import Hints, blur_objects, crop, cut_out_objects, filter_objects, redact, resize, track_objects
from isoline.stages.sources.decoding import Smeared
from support import WALK, square

GREY = np.full((240, 320, 3), 128, np.uint8)


def black(frame):
    return frame.image.max(2) < 8


def covered(frames):
    return [float(black(frame).mean()) for frame in frames]


def given(things, images=(GREY,) * 25, **options):
    """`things` turns a frame into one with objects or data."""
    return read(images, **options) | (lambda frames: map(things, frames))


def test_a_whole_extent_is_padded_and_held_before_and_after():
    half_hidden = square(1, 100, 100, 20).replace(extent=(90, 90, 20, 60))
    frames = list(given(lambda frame: frame.replace(objects=[half_hidden] * (frame.index == 12))) | redact("fill"))
    assert [frame.index for frame in frames if black(frame).any()] == list(range(9, 16))
    assert all(black(frame)[80:152, 89:112].all() and black(frame).sum() < 2200 for frame in frames[9:16])


def test_hidden_objects_and_every_box_of_a_detector_are_covered():
    records = Hidden((square(1, 50, 50),)), Hints([(200, 100, 30, 40)], scores=[0.01])
    frame = next(iter(given(lambda frame: frame.add(*records)) | crop(20, 20, 280, 200) | resize(140) | redact("fill")))
    assert black(frame)[10:20, 10:20].all() and black(frame)[40:60, 90:105].all() and black(frame).mean() < 0.06


def test_one_that_has_rested_until_it_became_background_stays_covered():
    def rests(frame):
        place = {0: 100, 3: 250}.get(frame.time // 600)
        return frame.replace(objects=[square(1, place, 100)] if place else [])

    frames = list(given(rests, [GREY] * 23, fps=0.01) | redact("fill"))
    assert all(black(frame)[100, 100] for frame in frames[:18]) and not black(frames[-1])[100, 100]


def test_every_pixel_of_an_object_is_covered_from_its_first_sliver_although_it_is_filtered_out():
    scene = Scene([Actor([(0.6, -0.15, 0.4), (2.2, 1.5, 0.6)])], 2.4)
    frames = list(read(scene) | track_objects() | filter_objects(lambda _: False) | redact("fill"))
    assert all(black(frame)[scene.truth(frame.index) > 0].all() for frame in frames)
    assert covered(frames)[0] == 0 and max(covered(frames)) < 0.15
    assert not any(hasattr(value, "view") or hasattr(value, "planes") for f in frames for value in f.data.values())


def test_all_is_covered_after_a_causal_start_and_a_cut_and_where_nothing_is_watched():
    images = [*Scene([], 2), *(255 - image for image in Scene([], 2, seed=5))]
    shares = covered(read(images) | track_objects(causal=True) | redact("fill"))
    assert min(shares[:25] + shares[47:75]) == 1 and max(shares[32:44] + shares[85:]) == 0
    frame = next(
        iter(read(images[:20]) | track_objects(ignore=[[(0, 0), (99, 0), (99, 240), (0, 240)]]) | redact("fill"))
    )
    assert black(frame)[:, :99].all() and not black(frame)[:, 106:].any()


@pytest.mark.parametrize("how", ["blur", "pixelate"])
@pytest.mark.parametrize(("side", "x"), [(7, 500), (40, 0), (161, 500), (700, 500), (3000, 500)])
def test_nothing_is_left_to_recognise_at_any_size(how, side, x):
    """Detail of a tenth of an object's size, such as an eye, must be gone."""
    grain = max(1, min(side, 1000) // 10)
    cells = np.random.default_rng(side).integers(0, 2, (751 // grain + 1, 1001 // grain + 1), np.uint8) * 200
    image = cells.repeat(grain, 0).repeat(grain, 1)[:751, :1001]
    found = square(1, x, 375, side)
    frame = next(iter(given(lambda frame: frame.replace(objects=[found]), [image]) | redact(how)))
    inside = found.mask((1001, 751))
    assert frame.image[inside].std() < 0.45 * image[inside].std() and frame.picture.size == (1001, 751)


def test_blur_objects_is_redaction_and_a_wrong_kind_is_refused():
    source = given(lambda frame: frame.replace(objects=[square(1, 99, 99, 60)]), WALK[:2])
    assert np.array_equal(*(next(iter(source | stage)).image for stage in (blur_objects, redact("blur"))))
    assert (source | blur_objects).run().redacted
    with pytest.raises(InputError, match="blur, pixelate or fill"):
        (source | redact("smudge")).run()


def disc():
    """A red disc with a soft edge on green, outlined a little off; and its true opacity."""
    y, x = np.mgrid[:121, :161]
    true = ((31.5 - np.hypot(x - 80, y - 60)) / 3).clip(0, 1)
    image = (true[..., None] * (40, 40, 220) + (1 - true[..., None]) * (40, 200, 40)).astype(np.uint8)
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    ring = np.float32(np.column_stack([80.6 + 30 * np.cos(turn), 60 + 30 * np.sin(turn)]))
    found = square(1, 80, 60, 60)
    found = found.replace(contours=(found.contours[0]._replace(outer=ring),))
    return (
        given(lambda frame: frame.replace(objects=[found]), [image] * 3) | cut_out_objects(backdrop=None),
        true,
        found,
    )


def test_a_cut_outs_edge_follows_the_colours_and_has_no_fringe(tmp_path):
    source, true, found = disc()
    source.run(ImageWriter(tmp_path))
    image = cv2.imread(tmp_path / "000002.png", cv2.IMREAD_UNCHANGED)
    assert abs(image[..., 3] / 255 - true).sum() < 0.3 * abs(found.mask((161, 121)) - true).sum()
    assert image[..., 1][image[..., 3] > 60].max() < 75 and not image[image[..., 3] == 0].any()
    small = next(iter(source | crop(40, 20, 80, 80) | resize(40))).picture
    assert (
        isinstance(small, Picture) and small.alpha.shape == (40, 40) and small.alpha[20, 20] == 255 > small.alpha[0, 0]
    )


@pytest.mark.parametrize(("suffix", "decoder"), [("webm", "libvpx-vp9"), ("mov", "prores")])
def test_transparency_reaches_the_video(tmp_path, suffix, decoder):
    source, true, _ = disc()
    source.run(VideoWriter(path := tmp_path / f"a.{suffix}", style="none"))
    with av.open(f"file:{path}") as file:
        codec = av.CodecContext.create(decoder, "r") if suffix == "webm" else file.streams.video[0].codec_context
        frames = [frame for packet in file.demux(video=0) for frame in codec.decode(packet)]
    image = frames[-1].to_ndarray(format="bgra")[:121, :161]
    assert len(frames) == 3 and abs(image[..., 3] / 255 - true).mean() < 0.01
    assert image[60, 80].tolist() == pytest.approx((40, 40, 220, 255), abs=6)


def test_all_is_covered_while_damage_may_show():
    shares = covered(
        given(lambda f: f.replace(objects=[]).add(*[Smeared()] * (f.index == 10)), [GREY] * 50) | redact("fill")
    )
    assert shares == [0] * 7 + [1] * 32 + [0] * 11
