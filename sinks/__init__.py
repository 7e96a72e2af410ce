"""Where results go."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from isoline.sinks.log import ContourLog
from isoline.sinks.masks import MaskWriter
from isoline.sinks.overlay import Overlay
from isoline.sinks.segments import Segments
from isoline.sinks.summary import Summary
from isoline.sinks.tables import CsvWriter, MotWriter
from isoline.sinks.video import VideoWriter

if TYPE_CHECKING:
    from isoline.sinks.preview import Preview

__all__ = [
    "ContourLog",
    "CsvWriter",
    "MaskWriter",
    "MotWriter",
    "Overlay",
    "Preview",
    "Segments",
    "Summary",
    "VideoWriter",
]


def __getattr__(name: str) -> Any:
    # Importing a web server takes as long as tracking ten frames.
    if name == "Preview":
        return import_module("isoline.sinks.preview").Preview
    raise AttributeError(f"module 'isoline.sinks' has no attribute {name!r}")
