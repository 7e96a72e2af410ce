"""`isoline setup` in a real browser."""

import json
import re
import shlex
import signal
import subprocess
import tomllib
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from browsing import MARKUP, WINDOWS, fetch, fits, no_errors
from isoline import IsolineError, read
from isoline.pipeline.events import directions
from isoline.setup import serve
from isoline.setup.session import Session
from support import COMMAND, WALK, encode, isoline, records, running

expect.set_options(timeout=30_000)
SLOW = {"timeout": 150_000}  # may have to compile
SPOT = 201, 37  # a white square's centre


@contextmanager
def served(source, config, **reading):
    with closing(Session(str(source), config, reading)) as session:
        server = serve(session)
        try:
            yield server.url
        finally:
            server.stop()


def visit(page, url):
    page.goto(url)
    page.wait_for_selector("#picture[src]")


def on_screen(page, point, size=(320, 240)):
    """From where the picture itself is, not from the layer that is drawn on."""
    box = page.locator("#picture").bounding_box()
    return box["x"] + (point[0] + 0.5) * box["width"] / size[0], box["y"] + (point[1] + 0.5) * box["height"] / size[1]


def sketch(page, tool, points, press=None):
    page.click(f"#tools :text-is('{tool}')")
    for point in points:
        (press or page.mouse.click)(*on_screen(page, point))


def drag(page, start, end):
    page.mouse.move(*on_screen(page, start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, end), steps=3)
    page.mouse.up()


def saved(page, config):
    page.click("#save")
    expect(page.locator("#saved")).to_contain_text("Saved in")
    return tomllib.loads(config.read_text())


def drawn(page):
    return sorted(edge.get_attribute("points") for edge in page.locator("#drawn .grip").all())


@pytest.mark.parametrize(("window", "turned"), [("desktop", False), ("phone", True)])
def test_draw_save_reload_and_run(page, tmp_path, monkeypatch, window, turned):
    monkeypatch.chdir(tmp_path)
    images = [cv2.rectangle(image, np.subtract(SPOT, 2), np.add(SPOT, 2), (255, 255, 255), -1) for image in WALK]
    if turned:  # stored on its side, as by a phone
        encode("a b.mp4", [np.rot90(image, -1) for image in images], prepare=lambda v: v.set_display_rotation(90))
    else:
        encode("a b.mp4", images)
    (config := Path("a.toml")).write_text("remember = 60 # mine\n")
    page.set_viewport_size(WINDOWS[window])
    with no_errors(page), served("a b.mp4", config) as url:
        visit(page, url)
        shot = cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)
        x, y = on_screen(page, SPOT)
        patch = shot[int(y) - 15 : int(y) + 15, int(x) - 15 : int(x) + 15].min(2) > 205
        assert np.argwhere(patch).mean(0) + 0.5 == pytest.approx((15 + y % 1, 15 + x % 1), abs=1)

        sketch(page, "Line", [(100, 20), (110, 220)])
        page.keyboard.insert_text(MARKUP)
        sketch(page, "Zone", [(130, 60), (300, 70), (290, 200), (140, 190), (130, 60)])
        page.keyboard.type("yard")
        drag(page, (300, 70), (305, 55))
        page.click("#tools :text-is('Ignore')")
        drag(page, (5, 200), (60, 235))
        sketch(page, "Scale", [(20, 10), SPOT])
        page.keyboard.type("2.5")
        page.select_option("[aria-label=Unit]", "m")
        expect(page.locator(".remark").first).to_have_text("left 0, right 1", **SLOW)
        expect(page.locator(".remark").last).to_have_text(re.compile(r"about (0\.9\d*|1|1\.0\d) m/s"))
        assert saved(page, config) == {
            "remember": 60,
            "ignore": ["5,200 60,200 60,235 5,235"],
            "scale": "20,10 201,37=2.5m",
            "line": {MARKUP: [[100, 20], [110, 220]]},
            "zone": {"yard": [[130, 60], [305, 55], [290, 200], [140, 190]]},
        }
        before = drawn(page)
        visit(page, url)
        assert drawn(page) == before and len(before) == 4 and "# mine" in config.read_text()
        assert page.locator(".name").first.input_value() == MARKUP and page.locator("img").count() == 1
        expect(page.locator("#result")).to_contain_text("1 object")
        page.locator(".name").last.click()
        fits(page, f"setup-{'turned' if turned else 'plain'}")
        command = shlex.split(page.inner_text("#command"))
    done = isoline(*command[1:], "-o", "a.jsonl")
    assert done.returncode == 0 and "left 0, right 1" in done.stderr and "yard: entries 1" in done.stderr
    assert {m["name"]: m["points"] for m in records("a.jsonl")[0]["marks"]}[MARKUP] == [[100, 20], [110, 220]]


