import numpy as np

from isoline.numerics.compiled import f32
from isoline.numerics.lighting import lighting
from isoline.numerics.priming import prime
from isoline.numerics.reference import compare

# A background as a hard codec leaves it: without noise. Its upper quarter is sky.
STILL = np.full((3, 96, 128), 128, np.uint8)
STILL[0, :24] = 220


def odds_of(planes):
    model = prime([STILL] * 5)
    coarse, tint = lighting(planes, model, np.zeros((96, 128), np.uint8))
    gain = coarse.repeat(128 // coarse.shape[1], 1)
    return compare(planes, model, gain, tint, np.zeros((1, 128), f32), f32(0.4), f32(1))[0]


def test_a_cloud_that_dims_the_ground_does_not_make_the_sky_an_object():
    clouded = STILL.copy()
    clouded[0, 24:] = 70
    assert odds_of(clouded).max() < 0


def test_a_codecs_smear_on_a_frozen_background_is_no_object_but_a_real_colour_is():
    passed = STILL.copy()
    passed[1:, 48:64, 16:32] += 4
    passed[1:, 48:64, 80:96] += 12
    odds = odds_of(passed)
    assert odds[:, :64].max() < 0 < odds[48:64, 80:96].min()
