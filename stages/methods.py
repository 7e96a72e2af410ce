"""The three methods, each only a chain of public stages."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, Literal

import isoline.stages as stages
from isoline.pipeline import Chain, InputError
from isoline.pipeline.compose import THREAD_FOR_FILES
from isoline.pipeline.errors import require
from isoline.stages.sources.reading import seconds

if TYPE_CHECKING:
    from isoline.numerics.cues import Space
    from isoline.numerics.fronts import Front
    from isoline.numerics.mixture import Law
    from isoline.stages.camera import Mount
    from isoline.stages.evidence import Region

Method = Literal["fused", "geodesic", "regions"]

# The options that each method has, besides causal, detail and smallest.
OPTIONS = {
    "fused": {"camera", "discover", "ignore", "law", "remember", "sensitivity", "watch"},
    "geodesic": {"front", "gamma", "law"},
    "regions": {"colour", "features"},
}
RANGES = {
    "detail": (0.25, 4),
    "gamma": (0, 1),
    "remember": (0.1, math.inf),
    "sensitivity": (0.25, 4),
    "smallest": (0, 1e9),
}


def check_options(given: dict[str, Any]) -> None:
    """Refuse options of `track_objects` that make no sense, without loading the compiler."""
    method = given.get("method", "fused")
    require(method in OPTIONS, f"method is {', '.join(OPTIONS)}, not {method!r}")
    for name, value in given.items():
        if name not in {*OPTIONS[method], "method", "causal", "detail", "smallest"}:
            owners = " or ".join(other for other in OPTIONS if name in OPTIONS[other])
            raise InputError(f"{name} is an option of the {owners} method, not of {method}")
        if name in RANGES:
            value = seconds(value, name) if name == "remember" else value
            require(
                RANGES[name][0] <= value <= RANGES[name][1],
                "{} is from {:g} to {:g}, not {}".format(name, *RANGES[name], value),
            )


def track_objects(
    method: Method = "fused",
    *,
    causal: bool = False,
    detail: float | None = None,
    smallest: float | None = None,
    sensitivity: float | None = None,
    remember: float | str | None = None,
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
    check_options(given)

    if remember is not None:
        given["remember"] = seconds(remember)

    def only(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names if name in given}

    chain, thread = Chain(settings=given) | stages.scale_down(**only("detail")), Chain((THREAD_FOR_FILES,))
    if method == "geodesic":
        return (
            chain
            | stages.fit_mixture(**only("law"))
            | stages.find_boundaries
            | thread
            | stages.track_geodesic(**only("front", "gamma", "smallest"))
        )
    if method == "regions":
        chain |= (
            stages.tensor_flow(everywhere=True, causal=causal)
            | thread
            | stages.smooth_cues(**only("features", "colour"))
        )
        return chain | stages.detect_regions(**only("smallest")) | stages.track_regions
    if not causal:
        chain |= stages.look_ahead
    chain |= stages.follow_camera(**only("camera")) | stages.fit_mixture(**only("law")) | stages.tensor_flow | thread
    chain |= stages.compare_motion(**only("causal", "sensitivity")) | stages.subtract_background(**only("sensitivity"))
    chain |= stages.smooth_features
    if watch is not None or ignore is not None:
        chain |= stages.limit_to(**only("watch", "ignore"))
    return chain | stages.detect(**only("smallest", "discover")) | stages.track_contours(**only("causal", "remember"))


track_objects.with_defaults = track_objects  # type: ignore[attr-defined]  # like any stage, it needs no call
