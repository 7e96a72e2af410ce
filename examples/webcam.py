"""Watch a camera in the browser: webcam.py [CAMERA or URL]. Ctrl-C ends it."""

import sys
from contextlib import suppress

from isoline import read
from isoline.sinks import Preview
from isoline.stages import track_objects

seen = set()
with suppress(KeyboardInterrupt):
    for frame in read(sys.argv[1] if sys.argv[1:] else 0) | track_objects() | Preview():
        for found in frame.objects:
            if found.id not in seen:
                seen.add(found.id)
                print(f"{frame.time:.1f} s: object {found.id} appeared")
