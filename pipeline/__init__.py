"""Frames, objects, composition, threads and errors. Imports nothing else of isoline's."""

from isoline.pipeline.compose import Chain, Pipeline, Source, threaded
from isoline.pipeline.convert import to_coco, to_detections
from isoline.pipeline.decorators import per_frame, stage
from isoline.pipeline.errors import ChainError, InputError, IsolineError, OutputError, StageError
from isoline.pipeline.events import Counts, Event
from isoline.pipeline.frame import Frame, View
from isoline.pipeline.graph import branch
from isoline.pipeline.links import Frames
from isoline.pipeline.log import read_log
from isoline.pipeline.objects import Contour, TrackedObject
from isoline.pipeline.picture import Picture
from isoline.pipeline.sink import Sink
from isoline.pipeline.stream import Stream

__all__ = [
    "Chain",
    "ChainError",
    "Contour",
    "Counts",
    "Event",
    "Frame",
    "Frames",
    "InputError",
    "IsolineError",
    "OutputError",
    "Picture",
    "Pipeline",
    "Sink",
    "Source",
    "StageError",
    "Stream",
    "TrackedObject",
    "View",
    "branch",
    "per_frame",
    "read_log",
    "stage",
    "threaded",
    "to_coco",
    "to_detections",
]
