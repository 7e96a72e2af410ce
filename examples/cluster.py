"""Send pipelines to a Dask cluster: cluster.py SCHEDULER VIDEO... For files as results, use `isoline batch`."""

import sys
from pathlib import Path

from distributed import Client

from isoline import read
from isoline.stages import track_objects


def count_objects(pipeline):
    return len({found.id for frame in pipeline for found in frame.objects})


scheduler, *videos = sys.argv[1:]
with Client(scheduler) as client:
    pipelines = [read(Path(video).absolute()) | track_objects() for video in videos]
    for video, count in zip(videos, client.gather(client.map(count_objects, pipelines)), strict=True):
        print(f"{video}: {count} objects")
