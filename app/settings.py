"""The options of the command and of settings files; those of tracking come from the stages. Imports nothing heavy."""

from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from isoline.stages.options import OPTIONS, Method, describe, shown_default
from isoline.watch_options import Watching


def _flag(panel: str, text: str, *names: str, default: str | bool = False, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=default, metavar=metavar)


def _switch(panel: str, text: str, default: str | bool = False) -> Any:
    return _flag(panel, text, default=default, metavar="")


OUT, TRACK, PAPERS, IN, COUNT = "Outputs", "Tracking", "The papers' methods", "Input", "Counting and your own stages"
MEASURE = "Measuring"


def _tracking_field(name: str) -> tuple[str, Any, None]:
    kind, option = OPTIONS[name]
    panel = TRACK if "fused" in option.methods and name != "law" else PAPERS
    flag = _flag(panel, describe(name), default=shown_default(name), metavar="" if kind is bool else option.metavar)
    return name, Annotated[(option.typed or kind) | None, flag], None


_Tracking: Any = make_dataclass("_Tracking", map(_tracking_field, OPTIONS), frozen=True)


@dataclass(frozen=True)
class Settings(Watching, _Tracking):  # type: ignore[misc]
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

    method: Annotated[
        Method | None,
        _flag(PAPERS, "Both papers joined, Paragios and Deriche, or Brox et al.", default="fused"),
    ] = None
    detections: Annotated[
        Path | None,
        _flag(
            TRACK,
            "A detector's boxes, as MOTChallenge text or COCO JSON. {dir} and {stem} stand for the input's.",
            metavar="FILE",
        ),
    ] = None
    objects: Annotated[
        int | None, _flag(TRACK, "There are exactly so many objects, all through. Their ids are 1 to N.", metavar="N")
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

    scale: Annotated[
        str | None, _flag(MEASURE, 'From above, two points and their distance: "x,y x,y=50cm".', metavar="SCALE")
    ] = None
    ground: Annotated[
        str | None,
        _flag(MEASURE, 'In perspective, four or more points of the ground: "x,y=X,Y ... m".', metavar="POINTS"),
    ] = None
    speed_unit: Annotated[
        str | None, _flag(MEASURE, "Show speeds in labels and tables in km/h, mph, cm/s and so on.", metavar="UNIT")
    ] = None
    tables: Annotated[
        Path | None, _flag(MEASURE, "Write tables of objects, events, intervals and episodes here.", metavar="DIR")
    ] = None
    interval: Annotated[str | None, _flag(MEASURE, "Of the rows of intervals.csv.", default="1:00", metavar="TIME")] = (
        None
    )
    recorded_at: Annotated[
        str | None,
        _flag(
            MEASURE,
            'When the input began: "2026-05-01 14:30", or its pattern in the name, "%Y%m%d_%H%M%S".',
            default="as the file says",
            metavar="WHEN",
        ),
    ] = None
    correct: Annotated[
        list[str] | None,
        _flag(MEASURE, 'Mend ids: "swap 1 2 from 0:12 to 0:30", "join 3 7", "drop 5". Repeatable.', metavar="STEP"),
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
