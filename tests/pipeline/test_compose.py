import pickle
import subprocess
import sys
import threading
import time
from itertools import islice
from typing import NamedTuple

import numpy as np
import pytest

from isoline import ChainError, Sink, StageError, branch, per_frame, read, stage, threaded
from isoline.sinks import ContourLog
from isoline.stages import (
    detect,
    every,
    filter_objects,
    scale_down,
    smooth_features,
    subtract_background,
    track_contours,
    track_objects,
)
from support import blank, records, square, staged

pytestmark = pytest.mark.usefixtures("no_threads_left")


class Level(NamedTuple):
    value: float


@per_frame(provides=[Level])
def measure(frame, *, scale=1):
    return frame.add(Level(scale * int(frame.image[0, 0, 0])))


@stage(needs=[Level], provides=[])
def brighter_than(frames, level=2):
    return (frame for frame in frames if frame[Level].value > level)


def fails(frames):
    for frame in frames:
        yield frame if frame.index != 3 else 1 / 0


class Recorder(Sink):
    def __init__(self, fail_at=None, threaded=False):
        self.seen, self.closed, self.fail_at, self.threaded = [], [], fail_at, threaded

    def write(self, frame):
        self.seen.append(frame.index if frame.index != self.fail_at else 1 / 0)

    def close(self, complete):
        self.closed.append(complete)


def test_nothing_is_opened_until_a_frame_is_pulled(tmp_path):
    frames = iter(read(tmp_path / "absent.mp4") | track_objects() | ContourLog(tmp_path / "log.jsonl"))
    with pytest.raises(Exception, match=r"absent\.mp4: No such file"):
        next(frames)
    assert not list(tmp_path.iterdir())


def test_stages_take_options_and_carry_their_own_data():
    assert [f[Level].value for f in blank(5) | measure(scale=10) | brighter_than(15)] == [20, 30, 40]
    assert [f.index for f in blank(5) | (measure | brighter_than)] == [3, 4]
    with pytest.raises(ChainError, match=r"measure.*scael"):
        measure(scael=2)


def test_a_chain_in_the_wrong_order_fails_before_the_source_opens():
    with pytest.raises(ChainError, match="brighter_than needs Level: put measure earlier"):
        (read("absent.mp4") | fails | brighter_than | measure).run()
    with pytest.raises(ChainError, match="put track_objects earlier"):
        (read("absent.mp4") | branch(filter_objects())).run()


def test_a_thread_may_not_cut_the_feedback_loop():
    cut = scale_down | subtract_background | threaded(smooth_features) | detect | track_contours
    with pytest.raises(ChainError, match="only together"):
        (blank(2) | cut).run()


def test_a_pipeline_pickles_and_each_run_is_fresh(walk, tmp_path):
    pipeline = (
        read(walk) | measure(scale=2) | threaded(track_objects()) | ContourLog(tmp_path / "a.jsonl", overwrite=True)
    )
    pipeline.run()
    first = (tmp_path / "a.jsonl").read_bytes()
    pickle.loads(pickle.dumps(pipeline)).run()
    assert (tmp_path / "a.jsonl").read_bytes() == first and b'"id":1' in first


@pytest.mark.parametrize("wrap", [lambda s: s, threaded, branch], ids=["plain", "threaded", "branch"])
def test_an_error_names_its_stage_and_frame_and_the_sinks_are_closed(wrap):
    sink = Recorder()
    with pytest.raises(StageError, match="fails failed at frame 3: ZeroDivisionError") as caught:
        (blank(9) | wrap(fails) | measure).run(sink)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert sink.seen == [0, 1, 2] and sink.closed == [False]


@pytest.mark.parametrize("fail_at", [2, 8])
@pytest.mark.parametrize("in_thread", [False, True])
def test_a_sinks_error_reaches_the_caller_and_closes_the_others(fail_at, in_thread):
    good, bad = Recorder(), Recorder(fail_at, in_thread)
    with pytest.raises(StageError, match=f"Recorder failed at frame {fail_at}"):
        blank(9).run(good, bad)
    assert len(good.closed) == len(bad.closed) == 1 and bad.closed == [False]


def test_yielding_something_else_is_named():
    with pytest.raises(StageError, match="yields frames, not ndarray"):
        (blank(2) | (lambda frames: (frame.image for frame in frames))).run()


def test_mixing_up_stages_and_sinks_is_explained():
    for function in (lambda frame: frame.replace(objects=[]), lambda frames: None):
        with pytest.raises(ChainError, match="@per_frame"):
            (blank(2) | function).run()
    for sink in ("out.mp4", fails):
        with pytest.raises(ChainError, match="run takes sinks"):
            blank(2).run(sink)


