"""Where frames come from."""

from isoline.stages.sources.reading import read
from isoline.stages.sources.stills import read_images

__all__ = ["read", "read_images"]
