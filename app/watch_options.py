"""The options of episodes, clips, notifications and redaction, which `Settings` inherits. Imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

EPISODES, SHARING = "Episodes, clips and notifications", "Redaction and cut-outs"
TIMES = "before", "after", "episode_pause"


def _flag(panel: str, text: str, metavar: str | None = None, default: str | bool = False) -> Any:
    return typer.Option(help=text, rich_help_panel=panel, show_default=default, metavar=metavar)


@dataclass(frozen=True)
class Watching:
    clips: Annotated[Path | None, _flag(EPISODES, "Write a clip and a still of each episode here.", "DIR")] = None
    before: Annotated[str | None, _flag(EPISODES, "Start a clip this long before its episode.", "TIME", "2")] = None
    after: Annotated[str | None, _flag(EPISODES, "End it this long after.", "TIME", "3")] = None
    keep: Annotated[
        str | None,
        _flag(EPISODES, "Delete the oldest clips and segments past an age, a size or both.", "7d|50GB", "keep all"),
    ] = None
    notify: Annotated[
        list[str] | None,
        _flag(
            EPISODES,
            "Send events as JSON: http(s)://, mqtt(s)://, env:NAME or @FILE. Repeatable.",
            "URL",
        ),
    ] = None
    episode_zone: Annotated[
        list[str] | None,
        _flag(EPISODES, 'Only movement here makes an episode: a zone\'s name, or "x,y x,y x,y". Repeatable.', "ZONE"),
    ] = None
    episode_label: Annotated[
        list[str] | None, _flag(EPISODES, "Only that of objects with this label. Repeatable.", "LABEL")
    ] = None
    episode_smallest: Annotated[
        float | None, _flag(EPISODES, "Only that of objects of at least this many pixels.", "AREA")
    ] = None
    episode_largest: Annotated[float | None, _flag(EPISODES, "And at most this many.", "AREA")] = None
    episode_pause: Annotated[
        str | None, _flag(EPISODES, "An episode ends after so long without movement.", "TIME", "2")
    ] = None

    redact: Annotated[
        Literal["blur", "pixelate", "fill"] | None,
        _flag(SHARING, "Cover whatever may be an object, in every output. fill is black."),
    ] = None
    cut_out: Annotated[
        bool | None, _flag(SHARING, "Keep only the objects. The rest is transparent in .webm, .mov and images.", "")
    ] = None
    images: Annotated[Path | None, _flag(SHARING, "Write each frame's picture here as a PNG.", "DIR")] = None
