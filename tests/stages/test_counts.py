"""Counts are the same however the frames reach them."""

import pytest

from isoline import Counts, InputError, branch, read_log, replay
from isoline.sinks import ContourLog, Segments
from isoline.stages import count_line, count_zone, filter_objects
from support import isoline, staged

ACROSS = [{1: (20.0 + 4 * index, 100.0)} for index in range(60)]
GATE = count_line("gate", (100, 0), (100, 200))
YARD = count_zone("yard", [(120, 50), (200, 50), (200, 150), (120, 150)])
ALL = [("cross", "gate"), ("enter", "yard"), ("exit", "yard")]


def happened(pipeline):
    return [(event.kind, event.name) for frame in pipeline for event in frame[Counts].events]


def totals(pipeline):
    return {mark.name: dict(mark.counts) for mark in list(pipeline)[-1][Counts].marks}


@pytest.mark.parametrize("fps", [0.01, 0.2, 25, 1000])
def test_at_any_rate_and_through_a_blink(fps):
    blinking = [{} if index in (20, 21, 35, 36) else objects for index, objects in enumerate(ACROSS)]
    assert happened(staged(blinking, fps=fps) | GATE | YARD) == ALL


def test_one_that_vanishes_just_before_the_end_is_counted():
    assert happened(staged([*ACROSS[:22], {}]) | GATE) == [("cross", "gate")]
    assert happened(staged([*ACROSS[:35], {}]) | YARD) == ALL[1:]


@pytest.mark.parametrize("chain", [branch(GATE, YARD), GATE | branch(YARD, filter_objects(min_area=999))])
def test_in_branches(chain):
    assert happened(staged(ACROSS) | chain) == ALL
    assert totals(staged(ACROSS) | chain) == totals(staged(ACROSS) | GATE | YARD)


def test_one_name_in_two_branches_is_refused():
    with pytest.raises(InputError, match="named 'gate'"):
        (staged(ACROSS) | branch(GATE, GATE)).run()


def test_a_replay_keeps_events_and_counting_again_replaces_them(tmp_path):
    (counted := staged(ACROSS) | GATE | YARD).run(ContourLog(log := tmp_path / "a.jsonl"))
    assert happened(replay(log)) == happened(replay(log) | GATE) == happened(replay(log) | branch(GATE, YARD)) == ALL
    assert totals(replay(log)) == totals(counted)
    assert happened(replay(log) | count_line("gate", (9, 0), (9, 99))) == ALL[1:]


def test_joined_runs_add_up_and_joined_segments_are_one_run(tmp_path):
    staged(ACROSS).run(ContourLog(one := tmp_path / "a.jsonl"), Segments(ContourLog(tmp_path / "b.jsonl"), 1))
    (joined := tmp_path / "joined.jsonl").write_text(one.read_text() * 3)
    assert totals(replay(joined) | GATE) == {"gate": {"left": 0, "right": 3}} and replay(joined).run().intact
    assert [(f.index, f.time, f.objects[0].id) for f in replay(joined)][59:61] == [(59, 2.36, 1), (60, 2.4, 2)]
    joined.write_text("".join(path.read_text() for path in sorted(tmp_path.glob("b-*"))))
    assert [(f.index, f.objects[0].id) for f in replay(joined)] == [(index, 1) for index in range(60)]
    joined.write_text(one.read_text().rpartition("{")[0] + one.read_text())
    assert len(list(log := read_log(joined))) == 120 and not log.complete
    joined.write_text(one.read_text() + one.read_text().replace("320", "640", 1))
    with pytest.raises(InputError, match="second log"):
        replay(joined).run()


def test_a_stage_after_counting_sees_events(tmp_path):
    staged(ACROSS).run(ContourLog(tmp_path / "a.jsonl"))
    (tmp_path / "mine.py").write_text(
        "from isoline import Counts, per_frame\n"
        "tell = per_frame(lambda frame: [print(event.kind) for event in frame[Counts].events] and frame or frame)"
    )
    done = isoline("track", "a.jsonl", "--line", "100,0 100,200", "--stage-after", "mine.py:tell", cwd=tmp_path)
    assert done.stdout == "cross\n", done.stderr


@pytest.mark.parametrize("option", ["zone", "watch", "ignore"])
@pytest.mark.parametrize(
    ("points", "reason"),
    [
        ("10,5,20,5 90,5,20,5 90,5,80,5", "decimals"),
        ("0.1,0.1 0.9,0.1 0.9,0.9", "fractions"),
        ("10,10 40,30 100,70", "one line"),
        ("10,10 90,10 10,90 90,90", "sides that cross"),
        ("300,-90 400,10 400,-90", "outside"),
    ],
)
def test_a_mistyped_shape_is_refused_with_its_cause(walk, option, points, reason):
    done = isoline("track", walk, f"--{option}={points}")
    assert done.returncode == 2 and option in done.stderr and reason in done.stderr