def test_by_keyboard_alone(page, walk, tmp_path):
    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    with no_errors(page), served(walk, config := tmp_path / "a.toml") as url:
        visit(page, url)
        keys("Tab", "Enter", "Enter", "Shift+ArrowDown", "Shift+ArrowDown", "ArrowLeft", "Enter")  # a line
        page.keyboard.type("gate")
        keys("Enter", "ArrowRight", "Enter", "Shift+ArrowUp")  # all of it, and then its first end
        page.focus("#tools :text-is('Watch')")
        keys("Enter", "Enter", *["Shift+ArrowRight"] * 4, "Enter", *["Shift+ArrowDown"] * 4, "Enter", "Enter")
        keys("Enter", "Insert", "ArrowUp", "Enter", "Delete", "Control+z", "Control+s")
        expect(page.locator("#saved")).to_contain_text("Saved in")
        assert tomllib.loads(config.read_text()) == {
            "line": {"gate": [[161, 110], [160, 140]]},
            "watch": ["159,140 179,139 199,140 199,180"],
        }
        page.focus("#drawn [aria-label=gate]")
        keys("Delete")
        assert "line" not in saved(page, config)


def test_by_touch_ground_points_and_directions(page, walk, tmp_path):
    phone = page.context.browser.new_context(viewport=WINDOWS["phone"], has_touch=True, is_mobile=True).new_page()
    corners = [(40, 220), (280, 220), (220, 40), (100, 40)]
    with no_errors(phone), served(walk, config := tmp_path / "a.toml") as url:
        visit(phone, url)
        sketch(phone, "Line", [(20, 120), (300, 130)], phone.touchscreen.tap)
        for end in (300, 130), (60, 230):
            finger = phone.context.new_cdp_session(phone)
            for kind, points in ("touchStart", [(300, 130)]), ("touchMove", [end]), ("touchEnd", []):
                places = [dict(zip("xy", on_screen(phone, point), strict=True)) for point in points]
                finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": places})
            names = directions(np.array([(20, 120), end]))
            expect(phone.locator(".direction")).to_have_text(list(names))
        sketch(phone, "Ground", corners, phone.touchscreen.tap)
        phone.tap("#finish")
        expect(phone.locator(".remark.bad")).to_have_text("Type the real X and Y of each point.")
        phone.tap("#save")
        expect(phone.locator("#saved")).to_contain_text("Not saved")
        assert not config.exists()
        for field, value in zip(phone.locator(".real input").all(), "00700979", strict=True):
            field.fill(value)
        expect(phone.locator(".remark.bad")).to_contain_text("two may be swapped")
        fits(phone, "setup-ground")
        phone.fill("[aria-label='X of point 3']", "7")
        phone.fill("[aria-label='X of point 4']", "0")
        assert saved(phone, config) == {
            "ground": "40,220=0,0 280,220=7,0 220,40=7,9 100,40=0,9 m",
            "line": {"line 1": [[20, 120], [60, 230]]},
        }


def test_the_tracker_is_tried_again_when_a_knob_turns(page, walk, tmp_path):
    (config := tmp_path / "a.toml").write_text('output = ["never.mp4"]\nclips = "never"\n')
    with no_errors(page), served(walk, config) as url:
        visit(page, url)
        expect(page.locator("#result")).to_have_text("1 object from 0:00.0 to 0:01.6.", **SLOW)
        page.fill("#time", "1")
        expect(page.locator("#picture")).to_have_attribute("data-address", "picture?trial=1&index=25")
        page.fill("#smallest", "9000")
        expect(page.locator("#result")).to_contain_text("Nothing was found")
        assert page.locator("#paths polyline").count() == 0
        page.fill("#smallest", "100")
        page.fill("#sensitivity", "9")
        expect(page.locator("#result")).to_contain_text("from 0.25 to 4")
        page.fill("#sensitivity", "1.5")
        expect(page.locator("#paths polyline")).to_have_count(1)
        page.select_option("#zoom", "4")
        drag(page, (160, 120), (140, 110))  # on nothing, so it pans
        sketch(page, "Line", [(171, 122), (203, 141)])
        wanted = {"sensitivity": 1.5, "smallest": 100, "line": {"line 1": [[171, 122], [203, 141]]}}
        assert saved(page, config).items() >= wanted.items()
        assert " -o " not in page.inner_text("#command")
    assert [*tmp_path.iterdir()] == [config]


