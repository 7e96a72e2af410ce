"""How the summary copes with many objects: python benchmarks/summary_page.py [OBJECTS]. Needs chromium."""

import shutil
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from playwright.sync_api import sync_playwright

from isoline import TrackedObject, per_frame, read
from isoline.pipeline import Contour
from isoline.pipeline.boxes import BoxXYWH
from isoline.scenes import demo_scene
from isoline.sinks import Summary
from isoline.stages import count_line

LANES, LIFE, SIDE = 10, 30, 30.0  # objects at once, frames for each, and pixels
RING = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)]) * SIDE
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))"


@per_frame
def traffic(frame):
    turn, age = divmod(frame.index, LIFE)
    objects = []
    for lane in range(LANES):
        key = LANES * turn + lane + 1
        box = BoxXYWH(10 + age * (12 + key % 8), 10 + 31 * lane + 5 * np.sin(key + age / 3), SIDE, SIDE)
        centre, outline = (box[0] + SIDE / 2, box[1] + SIDE / 2), (Contour(RING + np.float32(box[:2])),)
        objects.append(TrackedObject(key, box, centre, SIDE**2, (25.0 * (12 + key % 8), 0.0), outline, box))
    return frame.replace(objects=objects)


def timed(what, action):
    began = perf_counter()
    action()
    print(f"{what:28}{perf_counter() - began:8.2f} s")


def main(count):
    picture = demo_scene()[100]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "summary.html")
        pipeline = read([picture] * (count // LANES * LIFE)) | traffic | count_line("gate", (200, 0), (200, 360))
        run = pipeline.run(summary := Summary(path))
        print(f"{count} objects, {path.stat().st_size / 1e6:.1f} MB")
        print(f"{'gather and write':28}{run.seconds[summary.name]:8.2f} s")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        timed("open", lambda: (page.goto(path.as_uri()), page.evaluate(PAINTED)))
        sort = "[...document.querySelectorAll('#objects th button')].find(b => b.textContent.startsWith('distance'))"
        timed("sort by distance", lambda: page.evaluate(f"{sort}.click(); {PAINTED}"))
        timed("pick an object", lambda: page.evaluate(f"document.querySelector('#objects td').click(); {PAINTED}"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
