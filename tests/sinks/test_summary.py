import base64
import json
import re

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from browsing import MARKUP, WINDOWS, fits, no_errors
from isoline import Stream, per_frame, read
from isoline.pipeline.doubts import Doubt, Doubts, Headcount
from isoline.scenes import Actor, Scene
from isoline.sinks import Segments, Summary, VideoWriter
from isoline.stages import calibrate, count_line, count_zone
from support import blank, square, staged

expect.set_options(timeout=30_000)
# At 25 frames a second: 1 goes right at 100 px/s throughout, and 2 comes left at 200 px/s from 1 s to 2 s.
PATHS = [{1: (10 + 4 * i, 50)} | ({2: (490 - 8 * i, 150)} if 25 <= i <= 50 else {}) for i in range(76)]


def data_of(path):
    return json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', path.read_text())[1])


def decoded(address):
    return cv2.imdecode(np.frombuffer(base64.b64decode(address.partition(",")[2]), np.uint8), cv2.IMREAD_COLOR)


def backdrop_of(path):
    return decoded(re.search(r'id="scene" [^>]*href="(.*?)"', path.read_text())[1])


def column(page, table, title):
    at = [text.strip() for text in page.locator(f"#{table} thead th").all_text_contents()].index(title)
    return page.locator(f"#{table} tbody td:nth-child({at + 1})").all_text_contents()


def apart(locator):
    boxes = locator.evaluate_all("all => all.map(one => one.getBoundingClientRect().toJSON())")
    return boxes and all(
        any(a[at] + a[side] <= b[at] or b[at] + b[side] <= a[at] for at, side in (("x", "width"), ("y", "height")))
        for number, a in enumerate(boxes)
        for b in boxes[:number]
    )


def test_a_result_can_be_checked_on_its_summary(page, tmp_path):
    @per_frame
    def annotate(frame):
        frame = frame.replace(objects=[o.replace(label=MARKUP if o.id == 2 else "cart") for o in frame.objects])
        return frame.add(Doubts((Doubt(1.6, 1.8, (1, 2), 0.25),)), Headcount(2, 3)) if frame.index == 45 else frame

    pipeline = staged(PATHS) | annotate | calibrate(scale="0,0 100,0=2m") | count_line(MARKUP, (160, 0), (160, 240))
    for name in "bay", "yard":
        pipeline |= count_zone(name, [(100, 20), (220, 20), (220, 220), (100, 220)])
    (tmp_path / "100% #1").mkdir()
    pipeline.run(Summary(tmp_path / "a.html"), VideoWriter(tmp_path / "100% #1/a b.mp4"), stream=Stream(MARKUP))
    requests = []
    page.on("request", lambda request: requests.append(request.url[:5]))
    with no_errors(page):
        page.goto((tmp_path / "a.html").as_uri())
        assert page.title() == page.inner_text("h1") == page.inner_text("#counts th").removesuffix(" line") == MARKUP
        assert "left 1, right 1" in page.inner_text("#counts") and column(page, "objects", "label") == ["cart", MARKUP]
        assert page.inner_text("#caution") == "The run was told of 2 objects, but the video shows 3."
        assert page.locator("#paths polyline").count() == page.locator("#objects tbody img").count() == 2
        assert [*map(float, column(page, "objects", "distance, m"))] == pytest.approx([6, 4], rel=0.03)
        assert [*map(float, column(page, "objects", "mean speed, m/s"))] == pytest.approx([2, 4], rel=0.03)
        assert sum(map(int, column(page, "intervals", "bay entries"))) == 2
        for order in ["2", "1"], ["1", "2"]:
            page.click("#objects th button:text-is('distance, m')")
            assert column(page, "objects", "id") == order
        expect(page.locator("#activity .value")).to_have_text(["0", "1", "2"])
        assert {"0:01.0", "0:02.0"} <= {*page.locator("#activity .time").all_text_contents()}
        assert page.locator("#charts svg").count() == 3 and column(page, "doubts", "chance, %") == ["25"]

        page.click("summary:text-is('Each event')")
        page.evaluate("video.addEventListener('seeking', () => window.sought = video.currentTime)")
        for target, time in ("#doubts img", 0.6), ("#events tbody tr:has-text('cross') button >> nth=0", 0.5):
            page.click(target)
            page.wait_for_function(f"() => Math.abs(window.sought - {time}) < 0.03 && video.currentTime > {time + 0.1}")
            page.keyboard.press("Escape")
        page.click("#objects tbody tr:has-text('cart') img")
        expect(page.locator("#playing")).to_have_text("Object 1, from 0:00.0 to 0:03.0")
        expect(page.locator("#picked polyline")).to_have_attribute("points", "10 50 310 50")
        fits(page, "summary")
        for size in WINDOWS.values():
            page.set_viewport_size(size)
            page.reload()
            expect(page.locator("#marks text")).to_have_count(3)
            assert apart(page.locator("#marks text")) and apart(page.locator("#activity text"))
    assert set(requests) <= {"file:", "data:"}


