import cv2
import numpy as np
import pytest

from isoline import Counts, InputError, read, read_log, replay
from isoline.sinks import ContourLog, VideoWriter
from isoline.stages import (
    blur_objects,
    count_line,
    count_zone,
    crop,
    cut_out_objects,
    every,
    filter_objects,
    resize,
    track_objects,
)
from support import WALK, decode, encode, judge, records, square, staged


@pytest.mark.parametrize(
    "edits",
    [
        resize(200),
        resize(640, 300),
        crop(11, 41, 250, 150),
        resize(160) | crop(10, 40, 250, 150) | resize(height=200),
        every(2),
    ],
)
def test_coordinates_stay_in_source_pixels(edits):
    outcome = judge(WALK, edits | track_objects())
    assert outcome.ids == {1} and outcome.follows(1, 0.75), outcome


def placed(frames):
    return (frame.replace(objects=[square(1, 99.5, 119.5, 60)]) for frame in frames)


@pytest.mark.parametrize("edits", [crop(50, 60, 200, 120) | resize(100), resize(160) | crop(50, 60, 200, 120)])
def test_objects_land_in_the_right_place_on_an_edited_picture(edits):
    frame = next(iter(read(WALK) | placed | edits | cut_out_objects()))
    assert frame.image.shape == (60, 100, 3) and cv2.boundingRect(frame.image.max(2)) == (10, 15, 30, 30)


def test_blurring_reaches_the_encoder_and_touches_only_the_object(tmp_path):
    checks = np.dstack([np.indices((240, 320)).sum(0) // 4 % 2 * 200] * 3).astype(np.uint8)
    source = read(encode(tmp_path / "in.mp4", [checks] * 3))
    (source | placed | blur_objects).run(VideoWriter(tmp_path / "out.mp4", style="none"))
    image = decode(tmp_path / "out.mp4")[1][1]
    assert image[90:150, 70:130].std() < 8 and image[:, 160:].std() > 85


def test_filtering():
    source = staged([{1: (9, 9), 2: (50, 9)}])
    assert [o.id for f in source | filter_objects(lambda o: o.centroid[0] > 20) for o in f.objects] == [2]
    assert not next(iter(source | filter_objects(min_area=401))).objects


def events(paths, counter):
    frames = list(staged(paths, fps=10) | counter)
    return [event for frame in frames for event in frame[Counts].events], frames[-1][Counts].marks[0].counts


def along(xs, y=100):
    return [{1: (float(x), y)} for x in xs]


@pytest.mark.parametrize("ends", [((100, 50), (100, 150)), ((100, 150), (100, 50))])
def test_an_object_that_lingers_on_a_line_counts_once_each_way(ends):
    jitter = 100 + np.random.default_rng(0).uniform(-4, 4, 80)
    found, counts = events(along([60, 90, *jitter, 130, *jitter, 70, *jitter, 60]), count_line("gate", *ends))
    assert [event.direction for event in found] == ["right", "left"] and counts == {"left": 1, "right": 1}


def test_only_a_path_between_the_lines_ends_counts():
    assert events(along([60, 140], 200), count_line("gate", (100, 50), (100, 150)))[0] == []
    assert events([{1: (50, 10)}, {1: (50, 200)}], count_line("flat", (0, 100), (99, 110)))[1] == {"down": 1, "up": 0}


ZONE = count_zone("yard", [(100, 50), (200, 50), (200, 150), (100, 150)])


def test_a_zone_counts_entries_exits_and_time_inside():
    found, counts = events(along([50, 98, 102, 98, 102] + [150] * 20 + [199, 203, 199, 203, 250]), ZONE)
    assert [(e.kind, e.seconds) for e in found] == [("enter", None), ("exit", 2.4)]
    assert counts == {"entries": 1, "exits": 1, "seconds": 2.4}


def test_a_short_occlusion_is_no_exit_but_vanishing_is():
    found, _ = events(along([150] * 5) + [{}] * 10 + along([150] * 6) + [{}] * 50, ZONE)
    assert [(e.kind, e.seconds) for e in found] == [("enter", None), ("exit", 2.0)]


def test_a_replay_recounts_and_redraws_without_tracking(walk, tmp_path):
    gate, log = count_line("gate", (100, 0), (100, 240)), tmp_path / "a.jsonl"
    (read(walk, start=0.2, end=1.5) | every(2) | track_objects() | gate).run(
        ContourLog(log), VideoWriter(tmp_path / "a.mp4")
    )
    (replay(log) | gate).run(ContourLog(tmp_path / "b.jsonl"))
    (replay(log, walk) | gate).run(ContourLog(tmp_path / "c.jsonl"), VideoWriter(tmp_path / "c.mp4"))
    assert records(log)[1:] == records(tmp_path / "b.jsonl")[1:] == records(tmp_path / "c.jsonl")[1:]
    assert [event.direction for frame in read_log(log) for event in frame.events] == ["right"]
    assert (tmp_path / "a.mp4").read_bytes() == (tmp_path / "c.mp4").read_bytes()
    (read(walk, end=0.2) | track_objects).run(ContourLog(tmp_path / "short.jsonl"))
    assert replay(tmp_path / "short.jsonl", walk).run().intact
    with pytest.raises(InputError, match="outside"):
        (replay(log) | count_line("far", (900, 0), (900, 99))).run()
    with pytest.raises(InputError, match="not made from"):
        replay(log, encode(tmp_path / "other.mp4", [image[:100] for image in WALK])).run()
