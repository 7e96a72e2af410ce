import numpy as np

from isoline.numerics.compiled import f32
from isoline.stages.tracking.grouping import split
from isoline.stages.tracking.scene import Scene
from isoline.stages.tracking.track import Track


def test_the_id_goes_with_an_object_and_not_with_the_larger_ghost_that_it_parts_from():
    planes, model, mask = np.full((3, 60, 90), 128, np.uint8), np.full((6, 60, 90), 128, f32), np.zeros((40, 60), "u1")
    model[0, 10:50, 10:30], planes[0, 10:50, 55:70] = 40, 40
    mask[:, :20] = mask[:, 45:] = 1
    odds, flow = np.ones((60, 90), f32), np.zeros((2, 30, 45), f32)
    scene = Scene(1, 0, 0.2, planes, np.zeros((5, 60, 90), np.uint8), odds, odds, flow, model, odds, False)
    track = Track(mask, 10, 10, scene)
    assert not split(track, scene, 20)  # one frame apart is not enough
    (ghost,) = split(track, scene, 20)
    assert (track.box, ghost.box) == ((55, 10, 70, 50), (10, 10, 30, 50))
