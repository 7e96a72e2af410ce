"""A page and its questions, served to this computer's own browser and to no other site."""

import logging
import threading
from collections.abc import Callable, Mapping
from hmac import compare_digest
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import orjson

from isoline.pipeline import IsolineError, OutputError
from isoline.sinks.page import to_json

STALL_SECONDS = 20  # a browser that sends or takes nothing for this long is dropped
LARGEST_REQUEST = 4 << 20  # bytes
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",  # another site's page cannot embed the camera
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

# Takes a GET's query or a POST's JSON object. What it gives is sent as JSON.
Route = Callable[[dict[str, Any]], Any]


class PageServer(ThreadingHTTPServer):
    """Serves `page` at `url` until `stop`. Routes are named like "GET status". With a `secret`, all is below it."""

    request_queue_size = 64

    def __init__(self, port: int, page: str, routes: Mapping[str, Route], secret: str = "") -> None:
        self.page, self.routes, self.secret = page.encode(), routes, secret
        self.root = f"/{secret}/" if secret else "/"
        self._busy, self._stopped, self._idle = 0, False, threading.Condition()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise OutputError(f"the page cannot use port {port}: {error}") from None
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}{self.root}"
        self._thread = threading.Thread(target=self.serve_forever, args=(0.1,), name="isoline-page", daemon=True)
        self._thread.start()

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # without HTTPServer's look-up of this computer's name, which can stall

    def handle_error(self, request: Any, client_address: Any) -> None:
        logging.getLogger("isoline").debug("a page's request failed", exc_info=True)

    def answer(self, route: Route, question: dict[str, Any]) -> Any:
        with self._idle:
            if self._stopped:
                raise ConnectionAbortedError
            self._busy += 1
        try:
            return route(question)
        except IsolineError as error:
            return {"refused": str(error)}
        except Exception as error:
            logging.getLogger("isoline").debug("a page's question failed", exc_info=True)
            return {"refused": f"{type(error).__name__}: {error}"}
        finally:
            with self._idle:
                self._busy -= 1
                self._idle.notify_all()

    def stop(self) -> None:
        # Requests' threads are not joined, but one still inside OpenCV could crash the interpreter's exit.
        with self._idle:
            self._stopped = True
            self._idle.wait_for(lambda: not self._busy)
        self.shutdown()
        self.server_close()
        self._thread.join()


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = STALL_SECONDS

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _is_foreign(self) -> bool:
        host = self.headers.get("Host", "").lower()
        # Any other name means that a site has pointed its own name at this computer, to read the page.
        if host.rsplit(":", 1)[0] not in ("127.0.0.1", "localhost"):
            return True
        if (self.command, self.path, self.headers["Sec-Fetch-Mode"]) == ("GET", "/", "navigate"):
            return False  # a link to a page that has no secret
        site, origin = self.headers.get("Sec-Fetch-Site", "none"), self.headers["Origin"]
        return site not in ("none", "same-origin") or origin not in (None, f"http://{host}")

    def _posted(self) -> dict[str, Any]:
        length = int(self.headers.get("Content-Length", 0))
        # No other site can send this type without first asking, and it gets no answer.
        if self.headers.get_content_type() != "application/json" or not 0 <= length <= LARGEST_REQUEST:
            raise ValueError
        return dict(orjson.loads(self.rfile.read(length)))

    def _send(self, kind: str, content: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        for name, value in {"Content-Type": kind, "Content-Length": str(len(content)), **HEADERS}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self) -> None:
        server, url = self.server, urlsplit(self.path)
        root, name = url.path[: len(server.root)], f"{self.command} {url.path[len(server.root) :]}"
        if self._is_foreign() or not compare_digest(root.encode(), server.root.encode()):
            self.send_error(HTTPStatus.FORBIDDEN, explain="Paste the whole address that isoline printed")
        elif name == "GET ":
            self._send("text/html; charset=utf-8", server.page)
        elif name not in server.routes:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            try:
                question = self._posted() if self.command == "POST" else dict(parse_qsl(url.query))
            except (TypeError, ValueError):
                self.send_error(HTTPStatus.BAD_REQUEST)
                return
            self._send("application/json", to_json(server.answer(server.routes[name], question)))

    do_POST = do_GET
