"""Outlines and ids from a detector's boxes."""

import json
import time

import cv2
import numpy as np
import pandas
import pytest
import supervision

from isoline import Counts, InputError, read, read_log, replay, to_detections
from isoline.scenes import Actor, Scene
from isoline.sinks import ContourLog, CsvWriter
from isoline.stages import Hints, count_line, crop, read_detections, run_detector, track_objects
from support import BLUE, encode, iou, isoline, judge, wait_for

WANTED = Actor([(0, 0.2, 0.3), (3, 1.1, 0.3)], contrast=35)
SCENE = Scene([WANTED, Actor([(0, 1.1, 0.75), (3, 0.2, 0.75)], colour=BLUE, contrast=35)], seconds=3)


def box_of(scene, index, actor=1):
    return cv2.boundingRect((scene.truth(index) == actor).view(np.uint8))


def red(image):
    redness = cv2.inRange(cv2.cvtColor(image, cv2.COLOR_BGR2Lab)[..., 1], 160, 255)
    return [(*box, 0.95) for *box, area in cv2.connectedComponentsWithStats(redness)[2][1:] if area > 200]


@pytest.mark.parametrize("method", ["fused", "geodesic", "regions"])
@pytest.mark.parametrize("every", [1, 8])
def test_the_objects_are_what_the_detector_finds(method, every):
    calls = []
    outcome = judge(
        SCENE, run_detector(lambda image: calls.append(1) or red(image), every=every) | track_objects(method)
    )
    assert outcome.ids == {1} and outcome.follows(1, 0.7), outcome
    assert len(calls) == len(range(0, 75, every))


def test_other_moving_things_can_be_asked_for_and_ignored_regions_hold():
    outcome = judge(SCENE, run_detector(red, every=5) | track_objects(discover=True))
    assert outcome.ids == {1, 2} and outcome.follows(1) and outcome.follows(2), outcome
    assert not judge(SCENE, run_detector(red) | track_objects(ignore="0,0 320,0 320,120 0,120")).ids


def test_boxes_are_in_the_pixels_of_the_picture_that_the_detector_saw():
    assert judge(SCENE, crop(10, 20, 300, 150) | run_detector(red, every=5) | track_objects()).follows(1)


def boxed(scene, boxes):
    def hints(frames):
        for frame in frames:
            found = boxes(frame.index)
            yield frame.add(Hints(found, scores=[0.9] * len(found), complete=True))

    return judge(scene, hints | track_objects())


def test_a_false_box_dies_and_missed_ones_are_bridged():
    outcome = boxed(SCENE, lambda i: [box_of(SCENE, i)] * (not 30 < i < 45) + [(150, 110, 30, 30)] * (i == 9))
    assert outcome.ids == {1} and outcome.follows(1, share=1), outcome


def test_boxes_split_a_group_that_never_parts():
    pair = Scene([WANTED, Actor([(0, 0.35, 0.33), (3, 1.25, 0.33)])], seconds=2)
    assert len(judge(pair).ids) == 1
    outcome = boxed(pair, lambda i: [box_of(pair, i, 1), box_of(pair, i, 2)])
    assert outcome.ids == {1, 2} and outcome.follows(1, 0.75) and outcome.follows(2, 0.75), outcome


def test_labels_scores_and_data_go_from_supervision_to_every_output(tmp_path):
    def detector(image):
        ((x, y, width, height, _),) = red(image)
        data = {"class_name": np.array(["=cart"]), "plate": np.array(["AB 1"])}
        return supervision.Detections(
            np.array([[x, y, x + width, y + height]], float), None, np.array([0.75]), np.array([4]), data=data
        )

    counted = read(SCENE) | run_detector(detector, every=3) | track_objects() | count_line("gate", (160, 0), (160, 240))
    counted.run(ContourLog(tmp_path / "a.jsonl"), CsvWriter(tmp_path / "a.csv"))
    last = list(replay(tmp_path / "a.jsonl"))[-1]
    assert last[Counts].marks[0].summary() == "left 0, right 1; =cart: right 1"
    again = to_detections(last.objects, SCENE.size)
    assert (again.confidence[0], again.class_id[0], again["class_name"][0], again["plate"]) == (
        0.75,
        4,
        "=cart",
        ["AB 1"],
    )
    row = pandas.read_csv(tmp_path / "a.csv").iloc[-1]
    assert (row.label, row.score, json.loads(row.data)) == ("'=cart", 0.75, {"plate": "AB 1", "class_id": 4})


