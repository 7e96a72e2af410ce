"""A known number of objects: on exact outlines, on rendered animals, and through the command."""

import logging
import pickle
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest
from drawn import body, from_ring, posed

from isoline import Doubts, InputError, branch, per_frame, read, replay, to_pandas
from isoline.measured_scenes import Arena
from isoline.sinks import ContourLog
from isoline.stages import calibrate, correct, count_line, exactly, track_objects
from support import decode, encode, isoline, records

SIZE = 320, 240


def blobs(animals, first_id):
    """The outlines of bodies as a tracker that cannot part them gives them, with ids that say nothing."""
    mask = np.zeros((4 * SIZE[1], 4 * SIZE[0]), np.uint8)
    for pose in animals:
        cv2.fillPoly(mask, [np.int32(16 * (4 * body(0, *pose).rings[0] + 1.5))], 1, shift=4)
    rings = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_TC89_L1)[0]
    return [from_ring(first_id + n, (ring[:, 0] - 1.5) / 4) for n, ring in enumerate(rings)]


def counted(script, count=None, live=False, extra=lambda n: []):
    """`script` has each frame's poses."""
    rows = [blobs(animals, 1) + extra(n) for n, animals in enumerate(script)]
    return list(posed(rows, SIZE, live) | exactly(count or len(script[0])))


def places(frames):
    return np.array([[complex(*found.centroid) for found in frame.objects] for frame in frames])


def truth(script):
    return np.array([[pose[0] for pose in animals] for animals in script])


CROSSING = [[(40 + 3 * n + 120j, 0), (160 + (40 + 2 * n) * 1j, 90)] for n in range(80)]


@pytest.mark.parametrize("live", [False, True])
def test_two_that_cross_are_parted_by_their_shapes_and_say_so(live):
    frames = counted(CROSSING, live=live)
    order = np.argsort(places(frames)[0].real)
    assert np.abs(places(frames)[:, order] - truth(CROSSING)).max() < 2.5
    assert all([found.id for found in frame.objects] == [1, 2] for frame in frames)
    for frame, animals in zip(frames, CROSSING, strict=True):
        if len(blobs(animals, 1)) == 1:
            for number, pose in zip(order, animals, strict=True):
                mask, real = frame.objects[number].mask(SIZE), body(0, *pose).mask(SIZE)
                assert frame.objects[number].state == "estimated" and (mask & real).sum() > 0.75 * (mask | real).sum()
    assert not any(frame[Doubts].moments for frame in frames)


def test_animals_that_start_in_one_clump_are_followed_back_into_it():
    script = [[(150 - max(0, n - 10) * 2 + 120j, 180), (165 + max(0, n - 10) * 2 + 127j, 0)] for n in range(50)]
    assert np.abs(places(counted(script)) - truth(script)).max() < 2.5


def test_two_that_crowd_at_the_pictures_edge_stay_in_the_picture():
    script = [[(150 + max(4, 70 - 3 * n) * 1j, 270), (153 + max(7, 120 - 4 * n) * 1j, 270)] for n in range(60)]
    assert places(counted(script)).imag.min() >= 0


def huddle(first, second):
    """Two meet, lie on each other, and each goes back the way that it came, where going on would be likelier."""
    ways = [max(0, 70 - n) + max(0, n - 90) for n in range(160)]
    return [[(160 - 1.5 * way + 120j, 0, *first), (160 + 1.5 * way + 120j, 0, *second)] for way in ways]


def test_looks_tell_who_is_who_after_a_huddle():
    script = huddle((30, 10, 0), (26, 12.8, 0))
    for live in (False, True):
        ends = places(counted(script, live=live))[[0, -1]]
        assert np.abs(ends[0] - ends[1]).max() < 3


@pytest.mark.parametrize("live", [False, True])
def test_a_huddle_of_two_alike_is_listed_as_doubtful(live, caplog):
    frames = counted(huddle((30, 10, 0), (30, 10, 0)), live=live)
    (doubt,) = [doubt for frame in frames for doubt in frame[Doubts].moments]
    assert doubt.ids == (1, 2) and 2 < doubt.start < 2.8 and 3.6 < doubt.end < 4.4 and doubt.chance > 0.3
    assert "Objects 1 and 2 may have swapped between 2." in caplog.text


def test_a_long_rest_side_by_side_does_not_add_up_to_a_likely_swap():
    ways = [max(0, 30 - n) + max(0, n - 430) for n in range(460)]
    script = [[(160 + 2 * way + (115.5 - way) * 1j, -25), (160 + 2 * way + (125.5 + way) * 1j, -25)] for way in ways]
    frames = counted(script)
    assert np.ptp(np.sign(np.diff(places(frames).imag))) == 0
    assert all(doubt.chance < 0.1 for frame in frames for doubt in frame[Doubts].moments)


def test_one_that_is_lost_is_estimated_and_a_mark_that_never_moves_is_passed_over():
    script = [[(40 + 3 * n + 60j, 0)] * (10 <= n < 30 or n >= 45) + [(280 - 2 * n + 180j, 180)] for n in range(70)]
    frames = counted(script, 2, extra=lambda n: [body(99, 60 + 200j, 45)])
    expected = [(40 + 3 * max(n, 10) + 60j, 280 - 2 * n + 180j) for n in range(70)]
    assert np.abs(places(frames) - expected).max() < 1
    assert [frame.objects[0].state == "estimated" for frame in frames] == [len(animals) == 1 for animals in script]


