import numpy as np
import pytest

from isoline.numerics.boundary import boundary_probability, joint_metric, mobile_probability, stopping
from isoline.numerics.mixture import fit_mixture, histogram


def counts(*parts):
    return np.bincount(np.abs(np.rint(np.concatenate(parts))).astype(int).clip(0, 255), minlength=256)


@pytest.mark.parametrize("law", ["laplacian", "gaussian"])
@pytest.mark.parametrize("seed", range(4))
def test_the_fit_recovers_planted_parameters(law, seed):
    rng = np.random.default_rng(seed)
    static, mobile, share = rng.uniform(2, 4), rng.uniform(20, 35), rng.uniform(0.05, 0.3)
    draw = rng.laplace if law == "laplacian" else rng.normal
    fitted = fit_mixture(counts(draw(0, static, int(1e5 * (1 - share))), draw(0, mobile, int(1e5 * share))), law)
    assert fitted[1:] == pytest.approx((static, mobile, share), rel=0.06)


@pytest.mark.parametrize("law", ["laplacian", "gaussian"])
@pytest.mark.parametrize("noise", [0, 0.4, 2, 6])
def test_noise_or_a_repeated_frame_grows_no_mobile_component(law, noise):
    fitted = fit_mixture(counts(np.random.default_rng(0).normal(0, noise, 70_000)), law)
    assert fitted.mobile_share == 0 and np.isfinite(fitted.log_ratios()).all()


def test_the_histogram_counts_every_third_pixel():
    image = np.random.default_rng(0).integers(0, 256, (20, 31), np.uint8)
    assert np.array_equal(histogram(image, 3), np.bincount(image[::3, ::3].ravel(), minlength=256))


def test_the_boundary_probability_is_equation_13():
    ratios = np.random.default_rng(0).normal(0, 0.7, (15, 15)).astype(np.float32)

    def mobile_density(x, y):  # over the static one
        return np.exp(ratios[y - 1 : y + 2, x - 1 : x + 2].sum())

    sides = [(mobile_density(7 + x, 7 + y), mobile_density(7 - x, 7 - y)) for x, y in ((2, 0), (2, 2), (0, 2), (-2, 2))]
    expected = max((a + b) / (a + b + 1 + a * b) for a, b in sides)
    assert boundary_probability(mobile_probability(ratios))[7, 7] == pytest.approx(expected, abs=1e-5)


def test_g_is_1_at_0_and_gamma_1_only_detects():
    boundary, slope = np.float32([[0, 0.5]]), np.float32([[9, 0]])
    assert stopping(boundary, 0.5) == pytest.approx(np.array([[1, np.exp(-0.5)]]))
    assert np.array_equal(joint_metric(boundary, slope, 1, 0.5, 3), stopping(boundary, 0.5))
    assert np.array_equal(joint_metric(boundary, slope, 0, 0.5, 3), stopping(slope, 3))
