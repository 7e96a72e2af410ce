"""Identity alone, on rendered paths and no pixels."""

import math
from dataclasses import fields

import numpy as np
import pytest

from isoline import Hidden
from isoline.numerics.assignment import best_pairs
from isoline.numerics.kalman import estimate
from isoline.numerics.looks import BANDS, BINS
from isoline.pipeline.boxes import BoxXYWH
from isoline.stages import Outline, Outlines, Parameters, identify
from isoline.stages.outlines.hints import Detected
from support import blank, square

RED, BLUE = (np.eye(BINS, dtype=np.float32)[[place] * 3][None].repeat(BANDS, 0) for place in (3, 12))


def outline(key, x, y=120.0, side=30.0, shift=2 + 0j, colours=RED, **more):
    found = square(key, x, y, side)
    return Outline(key, found.contours, found.box, (x, y), side * side, found.box, shift, colours=colours, **more)


def identified(script, length=150, fps=25, searched=lambda _: False, **options):
    """Frames with objects, given a function from a frame's index to its outlines."""

    def outlines(frames):
        for frame in frames:
            found = tuple(filter(None, script(frame.index)))
            yield frame.add(Outlines(found, searched=searched(frame.index), discover=not searched(0)))

    return list(blank(length, (640, 240), fps=fps) | outlines | identify(**options))


def ids(frames):
    return [[found.id for found in frame.objects] for frame in frames]


@pytest.mark.parametrize("fps", [0.05, 1, 7, 25, 120, 1000])
def test_a_walker_has_one_id_from_its_first_frame_and_its_true_velocity(fps):
    frames = identified(lambda i: [outline(7, 50 + 2 * i)], fps=fps)
    assert ids(frames) == [[1]] * 150
    assert all(frame.objects[0].velocity == pytest.approx((2 * fps, 0), rel=0.01, abs=0.01) for frame in frames)


@pytest.mark.parametrize(
    "place",
    [lambda t: 50 + 15 * t * t + 120j, lambda t: 320 + 120j + 90 * np.exp(1.5j * t), lambda t: 900 / (8 - t) + 120j],
    ids=["speeds up", "turns", "nears"],
)
def test_velocity_is_unbiased(place):
    def script(i):
        at = place(i / 25) + complex(*np.random.default_rng(i).normal(0, 0.15, 2))
        return [outline(1, at.real, at.imag, shift=place(i / 25) - place((i - 1) / 25))]

    said = np.array([complex(*frame.objects[0].velocity) for frame in identified(script)])
    true = np.array([(place(i / 25 + 1e-4) - place(i / 25)) / 1e-4 for i in range(150)])
    assert abs(np.mean(said[20:-10] / true[20:-10]) - 1) < 0.02


def test_a_gap_is_bridged_with_estimates_in_a_file_and_the_id_comes_back_live():
    def script(i):
        return [outline(1 + (i > 60), 50 + 2 * i)] if not 50 <= i < 80 else []

    frames = identified(script)
    assert ids(frames) == [[1]] * 50 + [[]] * 30 + [[1]] * 70
    hidden = [found for frame in frames for found in frame[Hidden].objects]
    assert [(found.id, found.state) for found in hidden] == [(1, "hidden")] * 30
    assert [found.centroid[0] for found in hidden] == pytest.approx(50 + 2 * np.arange(50, 80), abs=1)
    assert ids(identified(script, causal=True))[-1] == [1]


@pytest.mark.parametrize(("turn", "colours"), [(False, RED), (False, BLUE), (True, BLUE)])
def test_two_that_meet_are_told_apart_by_motion_or_by_colour(turn, colours):
    def script(i):
        x, way = (2 * min(i, 150 - i), 1 if i < 75 else -1) if turn else (2 * i, 1)
        pair = outline(1, 170 + x, shift=2 * way), outline(2, 470 - x, shift=-2 * way, colours=colours)
        return pair if i < 68 else [one._replace(key=5 - one.key + 1) for one in pair] if i > 82 else []

    first, last = (sorted(identified(script)[i].objects, key=lambda found: found.centroid) for i in (0, -1))
    assert [found.id for found in last] == [found.id for found in first][:: 1 if turn else -1]


