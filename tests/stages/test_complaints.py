"""What people hold against motion trackers, each as a scene with known truth."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from isoline import read
from isoline.scenes import Actor, Scene, texture
from isoline.stages import Camera, follow_camera
from support import BLUE, RED, WALKER, YELLOW, encode, judge

SIZE = 320, 240
Y, X = np.mgrid[:240, :320].astype(np.float32)
ENTERS = Actor([(0.6, -0.15, 0.4), (4, 1.15, 0.6)])
both_modes = pytest.mark.parametrize("causal", [False, True], ids=["file", "causal"])


def spot(x, y, radius):
    return np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * radius**2))[..., None]


def infrared(picture, time):
    if time < 2:
        return picture
    return np.repeat(picture @ np.float32([[-0.3], [0.2], [1.0]]) * (0.5 + 0.7 * spot(160, 150, 110)), 3, 2)


LIGHTS = {
    "light switch": lambda p, t: p * (0.45 if t < 2 else 0.8 + 0.6 * spot(250, 40, 130) * np.float32([0.8, 1, 1.1])),
    "light off": lambda p, t: p * (1 if t < 2 else 0.35),
    "auto-exposure": lambda p, t: p * np.float32(np.interp(t, [1.5, 1.9, 2.6, 3], [1, 1.5, 0.6, 1])),
    "cloud": lambda p, t: p * (1 - 0.45 * spot(160 * t - 150, 120, 70)),
    "infrared": infrared,
}


@both_modes
@pytest.mark.parametrize("light", LIGHTS)
def test_a_change_of_light_raises_no_object_and_loses_none(light, causal):
    outcome = judge(Scene([ENTERS], effect=LIGHTS[light]), causal=causal)
    assert outcome.ids == {1} and outcome.follows(1, 0.8), outcome


def water(picture, time):
    waves = texture((480, 240), (0, 0, 0), 28, 9, 5).mean(2, keepdims=True)
    crossing = np.roll(waves, int(25 * time), 1) + np.roll(waves[::-1], int(-40 * time), 1)
    picture[150:] += crossing[150:, :320] * 0.7
    return picture


def foliage(picture, time):
    leaves = texture(SIZE, (50, 110, 60), 30, 7, 6)
    sway = 2.5 * np.sin(5 * time + X / 25) * np.sin(3.1 * time + Y / 30)
    picture[:90] = cv2.remap(leaves, X + sway, Y + 0.5 * sway, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)[:90]
    return picture


@both_modes
@pytest.mark.parametrize("behind", [water, foliage])
def test_restless_scenery_raises_no_object(behind, causal):
    outcome = judge(Scene([ENTERS], behind=behind), causal=causal)
    assert outcome.ids == {1} and outcome.follows(1, 0.8), outcome


@both_modes
def test_night_noise_codec_artefacts_and_keyframe_pulses_raise_no_object(tmp_path, causal):
    scene = Scene([ENTERS], noise=9, effect=lambda p, t: p * 0.4)
    video = encode(tmp_path / "night.mp4", scene, options={"crf": "33", "g": "20"})
    outcome = judge(scene, source=read(video), causal=causal)
    assert outcome.ids == {1} and outcome.follows(1, 0.7), outcome


def test_a_patch_that_appears_in_place_is_learnt_and_does_not_stay_an_object():
    def screen(picture, time):
        if time > 1:
            picture[40:90, 200:270] = 240, 200, 120
        return picture

    outcome = judge(Scene([], seconds=6, behind=screen), causal=True)
    assert not outcome.ids, outcome


@both_modes
def test_a_cast_shadow_stays_outside_the_outline(causal):
    def shadow(picture, time):
        x, y = np.multiply(ENTERS.place(time), 240)
        inside = np.hypot((X - x + 30) / 38, (Y - y - 22) / 15)
        return picture * (1 - 0.4 * np.clip(8 * (1 - inside), 0, 1))[..., None]

    outcome = judge(Scene([ENTERS], behind=shadow), causal=causal)
    assert outcome.ids == {1} and outcome.follows(1), outcome


@pytest.mark.parametrize(("level", "contrast"), [(50, 0), (85, 0), (80, 8)])
@pytest.mark.parametrize("floor", [None, lambda p, t: np.full_like(p, 140)], ids=["textured", "plain"])
def test_a_dark_grey_object_is_no_shadow(level, contrast, floor):
    outcome = judge(Scene([replace(ENTERS, colour=(level,) * 3, contrast=contrast)], behind=floor), since=1.4)
    assert outcome.ids == {1} and outcome.follows(1, 0.8), outcome


STOPS = Actor([(1, -0.15, 0.5), (3, 0.6, 0.5), (68, 0.6, 0.5), (70, 1.1, 0.5)], wobble=0)


def test_an_object_keeps_its_outline_and_id_through_a_minute_of_rest():
    outcome = judge(Scene([STOPS], seconds=70, rate=7, size=(160, 120)), causal=True)
    assert outcome.ids == {1} and outcome.follows(1), outcome
    assert [outcome.frames[i][0].state for i in (19, 400, 486)] == ["moving", "resting", "moving"]


def test_an_object_becomes_background_once_it_has_rested_for_longer_than_is_remembered():
    outcome = judge(Scene([STOPS], seconds=8, rate=7), causal=True, remember=2)
    assert outcome.frames[30] and not any(outcome.frames[42:])


LEAVES = Actor([(3, 0.4, 0.5), (5, 1.1, 0.5)], wobble=0)


def test_in_a_file_an_object_that_rests_at_first_is_outlined_from_frame_0():
    outcome = judge(Scene([LEAVES], seconds=5))
    assert outcome.ids == {1} and outcome.follows(1) and outcome.overlaps[1][0] > 0.85, outcome


def test_an_object_that_was_there_from_the_start_leaves_no_ghost():
    outcome = judge(Scene([LEAVES], seconds=5), causal=True, since=4)
    assert outcome.follows(1) and all(len(objects) == 1 for objects in outcome.frames[100:]), outcome


MEETINGS = {
    "cross": ([(0, 0.15, 0.47), (4, 1.2, 0.5)], [(0, 1.2, 0.53), (4, 0.15, 0.5)]),
    "touch": (
        [(0, 0.2, 0.2), (1.5, 0.5, 0.5), (2.5, 0.7, 0.5), (4, 0.4, 0.8)],
        [(0, 1.1, 0.2), (1.5, 0.67, 0.5), (2.5, 0.87, 0.5), (4, 1.15, 0.8)],
    ),
    "turn back": ([(0, 0.15, 0.5), (2, 0.6, 0.5), (4, 0.15, 0.45)], [(0, 1.2, 0.5), (2, 0.72, 0.5), (4, 1.2, 0.55)]),
}


@pytest.mark.parametrize("second", [BLUE, RED], ids=["unlike", "alike"])
@pytest.mark.parametrize("meeting", MEETINGS)
def test_objects_that_meet_keep_their_own_outlines_and_ids(meeting, second):
    paths = MEETINGS[meeting]
    outcome = judge(Scene([Actor(paths[0]), Actor(paths[1], colour=second)]))
    assert outcome.ids == {1, 2} and outcome.follows(1, 0.8) and outcome.follows(2, 0.8), outcome


def test_the_object_behind_says_that_it_is_partly_hidden_and_keeps_its_extent():
    paths = MEETINGS["cross"]
    outcome = judge(Scene([Actor(paths[0]), Actor(paths[1], colour=BLUE)]))
    behind, before = sorted(outcome.frames[46], key=lambda found: found.area)
    assert (behind.state, before.state) == ("partly hidden", "moving")
    assert behind.extent[2] == pytest.approx(2 * 0.09 * 240, rel=0.2)


def test_a_group_that_entered_as_one_splits_when_it_parts():
    pair = [
        Actor([(0.3, -0.3, 0.5), (2, 0.55, 0.5), (4, 0.3, 0.25)]),
        Actor([(0.3, -0.15, 0.5), (2, 0.7, 0.5), (4, 1.15, 0.7)], colour=BLUE),
    ]
    outcome = judge(Scene(pair), since=2.6)
    assert outcome.ids == {1, 2} and outcome.follows(1) and outcome.follows(2), outcome


def behind_bar(left, right):
    def effect(picture, time):
        picture[:, left:right] = texture(SIZE, (70, 80, 75), 10, 12, 9)[:, left:right]
        return picture

    return effect


@both_modes
@pytest.mark.parametrize("width", [10, 70], ids=["post", "wall"])
def test_an_object_keeps_one_id_behind_scenery(width, causal):
    scene = Scene([ENTERS], effect=behind_bar(130, 130 + width))
    outcome = judge(scene, truth=lambda i: scene.truth(i) * ((X < 130) | (130 + width <= X)), causal=causal)
    assert outcome.ids == {1} and outcome.follows(1, 0.75, 0.85), outcome


def test_a_small_fast_object_is_followed_although_it_never_overlaps_itself():
    ball = Actor([(1, -0.05, 0.2), (1.6, 1.4, 0.8)], radius=0.02, colour=YELLOW, wobble=0)
    outcome = judge(Scene([ball], seconds=2.4))
    assert outcome.ids == {1} and outcome.follows(1, 0.7), outcome


def test_a_face_that_fills_half_of_the_picture_is_one_object():
    path = [(0.5, -0.5, 0.5), (2, 0.65, 0.5), (3, 0.7, 0.52), (4, 0.62, 0.5)]
    face = Actor(path, radius=0.42, colour=(130, 160, 215), contrast=7, wobble=0.02, tall=1.15)
    outcome = judge(Scene([face]), causal=True)
    assert outcome.ids == {1} and outcome.follows(1, 0.93), outcome


def filmed(scene, view):
    """The scene through a camera whose x, y and zoom are a function of time; and the truth to match."""

    def warp(picture, time, how=cv2.INTER_LINEAR):
        x, y, zoom = view(time)
        matrix = np.array([[zoom, 0, 160 * (1 - zoom) - x], [0, zoom, 120 * (1 - zoom) - y]], float)
        return cv2.warpAffine(picture, matrix, SIZE, None, how, cv2.BORDER_REFLECT)

    return replace(scene, effect=warp), lambda i: warp(scene.truth(i), i / scene.rate, cv2.INTER_NEAREST)


MIDDLE = Actor([(0, 0.45, 0.35), (2, 1.0, 0.55), (4, 0.55, 0.7), (6, 0.95, 0.35), (8, 0.6, 0.5)])
CAMERAS = {
    "shake": lambda t: (5 * np.sin(31 * t), 4 * np.sin(23 * t + 1), 1),
    "pan": lambda t: (22 * t - 40, 0, 1),
    "zoom": lambda t: (0, 0, 1 + 0.14 * t),
    "hand-held": lambda t: (18 * t - 30 + 3 * np.sin(9 * t), 5 * np.sin(4 * t), 1.05),
}


@both_modes
@pytest.mark.parametrize("camera", CAMERAS)
def test_camera_motion_needs_no_flag(camera, causal):
    scene, truth = filmed(Scene([MIDDLE]), CAMERAS[camera])
    outcome = judge(scene, truth=truth, causal=causal, since=2 * causal)
    assert len(outcome.ids) <= 1 + causal and outcome.follows(1, 0.7), outcome


def test_a_live_camera_that_moves_from_the_start_is_noticed_at_once():
    scene, truth = filmed(Scene([MIDDLE], seconds=1.4), CAMERAS["pan"])
    outcome = judge(scene, truth=truth, causal=True, since=0.4)
    assert outcome.ids == {1} and outcome.follows(1, 0.7), outcome


def test_a_jolt_that_comes_straight_back_is_no_pan():
    scene, _ = filmed(Scene([], seconds=3), lambda t: (np.interp(t, [1.76, 2, 2.04, 2.28], [0, 35, 35, 0]), 0, 1))
    assert not any(frame[Camera].moving for frame in read(scene) | follow_camera)


def test_the_id_outlasts_a_camera_that_starts_and_stops_moving():
    scene, truth = filmed(Scene([MIDDLE], seconds=8), lambda t: (np.interp(t, [2, 3.5], [-30, 30]), 0, 1))
    outcome = judge(scene, truth=truth)
    assert outcome.ids == {1} and outcome.follows(1, 0.75), outcome


def test_a_pan_over_an_empty_scene_raises_no_object():
    assert not judge(filmed(Scene([], seconds=2), CAMERAS["hand-held"])[0]).ids


def test_a_cut_starts_afresh():
    first, second = Scene([WALKER], seconds=2), Scene([ENTERS], seconds=3, seed=7)
    outcome = judge(first, source=read([*first, *second]), since=9)
    ids = [[found.id for found in objects] for objects in outcome.frames]
    assert ids[49] == [1] and not any(ids[50:64]) and ids[-1] == [2] and outcome.ids == {1, 2}


@pytest.mark.parametrize(("rate", "size"), [(7, SIZE), (60, SIZE), (7, (2880, 2160))])
def test_rate_and_size_do_not_matter(rate, size):
    paths = MEETINGS["cross"]
    scene = Scene([Actor(paths[0]), Actor(paths[1], colour=BLUE)], rate=rate, size=size)
    outcome = judge(scene, source=read(list(scene), fps=rate))
    assert outcome.ids == {1, 2} and outcome.follows(1) and outcome.follows(2), outcome
    speeds = sorted(found.velocity[0] / size[1] for found in outcome.frames[rate])
    assert speeds == pytest.approx([-1.05 / 4, 1.05 / 4], rel=0.15)
