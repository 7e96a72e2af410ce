from dataclasses import replace

import cv2
import numpy as np
import pytest

from isoline import InputError, Tracker, read, stages
from isoline.scenes import Actor, Scene, texture
from isoline.stages import track_objects
from support import BLUE, WALK, WALKER, iou, judge

BOLD = replace(WALKER, contrast=40, colour=(170, 190, 240), radius=0.13)
LATE = Actor([(1, 1.5, 0.15), (3, 0.5, 0.13)], 0.1, (90, 40, 30), 40)


def test_an_object_in_a_file_is_outlined_from_its_first_frame_with_true_measures():
    outcome = judge(WALK)
    assert outcome.ids == {1} and min(outcome.overlaps[1].values()) > 0.88
    (found,), truth = outcome.frames[30], WALK.truth(30)
    assert found.centroid == pytest.approx(np.argwhere(truth).mean(0)[::-1], abs=0.5)
    assert found.area == pytest.approx(truth.sum(), rel=0.06) and found.velocity == pytest.approx((72, 16), abs=5)


def test_an_outline_may_have_holes():
    def ring(picture, time):
        return cv2.circle(picture, (60 + round(80 * time), 120), 32, (40, 40, 220), 14)

    (found,) = judge(Scene([], seconds=2.4, effect=ring)).frames[30]
    assert [len(contour.holes) for contour in found.contours] == [1] and not found.mask((320, 240))[120, 156]


def test_causal_results_do_not_depend_on_later_frames():
    whole, start = (
        [[o.box for o in f.objects] for f in read(images) | track_objects(causal=True)] for images in (WALK, WALK[:30])
    )
    assert whole[:30] == start and start[-1]


def test_the_chain_spelled_out_is_the_default_method():
    chain = stages.scale_down | stages.look_ahead | stages.follow_camera | stages.fit_mixture | stages.tensor_flow
    chain |= (
        stages.compare_motion
        | stages.subtract_background
        | stages.smooth_features
        | stages.detect
        | stages.track_contours
    )
    assert [[o.box for o in f] for f in judge(WALK, chain).frames] == [[o.box for o in f] for f in judge(WALK).frames]


def test_stages_work_alone():
    inside = WALK.truth(20) > 0
    mixed, flowed, compared = (
        list(read(WALK) | s)[20]
        for s in (stages.fit_mixture(law="gaussian"), stages.tensor_flow, stages.subtract_background)
    )
    assert mixed[stages.Difference].mixture.static_scale == pytest.approx(2 * np.sqrt(2) * 219 / 255, rel=0.15)
    assert np.median(flowed[stages.Flow].vectors[:, inside[::2, ::2]], 1) == pytest.approx((2.88, 0.64), abs=0.2)
    assert (compared[stages.Evidence].log_odds > 0)[inside].mean() > 0.8


@pytest.mark.parametrize("front", ["hermes", "narrow-band", "fast-marching"])
def test_geodesic_follows_objects_that_come_at_any_time(front):
    outcome = judge(Scene([BOLD, LATE], seconds=2.4), method="geodesic", front=front, since=1.8)
    assert outcome.follows(1, 0.75) and outcome.follows(2, 0.7), outcome


def test_geodesic_splits_merges_and_makes_holes():
    pair = [
        replace(BOLD, path=[(0, 0.3, 0.5), (1, 0.6, 0.5), (2, 0.3, 0.5)]),
        replace(BOLD, path=[(0, 1.1, 0.5), (1, 0.75, 0.5), (2, 1.1, 0.5)]),
    ]
    counts = [len(objects) for objects in judge(Scene(pair, seconds=2), method="geodesic").frames]
    assert (counts[0], counts[5], counts[24], counts[48]) == (0, 2, 1, 2)

    def ring(picture, time):
        picture[::8] += 70
        band = cv2.circle(np.zeros((240, 320), np.uint8), (110 + round(100 * time), 120), 70, 1, 24) > 0
        picture[band] = np.roll(texture((320, 240), (128,) * 3, 70, 5, 3), round(100 * time), 1)[band]
        return picture

    (found,) = judge(Scene([], seconds=0.6, effect=ring), method="geodesic").frames[-1]
    assert found.contours[0].holes and not found.mask((320, 240))[120, 166]


def test_geodesic_finds_nothing_in_noise_and_keeps_its_result_over_a_repeated_frame():
    assert not judge(Scene([], seconds=1, noise=6), method="geodesic").ids
    scene = Scene([BOLD], seconds=0.4)
    frames = list(read([*scene, scene[-1]]) | track_objects("geodesic"))
    assert [(o.id, o.box) for o in frames[-1].objects] == [(o.id, o.box) for o in frames[-2].objects] != []


@pytest.mark.parametrize("options", [{}, {"colour": "rgb", "features": ["colour", "flow"]}, {"colour": "grey"}])
def test_regions_follows_objects_that_come_at_any_time(options):
    outcome = judge(Scene([BOLD, LATE], seconds=2.4), method="regions", **options)
    assert len(outcome.ids) == 2 and outcome.follows(1, 0.75) and outcome.follows(2, 0.6, 0.75), outcome