@pytest.mark.parametrize(("count", "told"), [(1, True), (2, True), (3, False), (4, True), (9, True)])
@pytest.mark.parametrize("live", [False, True])
def test_a_count_that_the_video_contradicts_is_reported(count, told, live, caplog):
    script = [[(40 + 4 * n + y * 1j, 0) for y in (50, 120, 190)] for n in range(50)]
    frames = counted(script, count, live)
    assert (f"shows about 3 objects, not {count}" in caplog.text) == told
    assert len(frames[-1].objects) == (min(count, 3) if live else count)


def test_one_that_rests_from_the_start_has_its_heading_from_the_start():
    script = [[(200 - 3 * max(0, n - 20) + 60j, 180), (60 + 3 * max(0, n - 20) + 150j, 0)] for n in range(45)]
    headings = np.array([[found.heading for found in frame.objects] for frame in counted(script)])
    assert np.abs((headings - (0, 180) + 180) % 360 - 180).max() < 3


def test_a_log_is_counted_and_measured_again_but_not_solved_twice(tmp_path):
    rows = posed([blobs(animals, 7) for animals in CROSSING], SIZE)
    (rows | calibrate(scale="0,0 100,0=1m") | count_line("gate", (220, 0), (220, 240))).run(
        ContourLog(a := tmp_path / "a.jsonl")
    )
    (replay(a) | exactly(2) | correct("swap 1 2")).run(ContourLog(b := tmp_path / "b.jsonl"))
    for tracks in (b, replay(b) | exactly(2) | correct("swap 1 2")):
        assert to_pandas(tracks, "events").id.tolist() == [2]
        assert to_pandas(tracks, "objects").distance.tolist() == pytest.approx([1.58, 2.37], 0.01)


def test_refusals():
    for count in (0, 501, 2.5, True):
        with pytest.raises(InputError, match="whole number from 1"):
            exactly(count)
    with pytest.raises(InputError, match="none was found"):
        (posed([[]] * 3) | exactly(1)).run()


@pytest.mark.parametrize("seed", range(3))
def test_any_crowd_keeps_its_ids_in_every_frame_and_few_swap(seed):
    arena = Arena(6, 8, SIZE, seed=seed)
    script = [
        [
            (place, np.angle(facing, deg=True), long, long / 3)
            for (place, facing), long in zip(row, arena.lengths, strict=True)
        ]
        for row in arena.poses
    ]
    apart = np.abs(places(counted(script))[:, :, None] - truth(script)[:, None]) < 6
    assert apart.mean(0).max(0).mean() > 0.97


def test_pictures_come_again_through_the_stages_before_and_only_if_they_are_used(tmp_path, caplog):
    arena, asked = Arena(2, 1.6, seed=2), []

    class Watched(list):
        def __iter__(self):
            asked.append(1)
            return super().__iter__()

    images = Watched(arena.scene[:])
    pipeline = read(images) | pickle.loads(pickle.dumps(exactly(2, track_objects())))
    frames = list(pipeline)
    assert len(asked) == 1 and all(len(frame.objects) == 2 for frame in frames)
    assert all((frame.image == images[frame.index]).all() for frame in pipeline) and len(asked) == 3
    assert (frames[7].image == images[7]).all()  # after its run has ended
    mirror = per_frame(lambda frame: frame.replace(image=frame.image[:, ::-1]).add(frame.index))
    mirrored = read(images) | mirror | branch(ContourLog(tmp_path / "a.jsonl")) | exactly(2, track_objects)
    assert all((frame.image[:, ::-1] == images[frame[int]]).all() for frame in mirrored)
    assert records(tmp_path / "a.jsonl")[-1]["complete"]
    with caplog.at_level(logging.WARNING):
        assert len(list(read(iter(images)) | exactly(2, track_objects))) == 40 and "only once" in caplog.text


def test_the_command_keeps_sound_and_a_log_can_be_given_its_count_later(tmp_path):
    arena = Arena(3, 3, seed=1)
    video = encode(tmp_path / "a.mp4", arena.scene[:], sound=("aac", 16000))
    done = isoline("track", video, "--objects", 3, "-o", "b.mp4", "-o", "b.jsonl", "--style", "none", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    table = to_pandas(tmp_path / "b.jsonl")
    found = (table.centroid_x + 1j * table.centroid_y).to_numpy().reshape(75, 3)
    assert np.abs(found - arena.poses[:, np.argsort(arena.poses[0, :, 0].real), 0]).max() < 3
    assert table.length.notna().all() and records(tmp_path / "b.jsonl")[0]["settings"]["objects"] == 3
    (_, before), (times, after) = decode(video), decode(tmp_path / "b.mp4")
    assert len(after) == 75 and all(a < b for a, b in pairwise(times))
    assert max(cv2.absdiff(a, b).mean() for a, b in zip(before, after, strict=True)) < 3
    with av.open(tmp_path / "b.mp4") as file:
        assert sum(frame.samples for frame in file.decode(audio=0)) == pytest.approx(48000, abs=2100)
    for name, flags in (("plain.mp4", ()), ("counted.mp4", ("--objects", 3))):
        isoline("track", video, "--redact", "fill", "--style", "none", "--no-audio", "-o", name, *flags, cwd=tmp_path)
    covered = zip(decode(tmp_path / "plain.mp4")[1], decode(tmp_path / "counted.mp4")[1], strict=True)
    assert all(cv2.absdiff(a, b).mean() < 1 and b.min() < 10 for a, b in covered)
    done = isoline("track", "b.jsonl", "--objects", 5, "-o", "c.jsonl", cwd=tmp_path)
    assert "about 3 objects, not 5" in done.stderr
    assert records(tmp_path / "c.jsonl")[0]["miscounted"] == {"given": 5, "seen": 3}
