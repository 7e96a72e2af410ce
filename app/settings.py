"""Every option of tracking, declared once for the command line and for settings files. Imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def _flag(panel: str, text: str, *names: str, default: str | bool = False, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=default, metavar=metavar)


def _switch(panel: str, text: str, default: str | bool = False) -> Any:
    return _flag(panel, text, default=default, metavar="")


OUT, TRACK, PAPERS, IN, COUNT = "Outputs", "Tracking", "The papers' methods", "Input", "Counting and your own stages"


@dataclass(frozen=True)
class Settings:
    """None means the default of the function that takes the option."""

    output: Annotated[
        list[Path] | None,
        _flag(
            OUT,
            "A video (.mp4 .mkv .mov .webm), log (.jsonl), table (.csv, MOT .txt) or summary (.html). Repeatable.",
            "--output",
            "-o",
            metavar="FILE",
        ),
    ] = None
    masks: Annotated[Path | None, _flag(OUT, "Write a 16-bit label image for each frame here.", metavar="DIR")] = None
    overwrite: Annotated[bool | None, _switch(OUT, "Replace outputs that exist.")] = None
    segment_time: Annotated[str | None, _flag(OUT, "Start new files this often.", metavar="TIME")] = None
    preview: Annotated[bool | None, _switch(OUT, "Show the run on a page in the browser.")] = None
    preview_port: Annotated[int | None, _flag(OUT, "The page's port.", default="any free one")] = None
    style: Annotated[
        str | None,
        _flag(
            OUT, "Any of outline, fill, box, trail and label; or none.", default="outline, trail, label", metavar="LIST"
        ),
    ] = None
    codec: Annotated[
        Literal["h264", "hevc", "vp9", "av1"] | None,
        _flag(OUT, "The video's codec.", default="h264, or vp9 in .webm; for 10 bits, hevc or av1"),
    ] = None
    quality: Annotated[int | None, _flag(OUT, "The encoder's CRF. Lower is better.", default="23 for h264")] = None
    audio: Annotated[bool | None, _switch(OUT, "Keep the audio.", default="audio")] = None
    profile: Annotated[bool | None, _switch(OUT, "Show the graph, and each stage's time.")] = None
    quiet: Annotated[bool | None, _switch(OUT, "Show no progress and no summary.")] = None

    sensitivity: Annotated[
        float | None, _flag(TRACK, "From 0.25 to 4. Higher finds fainter objects, and more false ones.", default="1")
    ] = None
    smallest: Annotated[
        float | None,
        _flag(TRACK, "The least area of an object, in pixels.", default="about 1/5000 of the picture", metavar="AREA"),
    ] = None
    remember: Annotated[
        str | None, _flag(TRACK, "How long an object that has stopped is kept.", default="120", metavar="TIME")
    ] = None
    watch: Annotated[
        list[str] | None,
        _flag(
            TRACK,
            'Look only in a polygon, "x,y x,y x,y", or where a mask image is bright. Repeatable.',
            metavar="REGION",
        ),
    ] = None
    ignore: Annotated[list[str] | None, _flag(TRACK, "Do not look there. Repeatable.", metavar="REGION")] = None
    detail: Annotated[
        float | None, _flag(TRACK, "From 0.25 to 4. 2 gives finer outlines for four times the work.", default="1")
    ] = None
    camera: Annotated[
        Literal["auto", "fixed", "moving"] | None, _flag(TRACK, "Whether the camera moves.", default="auto")
    ] = None
    causal: Annotated[bool | None, _switch(TRACK, "Use only past frames, as on live input.")] = None

    method: Annotated[
        Literal["fused", "geodesic", "regions"] | None,
        _flag(PAPERS, "Both papers joined, Paragios and Deriche, or Brox et al.", default="fused"),
    ] = None
    law: Annotated[
        Literal["laplacian", "gaussian"] | None, _flag(PAPERS, "Of the difference mixture.", default="laplacian")
    ] = None
    front: Annotated[
        Literal["hermes", "narrow-band", "fast-marching"] | None,
        _flag(PAPERS, "geodesic: the front algorithm.", default="hermes"),
    ] = None
    gamma: Annotated[
        float | None, _flag(PAPERS, "geodesic: 1 ends on the motion boundary, 0 on the picture's edges.", default="0")
    ] = None
    features: Annotated[
        str | None, _flag(PAPERS, "regions: any of colour, texture and flow.", default="all", metavar="LIST")
    ] = None
    colour: Annotated[
        Literal["lab", "rgb", "grey"] | None, _flag(PAPERS, "regions: the colour space.", default="lab")
    ] = None

    start: Annotated[str | None, _flag(IN, "Begin here: seconds or h:mm:ss.", metavar="TIME")] = None
    end: Annotated[str | None, _flag(IN, "Stop here.", metavar="TIME")] = None
    fps: Annotated[
        float | None,
        _flag(IN, "The rate of images or a raw stream, or the rate to ask a camera for.", default="25 for images"),
    ] = None
    size: Annotated[str | None, _flag(IN, "The size to ask a camera for.", metavar="WxH")] = None
    timeout: Annotated[
        float | None, _flag(IN, "Seconds of silence after which a camera or URL is lost.", default="10")
    ] = None
    live: Annotated[
        bool | None,
        _switch(IN, "Whether a URL or pipe may drop frames to keep up.", default="unless it outruns real time"),
    ] = None
    insecure: Annotated[bool | None, _switch(IN, "Accept any server's certificate, as a camera's own.")] = None
    replay: Annotated[
        Path | None, _flag(IN, "Take the objects from this contour log instead of tracking.", metavar="LOG")
    ] = None

    zone: Annotated[
        list[str] | None,
        _flag(COUNT, 'Count entries, exits and time inside: "NAME=x,y x,y x,y". Repeatable.', metavar="ZONE"),
    ] = None
    line: Annotated[list[str] | None, _flag(COUNT, 'Count crossings: "NAME=x,y x,y". Repeatable.', metavar="LINE")] = (
        None
    )
    stage: Annotated[
        list[str] | None,
        _flag(COUNT, "Run a stage after tracking, before counting. Repeatable.", metavar="FILE.py:NAME"),
    ] = None
    stage_before: Annotated[
        list[str] | None, _flag(COUNT, "Run a stage before tracking. Repeatable.", metavar="FILE.py:NAME")
    ] = None
    stage_after: Annotated[
        list[str] | None, _flag(COUNT, "Run a stage after counting. Repeatable.", metavar="FILE.py:NAME")
    ] = None

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that were set."""
        return {name: value for name in names if (value := getattr(self, name)) is not None}
