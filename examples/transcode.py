"""Write an annotated video and a contour log: transcode.py VIDEO."""

import sys

from isoline import read
from isoline.sinks import ContourLog, VideoWriter
from isoline.stages import track_objects

tracked = read(sys.argv[1]) | track_objects()
run = tracked.run(VideoWriter("annotated.mp4", style="outline,fill,label"), ContourLog("annotated.jsonl"))
print("complete" if run.intact else "the input was damaged")
