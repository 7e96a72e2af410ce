"""Where results go."""

from isoline.sinks.log import ContourLog
from isoline.sinks.masks import MaskWriter
from isoline.sinks.overlay import Overlay
from isoline.sinks.tables import CsvWriter, MotWriter
from isoline.sinks.video import VideoWriter

__all__ = ["ContourLog", "CsvWriter", "MaskWriter", "MotWriter", "Overlay", "VideoWriter"]
