"""Sources, the stages of the three methods, and ready stages. Each module is loaded when first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from isoline.stages.ahead import Samples, look_ahead
    from isoline.stages.background import Background, subtract_background
    from isoline.stages.boundaries import Boundaries, find_boundaries
    from isoline.stages.camera import Camera, follow_camera
    from isoline.stages.counting import count_line, count_zone
    from isoline.stages.detection import Detections, Hints, detect
    from isoline.stages.edits import blur_objects, crop, cut_out_objects, every, filter_objects, resize
    from isoline.stages.evidence import Evidence, limit_to
    from isoline.stages.flow import Flow, tensor_flow
    from isoline.stages.geodesic import track_geodesic
    from isoline.stages.grid import Grid, scale_down
    from isoline.stages.methods import track_objects
    from isoline.stages.mixture import Difference, fit_mixture
    from isoline.stages.motion import compare_motion
    from isoline.stages.regions import Cues, detect_regions, smooth_cues, track_regions
    from isoline.stages.smoothing import Features, smooth_features
    from isoline.stages.sources import cameras, read, read_images, replay
    from isoline.stages.standalone import Tracker
    from isoline.stages.tracking import track_contours

_HOMES = {
    "ahead": "Samples look_ahead",
    "background": "Background subtract_background",
    "boundaries": "Boundaries find_boundaries",
    "camera": "Camera follow_camera",
    "counting": "count_line count_zone",
    "detection": "Detections Hints detect",
    "edits": "blur_objects crop cut_out_objects every filter_objects resize",
    "evidence": "Evidence limit_to",
    "flow": "Flow tensor_flow",
    "geodesic": "track_geodesic",
    "grid": "Grid scale_down",
    "methods": "track_objects",
    "mixture": "Difference fit_mixture",
    "motion": "compare_motion",
    "regions": "Cues detect_regions smooth_cues track_regions",
    "smoothing": "Features smooth_features",
    "sources": "cameras read read_images replay",
    "standalone": "Tracker",
    "tracking": "track_contours",
}

__all__ = [
    "Background",
    "Boundaries",
    "Camera",
    "Cues",
    "Detections",
    "Difference",
    "Evidence",
    "Features",
    "Flow",
    "Grid",
    "Hints",
    "Samples",
    "Tracker",
    "blur_objects",
    "cameras",
    "compare_motion",
    "count_line",
    "count_zone",
    "crop",
    "cut_out_objects",
    "detect",
    "detect_regions",
    "every",
    "filter_objects",
    "find_boundaries",
    "fit_mixture",
    "follow_camera",
    "limit_to",
    "look_ahead",
    "read",
    "read_images",
    "replay",
    "resize",
    "scale_down",
    "smooth_cues",
    "smooth_features",
    "subtract_background",
    "tensor_flow",
    "track_contours",
    "track_geodesic",
    "track_objects",
    "track_regions",
]


def __getattr__(name: str) -> Any:
    # Reading, replaying and editing need no compiler, whose import takes longer than all the rest.
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
