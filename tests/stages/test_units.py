"""Real units, heading and length, against exact answers."""

import cmath
import math
import pickle

import numpy as np
import pytest
from drawn import body, posed
from hypothesis import given, settings
from hypothesis import strategies as st

from isoline import InputError, Units, read, read_log, replay
from isoline.measured_scenes import Arena, Road, Vehicle
from isoline.pipeline.tabulate import Tabulator
from isoline.pipeline.units import parse_ground, parse_scale
from isoline.sinks import ContourLog
from isoline.stages import calibrate, measure_bodies, track_objects
from support import square, staged

ROAD = Road([])


def off(degrees, true):
    return abs((np.subtract(degrees, true) + 180) % 360 - 180)


@pytest.mark.parametrize(
    "text", ["10,20 110,20=50cm", " (10, 20) (110, 20) = 50 CM ", "10,20 110,20=50.0 centimeters", "10,20,110,20=5e1cm"]
)
def test_a_scale_as_people_type_it(text):
    assert parse_scale(text).text == "10,20 110,20=50cm"


@pytest.mark.parametrize(
    "text",
    [
        "0,200=0,0 300,200=7,0 200,50=7,30 100,50=0,30 m",
        "(0, 200) = (0, 0), (300, 200) = (7, 0);\n 200,50=7,30 100,50=0,30metres",
    ],
)
def test_ground_points_as_people_type_them(text):
    assert parse_ground(text).text == "0,200=0,0 300,200=7,0 200,50=7,30 100,50=0,30 m"


@pytest.mark.parametrize(
    ("option", "text", "cause"),
    [
        ("scale", "10,20 110,20=50", "needs its unit"),
        ("scale", "10,20 110,20=50px", "one of um, mm"),
        ("scale", "10,20 110,20=0,5m", "point for decimals"),
        ("scale", "10,20 110,20=-5m", "above 0"),
        ("scale", "10,20 110,20 50cm", "written like"),
        ("scale", "10,20 10,20=5m", "two different ends"),
        ("scale", "10,20 12,20=5m", "pixels apart"),
        ("scale", "0.1,0.2 0.9,0.2=5m", "fractions"),
        ("scale", "900,20 1100,20=5m", "outside"),
        ("ground", "0,200=0,0 300,200=7,0 200,50=7,30 m", "four or more"),
        ("ground", "0,200=0,0 300,200=7,0 200,50=7,30 100,50=0,30", "needs its unit"),
        ("ground", "0,200=0,0 300,200=7,5,0 200,50=7,30 100,50=0,30 m", "'300,200=7,5,0'"),
        ("ground", "0,200=0,0 300,200=7,0 150,201=7,30 100,50=0,30 m", "1, 2 and 3 lie on one line in the picture"),
        ("ground", "0,200=0,0 300,200=7,0 200,50=0,15 100,50=0,30 m", "1, 3 and 4 lie on one line on the ground"),
        ("ground", "0,200=0,0 300,200=7,0 200,50=7,30 200,50=0,30 m", "3 and 4 are at one place in the picture"),
        ("ground", "0,200=0,0 300,200=7,0 200,50=0,30 100,50=7,30 m", "two may be swapped"),
        ("ground", "0,200=0,0 300,200=7,0 200,50=nan,30 100,50=0,30 m", "ordinary numbers"),
        ("ground", "0,0=0,0 200,0=2,0 200,200=2,2 0,200=0,2 100,50=1,.5 50,150=.5,1.5 150,120=1.5,.2 m", "point 7"),
        ("speed_unit", "knots", "km/h, mph"),
        ("speed_unit", "mph", "needs a scale"),
    ],
)
def test_a_bad_calibration_is_refused_with_its_cause(option, text, cause):
    with pytest.raises(InputError, match=cause):
        (staged([{}]) | calibrate(**{option: text})).run()


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(-6, 12), st.floats(4, 30), st.sampled_from([0, 5e6]), st.sampled_from([1, -1]))
def test_any_camera_gives_back_the_ground(across, height, origin, handed):
    road = Road([], camera=(across, -12, height))
    places = np.array([(0, 3, 0), (7, 3, 0), (7, 20, 0), (0, 20, 0), (2, 9, 0), (5, 40, 0)])
    points, real = road.pixels(places), origin + places[:, 0] + handed * 1j * places[:, 1]
    units = parse_ground(
        " ".join(f"{x},{y}={z.real},{z.imag}" for (x, y), z in zip(points[:5], real, strict=False)) + " m"
    )
    assert np.abs(units.to_real(points @ (1, 1j)) - real).max() < 0.01


@pytest.mark.parametrize(
    "units",
    [{"scale": "0,0 100,0=50cm"}, {"ground": "-.5,-.5=0,0 199.5,-.5=100,0 199.5,199.5=100,100 -.5,199.5=0,100 cm"}],
)
def test_from_above_everything_scales_and_a_log_keeps_it(units, tmp_path):
    found = square(1, 99.5, 39.5).replace(velocity=(60.0, 80.0), heading=53.1, length=24.0)
    pipeline = posed([[found]]) | pickle.loads(pickle.dumps(calibrate(**units, speed_unit="KPH")))
    pipeline.run(ContourLog(log := tmp_path / "a.jsonl"))
    for frame in (*pipeline, *replay(log)):
        assert frame.objects[0].real == ((50, 20), (30, 40), 53.1, 12, 100)
        assert frame[Units].caption(frame.objects[0]) == "1.8 km/h"
    assert read_log(log).units.unit == "cm"
    (again,) = replay(log) | calibrate(speed_unit="mph")
    assert again[Units].caption(again.objects[0]) == "1.1 mph"


