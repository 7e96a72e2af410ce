"""Corrections change ids, and all that follows from them."""

import json

import pytest
from drawn import posed
from hypothesis import given, settings
from hypothesis import strategies as st

from isoline import Counts, Doubts, Hidden, InputError, read_log, replay, to_pandas
from isoline.pipeline.doubts import Doubt
from isoline.sinks import ContourLog
from isoline.stages import calibrate, correct, count_line, measure_bodies
from support import isoline, records, square

GATE = count_line("gate", (101, 0), (101, 200))
# One walker is 1, is lost at the gate, and comes back as 3. Object 2 crosses the other way.
BROKEN = [
    [square(1 if n < 20 else 3, 20.0 + 4 * n, 50)] * (not 18 < n < 23) + [square(2, 200.0 - 3 * n, 150)]
    for n in range(50)
]


def ids(*corrections):
    three = [[square(key, 50 * key, 50) for key in (1, 2, 3)]] * 4
    return [
        "".join(str(f.id) for f in sorted(frame.objects, key=lambda f: f.centroid))
        for frame in posed(three, rate=1) | correct(*corrections)
    ]


@pytest.mark.parametrize(
    ("corrections", "expected"),
    [
        (["swap 1 2 from 1 to 0:03"], ["123", "213", "213", "123"]),
        (["Swap 1 and 3 at 2"], ["123", "123", "321", "321"]),
        (["drop 1, 3 until 1"], ["2", "123", "123", "123"]),
        (["swap 1 2 from 1", "swap 2 3 from 2", "drop 3 from 3"], ["123", "213", "312", "12"]),
        (["join 3 2 from 3"], ["123", "123", "123", "13"]),
    ],
)
def test_each_goes_by_the_ids_that_those_before_it_leave(corrections, expected):
    assert ids(*corrections) == expected


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.permutations([1, 2, 3]), st.integers(0, 3)), max_size=5))
def test_swaps_are_undone_in_reverse(swaps):
    steps = [f"swap {a} {b} from {start}" for (a, b, _), start in swaps]
    assert ids(*steps, *reversed(steps)) == ["123"] * 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("swop 1 2", "is like"),
        ("swap 1 2 12.5", "is like"),
        ("swap 1", "two ids"),
        ("join 3 to 7", "side by side"),
        ("join 3 3", "twice"),
        ("drop 1 from 5 to 2", "after it starts"),
        ("drop 1 from 1,5", "seconds or h:mm:ss"),
    ],
)
def test_a_bad_one_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        correct(text)


def test_one_that_meets_nothing_is_reported(caplog):
    ids("swap 1 7")
    assert caplog.messages == ['Correction "swap 1 7": there is no object 7 in that time.']


def test_pieces_in_one_frame_become_one_object_and_the_hidden_and_doubts_follow():
    def more(frames):
        for frame in frames:
            yield frame.add(Hidden((square(4, 9, 9),)), Doubts((Doubt(0, 0, (1, 2), 0.3), Doubt(0, 0, (2, 4), 0.3))))

    pieces = posed([[square(1, 50, 50, 10), square(2, 65, 50, 20)]]) | calibrate(scale="0,0 10,0=1m") | more
    (frame,) = pieces | correct("join 1 2", "swap 4 5")
    (found,) = frame.objects
    assert (found.id, found.area, found.centroid, found.box, len(found.contours)) == (
        1,
        500,
        (62, 50),
        (45, 40, 30, 20),
        2,
    )
    assert (
        found.real.area == 5 and frame[Hidden].objects[0].id == 5 and [d.ids for d in frame[Doubts].moments] == [(1, 5)]
    )


def test_a_replay_is_counted_again_and_a_settings_file_corrects_only_once(tmp_path):
    (posed(BROKEN) | measure_bodies | GATE).run(ContourLog(log := tmp_path / "a.jsonl"))
    assert to_pandas(log, "events").id.tolist() == [2]
    mended = replay(log) | correct("join 1 3", "drop 2")
    assert (
        [e.id for frame in mended | GATE for e in frame[Counts].events]
        == to_pandas(mended, "events").id.tolist()
        == [1]
    )
    assert to_pandas(mended, "objects").distance.tolist() == [196]
    (tmp_path / "s.toml").write_text('correct = ["join 1 3", "swap 1 2"]')
    for source, target in ("ab", "bc"):
        done = isoline("track", f"{source}.jsonl", "--config", "s.toml", "-o", f"{target}.jsonl", cwd=tmp_path)
        assert done.returncode == 0 and "left 1, right 1" in done.stderr, done.stderr
    assert "Not made twice" in done.stderr and records(tmp_path / "b.jsonl")[1:] == records(tmp_path / "c.jsonl")[1:]
    assert records(tmp_path / "c.jsonl")[1]["objects"][1]["contours"] == records(log)[1]["objects"][0]["contours"]


def test_a_logs_contours_read_the_same_however_it_was_saved(tmp_path):
    tricky = square(1, 50, 50).replace(
        data={"contours": [{"outer": [[1, 2]], "holes": []}]}, label='"contours":[{"outer":}]'
    )
    posed([[square(2, 9, 9)], [tricky, square(2, 99, 99)]]).run(ContourLog(log := tmp_path / "a.jsonl"))
    (other := tmp_path / "b.jsonl").write_text("\n".join(json.dumps(line, sort_keys=True) for line in records(log)))
    first, second = (
        [repr(found.to_record()) for entry in read_log(path) for found in entry.objects[-1:]] for path in (log, other)
    )
    assert first == second and list(read_log(log))[1].objects[0].data == tricky.data
    log.write_text(log.read_text().replace('"outer":[[-1.0,', '"outer":[[,'))
    with pytest.raises(InputError, match="garbles the contours of object 2"):
        next(iter(read_log(log))).objects[0].mask((320, 240))
