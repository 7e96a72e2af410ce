"""One decode and one tracker, and three results: branches.py VIDEO."""

import sys

from isoline import branch, read
from isoline.sinks import CsvWriter, VideoWriter
from isoline.stages import blur_objects, every, resize, track_objects

private = blur_objects | VideoWriter("private.mp4", style="none")
thumbnail = every(5) | resize(160) | VideoWriter("small.mp4")
pipeline = read(sys.argv[1]) | track_objects() | branch(private, thumbnail) | CsvWriter("objects.csv")
print(pipeline)
pipeline.run()
