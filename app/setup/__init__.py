"""`isoline setup`: a page on which the settings file is drawn."""

import logging
import secrets
import signal
from contextlib import closing, suppress
from pathlib import Path
from time import sleep
from typing import Any

from isoline.setup.session import Session
from isoline.sinks.page import asset, page
from isoline.sinks.serving import PageServer
from isoline.terminal import say

SCRIPTS = "picture.js", "panel.js", "timeline.js", "setup.js"


def serve(session: Session, port: int = 0) -> PageServer:
    script = "".join(asset(name, __name__) for name in SCRIPTS)
    html = page("isoline setup", asset("setup.html", __name__), script)
    return PageServer(port, html, session.routes(), secret=secrets.token_urlsafe(24))


def run_setup(source: str, config: Path, port: int, reading: dict[str, Any]) -> None:
    """Serve the page until Ctrl-C."""
    logging.getLogger("isoline").setLevel(logging.ERROR)  # the page says what matters of its trials
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), closing(Session(source, config, reading)) as session:
        server = serve(session, port)
        try:
            say(f"Open {server.url}", f"It saves to {config}. Ctrl-C ends it.")
            while True:
                sleep(60)
        finally:
            server.stop()
