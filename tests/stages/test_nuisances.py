"""Light, weather and a failing picture raise no object, and lose none."""

import cv2
import numpy as np
import pytest

from isoline import read
from isoline.scenes import Actor, Scene, texture
from isoline.stages import track_objects
from support import encode, judge

SIZE = WIDTH, HEIGHT = 320, 240
Y, X = np.float32(np.mgrid[:HEIGHT, :WIDTH])
WALKER = Actor([(0.5, -0.15, 0.5), (4, 1.1, 0.5)])
DROPS = np.random.default_rng(0).uniform(0, 1, (4000, 4))


def ramp(time, start, seconds):
    return float(np.clip((time - start) / seconds, 0, 1))


def patches(softness):
    return cv2.GaussianBlur(np.float32(texture(SIZE, (0, 0, 0), 1, 50, 3) > 0.5)[..., 0], (0, 0), softness)[..., None]


def sun(picture, time, shape=patches(0.7)):  # noqa: B008
    return picture * (0.6 + np.float32([0.45, 0.55, 0.6]) * shape * (ramp(time, 1.2, 0.5) - ramp(time, 3, 0.5)))


def clouds(picture, time, shape=patches(6)):  # noqa: B008
    return picture * (1 - 0.55 * ramp(time, 1, 0.5) * np.roll(shape, int(120 * time), 1))


def headlights(picture, time):
    return picture * (0.35 + np.exp(-(((X - 600 + 170 * time) / 45) ** 4) - ((Y - 130) / 50) ** 4))[..., None]


def autofocus(picture, time):
    sigma = 3 * (ramp(time, 1.5, 0.4) - ramp(time, 2.6, 0.4))
    return cv2.GaussianBlur(picture, (0, 0), sigma) if sigma else picture


def infrared(picture, time):
    return picture if time < 1.6 else np.dstack([255 * (abs(picture @ np.float32([0.1, 0.9, 0.1])) / 280) ** 0.7] * 3)


def noise(picture, time):
    return picture + 22 * (time > 1.6) * np.random.default_rng(round(100 * time)).normal(size=(HEIGHT, WIDTH, 1))


def snow(picture, time):
    for x, y, speed, radius in DROPS[:50]:
        place = (
            (x * WIDTH + 20 * time + 5 * np.sin(4 * time + 9 * y)) % WIDTH,
            (y + time * (0.4 + speed / 2)) % 1 * HEIGHT,
        )
        cv2.circle(picture, np.int32(place), int(2 + 2 * radius), (240, 240, 240), -1)
    return picture


def spray(picture, time):
    for age in range(3):  # a drop shows for three frames
        for x, y, *_ in DROPS[15 * (round(25 * time) + 3 - age) :][:15] * (WIDTH, HEIGHT, 1, 1):
            cv2.circle(picture, (int(x + 9 * age), int(y - 5 * age)), 3, (240, 240, 240), -1)
    return picture


@pytest.mark.parametrize("effect", [sun, clouds, headlights, autofocus, infrared, noise, snow, spray])
def test_an_object_keeps_its_id_and_nothing_else_gets_one(effect):
    outcome = judge(Scene([WALKER], effect=effect))
    assert outcome.ids == {1} and outcome.follows(1, overlap=0.8), outcome


def test_a_storm_of_noise_is_learnt_on_live_input_too():
    late = Actor([(2.5, -0.15, 0.5), (4, 0.8, 0.5)])
    outcome = judge(Scene([late], effect=noise), causal=True, since=3.2)
    assert outcome.ids == {1} and outcome.follows(1, overlap=0.8), outcome


def test_a_branch_that_sways_against_the_sky_gets_one_id_at_most():
    def branch(picture, time):
        picture[:110] = 225, 215, 200
        for x, y, phase, reach in DROPS[:45]:
            sway = (6 + 9 * reach) * np.sin(5 * time + 2 * phase) * (0.6 + 0.4 * np.sin(1.7 * time))
            cv2.circle(picture, (int(40 + 200 * x + sway), int(10 + 70 * y + sway / 3)), 4, (40, 90, 50), -1)
        return picture

    outcome = judge(Scene([Actor([(0.5, -0.15, 0.75), (4, 1.1, 0.75)])], behind=branch))
    assert len(outcome.ids) <= 2 and outcome.follows(1), outcome


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_stream_raises_no_object(tmp_path, seed):
    path = encode(tmp_path / "lossy.ts", list(Scene([WALKER])), options={"crf": "20", "g": "40", "bf": "0"})
    packets = np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, 188)
    lost = np.random.default_rng(seed).integers(len(packets) // 5, len(packets) - 4, (5, 1)) + np.arange(4)
    path.write_bytes(np.delete(packets, lost.ravel(), 0).tobytes())
    frames = list(read(path) | track_objects())
    assert frames[-1].stream.damaged and {found.id for frame in frames for found in frame.objects} == {1}


def panned(speed):
    return lambda picture, time: np.roll(picture, -int(speed * time), 1)


def test_near_scenery_under_a_travelling_camera_is_no_object():
    posts = texture(SIZE, (60, 80, 100), 20, 6, 7)

    def fence(picture, time):
        near = np.roll(np.where((X % 107 < 16)[..., None], posts, -1), -int(175 * time), 1)
        return np.where(near < 0, panned(75)(picture, time), near)

    outcome = judge(Scene([Actor([(0, 0.6, 0.5), (2, 0.75, 0.5)], 0.13)], 2, behind=fence))
    assert outcome.ids == {1} and outcome.follows(1, overlap=0.75), outcome


@pytest.mark.parametrize("radius", [0.025, 0.44])
def test_a_small_object_and_one_that_fills_the_picture_are_found_in_a_pan(radius):
    actor = Actor([(0, 0.6, 0.5), (2, 0.75, 0.5)], radius, wobble=0.03)
    outcome = judge(Scene([actor], 2, behind=panned(75)))
    assert outcome.ids == {1}
    for index, (found,) in enumerate(outcome.frames):
        assert found.centroid == pytest.approx(np.multiply(actor.place(index / 25), HEIGHT), abs=6)
        assert (found.area / np.pi) ** 0.5 == pytest.approx(radius * HEIGHT, abs=6)


@pytest.mark.parametrize("causal", [False, True])
def test_a_coloured_object_in_a_colourless_scene_is_no_change_from_infrared(causal):
    scene = Scene([Actor(WALKER.path, 0.2)], behind=lambda picture, time: picture * 0 + picture[..., :1])
    outcome = judge(scene, causal=causal)
    assert outcome.ids == {1} and outcome.follows(1, share=0.8), outcome


def test_a_dancer_who_goes_to_and_fro_is_no_branch():
    way = [(time, 0.65 + 0.15 * np.sin(5 * time), 0.5) for time in np.arange(0, 4, 0.04)]
    outcome = judge(Scene([Actor(way, 0.07)]))
    assert outcome.ids == {1} and outcome.follows(1, overlap=0.75), outcome
