"""Every option of tracking, declared once. The command, settings files, Python and the manual take them from here."""

import math
from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args

from isoline.pipeline.errors import InputError, require

Method = Literal["fused", "geodesic", "regions"]
Mount = Literal["auto", "fixed", "moving"]
METHODS: tuple[str, ...] = get_args(Method)
FUSED, GEODESIC, REGIONS = (("fused",), ("geodesic",), ("regions",))


class Option(NamedTuple):
    help: str
    default: Any
    methods: tuple[str, ...] = METHODS
    range: tuple[float, float] | None = None
    shown: str | None = None  # the default in words
    metavar: str | None = None
    typed: Any = None  # its type on the command line, if that is not Python's


class Tracking(TypedDict, total=False):
    """The keywords of `track_objects`. None stands for the default."""

    sensitivity: Annotated[
        float | None, Option("Higher finds fainter objects, and more false ones.", 1.0, FUSED, (0.25, 4))
    ]
    smallest: Annotated[
        float | None,
        Option(
            "The least area of an object, in pixels.",
            None,
            METHODS,
            (0, 1e9),
            "10; faint things need 1/5000 of the picture",
            "AREA",
        ),
    ]
    remember: Annotated[
        float | str | None,
        Option(
            "Seconds for which an object that has stopped is outlined. It keeps its id for longer.",
            *(600.0, METHODS, (0.1, math.inf), None, "TIME", str),
        ),
    ]
    watch: Annotated[
        Sequence[Any] | None,
        Option(
            'Look only in a polygon, "x,y x,y x,y", or where a mask image is bright. Repeatable.',
            *((), FUSED, None, "everywhere", "REGION", list[str]),
        ),
    ]
    ignore: Annotated[
        Sequence[Any] | None, Option("Do not look there. Repeatable.", (), FUSED, None, "nowhere", "REGION", list[str])
    ]
    detail: Annotated[
        float | None,
        Option("Scales the working picture: 2 gives finer outlines for four times the work.", 1.0, METHODS, (0.25, 4)),
    ]
    camera: Annotated[
        Mount | None, Option("fixed undoes shake but never assumes a pan; moving always goes by flow.", "auto", FUSED)
    ]
    causal: Annotated[bool | None, Option("Use only past frames, as on live input.", False, shown="off")]
    discover: Annotated[
        bool | None,
        Option("Follow moving things that no detector has found.", None, shown="on, unless there is a detector"),
    ]
    law: Annotated[
        Literal["laplacian", "gaussian"] | None, Option("Of the difference mixture.", "laplacian", FUSED + GEODESIC)
    ]
    front: Annotated[
        Literal["hermes", "narrow-band", "fast-marching"] | None, Option("The front algorithm.", "hermes", GEODESIC)
    ]
    gamma: Annotated[
        float | None, Option("1 ends on the motion boundary, 0 on the picture's edges.", 0.0, GEODESIC, (0, 1))
    ]
    features: Annotated[
        Collection[str] | None,
        Option("Any of colour, texture and flow.", ("colour", "texture", "flow"), REGIONS, None, "all", "LIST", str),
    ]
    colour: Annotated[Literal["lab", "rgb", "grey"] | None, Option("The colour space.", "lab", REGIONS)]


# For each name: its type in Python, without None, and the rest of its declaration.
OPTIONS: dict[str, tuple[Any, Option]] = {
    name: (get_args(get_args(hint)[0])[0], get_args(hint)[1]) for name, hint in Tracking.__annotations__.items()
}


def default(name: str) -> Any:
    return OPTIONS[name][1].default


def shown_default(name: str) -> str:
    option = OPTIONS[name][1]
    return option.shown or (option.default if isinstance(option.default, str) else f"{option.default:g}")


def describe(name: str) -> str:
    """An option's help, with its range and its methods."""
    option = OPTIONS[name][1]
    limited = option.range and option.range[1] < 1e9
    text = option.help + (" From {:g} to {:g}.".format(*option.range or ()) if limited else "")
    return text if "fused" in option.methods else f"{option.methods[0]}: {text[0].lower()}{text[1:]}"


def check(method: str, given: dict[str, Any]) -> None:
    """Refuse options that make no sense. Times are in seconds by now."""
    require(method in METHODS, f"method is {', '.join(METHODS)}, not {method!r}")
    for name, value in given.items():
        require(name in OPTIONS, f"tracking has no option {name!r}; it has {', '.join(OPTIONS)}")
        kind, option = OPTIONS[name]
        if method not in option.methods:
            raise InputError(f"{name} is an option of the {' or '.join(option.methods)} method, not of {method}")
        if option.range and not option.range[0] <= value <= option.range[1]:
            raise InputError("{} is from {:g} to {:g}, not {}".format(name, *option.range, value))
        if getattr(kind, "__origin__", None) is Literal:
            require(value in get_args(kind), f"{name} is {', '.join(get_args(kind))}, not {value!r}")
