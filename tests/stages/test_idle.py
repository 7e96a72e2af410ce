"""Frames in which nothing changes are not analysed, and nothing is lost by it."""

import numpy as np
import pytest

from isoline import read
from isoline.scenes import Actor, Scene
from isoline.stages import Evidence, redact, track_objects
from isoline.stages.evidence.idle import Idle, skip_idle
from support import judge


def analysed(images):
    frames = list(read(images) | skip_idle)
    restored = [one.index for frame in frames for one in (*(frame.get(Idle) or Idle(0)).passed, frame)]
    assert restored == list(range(len(images)))
    assert np.diff([frame.time for frame in frames]) == pytest.approx(0.04)
    return {frame.index for frame in frames}


@pytest.mark.parametrize("first", [100, 101, 102])
@pytest.mark.parametrize(("side", "change"), [(3, (25, 25, 25)), (40, (5, 5, 5)), (8, (60, -12, 0))])
def test_a_speck_a_faint_patch_or_a_tint_of_three_frames_is_analysed(first, side, change):
    images = [np.full((120, 160, 3), 120, np.uint8) for _ in range(200 + first)]
    for image in images[first : first + 3]:
        image[51 : 51 + side, 51 : 51 + side] = np.add(120, change)
    seen = analysed(images)
    assert {first, first + 1, first + 2} <= seen and len(seen) < len(images) / 3


def test_a_visitor_who_comes_late_and_rests_is_followed_in_every_frame():
    scene = Scene([Actor([(4, -0.2, 0.4), (6, 0.6, 0.5), (10, 0.6, 0.5), (12, 1.5, 0.5)], wobble=0)], 13, noise=1)
    images = list(scene)
    assert len(analysed(images)) < 0.7 * len(images)
    outcome = judge(scene, source=read(images))
    assert outcome.ids == {1} and outcome.follows(1, share=0.95), outcome
    frames = list(read(images) | track_objects())
    assert [frame.time for frame in frames] == pytest.approx(np.arange(len(images)) / 25)
    assert all(Evidence in frame and Idle not in frame for frame in frames)
    assert frames[230].objects[0].state == "resting"
    assert frames[275].objects[0].velocity[0] == pytest.approx(0.45 * 240, rel=0.1)


def test_redaction_covers_what_shows_for_one_frame():
    images = list(Scene([], 6.4, (160, 120), noise=0))
    for index in (60, 101, 142):
        images[index][40:70, 40:70] = 40, 40, 220
    assert all(frame.image[..., 2].max() < 200 for frame in read(images) | track_objects() | redact("fill"))
