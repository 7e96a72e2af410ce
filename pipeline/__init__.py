"""Frames, objects, composition, threads and errors. Imports nothing else of isoline's."""

from isoline.pipeline.compose import Chain, Pipeline, Source, threaded
from isoline.pipeline.decorators import per_frame, stage
from isoline.pipeline.errors import ChainError, InputError, IsolineError, OutputError, StageError
from isoline.pipeline.frame import Frame, View
from isoline.pipeline.links import Frames
from isoline.pipeline.objects import Contour, TrackedObject
from isoline.pipeline.picture import Picture
from isoline.pipeline.sink import Sink
from isoline.pipeline.stream import Stream

__all__ = [
    "Chain",
    "ChainError",
    "Contour",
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
    "per_frame",
    "stage",
    "threaded",
]