def test_a_slow_detector_never_stalls_a_live_stream(no_threads_left):
    def slow(image):
        found = red(image)
        wait_for(lambda: len(seen) >= min(len(calls) * 8 + 8, 74), 20)  # it can answer only if frames go on meanwhile
        return calls.append(1) or found

    def live(frames):
        for frame in frames:
            frame.stream.live = True
            time.sleep(0.005)
            yield frame

    seen, calls = [], []
    (read(iter(SCENE)) | live | run_detector(slow) | track_objects()).run(seen.append)
    assert {found.id for frame in seen for found in frame.objects} == {1}
    assert np.mean([iou(f.objects[0].mask(SCENE.size), SCENE.truth(f.index) == 1) for f in seen[40:]]) > 0.8


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("detections") / "clip.mp4", SCENE)


ROWS = [(i, *box_of(SCENE, i)) for i in range(0, 75, 5)]
MOT = "".join(f"{i + 1},-1,{x + 1}.0,{y + 1},{w},{h},0.9,-1,-1,-1\n" for i, x, y, w, h in ROWS)
COCO = [{"image_id": i, "category_id": 3, "bbox": box, "score": 0.9} for i, *box in ROWS]
IMAGES = [{"id": 900 - i, "file_name": f"{i}.jpg"} for i in range(75)]
FILES = {
    "mot": MOT,
    "spreadsheet": "\ufeffframe;id;left;top;width;height;score\r\n"
    + MOT.replace(",", ";").replace(".", ",").replace("\n", "\r\n\r\n"),
    "spaces, unsorted": "\n".join(reversed(MOT.replace(",", " ").splitlines())),
    "coco results": json.dumps(COCO),
    "coco data set": json.dumps(
        {"images": IMAGES, "annotations": [row | {"image_id": 900 - row["image_id"]} for row in COCO]}
    ),
}


@pytest.mark.parametrize("form", FILES)
@pytest.mark.parametrize("start", [0, 0.4])
def test_every_form_of_file_gives_the_same_boxes_on_the_same_frames(video, tmp_path, form, start):
    (tmp_path / "boxes").write_text(FILES[form], encoding="utf-8")
    frames = read(video, start=start) | read_detections(tmp_path / "boxes")
    found = [(f.index + round(25 * start), *f[Hints].boxes[0] + (0.5, 0.5, 0, 0)) for f in frames if Hints in f]
    assert found == ROWS[round(5 * start) :]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("0,-1,5,5,9,9,1", "from 1"),
        ("1,-1,5,5,9,9,1\n2,-1,5", "line 2"),
        ("1,-1,0.5,0.5,0.1,0.1,1", "fractions"),
        ("1,-1,900,900,9,9,1", "outside the 320x240"),
        ("1,-1,5,5,nan,9,1\n", "neither|range"),
        ('[{"image_id": "a.jpg", "bbox": [1, 2, 3, 4]}]', "frame's number"),
        ("hello", "neither"),
    ],
)
def test_a_file_that_cannot_be_meant_is_refused(video, tmp_path, text, reason):
    (tmp_path / "boxes.txt").write_text(text)
    with pytest.raises(InputError, match=rf"boxes\.txt: .*({reason})"):
        (read(video) | read_detections(tmp_path / "boxes.txt")).run()


def test_from_the_command_a_settings_file_and_batch(video, tmp_path):
    (tmp_path / "clip.txt").write_text(MOT)
    (tmp_path / "s.toml").write_text('detections = "{stem}.txt"')
    assert isoline("track", video, "--detections", "clip.txt", "-o", "a.jsonl", cwd=tmp_path).returncode == 0
    assert isoline("batch", video, "--config", "s.toml", "--out-dir", "out", cwd=tmp_path).returncode == 0
    assert (tmp_path / "a.jsonl").read_text() == (tmp_path / "out/clip.jsonl").read_text()
    assert [[found.id for found in frame.objects] for frame in read_log(tmp_path / "a.jsonl")] == [[1]] * 75
    assert (
        "is the input"
        in isoline("track", video, "--config", "s.toml", "-o", "clip.txt", "--overwrite", cwd=tmp_path).stderr
    )
