"""A camera on loopback: mjpeg_server.py PORT. It wants user:s3cret on /locked, and serves FILE on /file."""

import base64
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2

from isoline.scenes import Actor, Scene

RATE = 20
SCENE = Scene([Actor([(0.5, -0.15, 0.4), (4, 1.5, 0.6)])], rate=RATE)
JPEGS = [cv2.imencode(".jpg", image)[1].tobytes() for image in SCENE]


class Camera(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if (
            "/locked" in self.path
            and self.headers["Authorization"] != f"Basic {base64.b64encode(b'user:s3cret').decode()}"
        ):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            return self.end_headers()
        self.send_response(200)
        if self.path == "/file":
            self.end_headers()
            return self.wfile.write(Path(sys.argv[2]).read_bytes())
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=edge")
        self.end_headers()
        with suppress(OSError):
            for index in range(RATE * 120):
                jpeg = JPEGS[index % len(JPEGS)]
                self.wfile.write(
                    b"--edge\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
                )
                time.sleep(1 / RATE)
        return None


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Camera).serve_forever()
