"""The examples and the manual's code run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pandas
import pytest

from isoline.measured_scenes import Arena, Road, Vehicle
from isoline.stages.options import OPTIONS, describe, shown_default
from support import WALK, encode, isoline

ROOT = Path(__file__).parents[1]
RECIPES = "animals", "traffic"  # which have footage of their own
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if re.search("```(python|console|toml)", page.read_text()) and page.stem not in RECIPES
]
ELSEWHERE = "cluster", "real_detector"  # in test_batch; and by hand, since it needs a model
EXPECTED = {
    "branches": "|-> | blur_objects",
    "custom_stage": "at most 1 fast",
    "line_counting": "object 1 went right",
    "own_detector": "frame 39: object 1",
    "paper_figures": "brox-4-textures.png",
    "six_stages": "ids [1]",
    "transcode": "complete",
    "webcam": "object 1 appeared",
}


def python(*words, cwd):
    done = subprocess.run([sys.executable, *words], cwd=cwd, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_example_is_run():
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} == {*EXPECTED, *ELSEWHERE}


@pytest.mark.parametrize("name", EXPECTED)
def test_example(name, walk, tmp_path):
    source = "lavfi:testsrc2=d=3,realtime" if name == "webcam" else walk
    assert EXPECTED[name] in python(ROOT / "examples" / f"{name}.py", source, cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_code(page, walk, tmp_path):
    """A page's Python blocks run as one program. Console blocks are its commands, and TOML is settings.toml."""
    (tmp_path / "archive").mkdir()
    for name in ("street.mp4", "archive/monday.mp4"):
        (tmp_path / name).write_bytes(walk.read_bytes())
    for name, index in (("a.png", 0), ("b.png", 1)):
        cv2.imwrite(tmp_path / name, WALK[index])

    def blocks(language):
        return "\n".join(re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL))

    (tmp_path / "settings.toml").write_text(blocks("toml"))
    (tmp_path / "mine.py").write_text(blocks("python"))
    python("mine.py", cwd=tmp_path)
    for line in filter(None, blocks("console").splitlines()):
        done = isoline(*shlex.split(line, comments=True)[1:], cwd=tmp_path)
        assert done.returncode == 0, done.stderr


def follow(recipe, folder):
    """Do as a page says, block by block, and return its tables."""
    for language, text in re.findall(r"```(\w+)\n(.*?)```", (ROOT / f"docs/{recipe}.md").read_text(), re.DOTALL):
        if language == "toml":
            (folder / re.match(r"# (\S+)", text)[1]).write_text(text)
        elif language == "python":
            python("-c", text, cwd=folder)
        for line in text.replace("\\\n", "").splitlines() if language == "console" else ():
            done = isoline(*shlex.split(line, comments=True)[1:], cwd=folder)
            assert done.returncode == 0, done.stderr
    return lambda name: pandas.read_csv(folder / name)


def test_the_recipe_for_animals(tmp_path):
    arena = Arena(3, 6, seed=1)
    encode(tmp_path / "arena.mp4", arena.scene[:])
    table, places = follow("animals", tmp_path), arena.poses[:, np.argsort(arena.poses[0, :, 0].real), 0]
    objects, steps = table("results/objects.csv"), np.abs(np.diff(places, axis=0)) / 10
    assert objects.distance.tolist() == pytest.approx(steps.sum(0), 0.03) and set(objects.unit) == {"cm"}
    assert objects.top_speed.tolist() == pytest.approx(25 * steps.max(0), 0.08)
    inside = (abs(places.real - 160) < 80) & (abs(places.imag - 120) < 60)
    assert objects["centre:seconds"].tolist() == pytest.approx(inside.sum(0) / 25, abs=0.2)
    assert table("mended/objects.csv").distance[2] == objects.distance[2]


def test_the_recipe_for_traffic(tmp_path):
    road = Road([Vehicle(5.2, -8, 10), Vehicle(1.8, 55, -15, colour=(210, 120, 40)), Vehicle(5.2, -30, 12)], seconds=5)
    assert road.ground in (ROOT / "docs/traffic.md").read_text()
    encode(tmp_path / "road_20260501_080000.mp4", road.scene[:])
    table = follow("traffic", tmp_path)
    events = table("survey/events.csv")
    assert events.direction.tolist() == ["up", "down", "up"] and events["at"][0].startswith("2026-05-01T08:00:01")
    assert events["speed_km/h"].tolist() == pytest.approx([36, 54, 43.2], 0.03)
    assert table("survey/intervals.csv")[["gate:up", "gate:down"]].to_numpy().tolist() == [[2, 1]]
    assert table("week/tables/events.csv").equals(events)


def test_the_manuals_table_of_options_is_their_own_declarations():
    rows = [f"| `--{name}` | {shown_default(name)} | {describe(name)} |" for name in OPTIONS]
    assert "\n".join(rows) in (ROOT / "docs/tuning.md").read_text(), "\n".join(["put this in docs/tuning.md:", *rows])
