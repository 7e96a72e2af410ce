"""Seconds from an object being in full view of a loopback camera to a webhook hearing of it: latency.py [OPTION...]

The options go to `isoline track`, as in --redact blur.
"""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

from isoline.scenes import Actor, Scene

RATE, SIZE, PERIOD = 15, (640, 480), 8
# The radius, and the picture's heights that it goes in a second.
KINDS = [(0.1, 0.4), (0.04, 0.4), (0.2, 0.8), (0.06, 0.1), (0.03, 1.0), (0.1, 0.2)]
jpegs, full, in_view, starts, done = [], [], [], [], threading.Event()
for radius, speed in KINDS:
    path = [(2, -1.2 * radius, 0.5), (4.5, 2.5 * speed - 1.2 * radius, 0.5), (4.5001, 9, 9)]
    full.append(len(jpegs) + int(np.ceil(RATE * (2 + 2.2 * radius / speed))))
    jpegs += [
        cv2.imencode(".jpg", image)[1].tobytes() for image in Scene([Actor(path, radius, wobble=0)], PERIOD, SIZE, RATE)
    ]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=edge")
        self.end_headers()
        began = time.monotonic()
        with suppress(OSError):
            for index, jpeg in enumerate(jpegs):
                time.sleep(max(0, began + index / RATE - time.monotonic()))
                in_view.extend([time.monotonic()] * (index in full))
                self.wfile.write(
                    b"--edge\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
                )
        done.set()
        time.sleep(2)  # for the run to be stopped

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        starts.extend([time.monotonic()] * (message["kind"] == "start"))
        self.send_response(200)
        self.end_headers()


with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    with subprocess.Popen(
        [sys.executable, "-m", "isoline", "track", url, "--notify", url, "--quiet", *sys.argv[1:]]
    ) as run:
        while run.poll() is None and not done.wait(0.1):
            pass
        run.terminate()
for (radius, speed), then in zip(KINDS, in_view, strict=True):
    delay = min((start - then for start in starts), key=abs, default=np.inf)
    print(f"radius {radius * SIZE[1]:3.0f} px at {speed * SIZE[1]:3.0f} px/s: {delay:+.2f} s")
print(f"{len(starts)} starts for {len(KINDS)} visits")