def test_a_summary_of_nothing_says_so(page, tmp_path):
    (staged([{}] * 30) | count_line("gate", (160, 0), (160, 240))).run(Summary(tmp_path / "a.html"))
    with no_errors(page):
        page.goto((tmp_path / "a.html").as_uri())
        expect(page.locator("#nothing")).to_contain_text("No moving object was found")
        assert page.locator(".chart:visible, .listing:visible").count() == 0 and page.is_visible("#nothing")
        fits(page, "summary-empty")


@pytest.mark.parametrize("count", [1, 600])
def test_totals(tmp_path, count):
    blank(count, fps=1).run(Summary(tmp_path / "a.html"))
    assert f"0 objects in {count} frame" in (tmp_path / "a.html").read_text()


def test_a_long_table_is_sorted_and_searched_whole_but_drawn_a_page_at_a_time(page, tmp_path):
    paths = [{10 * (i // 2) + n: (30 * n + i % 2 * (1 + i / 10), 99) for n in range(1, 11)} for i in range(220)]
    staged(paths).run(Summary(tmp_path / "a.html"))
    with no_errors(page):
        page.goto((tmp_path / "a.html").as_uri())
        assert page.locator("#objects tbody tr").count() == 25 and page.locator("#paths polyline").count() == 1000
        for _ in range(2):
            page.click("#objects th button:text-is('id')")
        page.click("#objects :text-is('Next')")
        assert column(page, "objects", "id")[0] == "1075" and "26 to 50 of 1,100" in page.inner_text("#objects .bar")
        page.fill("#objects input", "7")
        assert column(page, "objects", "id") == ["7"]


def test_the_backdrop_lacks_objects_even_if_they_rest_for_most_or_all_of_the_run(tmp_path):
    scene = Scene([Actor([(1.5, 0.3, 0.3), (2, 1.0, 0.3)]), Actor([(0, 0.7, 0.75)])], seconds=2.4)

    @per_frame
    def truth(frame):
        places = (np.multiply(actor.place(frame.time), 240) for actor in scene.actors)
        return frame.replace(objects=[square(key, *at, side=46) for key, at in enumerate(places, 1)])

    (read(scene) | truth).run(Summary(path := tmp_path / "a.html"))
    error = abs(cv2.blur(backdrop_of(path) - scene.backdrop, (5, 5))).max(2)
    assert error[:130].max() < 12 and error.max() < 60 < abs(scene[0] - scene.backdrop).max()
    portrait = decoded(data_of(path)["looks"][0][2])
    assert portrait.shape == (80, 80, 3) and portrait[30:50, 30:50].mean((0, 1)) == pytest.approx((60, 70, 210), abs=25)


def test_under_a_pan_the_backdrop_is_a_frame_and_no_smear(tmp_path):
    wide = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 60, 3), np.uint8), (1200, 240))
    images = [wide[:, 20 * i : 20 * i + 320] for i in range(40)]
    read(images).run(Summary(tmp_path / "a.html"))
    assert min(cv2.absdiff(backdrop_of(tmp_path / "a.html"), image).mean() for image in images) < 5


def test_each_segments_page_plays_its_own_video(tmp_path):
    sinks = VideoWriter(tmp_path / "a.mp4"), Summary(tmp_path / "a.html"), VideoWriter(tmp_path / "a.mkv")
    staged(PATHS[:75]).run(*(Segments(sink, 1) for sink in sinks))
    for number in range(3):
        assert data_of(tmp_path / f"a-{number:05}.html")["videos"][-1] == [number, f"a-{number:05}.mp4"]
