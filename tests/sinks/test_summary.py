import pytest

from isoline import Stream, read
from isoline.scenes import demo_scene
from isoline.sinks import Summary
from isoline.stages import count_line, count_zone, track_objects
from support import blank, staged

MARKUP = '<img src=x onerror="document.title=1"> & $rows'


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
