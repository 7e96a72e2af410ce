"""Seeded searches for inputs that are misread, and for graphs that go wrong."""

import json
from collections import deque
from contextlib import suppress
from functools import partial, reduce
from operator import or_

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoline import InputError, branch, read_log, replay, threaded
from isoline.config import read_config
from isoline.pipeline import Chain
from isoline.pipeline.objects import fill
from isoline.pipeline.shapes import check_in_view, parse_points, polygon
from isoline.sinks import ContourLog
from isoline.stages import filter_objects
from isoline.stages.sources.reading import seconds
from support import staged

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")

NUMBER = st.integers(-5000, 50000).map(lambda tenths: tenths / 10)
POINTS = st.lists(st.tuples(NUMBER, NUMBER), min_size=2, max_size=6)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 10**12) | st.floats(-1e9, 1e9) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59999))
def test_a_time_reads_the_same_in_every_form(hours, minutes, thousandths):
    rest = thousandths / 1000
    total = 3600 * hours + 60 * minutes + rest
    forms = f"{hours}:{minutes:02}:{rest:06.3f}", f" {60 * hours + minutes}:{rest:.3f} ", f"{total:.3f}"
    assert [seconds(form) for form in forms] == pytest.approx([total] * 3)


@given(st.text("0123456789:.,-+e ;()[]naif\u0663", max_size=20))
def test_any_text_is_a_time_or_a_shape_or_is_refused(text):
    with suppress(InputError):
        assert seconds(text) >= 0
    with suppress(InputError):
        assert np.isfinite(polygon(parse_points(text, "it"), "it")).all()


@given(POINTS, st.sampled_from(["{},{}", "{}, {}", "({},{})", "[{}, {}]"]), st.sampled_from([" ", "; ", ", ", "\n"]))
def test_points_read_the_same_in_every_form(points, form, between):
    assert parse_points(between.join(form.format(*point) for point in points), "it") == points


@given(POINTS, st.sampled_from(",;"))
def test_decimal_commas_are_never_misread(points, between):
    with pytest.raises(InputError):
        parse_points(" ".join(f"{x}{between}{y}".replace(".", ",") for x, y in points), "it")


@given(st.lists(st.tuples(st.integers(-60, 100), st.integers(-60, 100)), min_size=3, max_size=3))
def test_a_shape_is_in_view_if_it_covers_a_pixel_and_not_if_it_is_clear_of_all(points):
    corners, (inner, outer) = np.float32(points), (np.zeros((30, 40), bool), np.zeros((340, 440), bool))
    fill(inner, [corners], True)
    with suppress(InputError):
        polygon(corners, "it")
        fill(outer, [10 * (corners + 2)], True)
        if not outer.any():
            with pytest.raises(InputError):
                check_in_view(corners, "it", (40, 30))
    if inner.any():
        check_in_view(corners, "it", (40, 30))


@given(
    st.sampled_from(["zone", "watch", "size", "remember", "output", "method", "sensitivity", "causal", "style"]), JSON
)
def test_any_value_in_a_settings_file_is_read_or_refused(folder, key, value):
    (path := folder / "settings.toml").write_text(f"{key} = {json.dumps(value, separators=(',', '='))}")
    with suppress(InputError):
        assert read_config(path).keys() == {key}


@given(st.lists(st.dictionaries(st.integers(1, 9), st.tuples(NUMBER, NUMBER), max_size=3), min_size=1, max_size=5))
def test_a_log_gives_back_what_was_written(folder, paths):
    staged(paths).run(ContourLog(folder / "a.jsonl", overwrite=True))
    assert [{found.id: found.centroid for found in frame.objects} for frame in read_log(folder / "a.jsonl")] == paths


@given(st.data(), JSON)
def test_a_log_with_any_one_value_changed_replays_or_is_refused(folder, data, value):
    staged([{1: (9, 9)}] * 2).run(ContourLog(path := folder / "b.jsonl", overwrite=True))
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    record = data.draw(st.sampled_from([*lines, lines[1]["objects"][0]]))
    record[data.draw(st.sampled_from([*record, "events", "marks"]))] = value
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    with suppress(InputError):
        assert 1 <= len(list(replay(path))) <= 2


def drops(n, frames):
    return (frame for frame in frames if frame.index % n)


def delays(n, frames):
    held = deque()
    for frame in frames:
        held.append(frame)
        if len(held) > n:
            yield held.popleft()
    yield from held


def chained(parts):
    """Stages, each with the numbers whose multiples it drops from the main chain."""
    return reduce(or_, (part for part, _ in parts), Chain()), [n for _, dropped in parts for n in dropped]


GRAPHS = st.recursive(
    st.integers(2, 5).map(lambda n: (partial(drops, n), [n]))
    | st.integers(1, 6).map(lambda n: (partial(delays, n), [])),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map(chained)
        | inner.map(lambda part: (threaded(part[0]), part[1]))
        | st.lists(inner, min_size=1, max_size=3).map(
            lambda parts: (branch(*(part | filter_objects(min_area=999) for part, _ in parts)), [])
        )
    ),
    max_leaves=7,
)


@given(GRAPHS, st.integers(1, 30))
def test_a_graph_that_drops_holds_and_branches_hands_on_the_right_frames(graph, length):
    stages, dropped = graph
    frames = list(staged([{1: (9, 9)}] * length, (16, 16)) | stages)
    assert [frame.index for frame in frames] == [i for i in range(length) if all(i % n for n in dropped)]
    assert all(len(frame.objects) == 1 for frame in frames)
