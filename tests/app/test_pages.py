"""The preview and the summary, from the command and with real sources."""

import base64
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import expect

from browsing import fits, no_errors
from isoline import Stream, read
from isoline.sinks import Preview, Summary
from isoline.stages import redact, track_objects
from support import COMMAND, WALK, free_port, listens, running, wait_for

expect.set_options(timeout=30_000)


def test_a_file_with_only_a_preview_can_be_watched_to_its_end_and_after(page, walk):
    with running(*COMMAND, "track", walk, "--preview", stderr=subprocess.PIPE, text=True) as process, no_errors(page):
        page.goto(next(found[0] for line in process.stderr if (found := re.search(r"http\S+", line))))
        expect(page.locator("#again")).to_be_visible(timeout=150_000)
        page.reload()
        expect(page.locator("#status")).to_contain_text("frame 39 ")
        fits(page, "preview-ended")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0 and "40 frames, 1 objects" in process.stderr.read()
        expect(page.locator("#notice")).to_have_text("The run has ended.")


def test_a_lost_camera_shows_in_the_preview_and_the_summary(page, tmp_path):
    port, preview, stream = free_port(), Preview(), Stream()
    sinks = preview, Summary(tmp_path / "a.html")
    run = threading.Thread(
        target=read(f"http://127.0.0.1:{port}/video", live=True).run, args=sinks, kwargs={"stream": stream}
    )
    with no_errors(page):
        try:
            for turn in range(2):
                with running(sys.executable, Path(__file__).parents[1] / "mjpeg_server.py", port):
                    wait_for(lambda: listens(port))
                    if not turn:
                        run.start()
                        page.goto(wait_for(lambda: preview.url))
                    expect(page.locator("#status")).to_contain_text("lost 1 time" if turn else "frames/s")
                    expect(page.locator("#notice")).to_be_hidden()
                expect(page.locator("#notice")).to_contain_text("The camera is lost")
            fits(page, "preview-lost")
        finally:
            stream.stop()
            run.join()
        page.goto((tmp_path / "a.html").as_uri())
        expect(page.locator("#caution")).to_contain_text("The camera was lost 2 times")
        expect(page.locator("#activity .gap")).to_have_count(2)
        assert page.locator("#gaps tbody tr").count() == 2
        fits(page, "summary-lost")


def test_with_redaction_no_page_shows_the_object(page, walk, tmp_path):
    def reddest(address):
        image = cv2.imdecode(np.frombuffer(base64.b64decode(address.partition(",")[2]), np.uint8), 1).astype(int)
        return np.count_nonzero((image[..., 2] > 170) & (image[..., :2].max(2) < 90))

    shown = {}
    for hide in False, True:
        pipeline, preview = read(walk) | track_objects(), Preview(play=True, style="none")
        pipeline = pipeline | redact("fill") if hide else pipeline
        for frame in pipeline | Summary(tmp_path / "a.html", overwrite=True) | preview:
            if frame.index == 0:
                page.goto(preview.url)
                page.select_option("#speed", label="Flat out")
        expect(page.locator("#status")).to_contain_text(f"frame {len(WALK) - 1} ")
        views = page.locator("#views button").count()
        asked = page.evaluate("ask('status?view=background')")
        pictures = [page.get_attribute("#picture", "src"), asked["picture"]]
        preview.stop()
        pictures += re.findall(r"data:image/jpeg;base64,[^\"]+", (tmp_path / "a.html").read_text())
        shown[hide] = views, asked["view"], [reddest(picture) > 50 for picture in pictures]
    assert shown[False] == (4, "background", [True, False, False, True])
    assert shown[True] == (1, "objects", [False] * 4)
