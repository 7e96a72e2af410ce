import json
import socket
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
from playwright.sync_api import expect

from browsing import MARKUP, fetch, fits, no_errors
from isoline import Stream, per_frame, read
from isoline.sinks import Preview, preview
from isoline.stages import count_line, track_objects
from support import blank, wait_for

expect.set_options(timeout=30_000)


@contextmanager
def previewed(pipeline, name="", **options):
    sink, stream = Preview(**options), Stream(name)

    def work():
        pipeline.run(sink, stream=stream)
        sink.stay(pipeline)

    run = threading.Thread(target=work)
    run.start()
    try:
        yield wait_for(lambda: sink.url)
    finally:
        stream.stop()
        if sink.play:
            sink.stop()
        run.join()


def status(url, query=""):
    return json.loads(fetch(f"{url}status?{query}")[1])


def shows(page, view, width):
    expect(page.locator("#picture")).to_have_attribute("data-view", view)
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", width)


def test_the_preview_shows_the_stream_its_objects_and_the_other_views(page):
    camera = read("lavfi:testsrc2=s=480x270:r=20,realtime", end=120)
    with no_errors(page):
        with previewed(camera | track_objects() | count_line(MARKUP, (240, 20), (240, 250)), MARKUP) as url:
            page.goto(url)
            page.wait_for_selector("#objects tr", timeout=120_000)
            assert page.inner_text("h1") == page.title() == page.inner_text("#counts th") == MARKUP
            assert "frames/s" in page.inner_text("#status") and "dropped" in page.inner_text("#status")
            for view, width in ("flow", 240), ("evidence", 480), ("flow", 240), ("background", 480), ("objects", 480):
                page.click(f"button:text-is('{view}')")
                shows(page, view, width)
            expect(page.locator("#picture")).not_to_have_attribute("src", page.get_attribute("#picture", "src"))
            page.click("#pause")
            held, index = page.get_attribute("#picture", "src"), status(url)["frame"]
            wait_for(lambda: status(url)["frame"] > index + 3)
            assert page.get_attribute("#picture", "src") == held
            fits(page, "preview-live")
        expect(page.locator("#notice")).to_contain_text("The run has ended")


def test_eight_tabs_all_get_new_pictures(page):
    window = page.context.browser.new_context()
    with previewed(read("lavfi:testsrc2=s=64x48:r=5,realtime", end=120)) as url:
        tabs = [window.new_page() for _ in range(8)]
        for tab in tabs:
            tab.goto(url)
            shows(tab, "objects", 64)
        for tab, old in [(tab, tab.get_attribute("#picture", "src")) for tab in tabs]:
            expect(tab.locator("#picture")).not_to_have_attribute("src", old)


def test_a_played_file_waits_pauses_steps_stays_and_plays_again(page, walk):
    with no_errors(page), previewed(read(walk) | track_objects(), play=True) as url:
        fetch(f"{url}control", '{"paused": true}')
        page.goto(url)
        expect(page.locator("#status")).to_contain_text("frame 0 ", timeout=120_000)
        for index in 1, 2:
            page.click("#step")
            expect(page.locator("#status")).to_contain_text(f"frame {index} ")
        page.click("button:text-is('flow')")  # with no new frame to bring it
        shows(page, "flow", 160)
        page.click("button:text-is('objects')")
        shows(page, "objects", 320)
        fits(page, "preview-file")
        page.select_option("#speed", label="Flat out")
        page.click("button:text-is('Play')")
        expect(page.locator("#notice")).to_contain_text("The run has ended")
        page.reload()
        expect(page.locator("#status")).to_contain_text("frame 39 ")
        page.click("#again")
        expect(page.locator("#pause")).to_be_visible()
        expect(page.locator("#again")).to_be_visible()


def test_playing_begins_with_the_first_viewer_and_never_outruns_the_clock():
    passed = []
    with previewed(blank(11, fps=20) | per_frame(lambda f: passed.append(f.index) or f), play=True) as url:
        wait_for(lambda: len(passed) == 2)
        time.sleep(0.3)
        assert passed == [0, 1]
        began = time.monotonic()
        wait_for(lambda: status(url)["ending"])
        assert time.monotonic() - began >= 0.5 - preview.POLL and status(url)["frame"] == 10


def test_the_preview_answers_only_to_this_computers_names_and_its_own_page(no_threads_left):
    with previewed(read("lavfi:testsrc2=r=5,realtime", end=60)) as url:
        assert urlsplit(url).hostname == "127.0.0.1"
        for host, code in (
            (f"localhost:{urlsplit(url).port}", 200),
            ("rebound.example", 403),
            ("localhost.example", 403),
        ):
            assert fetch(url, Host=host)[0] == fetch(f"{url}status", Host=host)[0] == code
        assert fetch(url, Sec_Fetch_Site="cross-site", Sec_Fetch_Mode="navigate")[0] == 200
        assert fetch(f"{url}status", Sec_Fetch_Site="cross-site")[0] == 403
        assert fetch(f"{url}control", "{}", Origin="http://other.example")[0] == 403
        assert fetch(f"{url}control", "{}", Content_Type="text/plain")[0] == 400


def test_no_viewer_is_still_drawing_once_the_run_has_ended():
    began, ended = threading.Event(), threading.Event()

    class Slow:
        view_name = "slow"

        def view(self):
            began.set()
            time.sleep(1)
            ended.set()
            return np.zeros((8, 8), np.uint8)

    camera = read("lavfi:testsrc2=r=25,realtime", end=60) | per_frame(lambda frame: frame.add(Slow()))
    with socket.socket() as viewer, previewed(camera) as url:
        wait_for(lambda: "frame" in status(url))
        viewer.connect(("127.0.0.1", urlsplit(url).port))
        viewer.sendall(b"GET /status?view=slow HTTP/1.0\r\nHost: localhost\r\n\r\n")
        assert began.wait(20)
    assert ended.is_set()


def test_a_viewer_that_reads_nothing_holds_up_no_frame():
    noise, sink = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8), Preview()
    with socket.socket() as viewer:
        for frame in read([noise] * 400) | sink:
            if frame.index == 0:
                viewer.connect(("127.0.0.1", urlsplit(sink.url).port))
                viewer.sendall(b"GET /status HTTP/1.0\r\nHost: localhost\r\n\r\n")
                assert viewer.recv(15) == b"HTTP/1.0 200 OK"
        assert frame.index == 399
