"""Things that are too small for the grid, and things that hardly leave their place."""

import cv2
import numpy as np
import pytest

from isoline import read
from isoline.scenes import Actor, Scene
from isoline.stages import Samples, look_ahead, track_objects
from support import encode, iou, judge

DARK = 30, 30, 30


def discs(size, places, radius=2.5):
    """Dark discs on a pale, uneven floor: an image for each list of centres."""
    floor = cv2.resize(np.random.default_rng(0).integers(150, 190, (9, 16), np.uint8), size)
    for centres in places:
        image = floor.copy()
        for centre in centres:
            cv2.circle(image, np.int32(np.multiply(centre, 16)), round(16 * radius - 8), 40, -1, cv2.LINE_AA, 4)
        yield image


def tracked(images, **options):
    return [frame.objects for frame in read(list(images)) | track_objects(**options)]


@pytest.mark.parametrize("size", [(320, 240), (1280, 720), (3840, 2160)])
def test_a_thing_five_pixels_across_is_outlined_at_any_size(size):
    path = [(100.3 + 6 * index, 100.6 + 2 * index) for index in range(24)]
    frames = tracked(images := list(discs(size, [[place] for place in path])))
    assert {found.id for objects in frames for found in objects} == {1} and all(frames[1:])
    for (found,), place, image in zip(frames[1:], path[1:], images[1:], strict=True):
        assert found.centroid == pytest.approx(place, abs=0.8)
        assert iou(found.mask((320, 240)), image[:240, :320] < 105) > 0.6


def test_small_things_that_cross_keep_their_ids():
    places = [[(300 + 4 * index, 300 + index), (300 + 4 * index, 340 - index)] for index in range(40)]
    frames = tracked(discs((1280, 720), places, 4))
    first, last = ({found.id: found.centroid[1] for found in objects} for objects in (frames[2], frames[-1]))
    assert len(first) == 2 and all((first[key] < 320) == (last[key] > 320) for key in first)


@pytest.mark.parametrize("option", [{"smallest": 40}, {"ignore": [[(0, 0), (600, 0), (600, 400), (0, 400)]]}])
def test_small_things_obey_the_options(option):
    assert not any(tracked(discs((1280, 720), [[(100 + 6 * index, 100)] for index in range(24)]), **option))


def test_a_small_thing_that_rests_for_most_of_a_clip_is_found_from_the_first_frame():
    frames = tracked(discs((1280, 720), [[(300 + 6 * max(0, index - 60), 300)] for index in range(80)], 4))
    assert [[found.id for found in objects] for objects in frames] == [[1]] * 80


def floor(picture, time):
    return 130 + picture / 3


def test_an_animal_that_leaves_only_after_the_last_keyframe_is_found_from_the_first_frame(tmp_path):
    scene = Scene([Actor([(27, 0.4, 0.5), (30, 1, 0.5)], 0.12, DARK, wobble=0)], 30, (160, 120), 10, behind=floor)
    outcome = judge(scene, source=read(encode(tmp_path / "a.mp4", list(scene), rate=10, options={"g": "120"})))
    assert outcome.ids == {1} and outcome.follows(1, share=1), outcome


def test_an_animal_that_only_shuffles_is_found_whole():
    way = [(time, 0.6 + 0.02 * np.sin(3 * time), 0.5 + 0.015 * np.sin(2 * time)) for time in np.arange(0, 4, 0.1)]
    outcome = judge(Scene([Actor(way, 0.07, DARK, wobble=0)], behind=floor))
    assert outcome.ids == {1} and outcome.follows(1, share=1), outcome


def test_a_plain_grey_animal_with_nothing_to_cast_it_is_no_shadow():
    scene = Scene([Actor([(0, 0.2, 0.5), (4, 1, 0.5)], 0.02, (95, 95, 95), 2, 0, 2)], behind=floor)
    outcome = judge(scene)
    assert outcome.ids == {1} and outcome.follows(1, overlap=0.7), outcome


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_samples_reach_the_end_of_a_long_file(tmp_path, suffix):
    images = [np.full((32, 32, 3), index // 8, np.uint8) for index in range(1210)]
    path = encode(tmp_path / f"long.{suffix}", images, rate=2, options={"g": "20", "sc_threshold": "0"})
    times = next(iter(read(path) | look_ahead))[Samples].times
    assert times[-1] == pytest.approx(604.5, abs=1.6) and np.diff(times).max() < 60
