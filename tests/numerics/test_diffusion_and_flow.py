import cv2
import numpy as np
import pytest

from isoline.numerics.diffusion import aos_step, diffuse, diffusivity
from isoline.numerics.flow import PRECISE, QUICK, optical_flow, pull_back
from isoline.numerics.motion import camera_flow
from isoline.numerics.tensor import spatial_tensor
from isoline.scenes import texture


@pytest.mark.parametrize("time", [0.1, 10, 1e5])
@pytest.mark.parametrize("shape", [(3, 17, 23), (1, 1, 9), (2, 8, 1)])
@pytest.mark.parametrize("power", [1, 1.6])
def test_aos_keeps_the_mean_and_obeys_the_maximum_principle(time, shape, power):
    channels = np.random.default_rng(1).uniform(0, 255, shape).astype(np.float32)
    result = diffuse(channels, time, power=power, steps=2)
    assert result.mean((1, 2)) == pytest.approx(channels.mean((1, 2)), rel=1e-4)
    assert channels.min() - 1e-3 <= result.min() and result.max() <= channels.max() + 1e-3


def test_a_step_is_the_mean_of_two_implicit_solves():
    rng = np.random.default_rng(0)
    image, g = rng.random((2, 6, 7)).astype(np.float32)

    def solved(values, conductances):
        difference = np.diff(np.eye(len(values)), axis=0)
        flux = difference.T @ np.diag((conductances[1:] + conductances[:-1]) / 2) @ difference
        return np.linalg.solve(np.eye(len(values)) + 2 * 3.0 * flux, values)

    across, down = (np.array(list(map(solved, a, b))) for a, b in ((image, g), (image.T, g.T)))
    assert aos_step(image[None], g, 3.0)[0] == pytest.approx((across + down.T) / 2, abs=1e-5)


def test_the_diffusivity_takes_the_norm_and_not_its_square():
    ramps = np.float32([3, 4])[:, None, None] * np.tile(np.arange(9, dtype=np.float32), (9, 1))
    assert diffusivity(ramps, 1.6, 0.01)[4, 4] == pytest.approx(1 / (5**1.6 + 0.01))


def test_an_edge_in_one_channel_protects_the_others():
    step = np.tile(np.repeat(np.float32([0, 1]), 16), (8, 1))
    alone, coupled = diffuse(step[None], 20, power=1.6)[0], diffuse(np.array([step, 200 * step]), 20, power=1.6)[0]
    assert coupled[4, 16] - coupled[4, 15] > 0.95 > 0.7 > alone[4, 16] - alone[4, 15]


@pytest.mark.parametrize("seed", range(5))
def test_tensors_of_two_orientations_lie_root_2_sine_apart(seed):
    phi, theta = np.random.default_rng(seed).uniform(0, np.pi, 2)
    y, x = np.mgrid[:5, :5]
    one, other = (spatial_tensor((x * np.sin(a) + y * np.cos(a))[None])[:, 2, 2] for a in (phi, phi + theta))
    assert np.linalg.norm(one - other) == pytest.approx(np.sqrt(2) * abs(np.sin(theta)), abs=1e-5)


@pytest.mark.parametrize(("effort", "shift"), [(PRECISE, (0.4, -0.3)), (PRECISE, (11.5, 6.2)), (QUICK, (2.5, 1))])
def test_the_flow_of_a_shift(effort, shift):
    first = texture((160, 120), (128,) * 3, 30, 14, 0)
    second = cv2.warpAffine(
        first, np.column_stack([np.eye(2), shift]), (160, 120), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
    )
    flow = optical_flow(first.transpose(2, 0, 1), second.transpose(2, 0, 1), effort)
    assert np.hypot(*(flow - np.reshape(shift, (2, 1, 1))))[20:-20, 20:-20].mean() < 0.1


def test_a_flat_picture_has_no_flow():
    flat = np.full((1, 40, 40), 90, np.float32)
    assert not optical_flow(flat, flat).any()


def test_pulling_back_never_reads_outside_the_image():
    flow = np.float32([np.nan, np.inf, -1e30, 0.5]).reshape(1, 1, 4).repeat(2, 0)
    assert pull_back(np.float32([[[1, 2, 3, 4]]]), flow)[0, 0, 1:].tolist() == [4, 1, 4]


def test_the_cameras_flow_ignores_an_object():
    y, x = np.mgrid[:90, :120].astype(np.float32)
    camera = np.array([2 + 0.02 * x + 1e-4 * x * y, -1 + 0.02 * y])
    flow = camera.copy()
    flow[:, 25:65, 30:80] = 9
    assert camera_flow(flow) == pytest.approx(camera, abs=0.02)
