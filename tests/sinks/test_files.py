import os

import cv2
import numpy as np
import pandas
import pytest

from isoline import InputError, OutputError, Sink, StageError, Stream, read, read_log
from isoline.sinks import ContourLog, CsvWriter, MaskWriter, MotWriter, VideoWriter
from isoline.stages import count_zone
from support import blank, records, square, staged

PATHS = [{1: (19.5, 29.5)}, {}, {1: (25.5, 29.5), 300: (99.5, 99.5)}]


def test_the_log_has_a_line_for_every_frame_and_reads_back(tmp_path):
    staged(PATHS).run(ContourLog(tmp_path / "a.jsonl"))
    header, first, *_, end = records(tmp_path / "a.jsonl")
    assert header.items() >= {"type": "header", "format": 1, "width": 320, "height": 240, "settings": {}}.items()
    assert first["objects"][0]["contours"] == [
        {"outer": [[9.5, 19.5], [29.5, 19.5], [29.5, 39.5], [9.5, 39.5]], "holes": []}
    ]
    assert end == {"type": "end", "frames": 3, "dropped": 0, "damaged": 0, "complete": True}
    log = read_log(tmp_path / "a.jsonl")
    assert [{o.id: o.centroid for o in frame.objects} for frame in log] == PATHS and log.complete


def test_a_log_cut_anywhere_reads_up_to_its_last_whole_line(tmp_path):
    staged(PATHS).run(ContourLog(path := tmp_path / "a.jsonl"))
    whole = path.read_bytes()
    for length in range(whole.index(b"\n") + 1, len(whole) - 1, 7):
        path.write_bytes(whole[:length])
        log = read_log(path)
        assert len(list(log)) == whole[: length + 1].count(b"\n") - 1 and not log.complete


def test_a_log_saved_by_an_editor_reads_the_same_and_a_garbled_one_names_the_line(tmp_path):
    staged(PATHS).run(ContourLog(path := tmp_path / "a.jsonl"))
    whole = path.read_bytes()
    path.write_bytes(b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n\r\n"))
    assert len(list(read_log(path))) == 3
    for old, new, reason in (
        (b'"frame":1,', b"!", "line 3"),
        (b'"box"', b'"bx"', "line 2"),
        (b'"format":1', b'"format":9', "newer"),
        (b"header", b"x", "not a contour log"),
    ):
        path.write_bytes(whole.replace(old, new))
        with pytest.raises(InputError, match=reason):
            list(read_log(path))


def test_mot_text_counts_frames_and_pixels_from_1(tmp_path):
    staged(PATHS).run(MotWriter(tmp_path / "a.txt"))
    assert (tmp_path / "a.txt").read_text().splitlines()[0] == "1,1,11.00,21.00,20.00,20.00,1,-1,-1,-1"


def test_the_csv_loads_in_pandas_and_names_stay_text(tmp_path):
    zone = count_zone('=1+1, "é"', [(0, 0), (60, 0), (60, 60), (0, 60)])
    (staged(PATHS) | zone).run(CsvWriter(tmp_path / "a.csv"), stream=Stream("@cmd.mp4"))
    table = pandas.read_csv(tmp_path / "a.csv")
    assert table[["frame", "id", "centroid_x", "area"]].to_numpy().tolist() == [
        [0, 1, 19.5, 400],
        [2, 1, 25.5, 400],
        [2, 300, 99.5, 400],
    ]
    assert table.loc[0, ["zones", "events", "source"]].tolist() == ['\'=1+1, "é"', 'enter =1+1, "é"', "'@cmd.mp4"]


def test_masks_are_16_bit_ids_and_overwriting_leaves_no_old_ones(tmp_path):
    staged(PATHS).run(MaskWriter(tmp_path / "m"))
    mask = cv2.imread(tmp_path / "m/000002.png", cv2.IMREAD_UNCHANGED)
    assert mask.dtype == np.uint16 and np.array_equal(mask == 300, square(300, 99.5, 99.5).mask((320, 240)))
    with pytest.raises(OutputError, match="exists"):
        blank(1).run(MaskWriter(tmp_path / "m"))
    with pytest.raises(OutputError, match="input"):
        read(tmp_path / "m").run(MaskWriter(tmp_path / "m", overwrite=True))
    (tmp_path / "m/notes.png").touch()
    blank(1).run(MaskWriter(tmp_path / "m", overwrite=True))
    assert sorted(path.name for path in (tmp_path / "m").iterdir()) == ["000000.png", "notes.png"]


@pytest.mark.parametrize("spelling", ["in.mp4", "./sub/../in.mp4", "soft.mp4", "hard.mp4"])
def test_the_input_is_never_overwritten(walk, tmp_path, monkeypatch, spelling):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sub").mkdir()
    (tmp_path / "in.mp4").write_bytes(walk.read_bytes())
    (tmp_path / "soft.mp4").symlink_to("in.mp4")
    os.link("in.mp4", "hard.mp4")
    with pytest.raises(OutputError, match="is the input"):
        read(tmp_path / "in.mp4").run(VideoWriter(spelling, overwrite=True))
    assert (tmp_path / "in.mp4").read_bytes() == walk.read_bytes()


class Unopenable(Sink):
    def open(self, frame):
        raise RuntimeError("no")


@pytest.mark.parametrize("chained", [False, True])
def test_a_failed_start_leaves_existing_outputs_untouched(tmp_path, chained):
    for name in ("a.mp4", "a.jsonl"):
        (tmp_path / name).write_text("precious")
    staged(PATHS).run(MaskWriter(tmp_path))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    sinks = [VideoWriter(tmp_path / "a.mp4", overwrite=True), ContourLog(tmp_path / "a.jsonl", overwrite=True)]
    sinks += [MaskWriter(tmp_path, overwrite=True), CsvWriter(tmp_path / "new.csv")]
    with pytest.raises(InputError):
        read(tmp_path / "absent.mp4").run(*sinks)
    with pytest.raises(StageError):
        (blank(3) | sinks[0] | sinks[1] if chained else blank(3)).run(*sinks[2 * chained :], Unopenable())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_two_sinks_cannot_share_a_file(tmp_path):
    with pytest.raises(OutputError, match="two outputs"):
        blank(1).run(ContourLog(tmp_path / "a"), CsvWriter(tmp_path / "a"))
