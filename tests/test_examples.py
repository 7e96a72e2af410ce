"""The examples and the manual's code run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from support import WALK, isoline

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if re.search("```(python|console|toml)", page.read_text()) and page.stem != "tutorial"  # in test_manual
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
    for name in ("street.mp4", "arena.mp4", "archive/monday.mp4"):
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
