import cv2
import numpy as np
import pytest

from isoline import InputError, flow, segment
from isoline.scenes import texture
from support import iou, isoline

Y, X = np.mgrid[:160, :200]
DISC = np.hypot(X - 90, Y - 85) < 48


def stripes(angle, period=5):
    return 128 + 60 * np.sin(2 * np.pi * (X * np.cos(angle) + Y * np.sin(angle)) / period)


def agreement(labels, truth):
    return sum(np.bincount(labels[truth == value]).max() for value in np.unique(truth)) / truth.size


WOVEN = np.where(DISC, stripes(0.5), stripes(2)).astype(np.uint8)


@pytest.mark.parametrize("region", [DISC, X < 90, (X > 120) & (Y > 80)], ids=["disc", "half", "corner"])
@pytest.mark.parametrize("other", [stripes(2), stripes(0.5, 14)], ids=["orientation", "scale"])
def test_textures_of_equal_mean_are_told_apart(region, other):
    assert agreement(segment(np.where(region, stripes(0.5), other).astype(np.uint8)), region) > 0.96


def test_four_regions():
    truth = (X > 110) + 2 * (Y > 70)
    labels = segment(np.choose(truth, [stripes(k * np.pi / 4) for k in range(4)]).astype(np.uint8), 4)
    assert set(np.unique(labels)) == {0, 1, 2, 3} and agreement(labels, truth) > 0.95


@pytest.mark.parametrize("colour", ["lab", "rgb"])
def test_colours_of_equal_grey_are_told_apart(colour):
    image = np.where(DISC[..., None], (90, 100, 180), (140, 140, 82)) + np.random.default_rng(0).normal(
        0, 12, (160, 200, 3)
    )
    assert agreement(segment(image.astype(np.uint8), features=["colour"], colour=colour, scales=2), DISC) > 0.98


def test_a_box_or_a_mask_picks_the_object():
    other = np.hypot(X - 172, Y - 30) < 22
    image = np.where(DISC, 30, np.where(other, 230, 120)).astype(np.uint8)
    assert iou(segment(image, box=(155, 12, 34, 34)) == 1, other) > 0.8
    assert iou(segment(image, mask=np.hypot(X - 80, Y - 80) < 25) == 1, DISC) > 0.9


def test_every_kind_of_array_gives_the_same_labels():
    alpha = np.dstack([WOVEN] * 3 + [np.full_like(WOVEN, 255)])
    for image in (alpha, WOVEN.astype(np.uint16) * 257, WOVEN.astype(np.uint16) << 4, WOVEN / 255, WOVEN.astype(int)):
        assert np.array_equal(segment(image), segment(WOVEN))


@pytest.mark.parametrize(
    "options", [{"regions": 3}, {"box": (900, 900, 5, 5)}, {"mask": DISC[:9]}, {"features": ["flow"]}, {"scales": 0}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        segment(WOVEN, **options)


def test_the_segment_command_writes_labels_and_an_overlay(tmp_path):
    cv2.imwrite(tmp_path / "in.png", WOVEN.astype(np.uint16) * 257)
    isoline("segment", "in.png", "--labels", "l.png", "-o", "o.jpg", "--box", "60,55,60,60", cwd=tmp_path, check=True)
    labels = cv2.imread(tmp_path / "l.png", cv2.IMREAD_UNCHANGED)
    assert (
        labels.dtype == np.uint8
        and iou(labels == 1, DISC) > 0.93
        and cv2.imread(tmp_path / "o.jpg").shape == (160, 200, 3)
    )
    assert isoline("segment", "in.png", "-o", "in.png", "--overwrite", cwd=tmp_path).returncode == 2


def test_the_flow_command_writes_middlebury_flo_and_refuses_unequal_sizes(tmp_path):
    first = texture((120, 90), (128,) * 3, 30, 10, 0).clip(0, 255).astype(np.uint8)
    second = np.roll(first, (-2, 5), (0, 1))
    for name, image in (("a.png", first), ("b.png", second), ("c.png", second[:50])):
        cv2.imwrite(tmp_path / name, image)
    isoline("flow", "a.png", "b.png", "-o", "f.flo", "-o", "f.png", cwd=tmp_path, check=True)
    vectors = cv2.readOpticalFlow(str(tmp_path / "f.flo"))
    assert np.median(vectors, (0, 1)) == pytest.approx((5, -2), abs=0.02) and np.array_equal(
        vectors, flow(first, second)
    )
    done = isoline("flow", "a.png", "c.png", "-o", "g.flo", cwd=tmp_path)
    assert done.returncode == 2 and "120x90 and 120x50" in done.stderr
