import socket
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest

from isoline import Stream, per_frame, read
from isoline.scenes import demo_scene
from isoline.sinks import Preview, Summary
from isoline.stages import count_line, count_zone, track_objects
from support import blank, staged, wait_for

MARKUP = '<img src=x onerror="document.title=1"> & $rows'


@contextmanager
def previewed(pipeline, name=""):
    preview, stream = Preview(), Stream(name)
    run = threading.Thread(target=pipeline.run, args=(preview,), kwargs={"stream": stream})
    run.start()
    try:
        yield wait_for(lambda: preview.url)
    finally:
        stream.stop()
        run.join()


def test_the_preview_shows_the_stream_its_objects_and_the_other_views(page):
    camera = read("lavfi:testsrc2=s=480x270:r=20,realtime", end=120)
    with previewed(camera | track_objects(), MARKUP) as url:
        page.goto(url, wait_until="domcontentloaded")
        page.wait_for_selector("#objects tr")
        assert page.inner_text("h1") == page.title() == MARKUP
        assert "frames/s" in page.inner_text("#status") and "dropped" in page.inner_text("#status")
        for view, width in (
            ("flow", 240),
            ("evidence", 480),
            ("flow", 240),
            ("background", 480),
            ("flow", 240),
            ("objects", 480),
        ):
            page.click(f"button:text-is('{view}')")
            wait_for(lambda: page.evaluate("document.images[0].naturalWidth") == width)  # noqa: B023
        first = page.locator("#picture").screenshot()
        wait_for(lambda: page.locator("#picture").screenshot() != first)
    wait_for(lambda: "ended" in page.inner_text("#status"))


def test_the_preview_answers_only_to_this_computers_names(no_threads_left):
    with previewed(read("lavfi:testsrc2=r=5,realtime", end=60)) as url:
        address = urlsplit(url)
        assert address.hostname == "127.0.0.1"
        for host, status in (
            (address.netloc, 200),
            (f"localhost:{address.port}", 200),
            ("rebound.example", 403),
            ("localhost.example", 403),
        ):
            for path in ("/", "/status", "/stream"):
                connection = HTTPConnection(address.netloc, timeout=20)
                connection.request("GET", path, headers={"Host": host})
                with connection.getresponse() as response:
                    assert response.status == status


def test_no_viewer_is_still_drawing_once_the_run_has_ended():
    began, ended = threading.Event(), threading.Event()

    class Slow:
        view_name = "slow"

        def view(self):
            ended.clear()
            began.set()
            time.sleep(1)
            ended.set()
            return np.zeros((8, 8), np.uint8)

    camera = read("lavfi:testsrc2=r=25,realtime", end=60) | per_frame(lambda frame: frame.add(Slow()))
    with previewed(camera) as url:
        connection = HTTPConnection(urlsplit(url).netloc, timeout=20)
        connection.request("GET", "/stream?view=slow")
        assert began.wait(20)
    assert ended.is_set()
    connection.close()


def test_a_viewer_that_reads_nothing_holds_up_no_frame():
    noise, preview = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8), Preview()
    with socket.socket() as viewer:
        for frame in read([noise] * 400) | preview:
            if frame.index == 0:
                viewer.connect(("127.0.0.1", urlsplit(preview.url).port))
                viewer.sendall(b"GET /stream HTTP/1.0\r\nHost: localhost\r\n\r\n")
        assert frame.index == 399 and viewer.recv(15) == b"HTTP/1.0 200 OK"


def test_the_summary_is_one_page_in_which_names_stay_text(page, tmp_path):
    counted = read(demo_scene()) | track_objects() | count_line(MARKUP, (420, 30), (420, 340))
    counted |= count_zone("bay", [(150, 230), (290, 230), (290, 345), (150, 345)])
    counted.run(Summary(tmp_path / "a.html"), stream=Stream(MARKUP))
    requests = []
    page.on("request", lambda request: requests.append(request.url[:5]))
    page.goto((tmp_path / "a.html").as_uri())
    assert page.title() == page.inner_text("h1") == page.inner_text("#counts th") == MARKUP
    assert "left 1, right 2" in page.inner_text("#counts") and "entries 1, exits 1" in page.inner_text("#counts")
    assert page.locator("#paths polyline").count() == page.locator("#objects tbody img").count() == 4
    assert page.locator("#activity rect").count() == 32 and set(requests) <= {"file:", "data:"}


def test_the_summarys_distance_and_speed(tmp_path):
    staged([{1: (20 + 4 * i, 50)} for i in range(51)]).run(Summary(tmp_path / "a.html"))
    assert "<td>0:00.0<td>0:02.0<td>2.0<td>200<td>100" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("count", [1, 300])
def test_a_summary_of_nothing(tmp_path, count):
    blank(count, fps=1).run(Summary(tmp_path / "a.html"))
    assert f"0 objects in {count} frames" in (tmp_path / "a.html").read_text()
