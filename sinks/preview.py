"""A live page in the browser."""

import logging
import threading
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from socketserver import TCPServer
from time import monotonic, sleep
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

import cv2
import numpy as np
import orjson

from isoline.pipeline import Frame, OutputError, Picture, Sink, Stream
from isoline.pipeline.log import printable
from isoline.pipeline.picture import Pixels, shrink
from isoline.sinks.overlay import DEFAULT_STYLE, Overlay, Trails, colour_of

WIDEST = 1280
SHORTEST_INTERVAL = 1 / 30  # seconds between pictures, however fast a file is tracked
MOST_VIEWERS = 16
STALL_SECONDS = 20  # a viewer that takes nothing for this long is dropped
RATE_FRAMES = 30
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",  # another site's page cannot embed the camera
    "X-Content-Type-Options": "nosniff",
}


class _Latest(NamedTuple):
    frame: Frame
    trails: Trails
    jpegs: dict[str, bytes]


def _views(frame: Frame) -> dict[str, Any]:
    """Data on a frame can be shown if it has a `view_name`, and a `view()` that gives a BGR or grey image."""
    return {value.view_name: value for value in frame.data.values() if hasattr(value, "view_name")}


class _Server(ThreadingHTTPServer):
    """Holds the newest frame. Viewers' own threads draw and encode it, so none can slow the pipeline."""

    def __init__(self, port: int, stream: Stream, overlay: Overlay) -> None:
        self.stream, self.overlay = stream, overlay
        self.latest: _Latest | None = None
        self.arrivals: deque[float] = deque(maxlen=RATE_FRAMES)
        self.changed, self.drawing = threading.Condition(), threading.Lock()
        self.seats = threading.BoundedSemaphore(MOST_VIEWERS)
        self.closing = False
        super().__init__(("127.0.0.1", port), _Handler)

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # without HTTPServer's look-up of this computer's name, which can stall
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, request: Any, client_address: Any) -> None:
        logging.getLogger("isoline").debug("a preview request failed", exc_info=True)

    def jpeg(self, latest: _Latest, view: str) -> bytes | None:
        with self.drawing:
            if view not in latest.jpegs and not self.closing:
                image: Pixels
                if shown := _views(latest.frame).get(view):
                    image = np.asarray(shown.view())
                else:
                    image = Picture(self.overlay.render(latest.frame, latest.trails)).bgr
                if image.shape[1] > WIDEST:
                    image = shrink(image, (WIDEST, max(1, WIDEST * image.shape[0] // image.shape[1])))
                latest.jpegs[view] = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
            return latest.jpegs.get(view)

    def status(self) -> dict[str, Any]:
        frame, arrivals = self.latest and self.latest.frame, list(self.arrivals)
        objects = [
            {
                "id": o.id,
                "state": o.state,
                "area": o.area,
                "speed": abs(complex(*o.velocity)),
                "colour": colour_of(o.id),
            }
            for o in (frame.objects if frame else ())
        ]
        return {
            "source": printable(self.stream.source),
            "frame": frame and frame.index,
            "time": frame and frame.time,
            "rate": (len(arrivals) - 1) / max(monotonic() - arrivals[0], 1e-3) if arrivals else 0,
            "dropped": self.stream.dropped,
            "views": sorted(_views(frame)) if frame else [],
            "objects": objects,
        }

    def stop(self) -> None:
        # Viewers' threads are not waited for, but one still inside OpenCV could crash the interpreter's exit.
        with self.drawing, self.changed:
            self.closing = True
            self.changed.notify_all()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = STALL_SECONDS

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _begin(self, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        for name, value in {"Content-Type": kind, **HEADERS}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        # Any other name means that a site has pointed its own name at this computer, to read the page.
        if self.headers.get("Host", "").lower().rsplit(":", 1)[0] not in ("127.0.0.1", "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif url.path == "/":
            self._begin("text/html; charset=utf-8")
            self.wfile.write(files(__package__).joinpath("preview.html").read_bytes())
        elif url.path == "/status":
            self._begin("application/json")
            self.wfile.write(orjson.dumps(self.server.status(), option=orjson.OPT_SERIALIZE_NUMPY))
        elif url.path != "/stream":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif not self.server.seats.acquire(blocking=False):
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
        else:
            try:
                with suppress(OSError):
                    self._stream(parse_qs(url.query).get("view", [""])[0])
            finally:
                self.server.seats.release()

    def _stream(self, view: str) -> None:
        server, sent = self.server, None
        self._begin("multipart/x-mixed-replace; boundary=frame")
        self.wfile.write(b"--frame\r\n")
        while True:
            with server.changed:
                # Sending again after a pause is how a viewer that has left gets noticed.
                server.changed.wait_for(lambda: server.closing or server.latest is not sent, 2)  # noqa: B023
                if server.closing:
                    return
                sent, began = server.latest, monotonic()
            if sent and (jpeg := server.jpeg(sent, view)):
                self.wfile.write(
                    b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n--frame\r\n" % (len(jpeg), jpeg)
                )
                sleep(max(0, began + SHORTEST_INTERVAL - monotonic()))


class Preview(Sink):
    """Serves the annotated stream to this computer only, at `url`. Port 0 takes any free one."""

    def __init__(self, port: int = 0, *, style: str | tuple[str, ...] = DEFAULT_STYLE) -> None:
        self.port, self.style = port, style
        self.url = ""

    def prepare(self, stream: Stream) -> None:
        try:
            self._server = server = _Server(self.port, stream, Overlay(self.style))
        except (OSError, OverflowError) as error:
            raise OutputError(f"the preview cannot use port {self.port}: {error}") from None
        thread = threading.Thread(target=server.serve_forever, args=(0.1,), name="isoline-preview", daemon=True)
        thread.start()
        stream.resources.callback(thread.join)
        stream.resources.callback(server.stop)
        self.url = f"http://127.0.0.1:{server.server_port}/"
        logging.getLogger("isoline").warning("Preview at %s", self.url)

    def write(self, frame: Frame) -> None:
        server = self._server
        latest = _Latest(frame, server.overlay.remember(frame), {})
        with server.changed:
            server.latest = latest
            server.arrivals.append(monotonic())
            server.changed.notify_all()
