"""The tables' numbers against exact answers, and their files."""

import csv
import pickle
from datetime import datetime

import numpy as np
import pandas
import pytest
from drawn import body, posed

from isoline import InputError, OutputError, Stream, replay, to_movement, to_pandas
from isoline.pipeline import tabulate
from isoline.sinks import ContourLog, CsvWriter, results
from isoline.sinks.results import Tables, join_tables
from isoline.stages import calibrate, count_line, count_zone, measure_bodies, recorded_at
from isoline.stages.sources.dating import recording_start
from support import blank, isoline, square

GATE, YARD = (
    count_line("gate", (101, 0), (101, 200)),
    count_zone("yard", [(119, 50), (199, 50), (199, 150), (119, 150)]),
)
# A car goes right at 100 px/s from the start, and a bike left at 50 px/s from 2 s on.
TRAFFIC = [
    [square(1, 20.0 + 4 * n, 100).replace(label="car")] * (n < 70)
    + [square(2, 250.0 - 2 * (n - 50), 80).replace(label="bike")] * (n >= 50)
    for n in range(150)
]
MEASURED = posed(TRAFFIC) | measure_bodies | calibrate(scale="0,0 100,0=10m", speed_unit="km/h") | GATE | YARD


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def travelled(places, side=20.0, rate=25, size=(4000, 4000)):
    frames = posed([[square(1, place.real, place.imag, side)] for place in places], size, rate=rate)
    return to_pandas(frames, "objects").iloc[0]


def test_each_table_has_the_exact_numbers(tmp_path):
    (MEASURED | recorded_at("2026-05-01 23:59:58+02:00")).run(Tables(tmp_path / "t", interval=2.5))
    objects, events, intervals = (pandas.read_csv(tmp_path / f"t/{n}.csv") for n in ("objects", "events", "intervals"))
    columns = [
        "id",
        "label",
        "first",
        "last",
        "distance",
        "mean_speed",
        "top_speed_km/h",
        "unit",
        "area",
        "yard:seconds",
    ]
    assert objects[columns].to_numpy().tolist() == [
        [1, "car", 0, 2.76, 27.6, 10, 36, "m", 4, 0.8],
        [2, "bike", 2, 5.96, 19.8, 5, 18, "m", 4, 1.6],
    ]
    assert list(objects.last_at) == ["2026-05-02T00:00:00.760+02:00", "2026-05-02T00:00:03.960+02:00"]
    crossings = events[events.kind == "cross"][["time", "direction", "label", "speed", "heading"]]
    assert crossings.to_numpy().tolist() == [[0.81, "right", "car", 10, 0], [4.98, "left", "bike", 5, 180]]
    assert list(events.kind) == ["cross", "enter", "exit", "enter", "exit", "cross"]
    columns = ["start", "end", "gate:right", "gate:right:bike", "gate:left:bike", "yard:occupancy", "yard:most"]
    assert intervals[columns].to_numpy().tolist() == [
        [0, 2.5, 1, 0, 0, 0.32, 1],
        [2.5, 5, 0, 0, 1, 0.64, 1],
        [5, 6, 0, 0, 0, 0, 0],
    ]


@pytest.mark.parametrize(("side", "jitter"), [(5, 0.2), (20, 0.1), (20, 0.6), (100, 2)])
def test_jitter_adds_no_distance_and_no_speed(side, jitter):
    noise = np.random.default_rng(0).normal(0, jitter, (1700, 2)) @ (1, 1j)
    way = np.cumsum(np.r_[np.ones(100), np.zeros(1500), np.ones(100)]) * side / 8
    row = travelled(1500 + 1500j + 6 * side * np.exp(1j * way / (6 * side)) + noise, side)
    assert row.distance == pytest.approx(way[-1] - way[0], 0.01) and row.top_speed == pytest.approx(25 * side / 8, 0.06)
    assert row.resting == pytest.approx(60, abs=0.5)
    assert travelled(500 + 500j + noise, side)[["distance", "top_speed", "moving"]].tolist() == [0, 0, 0]


@pytest.mark.parametrize("rate", [0.1, 25, 1000])
@pytest.mark.parametrize("step", [0.05, 1, 30])
def test_to_and_fro_at_any_pace(rate, step):
    way = np.arange(int(600 / step) + 1 if step < 30 else 81) * step
    leg = 300 if step == 30 else 60
    row = travelled(100 + 100j + abs(way % (2 * leg) - leg), rate=rate)
    assert row.distance == pytest.approx(way[-1], 0.01) and row.top_speed == pytest.approx(step * rate, 0.02)
    assert row.moving > 0.9 * row.seconds


def test_an_id_that_changes_hands_sets_no_record():
    assert travelled(100 + 100j + np.arange(100.0) + 300 * (np.arange(100) > 50)).top_speed == pytest.approx(25, abs=76)


def test_a_long_path_is_measured_in_parts_with_the_same_result(monkeypatch):
    whole = [to_pandas(MEASURED, table) for table in ("objects", "events")]
    monkeypatch.setattr(tabulate, "SWEEP", 16)
    monkeypatch.setattr(tabulate, "LONGEST_PART", 20)
    for table, expected in zip(("objects", "events"), whole, strict=True):
        pandas.testing.assert_frame_equal(to_pandas(MEASURED, table), expected, rtol=0.01)


