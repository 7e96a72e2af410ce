"""Stages of your own: custom_stage.py VIDEO, or isoline track VIDEO --stage custom_stage.py:only_fast."""

import math
import sys
from typing import NamedTuple

from isoline import TrackedObject, per_frame, read, stage
from isoline.stages import track_objects


class Busiest(NamedTuple):
    count: int


@per_frame(needs=[TrackedObject])
def only_fast(frame, *, speed=20):
    return frame.replace(objects=[found for found in frame.objects if math.hypot(*found.velocity) > speed])


@stage(needs=[TrackedObject], provides=[Busiest])
def busiest(frames):
    most = 0
    for frame in frames:
        most = max(most, len(frame.objects))
        yield frame.add(Busiest(most))


if __name__ == "__main__":
    for frame in read(sys.argv[1]) | track_objects() | only_fast(speed=50) | busiest:
        most = frame[Busiest].count
    print(f"at most {most} fast at once")
