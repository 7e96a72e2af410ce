"""What batch makes of all its files together, and of one long file."""

import base64
import csv
import re
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import orjson
import pytest
from unattended import names, webhook

from isoline import OutputError, read, read_log
from isoline.batch import parts, run_batch
from isoline.batch.plan import plan
from isoline.batch.work import attempt
from isoline.jobs import build_pipeline, build_sinks
from isoline.scenes import Actor, Scene
from isoline.settings import Settings
from isoline.stages.sources import stitching
from support import decode, encode


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def batch(tmp_path, monkeypatch):
    """One file a call, so that no worker has to start."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return lambda name, write=None, **options: run_batch([name], Settings(**options), Path("out"), write, 1, None)


def test_the_index_and_tables_cover_every_file_finished_into_the_folder(batch, walk, tmp_path, page):
    odd, options = "=<b>&#1 %20.mp4", {"clips": Path("out/clips"), "tables": Path("tables"), "style": "none"}
    for name in (odd, "episodes.mp4"):
        Path(name).write_bytes(walk.read_bytes())
    encode(tmp_path / "empty.mp4", Scene([], 0.5))
    Path("bad.mp4").write_text("no video")
    with webhook() as server:
        assert batch(odd, notify=[server.url], **options) == 0
    assert [batch(name, ["csv"], **options) for name in ("episodes.mp4", "empty.mp4", "bad.mp4")] == [0, 0, 3]
    found = rows(tmp_path / "out/episodes.csv")
    assert [row["source"] for row in found] == [f"'{odd}", "episodes.mp4"] and len(server.got) == 2
    assert all(float(row["start"]) < 0.1 and 1.4 < float(row["end"]) < 1.6 for row in found)
    assert all(len(decode(tmp_path / "out" / row["clips"])[0]) == 40 for row in found)
    assert len(rows(tmp_path / "tables/objects.csv")) == len(rows(tmp_path / "tables/episodes.csv")) == 2
    assert len(rows(tmp_path / "out/episodes.mp4.csv")) > 30

    page.goto((tmp_path / "out/index.html").as_uri())
    page.wait_for_function("document.images.length == 2 && [...document.images].every(i => i.naturalWidth == 320)")
    assert page.locator("h2").all_inner_texts() == [odd, "episodes.mp4", "No episodes"]
    assert "bad.mp4: not searched" in page.inner_text(".notice")
    page.locator("figure a").first.click()
    page.wait_for_function("document.querySelector('video')?.videoWidth == 320")


def test_a_rerun_makes_what_is_missing_and_replaces_nobodys_work(batch, walk, tmp_path, capsys):
    Path("a.mp4").write_bytes(walk.read_bytes())
    batch("a.mp4")
    assert 'href="../a.mp4#t=0.0"' in Path("out/index.html").read_text() and len(names(Path("out/stills"))) == 1
    batch("a.mp4", clips=Path("clips"))
    assert not names(Path("out/stills")) and names(Path("clips")) == ["a-00h00m00s.jpg", "a-00h00m00s.mp4"]
    Path("clips/a-00h00m00s.mp4").unlink()
    assert batch(".", clips=Path("clips")) == 0 and len(names(Path("clips"))) == 2
    capsys.readouterr()
    assert batch(".", clips=Path("clips"), keep="1kB") == 0 and "1 finished before" in capsys.readouterr().err
    assert not names(Path("clips")) and rows(Path("out/episodes.csv"))[0]["clips"] == ""
    Path("out/episodes.csv").write_text("my notes")
    with pytest.raises(OutputError, match=r"episodes\.csv: it exists"):
        batch("a.mp4")


@pytest.mark.parametrize("style", ["none", "box"])
def test_a_long_file_in_parts_has_every_frame_and_ids_that_cross_the_seams(tmp_path, monkeypatch, style):
    """The first is in motion at one seam. The second rests across the other, from before the last part begins."""
    for module, name, value in ((parts, "FEWEST_FRAMES", 60), (stitching, "RUN_UP", 2), (stitching, "COMPARED", 1)):
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(stitching, "FEWEST_FRAMES", 10)
    first = Actor([(7, -0.2, 0.3), (13, 1.5, 0.3)], wobble=0)
    second = Actor([(15, 1.5, 0.7), (16.5, 0.7, 0.7), (21, 0.7, 0.7), (27, -0.2, 0.7)], colour=(210, 120, 40), wobble=0)
    scene = Scene([first, second], 30, (160, 120), 10)
    video = encode(tmp_path / "a.mp4", scene, rate=10, sound=("aac", 8000))
    settings = Settings(clips=tmp_path / "clips", style=style, line=["gate=40,0 40,120"], episode_pause="1")
    (task,), _ = plan([(video, Path("a.mp4"))], tmp_path / "out", ["jsonl"], settings, set())
    shares = parts.shares([task], 3)[task]
    assert len(shares) == 3 and attempt(task, [parts.track_part(task, part) for part in shares]) == ("done", "")
    logged, whole = list(log := read_log(tmp_path / "out/a.jsonl")), list(build_pipeline(video, settings))
    assert [(f.frame, f.time) for f in logged] == [(f.index, f.time) for f in whole] and log.complete
    assert [(e.id, e.direction) for f in logged for e in f.events] == [(1, "right"), (2, "left")]
    assert sum([o.id for o in a.objects] != [o.id for o in b.objects] for a, b in zip(logged, whole, strict=True)) <= 4
    clip = min(tmp_path.glob("clips/*.mp4"))
    shown = decode(clip)[1][50].astype(int)
    assert 100 <= np.argmin([abs(shown - image).mean() for image in scene]) <= 108
    assert cv2.imread(clip.with_suffix(".jpg"))[..., 2].max() > 180 and len(decode(clip)[0]) > 95


def reddest(image):
    """How many pixels have the colour that only the object has, in patches wider than a drawn outline."""
    red = (image[..., 2].astype(int) - image[..., :2].max(2) > 70).view(np.uint8)
    return int(cv2.erode(red, np.ones((3, 3), np.uint8)).sum())


def decoded(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)


def test_with_redact_no_output_holds_an_unredacted_pixel(batch, walk, tmp_path):
    options = {"redact": "fill", "style": "none", "clips": Path("clips"), "images": Path("images"), "preview": True}
    settings = Settings(output=[Path("a.mp4"), Path("a.html")], **options)
    sinks, pictures = build_sinks(settings), []
    (preview,) = (sink for sink in sinks if sink.name == "Preview")

    def look(frame):
        if frame.index == 20:
            assert orjson.loads(urllib.request.urlopen(f"{preview.url}status").read())["views"] == ["objects"]
            for view in ("", "background", "evidence"):
                status = orjson.loads(urllib.request.urlopen(f"{preview.url}status?view={view}").read())
                pictures.append(decoded(base64.b64decode(status["picture"].partition(",")[2])))

    build_pipeline(walk, settings).run(*sinks, look)
    assert len(pictures) == 3 and all((picture.max(2) < 12).sum() > 1500 for picture in pictures)
    embedded = re.findall(r"image/jpeg;base64,([\w+/=]+)", Path("a.html").read_text())
    assert len(embedded) >= 2 and not re.search(r'(src|href)="[^"]*walk', Path("a.html").read_text())
    pictures += [decoded(base64.b64decode(text)) for text in embedded]
    batch(str(walk), ["mp4"], redact="fill", style="none")
    assert "../" not in Path("out/index.html").read_text()
    files = [path for path in tmp_path.rglob("*") if path.suffix in (".mp4", ".jpg", ".png")]
    assert len(files) == 45
    for path in files:
        pictures += decode(path)[1] if path.suffix == ".mp4" else [cv2.imread(path)]
    assert max(map(reddest, pictures)) == 0 < 800 < min(reddest(frame.image) for frame in read(walk))
