"""Whatever a stage written in Python does, the result is right or the stage is named."""

import subprocess
import sys

import numpy as np
import pytest

from isoline import ChainError, read, stages
from isoline.scenes import Actor, Scene
from isoline.sinks import VideoWriter
from isoline.stages import Detections, Evidence, Features, Flow, Grid, every, track_objects
from support import WALK, judge, staged

EARLY = stages.scale_down | stages.look_ahead | stages.follow_camera | stages.fit_mixture | stages.tensor_flow
EARLY |= stages.subtract_background


def swaps(frames):
    for first in frames:
        yield from filter(None, [next(frames, None), first])


def repeats(frames):
    for frame in frames:
        yield from (frame, frame)


def holds(frames):
    yield from list(frames)


def shrinks(frames):
    for frame in frames:
        yield frame.replace(image=frame.image[: 200 - frame.index])


@pytest.mark.parametrize("method", ["fused", "geodesic", "regions"])
@pytest.mark.parametrize(("stage", "reason"), [(swaps, "in order"), (repeats, "each once"), (shrinks, "one size")])
def test_disorder_before_a_tracker(method, stage, reason):
    with pytest.raises(ChainError, match=f"{reason}.*{stage.__name__}"):
        (read(WALK) | stage | track_objects(method)).run()


def test_disorder_before_counting_or_a_video(tmp_path):
    for last in (stages.count_line("a", (9, 0), (9, 99)), VideoWriter(tmp_path / "a.mp4")):
        with pytest.raises(ChainError, match=r"in order.*swaps"):
            (staged([{}] * 4) | swaps | last).run()


def test_holding_frames_is_refused_only_within_the_feedback_loop():
    late = stages.detect | stages.track_contours
    for chain in (EARLY | holds | stages.smooth_features | late, EARLY | stages.smooth_features | holds | late):
        with pytest.raises(ChainError, match=r"feedback loop.*holds"):
            (read(WALK) | chain).run()
    assert judge(WALK, holds | track_objects()).follows(1)


def test_dropping_frames_within_the_loop_loses_no_resting_object():
    scene = Scene([Actor([(0.5, -0.2, 0.5), (2, 0.6, 0.5)])], seconds=14, rate=10)
    chain = EARLY | every(2) | stages.smooth_features | stages.detect
    assert judge(scene, chain | stages.track_contours, since=10).follows(1)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame: Evidence(frame[Evidence].log_odds[:9].copy()),
        lambda frame: Evidence(frame[Evidence].log_odds.astype(float)),
        lambda frame: Evidence(frame[Evidence].log_odds * np.nan),
        lambda frame: Evidence(frame[Evidence].log_odds[:, ::-1]),
        lambda frame: Evidence(None),
        lambda frame: Flow(frame[Flow].vectors + np.float32(1e30)),
        lambda frame: Flow(frame[Flow].vectors[:1]),
        lambda frame: Features(frame[Features].codes + 200),
        lambda frame: Features(frame[Features].codes[: 5 - frame.index]),
        lambda frame: Grid(frame[Grid].planes[:, :99].copy(), frame[Grid].to_source),
        lambda frame: Grid(frame[Grid].planes, 0 * frame[Grid].to_source),
        lambda frame: Detections(np.ones((999, 999), np.uint8), 20),
    ],
)
def test_data_that_would_crash_a_kernel(spoil):
    def spoils(frames):
        return (frame.add(spoil(frame)) for frame in frames)

    with pytest.raises(ChainError, match=r"outline_fused needs .*spoils"):
        (read(WALK) | EARLY | stages.smooth_features | stages.detect | spoils | stages.track_contours).run()


def test_importing_isoline_leaves_numba_as_it_was():
    code = "import isoline.numerics.compiled, numba.np.arraymath as m; assert m._HAVE_BLAS"
    subprocess.run([sys.executable, "-c", code], check=True)
