"""Large pictures are not held while frames wait, and are decoded again if they are used."""

import gc

import av
import numpy as np
import pytest

from isoline import InputError, read
from isoline.scenes import Actor, Scene
from isoline.sinks import VideoWriter
from isoline.stages import track_objects
from support import decode, encode


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    scene = Scene([Actor([(0, 0.2, 0.4), (2, 1.1, 0.6)])], seconds=1.2, size=(1400, 700))
    return encode(tmp_path_factory.mktemp("large") / "a.mp4", scene, options={"preset": "ultrafast"})


def test_each_late_frame_has_its_own_picture_in_any_order_and_after_the_run(large):
    plain = [frame.image for frame in read(large, start=0.2)]
    frames = list(read(large, start=0.2) | track_objects())
    gc.collect()
    assert sum(type(thing) is av.VideoFrame for thing in gc.get_objects()) < 10
    assert all(np.array_equal(frames[index].image, plain[index]) for index in (9, 3, 24, *range(25)))


def test_results_do_not_depend_on_whether_pictures_are_used(large, tmp_path):
    boxes = [], []
    for found, sinks in zip(boxes, ([], [VideoWriter(tmp_path / "a.mp4"), lambda frame: frame.image]), strict=True):
        (read(large) | track_objects()).run(*sinks, lambda frame, found=found: found.append(frame.objects[0].box))
    assert boxes[0] == boxes[1] and len(decode(tmp_path / "a.mp4")[0]) == 30


def test_a_file_that_was_replaced_meanwhile_is_named(large, tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(large.read_bytes())
    frames = list(read(path) | track_objects())
    path.rename(tmp_path / "b.mp4")
    with pytest.raises(InputError, match="moved or replaced"):
        frames[0].image  # noqa: B018
