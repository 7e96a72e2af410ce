"""Count what crosses a line: line_counting.py VIDEO."""

import sys

from isoline import Counts, read
from isoline.sinks import Summary
from isoline.stages import count_line, track_objects

gate = count_line("gate", (100, 0), (100, 1000))
for frame in read(sys.argv[1]) | track_objects() | gate | Summary("counts.html"):
    for event in frame[Counts].events:
        print(f"{frame.time:.1f} s: object {event.id} went {event.direction}")