@pytest.mark.parametrize("live", [False, True])
def test_in_perspective_feet_are_mapped_so_a_tall_thing_is_no_faster(live):
    def standing(time, lane, tall):
        (x, foot), (_, head) = ROAD.pixels([(lane, 4 + 5 * time, 0), (lane, 4 + 5 * time, tall)])
        return square(lane, x, (foot + head) / 2, foot - head)

    frames = list(
        posed([[standing(n / 25, 2, 0.5), standing(n / 25, 4, 3)] for n in range(50)], ROAD.size, live)
        | calibrate(ground=ROAD.ground)
    )
    for frame in frames[2:]:
        for found in frame.objects:
            assert found.real.position == pytest.approx((found.id, 4 + 5 * frame.time), abs=0.02)
            assert found.real.speed == pytest.approx(5, 0.01) and found.real.area is found.real.length is None


def test_nothing_is_mapped_above_the_horizon_or_with_its_feet_out_of_view():
    ground = calibrate(ground="0,230=0,0 300,230=7,0 200,130=7,30 100,130=0,30 m")
    (frame,) = staged([{1: (150, 40), 2: (150, 235), 3: (150, 180)}]) | ground
    assert [bool(found.real) for found in frame.objects] == [False, False, True]


def test_a_scrap_that_lies_apart_is_no_foot(tmp_path):
    legs, scrap = square(1, 100, 127, 10), square(1, 160, 200, 8)
    posed([[square(1, 100, 100, 40).joined(legs).joined(scrap)]]).run(ContourLog(log := tmp_path / "a.jsonl"))
    assert next(iter(read_log(log))).objects[0].foot == (100, 132)


def headings(poses):
    """Of a tapered body at each (place, angle in degrees)."""
    return [f.objects[0].heading for f in posed([[body(1, *pose)] for pose in poses]) | measure_bodies]


def test_heading_waits_for_a_move_then_holds_through_rest_backing_and_a_turn_on_the_spot():
    rng = np.random.default_rng(0)
    poses = [(200 + 100j, 180)] * 5 + [(200 - 3 * n + 100j, 180) for n in range(30)]
    poses += [(110 + 100j + complex(*rng.normal(0, 0.2, 2)), 180 + rng.normal(0, 1.5)) for _ in range(100)]
    poses += [(110 + n + 100j, 180) for n in range(25)] + [(135 + 100j, 180 - 12 * n) for n in range(16)]
    found = headings(poses)
    assert found[:5] == [None] * 5 and off(found[8:], [angle for _, angle in poses[8:]]).max() < 6
    assert np.ptp(found[35:135]) < 4


def test_a_body_that_turns_about_between_two_frames_is_known_by_its_taper():
    poses = [(60 + 3 * n + 100j, 0) for n in range(40)] + [
        (177 + 100j + cmath.rect(3 * n, math.radians(130)), 130) for n in range(10)
    ]
    assert off(headings(poses)[40:], 130).max() < 2


@pytest.mark.parametrize("tall", [1, 3])
def test_a_round_or_upright_thing_faces_as_it_moves(tall):
    places = [100 + 100j + cmath.rect(2 * min(n, 40), 0.2) for n in range(60)]
    frames = posed([[body(1, place, 90, 12 * tall, 12, taper=0)] for place in places]) | measure_bodies
    assert off([frame.objects[0].heading for frame in frames][5:], math.degrees(0.2)).max() < 1


def test_a_rendered_animal_through_the_tracker():
    arena, tables = Arena(seconds=6, seed=2), Tabulator()
    frames = list(read(arena.scene) | track_objects() | measure_bodies | calibrate(scale="0,0 100,0=10cm"))
    for frame in frames:
        tables.add(frame)
    (row,), steps = tables.objects().rows, np.abs(np.diff(arena.poses[:, 0, 0])) / 10
    assert row["distance"] == pytest.approx(steps.sum(), 0.03) and row["top_speed"] == pytest.approx(
        25 * steps.max(), 0.08
    )
    assert row["length"] == pytest.approx(3, 0.1)
    assert off([f.objects[0].heading for f in frames[50:]], np.angle(arena.poses[50:, 0, 1], deg=True)).max() < 10


def test_a_rendered_van_through_the_tracker():
    road, tables = Road([Vehicle(1.8, -8, 12, shape=(2.2, 6, 2.8))], seconds=3.5), Tabulator()
    (read(road.scene) | track_objects() | calibrate(ground=road.ground)).run(tables.add)
    (row,) = tables.objects().rows
    assert row["distance"] == pytest.approx(12 * row["seconds"], 0.03) and row["top_speed"] == pytest.approx(12, 0.08)
