"""The tutorial and the recipes do what they say, and the reference is that of the source."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest

from isoline import read, read_log
from isoline.measured_scenes import Arena, Road, Vehicle
from support import WALK, encode, isoline

DOCS = Path(__file__).parents[1] / "docs"


def follow(page, folder, camera=""):
    """Do as a page says, block by block, and return what its last command or script printed.

    A block that starts with `# NAME.SUFFIX` is saved under that name. A text block is part of the output before it.
    """
    said = ""
    for language, text in re.findall(r"```(\w+)\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL):
        if name := re.match(r"# (\w+\.\w+)\n", text):
            (folder / name[1]).write_text(text)
        elif language == "python":
            done = subprocess.run([sys.executable, "-c", text], cwd=folder, capture_output=True, text=True, timeout=200)
            assert done.returncode == 0, done.stderr
            said = done.stdout
        elif language == "text":
            assert text in said
        for line in text.splitlines() if language == "console" else ():
            done = isoline(*shlex.split(line.replace("env:YARD", camera), comments=True)[1:], cwd=folder)
            assert done.returncode == 0, done.stderr
            said = done.stderr
    return said


def test_the_reference_is_up_to_date():
    pages = runpy.run_path(DOCS / "tools/reference.py")["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `make docs`"


def test_every_recipe_is_followed():
    assert all(f"test_the_recipe_for_{page.stem}" in globals() for page in DOCS.glob("recipes/*.md"))


def test_the_tutorial(tmp_path):
    follow("tutorial", tmp_path)
    kept = [found for entry in read_log(tmp_path / "rightwards.jsonl") for found in entry.objects]
    assert len({found.id for found in kept}) == 2 and all(found.label == "eastbound" for found in kept)


def test_the_recipe_for_camera(walk, tmp_path):
    (tmp_path / "street.mp4").write_bytes(walk.read_bytes())
    follow("recipes/camera", tmp_path, camera="lavfi:movie=street.mp4,realtime")
    assert sorted(path.suffix for path in tmp_path.glob("clips/2*")) == [".jpg", ".mp4"]


def test_the_recipe_for_archive(walk, tmp_path):
    (tmp_path / "archive").mkdir()
    (tmp_path / "archive/monday.mp4").write_bytes(walk.read_bytes())
    follow("recipes/archive", tmp_path)
    (clip,) = pandas.read_csv(tmp_path / "found/episodes.csv").clips
    assert (tmp_path / "found" / clip).exists() and clip in (tmp_path / "found/index.html").read_text()
    assert len(pandas.read_csv(tmp_path / "door/episodes.csv")) == 1
    assert pandas.read_csv(tmp_path / "monday/events.csv").direction.tolist() == ["right"]


def test_the_recipe_for_detector(walk, tmp_path):
    (tmp_path / "street.mp4").write_bytes(walk.read_bytes())
    assert follow("recipes/detector", tmp_path).splitlines()[-1].startswith("[(1, 'red', ")


def test_the_recipe_for_redact(walk, tmp_path):
    (tmp_path / "street.mp4").write_bytes(walk.read_bytes())
    follow("recipes/redact", tmp_path)
    source, private = (
        [frame.image.astype(int) for frame in read(path)][20] for path in (walk, tmp_path / "private.mp4")
    )
    change = np.abs(private - source).mean(2)
    untouched = change[200:, 200:].mean()
    assert change[WALK.truth(20) > 0].mean() > 2 * untouched and change[:80, 200:].mean() > 2 * untouched


def test_the_recipe_for_animals(tmp_path):
    arena = Arena(3, 6, seed=1)
    encode(tmp_path / "arena.mp4", arena.scene[:])
    follow("recipes/animals", tmp_path)
    places = arena.poses[:, np.argsort(arena.poses[0, :, 0].real), 0]
    objects, steps = pandas.read_csv(tmp_path / "results/objects.csv"), np.abs(np.diff(places, axis=0)) / 10
    assert objects.distance.tolist() == pytest.approx(steps.sum(0), 0.03) and set(objects.unit) == {"cm"}
    assert objects.top_speed.tolist() == pytest.approx(25 * steps.max(0), 0.08)
    inside = (abs(places.real - 160) < 80) & (abs(places.imag - 120) < 60)
    assert objects["centre:seconds"].tolist() == pytest.approx(inside.sum(0) / 25, abs=0.2)
    assert pandas.read_csv(tmp_path / "mended/objects.csv").distance[2] == objects.distance[2]


def test_the_recipe_for_traffic(tmp_path):
    road = Road([Vehicle(5.2, -8, 10), Vehicle(1.8, 55, -15, colour=(210, 120, 40)), Vehicle(5.2, -30, 12)], seconds=5)
    assert road.ground in (DOCS / "recipes/traffic.md").read_text()
    encode(tmp_path / "road_20260501_080000.mp4", road.scene[:])
    follow("recipes/traffic", tmp_path)
    events, intervals = (pandas.read_csv(tmp_path / f"survey/{name}.csv") for name in ("events", "intervals"))
    assert events.direction.tolist() == ["up", "down", "up"] and events["at"][0].startswith("2026-05-01T08:00:01")
    assert events["speed_km/h"].tolist() == pytest.approx([36, 54, 43.2], 0.03)
    assert intervals[["gate:up", "gate:down"]].to_numpy().tolist() == [[2, 1]]
    assert pandas.read_csv(tmp_path / "week/tables/events.csv").equals(events)
