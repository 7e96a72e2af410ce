"""The three methods, each only a chain of public stages."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any, TypeVar, Unpack

import isoline.stages as stages
from isoline.pipeline import Chain
from isoline.pipeline.compose import THREAD_FOR_FILES
from isoline.stages import options
from isoline.stages.options import OPTIONS, Method, Tracking, default
from isoline.stages.rehearsal import rehearsed
from isoline.stages.sources.reading import seconds

Maker = TypeVar("Maker", bound=Callable[..., Chain])


def _needs_no_call(maker: Maker) -> Maker:
    """Like any stage, it can be put in a chain as it is."""
    maker.with_defaults = maker  # type: ignore[attr-defined]
    return maker


@_needs_no_call
def track_contours(*, causal: bool = False, remember: float = default("remember")) -> Chain:
    """The default method's level sets, and their identities."""
    return (
        rehearsed(stages.outline_fused(), "fused")
        | stages.fill_idle
        | stages.identify(causal=causal, remember=remember)
    )


@_needs_no_call
def track_geodesic(*, causal: bool = False, remember: float = default("remember"), **own: Any) -> Chain:
    """`outline_geodesic` with the options that it takes, and the identities of its outlines."""
    return rehearsed(stages.outline_geodesic(**own), "geodesic") | stages.identify(causal=causal, remember=remember)


@_needs_no_call
def track_regions(*, causal: bool = False, remember: float = default("remember")) -> Chain:
    """The level sets of Brox et al., and their identities."""
    return rehearsed(stages.outline_regions(), "regions") | stages.identify(causal=causal, remember=remember)


def checked(method: str = "fused", **given: Any) -> dict[str, Any]:
    """The options that were given, or an error. Loads no compiler."""
    given = {
        name: seconds(value, name) if name == "remember" else value
        for name, value in given.items()
        if value is not None
    }
    options.check(method, given)
    return given


@_needs_no_call
def track_objects(method: Method = "fused", **keywords: Unpack[Tracking]) -> Chain:
    """Find moving objects and put them on each frame. The keywords are the command's tracking options."""
    given = checked(method, **keywords)

    def only(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names if name in given}

    chain = Chain(settings={"method": method, "causal": False} | given)
    skips = method == "fused" and not given.get("causal")
    chain |= (stages.skip_idle(**only("sensitivity")) if skips else Chain()) | stages.scale_down(**only("detail"))
    thread, identity, seeding = Chain((THREAD_FOR_FILES,)), only("causal", "remember"), only("smallest", "discover")
    if method == "geodesic":
        chain |= stages.fit_mixture(**only("law")) | stages.find_boundaries | thread
        return chain | track_geodesic(**only("front", "gamma"), **seeding, **identity) | stages.measure_bodies
    if method == "regions":
        chain |= stages.tensor_flow(everywhere=True, **only("causal")) | thread
        chain |= stages.smooth_cues(**only("features", "colour"))
        return chain | stages.detect_regions(**seeding) | track_regions(**identity) | stages.measure_bodies

    if not given.get("causal"):
        chain |= stages.look_ahead
    chain |= stages.follow_camera(**only("camera")) | stages.fit_mixture(**only("law")) | stages.tensor_flow | thread
    chain |= stages.compare_motion(**only("causal", "sensitivity")) | stages.subtract_background(**only("sensitivity"))
    chain |= stages.find_specks(**seeding, **only("sensitivity")) | stages.smooth_features
    if only("watch", "ignore"):
        chain |= stages.limit_to(**only("watch", "ignore"))
    return chain | stages.detect(**seeding) | track_contours(**identity) | stages.measure_bodies


track_objects.__signature__ = Signature(  # type: ignore[attr-defined]
    [Parameter("method", Parameter.POSITIONAL_OR_KEYWORD, default="fused")]
    + [Parameter(name, Parameter.KEYWORD_ONLY, default=default(name)) for name in OPTIONS]
)
