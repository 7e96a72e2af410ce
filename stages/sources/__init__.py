"""Where frames come from."""

from isoline.stages.sources.devices import cameras
from isoline.stages.sources.reading import read
from isoline.stages.sources.replay import replay
from isoline.stages.sources.stills import read_images

__all__ = ["cameras", "read", "read_images", "replay"]