def test_regions_keeps_two_objects_apart_through_partial_occlusion_under_a_pan():
    pair = [Actor([(0, 0.3, 0.42), (2, 1, 0.42)], 0.13), Actor([(0, 1.1, 0.6), (2, 0.4, 0.6)], 0.13, BLUE)]
    outcome = judge(Scene(pair, seconds=2, behind=lambda p, t: np.roll(p, round(50 * t), 0)), method="regions")
    assert outcome.follows(1, 0.75) and outcome.follows(2, 0.75), outcome
    assert not judge(Scene([], seconds=0.6), method="regions").ids


TWO = Scene([Actor([(0, 0.2, 0.25), (2, 1.1, 0.25)], 0.04), Actor([(0, 0.2, 0.75), (2, 1.1, 0.75)])], seconds=2)
TOP = [(0, 0), (320, 0), (320, 120), (0, 120)]


def heights(**options):
    return [round(found.centroid[1] / 60) for found in judge(TWO, **options).frames[25]]


def test_the_knobs(tmp_path):
    cv2.imwrite(tmp_path / "top.png", np.repeat(np.uint8([255, 0]), 60)[:, None].repeat(160, 1))
    assert sorted(heights()) == sorted(heights(detail=0.5)) == [1, 3]
    assert heights(smallest=600) == heights(ignore=[TOP]) == heights(ignore=[tmp_path / "top.png"]) == [3]
    assert heights(ignore=TOP, remember="5:00") == heights(ignore="0,0 320,0 320,120 0,120") == [3]
    assert heights(watch=[TOP]) == heights(watch=[tmp_path / "top.png"]) == [1]
    faint = Scene([WALKER], seconds=1.6, behind=lambda p, t: np.full_like(p, 60))
    faint = replace(faint, actors=[replace(WALKER, colour=(75, 75, 75), contrast=0)])
    assert not judge(faint).ids and judge(faint, sensitivity=2).follows(1, 0.7)


@pytest.mark.parametrize("mount", ["fixed", "moving"])
def test_the_camera_can_be_overridden(mount):
    frames = list(read(WALK) | track_objects(camera=mount))
    assert {f[stages.Camera].moving for f in frames} == {mount == "moving"} and len(frames[20].objects) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"front": "hermes"},
        {"sensitivity": 0},
        {"method": "x"},
        {"detail": 9},
        {"watch": [[(1, 2)]]},
        {"camera": "x"},
        {"watch": "900,0 990,0 990,90"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        (read(WALK) | track_objects(**options)).run()


@pytest.mark.parametrize("method", ["fused", "geodesic", "regions"])
@pytest.mark.parametrize("seed", range(5))
def test_any_footage_gives_well_formed_objects(method, seed):
    rng = np.random.default_rng(seed)
    size = [(1, 1), (700, 3), (33, 200), (160, 120), (161, 97)][seed]
    actors = [
        Actor(
            [(t, *rng.uniform(-0.2, 1.5, 2)) for t in range(4)], rng.uniform(0.02, 0.4), tuple(rng.uniform(0, 255, 3))
        )
        for _ in range(8)
    ]
    images = [cv2.resize(image, size) for image in Scene(actors, seconds=3, rate=12, size=(160, 120), seed=seed)]
    for index in rng.integers(1, len(images), 4):
        images[index] = [
            images[index] * 0,
            rng.integers(0, 256, images[0].shape, np.uint8),
            np.roll(images[index], 9, 1),
        ][rng.integers(3)]
    frames = list(read(images, fps=12) | track_objects(method, causal=bool(seed % 2)))
    assert [frame.index for frame in frames] == list(range(36))
    for frame in frames:
        assert len({found.id for found in frame.objects}) == len(frame.objects)
        assert all(
            o.area >= 0 and np.isfinite([*o.box, *o.centroid, *o.velocity]).all() and o.contours for o in frame.objects
        )


def test_the_tracker_alone_gives_what_a_causal_pipeline_does():
    tracker = Tracker()
    alone = [[o.box for o in tracker.update(image, index / 25)] for index, image in enumerate(WALK)]
    assert alone == [[o.box for o in objects] for objects in judge(WALK, causal=True).frames]
    with pytest.raises(InputError, match="time must rise"):
        tracker.update(WALK[0], 0)
    assert tracker.update(WALK[-1], 1.6)


@pytest.mark.parametrize("kind", ["boxes", "masks"])
@pytest.mark.parametrize("period", [999, 10])
def test_a_users_detection_gains_an_outline_and_an_id_even_at_rest(kind, period):
    scene = Scene([Actor([(1, 0.4, 0.5), (3, 1, 0.6)]), Actor([(0, 0.2, 0.15), (3, 1, 0.15)], colour=BLUE)], seconds=3)
    tracker = Tracker(discover=False)
    for index, image in enumerate(scene):
        truth = scene.truth(index) == 1
        hint = {kind: [cv2.boundingRect(truth.view(np.uint8)) if kind == "boxes" else truth]}
        (found,) = tracker.update(image, index / 25, **(hint if index % period == 0 else {}))
        assert found.id == 1 and iou(found.mask(scene.size), truth) > 0.85
