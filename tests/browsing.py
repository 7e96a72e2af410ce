"""What the tests of the browser pages share."""

import os
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

MARKUP = '</script><img src=x onerror="document.title=1"> & $rows'
WINDOWS = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 360, "height": 740}}


@contextmanager
def no_errors(page):
    """Fails if the page throws, or writes an error to its console."""
    errors = []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield
    assert errors == []


def fits(page, name):
    """Checks that no window has to scroll sideways. Pictures go to $ISOLINE_SCREENSHOTS, if that is set."""
    before = page.viewport_size
    for window, size in WINDOWS.items():
        page.set_viewport_size(size)
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        if folder := os.environ.get("ISOLINE_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{window}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    page.set_viewport_size(before)


def fetch(url, body=None, **headers):
    """The status and content of a request that no browser made."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=60)
    named = {"Content-Type": "application/json"} | {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", url.removeprefix(f"http://{parts.netloc}"), body, named)
    with connection.getresponse() as response:
        return response.status, response.read()