def test_a_stranger_far_from_a_lost_object_gets_an_id_of_its_own():
    frames = identified(
        lambda i: [outline(1, 50 + 2 * i) if i < 50 else outline(2, 700 - 2 * i, shift=-2, colours=BLUE)]
    )
    assert ids(frames) == [[1]] * 50 + [[2]] * 100


@pytest.mark.parametrize(
    "doubt",
    [{"edge": -1.0}, {"edge": 0.0, "support": 1.0}, {"edge": 2.0, "stirring": False}],
    ids=["ghost", "light", "screen"],
)
def test_what_stays_put_without_evidence_of_its_own_gets_no_id(doubt):
    assert not any(ids(identified(lambda i: [i > 5 and outline(1, 99.0, shift=0j, **doubt)])))


def test_a_real_object_may_rest_and_is_known_again_after_it_has_become_background():
    def script(i):
        resting = 40 <= i < 900
        x = 50 + 2 * (min(i, 40) + max(i - 900, 0))
        return (
            []
            if 400 < i < 900
            else [outline(1 + (i >= 900), x, shift=2 * (not resting), edge=1.0, stirring=not resting)]
        )

    frames = identified(script, 950, remember=14)
    assert frames[300].objects[0].state == "resting" and ids(frames)[-1] == [1]


def test_pieces_are_one_object_and_neighbours_are_two():
    head = identified(lambda i: [outline(1, 50 + 2 * i), i > 20 and outline(2, 50 + 2 * i, 99.0, 10)])
    assert ids(head) == [[1]] * 150 and len(head[21].objects[0].contours) == 2
    abreast = identified(lambda i: [outline(1, 50 + 2 * i), outline(2, 92 + 2 * i)])
    assert ids(abreast) == [[1, 2]] * 150


def test_a_false_box_dies_and_a_missed_one_is_bridged():
    def script(i):
        true, false = outline(1, 50 + 2 * i), outline(2, 400.0, 50.0, shift=0j, colours=BLUE)
        boxed = [one._replace(detected=Detected(BoxXYWH(*one.box), 0.9, "cart")) for one in (true, false)]
        return [
            true if 60 < i < 70 else boxed[0],
            boxed[1] if i == 20 else i > 20 and false,
            outline(3, 600 - 2 * i, 200.0),
        ]

    frames = identified(script, searched=lambda _: True)
    assert ids(frames) == [[1]] * 150 and (frames[65].objects[0].label, frames[65].objects[0].score) == ("cart", 0.9)


@pytest.mark.parametrize(("fps", "causal", "most"), [(25, True, 0), (7, False, 43), (1000, False, 96)])
def test_frames_come_a_bounded_time_late(fps, causal, most):
    read = []
    source = blank(200, fps=fps) | (lambda frames: (read.append(f) or f.add(Outlines(())) for f in frames))
    assert max(len(read) - 1 - frame.index for frame in source | identify(causal=causal)) <= most


def test_there_are_few_parameters():
    assert len(fields(Parameters)) <= 25


def test_the_filter_is_exact_on_a_line_within_and_beyond_its_rows():
    times = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.1, 60))
    for at in (times[0] - 1, times[0], (times[30] + times[31]) / 2, times[-1] + 1):
        value, rate, *_ = estimate(times, (3 + 7 * times)[None], np.ones((1, 60)), np.array([5.0]), 60, at)[0]
        assert (value, rate) == pytest.approx((3 + 7 * at, 7), abs=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_the_assignment_is_the_best_there_is(seed):
    from scipy.optimize import linear_sum_assignment

    rng = np.random.default_rng(seed)
    worth = rng.normal(0, 1, rng.integers(1, 7, 2))
    best = np.maximum(worth, 0)[linear_sum_assignment(np.maximum(worth, 0), maximize=True)].sum()
    assert math.isclose(sum(worth[pair] for pair in best_pairs(worth)), best, abs_tol=1e-9)
