import cv2
import numpy as np
import pytest

from isoline.numerics.contours import outline
from isoline.numerics.coupled import coupled_step
from isoline.numerics.cues import codes_of
from isoline.numerics.levelset import distance_outside
from isoline.numerics.parzen import BINS, gaussian_energy, histograms, parzen_energy
from isoline.numerics.pieces import pieces
from isoline.numerics.segmentation import descend, level_set
from isoline.pipeline.objects import fill

Y, X = np.mgrid[:128, :128]
DISC = np.hypot(X - 60, Y - 68) < 38


@pytest.mark.parametrize(("outer", "inner"), [((113, 25), (142, 25)), ((128, 25), (128, 50))])
def test_figure_3_parzen_densities_separate_unsmoothed_gaussian_noise(outer, inner):
    rng = np.random.default_rng(0)
    image = np.where(DISC, rng.normal(*inner, DISC.shape), rng.normal(*outer, DISC.shape))
    phis = [level_set(Y // 15 % 2 == 1)]
    for model, alpha in ((gaussian_energy, 0.05), (parzen_energy, 0.3), (parzen_energy, 1.0)):
        phis, _ = descend(codes_of(image[None]), phis, model, 100, alpha)
    agreement = ((phis[0] > 0) == DISC).mean()
    assert max(agreement, 1 - agreement) > 0.98


def test_the_parzen_kernel_has_sigma_8_and_energies_are_never_negative():
    counts = histograms(np.full((1, 4, 4), 30, np.uint8), np.ones((4, 4), np.float32))
    energy = parzen_energy(counts)[0]
    sigma = 256 / BINS / np.sqrt(2 * (energy[31] - energy[30]))
    assert counts[0, 30] == 16 and sigma == pytest.approx(8, rel=0.01)
    assert energy.min() >= 0 <= gaussian_energy(counts).min()


def test_overlapping_contours_both_retreat():
    left, right = np.hypot(X - 50, Y - 64) < 25, np.hypot(X - 78, Y - 64) < 25
    codes, whole = codes_of(np.where(left | right, 200.0, 50.0)[None]), (slice(None), slice(None))
    regions = [(level_set(left), whole), (level_set(right), whole)]
    a, b = (phi > 0 for phi in coupled_step(regions, codes, np.ones(1, np.float32), 0.5, np.zeros(X.shape, np.float32)))
    assert (a & left & right).sum() < (left & right).sum() > (b & left & right).sum()
    assert a[64, 28:48].all() and b[64, 80:100].all()


def test_the_outline_of_a_ring_has_its_area_centre_and_hole():
    radius = np.hypot(X - 60.3, Y - 68.6)
    phi = np.minimum(30 - radius, radius - 10).astype(np.float32)
    _, rings, measures = outline(phi, 5, 0, np.array([[2, 0, 0.5], [0, 2, 0.5]]), 0.0)
    assert rings[:, 1].tolist() == [0, 1]
    assert measures[0] == pytest.approx(4 * np.pi * 800, rel=0.005)
    assert measures[1:] == pytest.approx((131.1, 137.7, 71.1, 77.7, 120, 120), abs=0.4)


@pytest.mark.parametrize("seed", range(8))
def test_filling_an_outline_gives_back_its_mask(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 30, 2)) < rng.uniform(0.2, 0.9)
    points, rings, _ = outline(level_set(mask), 0, 0, np.eye(2, 3), 0.0)
    again = np.zeros_like(mask)
    fill(again, np.split(points, rings[:-1, 0]) if len(rings) else [], True)
    assert np.array_equal(again, mask)


@pytest.mark.parametrize("seed", range(8))
def test_pieces_agree_with_opencv(seed):
    rng = np.random.default_rng(seed)
    mask = (rng.random(rng.integers(1, 90, 2)) < rng.choice([0.02, 0.4, 0.6])).view(np.uint8)
    labels, stats = pieces(mask, 1)
    count, theirs, boxes, _ = cv2.connectedComponentsWithStats(mask)
    boxes[:, 2:4] += boxes[:, :2]
    assert sorted(stats.tolist()) == sorted(boxes[1:].tolist())
    assert len(set(zip(labels[mask > 0], theirs[mask > 0], strict=True))) == count - 1


def test_the_chamfer_distance_is_within_a_tenth_of_the_true_one():
    true = cv2.distanceTransform((~DISC).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    distance_outside(phi := level_set(DISC), distance := np.empty_like(phi))
    assert distance == pytest.approx(true, rel=0.1)