def test_a_camera_is_shown_live_and_tried_on_a_recording(page, tmp_path, monkeypatch):
    monkeypatch.setattr("isoline.setup.footage.STRETCH_SECONDS", 1.2)
    with no_errors(page), served("lavfi:testsrc2=s=320x240:r=15,realtime", config := tmp_path / "a.toml") as url:
        visit(page, url)
        expect(page.locator("#picture")).not_to_have_attribute("src", page.get_attribute("#picture", "src"))
        sketch(page, "Line", [(100, 20), (110, 220)])
        expect(page.locator("#result")).to_contain_text("in the 1 s that were recorded", **SLOW)
        page.click("#play")
        expect(page.locator("#picture")).to_have_attribute("data-address", re.compile("trial"))
        assert saved(page, config)["line"] == {"line 1": [[100, 20], [110, 220]]}
        assert page.inner_text("#command").endswith("--preview")
        fits(page, "setup-camera")


def test_the_command_serves_only_its_own_page_and_writes_only_its_file(walk, tmp_path):
    with running(*COMMAND, "setup", walk, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        url = re.search(r"http\S+", process.stderr.readline())[0]
        address = urlsplit(url)
        assert address.hostname == "127.0.0.1" and len(address.path) > 30
        line = {"kind": "line", "name": "a", "points": [[1, 2], [30, 4]]}
        body = json.dumps({"opened": [], "shapes": [line], "knobs": {"stage": "x.py:y"}, "file": "other.toml"})
        for root in "/", f"{address.path[:-2]}/", f"{address.path[:-1]}x/":
            assert fetch(f"http://{address.netloc}{root}")[0] == 403
            assert fetch(f"http://{address.netloc}{root}save", body)[0] == 403
        for header in {"Host": "rebound.example"}, {"Origin": "http://localhost:1"}, {"Sec-Fetch-Site": "same-site"}:
            assert fetch(url, **header)[0] == fetch(f"{url}save", body, **header)[0] == 403
        assert fetch(f"{url}save", body, Content_Type="text/plain")[0] == 400 and fetch(f"{url}save")[0] == 404
        assert not [*tmp_path.iterdir()]
        assert json.loads(fetch(f"{url}save", body)[1])["shapes"][0].items() >= line.items()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "isoline.toml": "[line]\na = [[1, 2], [30, 4]]\n"
    }


@pytest.mark.parametrize(
    ("name", "codec"), [("h264", "libx264"), ("matroska", "libx264"), ("mpeg1video", "mpeg1video")]
)
def test_the_slider_spans_a_video_whose_header_has_no_true_length(tmp_path, name, codec):
    class Unseekable:
        def write(self, data):
            return file.write(data)

    greys = [np.full((48, 64, 3), 50 * (index % 5), np.uint8) for index in range(40)]
    with (tmp_path / name).open("wb") as file:
        encode(
            Unseekable(),
            greys,
            codec=codec,
            format=name,
            options={},
        )
    with closing(Session(str(tmp_path / name), tmp_path / "a.toml", {})) as session:
        assert session.footage.duration == pytest.approx(1.6, abs=0.05)
        times = [frame.time for frame in read(tmp_path / name)]
        for time, index in (0, 0), (times[27], 27), (1.9, 39):
            assert session.footage.picture(time).bgr.mean() == pytest.approx(greys[index].mean(), abs=5)


def test_what_cannot_work_is_refused_before_the_page_opens(walk, tmp_path):
    (tmp_path / "bad.toml").write_text('scale = "1,1 2,2=5m"')
    for source, config, words in (
        (tmp_path / "none.mp4", "a.toml", "No such file"),
        ("a.jsonl", "a.toml", "not on its log"),
        (walk, walk, "that is the input"),
        (walk, "none/a.toml", "there is no folder"),
        (walk, "bad.toml", "bad.toml: scale's points"),
    ):
        with pytest.raises(IsolineError, match=words):
            Session(str(source), tmp_path / config, {})
