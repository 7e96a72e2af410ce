"""Find moving objects in video, and follow each as an exact outline with a stable id."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from isoline.images import flow, segment
    from isoline.pipeline import (
        ChainError,
        Counts,
        Frame,
        InputError,
        IsolineError,
        OutputError,
        Sink,
        StageError,
        Stream,
        TrackedObject,
        branch,
        per_frame,
        read_log,
        stage,
        threaded,
        to_coco,
        to_detections,
    )
    from isoline.stages import Tracker, read, replay

__all__ = [
    "ChainError",
    "Counts",
    "Frame",
    "InputError",
    "IsolineError",
    "OutputError",
    "Sink",
    "StageError",
    "Stream",
    "TrackedObject",
    "Tracker",
    "branch",
    "flow",
    "per_frame",
    "read",
    "read_log",
    "replay",
    "segment",
    "stage",
    "threaded",
    "to_coco",
    "to_detections",
]


def __getattr__(name: str) -> Any:
    # This file runs on every import, so it loads nothing until a name is used.
    if name in __all__:
        home = {"flow": "images", "segment": "images", "read": "stages", "replay": "stages", "Tracker": "stages"}
        return getattr(import_module(f"isoline.{home.get(name, 'pipeline')}"), name)
    raise AttributeError(f"module 'isoline' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
