import os
import shutil
import threading

import pytest

from support import WALK, encode


@pytest.fixture(scope="session")
def walk(tmp_path_factory):
    """A short video of one object."""
    return encode(tmp_path_factory.mktemp("footage") / "walk.mp4", WALK)


@pytest.fixture
def no_threads_left():
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        thread.join(5)
    assert set(threading.enumerate()) <= before


@pytest.fixture(scope="session")
def program():
    """Finds a program. Without it a test is skipped, except in CI, which installs them all."""

    def find(name):
        if path := shutil.which(name):
            return path
        return (pytest.fail if os.environ.get("ISOLINE_TEST_ALL") else pytest.skip)(f"{name} is not installed")

    return find


@pytest.fixture
def page(program):
    """A page in headless Chromium. Pictures of it go to $ISOLINE_SCREENSHOTS, if that is set."""
    from playwright.sync_api import sync_playwright

    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        page = browser.new_page(viewport={"width": 1100, "height": 700})
        yield page
        if folder := os.environ.get("ISOLINE_SCREENSHOTS"):
            name = os.environ["PYTEST_CURRENT_TEST"].split("::")[1].split()[0]
            page.screenshot(path=f"{folder}/{name}.png", full_page=True)
        browser.close()
