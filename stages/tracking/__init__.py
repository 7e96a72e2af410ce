"""Coupled tracking: a level set for each object."""

from isoline.stages.tracking.stage import track_contours

__all__ = ["track_contours"]
