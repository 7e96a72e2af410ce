"""The example notebook in a real kernel, and its outputs in a real browser."""

import base64
from pathlib import Path

import cv2
import nbformat
import numpy as np
from nbclient import NotebookClient
from playwright.sync_api import expect

from browsing import MARKUP, fits, no_errors
from isoline import branch, read
from isoline.sinks import ContourLog
from isoline.sinks.overlay import colour_of
from isoline.stages import count_line, every
from support import staged

MORE = """
from isoline import Tracker
from isoline.sinks import VideoWriter

def twice(frames):
    read([frame.image]).run()
    for one in frames:
        yield from (one, one)

_ = read([frame.image] * 3).run(VideoWriter("a.mp4"), show=False)
_ = (read("a.mp4") | twice).run()
_ = Tracker().update(frame.image, 0.0)
"""


class Client(NotebookClient):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.updates = []

    def process_message(self, msg, cell, cell_index):
        if msg["msg_type"] == "update_display_data":
            self.updates.append(msg["content"]["data"]["text/html"])
        return super().process_message(msg, cell, cell_index)


def test_the_example_notebook(page, tmp_path):
    book = nbformat.read(Path(__file__).parents[2] / "examples/tour.ipynb", 4)
    book.cells.append(nbformat.v4.new_code_cell(MORE))
    client = Client(book, timeout=300, resources={"metadata": {"path": tmp_path}})
    client.execute()
    graph, frame, _, run, more = (
        [output.data for output in cell.outputs if "data" in output] for cell in book.cells if cell.cell_type == "code"
    )
    assert any("<progress value=" in html and "<img" in html for html in client.updates)
    assert len(more) == 1 and "0 objects in 3 frames" in more[0]["text/html"]
    assert cv2.imdecode(np.frombuffer(base64.b64decode(frame[0]["image/jpeg"]), np.uint8), 1).shape == (360, 640, 3)
    with no_errors(page):
        picture = f'<p><img style="max-width: 100%" src="data:image/jpeg;base64,{frame[0]["image/jpeg"]}"></p>'
        page.set_content(graph[0]["text/html"] + picture + client.updates[0] + "".join(o["text/html"] for o in run))
        expect(page.locator("body")).to_contain_text("read arrays")
        expect(page.locator("body")).to_contain_text("4 objects in 200 frames")
        expect(page.locator("body")).to_contain_text("line gate: left 1, right 2")
        expect(page.frame_locator("iframe").locator("#objects tbody img")).to_have_count(4)
        fits(page, "notebook")


def test_a_frames_picture_has_its_objects():
    frame = next(iter(staged([{3: (100, 100)}])))
    image = cv2.imdecode(np.frombuffer(frame._repr_jpeg_(), np.uint8), 1).astype(int)
    assert abs(image[70:115, 85:115] - colour_of(3)[::-1]).max(2).min() < 30 and image[150:].max() < 10


def test_a_graph_has_its_branches_keeps_names_as_text_and_hides_passwords(page):
    pipeline = read("rtsp://me:s3cret@127.0.0.1/a") | branch(
        every(2) | ContourLog(MARKUP), count_line("a", (0, 0), (9, 9))
    )
    assert "s3cret" not in pipeline._repr_html_() + repr(pipeline)
    page.set_content(pipeline._repr_html_())
    rows = page.locator("[title=branch] > div").all_inner_texts()
    assert len(rows) == 2 and MARKUP in rows[0] and "Counts" in rows[1] and page.locator("img").count() == 0


def test_outside_a_notebook_a_run_makes_no_summary():
    assert staged([{}]).run()._repr_html_() is None
