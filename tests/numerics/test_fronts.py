import cv2
import numpy as np
import pytest

from isoline.numerics.fronts import FRONTS, arrival_times, propagate
from support import iou

Y, X = np.mgrid[:100, :100] - 49.5
RADIUS = np.hypot(X, Y)


@pytest.mark.parametrize("time", [40, 120, 250])
def test_a_circle_under_curvature_flow_loses_2t_of_its_squared_radius(time):
    phi = propagate(30 - RADIUS, 0.0, metric=1.0, front="narrow-band", duration=time)
    assert np.sqrt((phi > 0).sum() / np.pi) == pytest.approx(np.sqrt(900 - 2 * time), abs=0.7)


def test_curvature_flow_through_hermes_rounds_a_star_and_then_removes_it():
    star = 28 + 12 * np.sin(5 * np.arctan2(Y, X)) > RADIUS
    early, late, last = (propagate(star, 0.0, metric=1.0, stall=stall) > 0 for stall in (0.1, 0.055, 0.01))

    def roundness(mask):
        return iou(mask, np.sqrt(mask.sum() / np.pi) > RADIUS)

    assert star.sum() > early.sum() > late.sum() > 0 == last.sum()
    assert roundness(star) < roundness(early) < 0.9 < roundness(late)


def test_fast_marching_at_unit_speed_gives_distance():
    times = arrival_times(10 - RADIUS, 1.0)
    assert times == pytest.approx(np.maximum(RADIUS - 10, 0), abs=0.8)
    assert arrival_times(X < -40, 2.0)[50, 10:] == pytest.approx((X[50, 10:] + 40) / 2, abs=1e-3)


@pytest.mark.parametrize("front", ["narrow-band", "fast-marching"])
@pytest.mark.parametrize("speed", [1.5, -0.5])
def test_a_front_goes_speed_times_duration(front, speed):
    assert iou(propagate(20 - RADIUS, speed, front=front, duration=12) > 0, 20 + 12 * speed > RADIUS) > 0.94


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize("seed", range(4))
def test_every_front_reaches_exactly_what_is_connected_to_it(front, seed):
    rng = np.random.default_rng(seed)
    speed = np.where(rng.random((40, 53)) < 0.33, 0.05, rng.uniform(0.15, 2, (40, 53)))
    start = np.zeros(speed.shape, bool)
    start[18:22, 24:28] = True
    labels = cv2.connectedComponents(((speed > 0.1) | start).view(np.uint8), connectivity=4)[1]
    assert np.array_equal(propagate(start, speed, front=front) > 0, labels == labels[20, 26])


@pytest.mark.parametrize("front", ["hermes", "narrow-band"])
def test_a_geodesic_contour_splits_from_the_border_and_settles_on_edges(front):
    discs = (np.hypot(X + 22, Y) < 15) | (np.hypot(X - 22, Y - 10) < 18)
    g = np.exp(-((np.hypot(*np.gradient(cv2.GaussianBlur(discs.astype(float), (0, 0), 1))) / 0.1) ** 2))
    inside = propagate(np.ones_like(discs), -g, metric=g, front=front) > 0
    assert cv2.connectedComponents(inside.view(np.uint8))[0] == 3 and iou(inside, discs) > 0.83


@pytest.mark.parametrize("front", ["hermes", "narrow-band"])
def test_a_speed_of_both_signs_moves_a_front_both_ways(front):
    wanted = np.hypot(X - 12, Y) < 25
    assert np.array_equal(propagate(RADIUS < 25, np.where(wanted, 1.0, -1.0), front=front) > 0, wanted)


@pytest.mark.parametrize(
    ("speed", "options", "reason"),
    [
        (X, {"front": "fast-marching"}, "changes sign"),
        (1.0, {"front": "fast-marching", "metric": 1.0}, "curvature"),
        (1.0, {"duration": 3}, "no common clock"),
        (X[:5], {}, "one size"),
        (X * np.nan, {}, "finite"),
        (1.0, {"front": "slow"}, "hermes"),
    ],
)
def test_what_cannot_be_solved_is_refused_with_the_reason(speed, options, reason):
    with pytest.raises(ValueError, match=reason):
        propagate(RADIUS < 9, speed, **options)
