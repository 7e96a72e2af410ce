"""The three methods, each only a chain of public stages."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

from isoline.numerics.cues import Space
from isoline.numerics.fronts import FRONTS, Front
from isoline.numerics.mixture import Law
from isoline.pipeline import Chain, InputError
from isoline.pipeline.compose import THREAD_FOR_FILES
from isoline.pipeline.errors import require
from isoline.stages.ahead import look_ahead
from isoline.stages.background import subtract_background
from isoline.stages.boundaries import find_boundaries
from isoline.stages.camera import Mount, follow_camera
from isoline.stages.detection import detect
from isoline.stages.evidence import Region, limit_to
from isoline.stages.flow import tensor_flow
from isoline.stages.geodesic import track_geodesic
from isoline.stages.grid import scale_down
from isoline.stages.mixture import fit_mixture
from isoline.stages.motion import compare_motion
from isoline.stages.regions import detect_regions, smooth_cues, track_regions
from isoline.stages.smoothing import smooth_features
from isoline.stages.tracking import track_contours

__all__ = ["FRONTS", "Method", "track_objects"]

Method = Literal["fused", "geodesic", "regions"]

# The options that each method has, besides causal, detail and smallest.
OPTIONS = {
    "fused": {"camera", "discover", "ignore", "law", "remember", "sensitivity", "watch"},
    "geodesic": {"front", "gamma", "law"},
    "regions": {"colour", "features"},
}


def track_objects(
    method: Method = "fused",
    *,
    causal: bool = False,
    detail: float | None = None,
    smallest: float | None = None,
    sensitivity: float | None = None,
    remember: float | None = None,
    watch: Sequence[Region] | None = None,
    ignore: Sequence[Region] | None = None,
    camera: Mount | None = None,
    discover: bool | None = None,
    law: Law | None = None,
    front: Front | None = None,
    gamma: float | None = None,
    features: Collection[str] | None = None,
    colour: Space | None = None,
) -> Chain:
    """Find moving objects and put them on each frame. An option left as None has its stage's default.

    `causal` uses only past frames, as live sources always do. `detail` scales the working picture. `smallest`
    is an object's least area in source pixels. `sensitivity` above 1 finds fainter objects. `remember` is for
    how many seconds one that has stopped is kept. `watch` and `ignore` are lists of polygons or masks.
    """
    given: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}
    require(method in OPTIONS, f"method is {', '.join(OPTIONS)}, not {method!r}")
    for name in given.keys() - OPTIONS[method] - {"method", "causal", "detail", "smallest"}:
        owners = " or ".join(other for other in OPTIONS if name in OPTIONS[other])
        raise InputError(f"{name} is an option of the {owners} method, not of {method}")
    require(
        sensitivity is None or 0.25 <= sensitivity <= 4,
        f"sensitivity is between 0.25 and 4, not {sensitivity}",
    )
    require(smallest is None or 0 <= smallest < 1e9, f"smallest is an area in pixels, not {smallest}")
    require(remember is None or remember > 0, f"remember is a number of seconds above 0, not {remember}")
    require(law in (None, "laplacian", "gaussian"), f"law is laplacian or gaussian, not {law!r}")

    def only(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names if name in given}

    chain, thread = Chain(settings=given) | scale_down(**only("detail")), Chain((THREAD_FOR_FILES,))
    if method == "geodesic":
        return (
            chain
            | fit_mixture(**only("law"))
            | find_boundaries
            | thread
            | track_geodesic(**only("front", "gamma", "smallest"))
        )
    if method == "regions":
        chain |= (
            tensor_flow(everywhere=True, causal=causal) | thread | smooth_cues(**only("features", "colour"))
        )
        return chain | detect_regions(**only("smallest")) | track_regions
    if not causal:
        chain |= look_ahead
    chain |= follow_camera(**only("camera")) | fit_mixture(**only("law")) | tensor_flow | thread
    chain |= compare_motion(**only("causal", "sensitivity")) | subtract_background(**only("sensitivity"))
    chain |= smooth_features
    if watch or ignore:
        chain |= limit_to(**only("watch", "ignore"))
    return chain | detect(**only("smallest", "discover")) | track_contours(**only("causal", "remember"))