def test_several_sinks_share_one_pass():
    pulled, sinks = [], [Recorder(), Recorder(threaded=True)]
    read(pulled.append(i) or np.zeros((8, 8), np.uint8) for i in range(20)).run(*sinks)
    assert pulled == sinks[0].seen == sinks[1].seen == list(range(20)) and sinks[1].closed == [True]


@pytest.mark.parametrize("wrap", [lambda s: s, threaded, branch], ids=["plain", "threaded", "branch"])
def test_break_finalises_every_sink(walk, wrap):
    sink = Recorder(threaded=True)
    for frame in read(walk) | wrap(sink):
        if frame.index == 4:
            break
    assert sink.closed == [False] and sink.seen[:5] == [0, 1, 2, 3, 4]


def test_a_loop_abandoned_until_exit_is_finalised_too(walk, tmp_path):
    code = "from isoline import read; from isoline.sinks import ContourLog\n"
    code += f"it = iter(read({str(walk)!r}) | ContourLog('a.jsonl')); next(it)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, timeout=60)
    assert records(tmp_path / "a.jsonl")[-1]["complete"] is False


def test_a_stage_that_stops_early_is_not_a_complete_run(walk):
    (read(walk) | (lambda frames: islice(frames, 38))).run(sink := Recorder())
    assert sink.closed == [False]


def test_a_thread_runs_only_a_few_frames_ahead():
    pulled, threads = [], set()

    def note(frames):
        for frame in frames:
            pulled.append(frame.index)
            threads.add(threading.current_thread())
            yield frame

    for _ in blank(100) | threaded(note):
        time.sleep(0.2)
        break
    assert 1 < len(pulled) <= 18 and threading.current_thread() not in threads


def test_pictures_are_read_only_and_a_new_one_has_no_stale_view():
    frame = next(iter(blank(1)))
    before = frame.picture.planes[0]
    with pytest.raises(ValueError, match="read-only"):
        frame.image[0, 0] = 9
    image = np.full_like(frame.image, 255)
    after = frame.replace(image=image)
    image[:] = 0
    assert before.max() == 16 and after.picture.planes[0].min() == 235


def paint(frames):
    return (frame.replace(image=frame.image + 100) for frame in frames)


def hold(frames):
    held = []
    for frame in frames:
        held.append(frame)
        if len(held) > 5:
            yield held.pop(0)
    yield from held


def test_branches_join_by_frame_whatever_they_drop_or_hold():
    painted, other = [], Recorder()
    graph = branch(
        every(3) | measure(scale=2),
        every(1) | paint | (lambda fs: (painted.append(f) or f for f in fs)),
        threaded(hold) | other,
    )
    frames = list(blank(12) | graph)
    assert [f.index for f in frames] == other.seen == list(range(12)) and other.closed == [True]
    assert [f[Level].value for f in frames if Level in f] == [0, 6, 12, 18]
    assert [f.image[0, 0, 0] for f in frames] == [f.image[0, 0, 0] - 100 for f in painted] == list(range(12))


def test_a_branch_that_drops_everything_holds_up_only_a_bounded_number_of_frames():
    trunk = Recorder()
    lags = [len(trunk.seen) - f.index for f in blank(50) | trunk | branch(measure | brighter_than(999), patience=8)]
    assert len(lags) == 50 and max(lags) == 9
    with pytest.raises(ChainError, match="patience"):
        (blank(20) | branch(hold, patience=2)).run()


def test_objects_from_branches_are_united_or_joined_as_asked():
    source = staged([{1: (50, 50), 2: (99, 50), 3: (150, 50)}])
    halves = filter_objects(lambda o: o.id == 1), filter_objects(lambda o: o.id == 3)
    assert [o.id for f in source | branch(*halves) for o in f.objects] == [1, 2, 3]
    assert [o.id for f in source | branch(*halves, join=lambda _, results: results[1]) for o in f.objects] == [3]

    def adds(frames):
        return (frame.replace(objects=[square(7, 9, 9)]) for frame in frames)

    assert [o.id for f in source | branch(halves[0], adds) for o in f.objects] == [1, 2, 3, 7]
    with pytest.raises(ChainError, match="join="):
        (source | branch(adds, adds)).run()


def test_looking_ahead_writes_nothing_to_sinks_upstream(walk):
    inline, branched = Recorder(), Recorder()
    (read(walk) | inline | branch(branched) | track_objects()).run()
    assert inline.seen == branched.seen == list(range(40))


def test_a_pipeline_prints_as_a_graph_and_times_its_stages():
    pipeline = blank(3) | measure | branch(every(2) | paint, brighter_than)
    assert str(pipeline).splitlines() == [
        "read arrays",
        "| measure  -> Level",
        "| branch",
        "|-> | every",
        "|   | paint",
        "|-> | brighter_than",
    ]
    assert {"read", "measure", "branch", "paint"} <= pipeline.run().seconds.keys()
