import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoline import Activity, InputError
from isoline.stages import count_zone, find_episodes
from support import blank, square

LEFT = [(0, 0), (100, 0), (100, 240), (0, 240)]


def episodes(seconds, *things, stages=None, fps=10, **limits):
    """Each thing is a function of the time, which gives an object or None."""

    def place(frames):
        for frame in frames:
            yield frame.replace(objects=filter(None, (thing(frame.time) for thing in things)))

    source = blank(round(seconds * fps), (320, 240), fps=fps) | place
    found = (frame[Activity].episode for frame in (source | stages if stages else source) | find_episodes(**limits))
    return list({episode.number: episode for episode in found if episode}.values())


def going(key, *path, y=100, side=20, fidget=0.0, **more):
    """Along (time, x) pairs, and there only between the first and the last."""
    times, xs = zip(*path, strict=True)

    def at(time):
        if times[0] - 1e-6 <= time <= times[-1] + 1e-6:
            return square(key, np.interp(time, times, xs), y, side + fidget * (int(time) % 2)).replace(**more)
        return None

    return at


def spans(found):
    return [(round(episode.start, 1), round(episode.end, 1)) for episode in found]


def test_an_episode_runs_from_the_first_movement_to_the_last():
    found = episodes(20, going(1, (2, 40), (5, 280)), going(2, (6, 40), (7, 200)), going(3, (12, 40), (13, 200)))
    assert spans(found) == [(2, 7), (12, 13)] and [episode.objects for episode in found] == [2, 1]


def test_a_parked_car_keeps_none_open_and_one_that_never_moved_makes_none():
    car, bin = going(1, (1, 40), (3, 200), (20, 200), (22, 40)), going(2, (0, 60), (30, 60), y=200, fidget=8)
    assert spans(episodes(30, car, bin)) == [(1, 3), (19.1, 22)]


def test_a_visitor_who_stands_a_while_is_one_episode_but_not_for_ever():
    assert spans(episodes(30, going(1, (1, 40), (3, 200), (23, 200), (25, 40), fidget=1))) == [(1, 25)]
    assert len(episodes(60, going(1, (1, 40), (3, 200), (50, 200), (52, 40), fidget=1))) == 2


def test_another_that_passes_one_who_stands_is_an_episode_of_its_own():
    standing = going(1, (1, 40), (3, 200), (20, 200), fidget=1)
    assert spans(episodes(20, standing, going(2, (8, 40), (10, 200), y=200))) == [(1, 3), (8, 10)]


def test_limits_by_zone_label_and_size():
    person, car = going(1, (1, 20), (2, 80), label="Person"), going(2, (8, 200), (9, 280), side=40, label="car")
    first, second = [(1, 2)], [(8, 9)]
    assert spans(episodes(12, person, car, zones=[LEFT])) == first
    assert spans(episodes(12, person, car, labels=["person"])) == first
    assert spans(episodes(12, person, car, max_area=1000)) == first
    assert spans(episodes(12, person, car, min_area=1000)) == second
    (found,) = episodes(12, person, car, stages=count_zone("door", LEFT), zones="door")
    assert (found.labels, found.zones) == (("Person",), ("door",))
    with pytest.raises(InputError, match=r"no zone 'gate'.*door"):
        episodes(1, stages=count_zone("door", LEFT), zones=["gate"])


def test_a_time_lapse_is_not_an_episode_a_frame():
    assert spans(episodes(100, going(1, (10, 20), (60, 300)), fps=0.2)) == [(14, 60)]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 25), st.integers(1, 4)), max_size=5))
def test_every_movement_is_in_one_episode_and_they_never_overlap(moves):
    found = episodes(30, *(going(key, (at, 20), (at + n, 20 + 70 * n)) for key, (at, n) in enumerate(moves, 1)))
    assert all(sum(start <= at and at + n <= end for start, end in spans(found)) == 1 for at, n in moves)
    assert (np.diff(np.ravel(spans(found))) >= 0).all() and sum(one.objects for one in found) == len(moves)