def test_the_command_and_pandas_get_a_runs_own_tables_from_its_log(tmp_path):
    (MEASURED | recorded_at(datetime(2026, 5, 1, 8))).run(
        ContourLog(log := tmp_path / "a.jsonl"), Tables(tmp_path / "run", interval=2)
    )
    done = isoline("track", log, "--tables", "again", "--interval", "0:02", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for name in results.TABLES:
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "run" / name).read_bytes()
    assert len(rows(tmp_path / "again/episodes.csv")) == 1
    written = pandas.read_csv(tmp_path / "run/events.csv", parse_dates=["at"])
    pandas.testing.assert_frame_equal(to_pandas(log, "events"), written, check_dtype=False)
    replay(log).run(CsvWriter(tmp_path / "a.csv"))
    numbers = to_pandas(log).select_dtypes("number")
    pandas.testing.assert_frame_equal(numbers, pandas.read_csv(tmp_path / "a.csv")[numbers.columns], check_dtype=False)
    assert numbers.real_x[0] == 2.05 and len(numbers) == 170


def test_movement_takes_the_dataset_and_agrees():
    from movement import kinematics
    from movement.validators.datasets import ValidPosesInputs

    frames = [[body(4, 50 + 2 * n + 60j, 0)] + [body(9, 200 + (40 + 3 * n) * 1j, 90)] * (n >= 10) for n in range(50)]
    poses = to_movement(posed(frames) | measure_bodies | calibrate(scale="0,0 100,0=10cm"))
    ValidPosesInputs.validate(poses)
    assert poses.space_unit == "cm" and poses.time[-1] == 1.96
    centroids = poses.position.sel(keypoints="centroid")
    assert kinematics.compute_speed(centroids).isel(time=30).values == pytest.approx([5, 7.5], 0.01)
    assert kinematics.compute_path_length(centroids.sel(individuals="id_4")) == pytest.approx(9.8, 0.001)
    spine = poses.position.sel(keypoints="head") - poses.position.sel(keypoints="tail")
    assert spine.sel(individuals="id_9")[-1].values == pytest.approx([0, 3], abs=0.05)
    assert poses.confidence.sel(individuals="id_9", keypoints="centroid").count() == 40


def test_names_stay_text_and_joined_tables_fill_in_counts(tmp_path):
    for name, frames in (("a", TRAFFIC[:45]), ("b", TRAFFIC)):
        (posed(frames) | count_line("=1+1", (101, 0), (101, 200))).run(Tables(tmp_path / name))
    join_tables([tmp_path / name / "intervals.csv" for name in "ab"], tmp_path / "all.csv")
    assert [(row["'=1+1:left:bike"], row["'=1+1:right:car"]) for row in rows(tmp_path / "all.csv")] == [
        ("0", "1"),
        ("1", "1"),
    ]
    assert rows(tmp_path / "a/events.csv")[0]["name"] == "'=1+1"


def test_tables_are_kept_unless_a_run_really_starts_and_may_overwrite(tmp_path):
    posed([[]]).run(sink := Tables(folder := tmp_path / "t"))
    assert (folder / "objects.csv").read_text().startswith("source,id,label,first,last,seconds,distance,mean_speed")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(OutputError, match="exists already"):
        posed(TRAFFIC).run(pickle.loads(pickle.dumps(sink)))
    for target in (folder, tmp_path / "new"):
        with pytest.raises(InputError, match="No such file"):
            replay(tmp_path / "absent.jsonl").run(Tables(target, overwrite=True))
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path != folder} == before
    with pytest.raises(InputError, match="millisecond"):
        Tables(folder, interval=0)


def test_a_live_runs_tables_are_kept_up(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "REFRESH_SECONDS", 0)
    counts = []
    posed(TRAFFIC[:3], live=True).run(Tables(tmp_path), lambda _: counts.append(len(rows(tmp_path / "objects.csv"))))
    assert counts == [1, 1, 1]


@pytest.mark.parametrize(
    ("when", "name", "began"),
    [
        ("2026-05-01 8:05", "a.mp4", "2026-05-01T08:05:00"),
        ("%Y%m%d_%H%M%S", "2020/cam12_20260501_143000.mp4", "2026-05-01T14:30:00"),
        ("%Y-%m-%d/%H.%M", "front/2026-05-01/14.30.mp4", "2026-05-01T14:30:00"),
    ],
)
def test_the_time_of_day_as_given(when, name, began):
    assert (blank(2) | recorded_at(when)).run(stream=Stream(name)).began.isoformat() == began


@pytest.mark.parametrize("when", ["01/05/2026 14:30", "14:30", "2026-05-01", "%H%M", "%Y%m%d%H%b", "%Y%m%d_%H"])
def test_a_time_of_day_that_is_not_one_is_refused(when):
    with pytest.raises(InputError, match=r"recorded-at|holds no time"):
        (posed([[]]) | recorded_at(when)).run()


def test_the_time_of_day_in_a_files_tags():
    stamp = {"creation_time": "2026-05-01T12:00:30.000000Z"}
    assert str(recording_start(stamp, 30)) == "2026-05-01 12:00:30+00:00"
    assert str(recording_start(stamp | {"com.android.version": "14"}, 30)) == "2026-05-01 12:00:00+00:00"
    assert recording_start(stamp | {"com.apple.quicktime.creationdate": "2026-05-01T14:00:00+0200"}, 30).hour == 14
    assert recording_start({"creation_time": "1970-01-01T00:00:00Z"}, 30) is recording_start({}, 30) is None
