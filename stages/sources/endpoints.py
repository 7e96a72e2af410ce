"""The far ends of live input: URLs, capture devices and standard input."""

import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from isoline.pipeline import InputError
from isoline.stages.sources.decoding import open_container
from isoline.stages.sources.masking import masked

PROBE_MICROSECONDS = "1000000"  # FFmpeg would study a stream for five seconds before its first frame


class Endpoint:
    """Somewhere that frames arrive from at their own pace."""

    name: str  # safe to show
    reopens = True
    live: bool | None = None  # None: only its pace can tell a camera from a recording

    def open(self, timeout: float) -> InputContainer:
        raise NotImplementedError

    def files(self) -> list[Path]:
        """Local files that it reads, which no output may replace."""
        return []

    def explain(self, error: av.FFmpegError | OSError) -> str:
        """Why it could not be opened. Never FFmpeg's whole message, which quotes the URL with its password."""
        if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
            return "the server refused the user name, password or token"
        if isinstance(error, av.HTTPNotFoundError):
            return "the server has no stream at that path"
        if isinstance(error, av.ExitError | TimeoutError):
            return "timed out"
        if isinstance(error, av.InvalidDataError | av.EOFError):
            return "what arrived is not video that can be read from start to end"
        return error.strerror or "it cannot be opened"


@dataclass
class Url(Endpoint):
    address: str = field(repr=False)

    def __post_init__(self) -> None:
        self.name = masked(self.address)
        self.live = True if self.address.lower().startswith(("rtsp", "rtp", "rtmp", "udp", "srt")) else None

    def open(self, timeout: float) -> InputContainer:
        # UDP loses packets whenever this process is busy, and does not pass firewalls.
        options = {"rtsp_transport": "tcp", "analyzeduration": PROBE_MICROSECONDS, "tls_verify": "1"}
        return open_container(self.address, options, timeout=(timeout, timeout))


@dataclass
class Pipe(Endpoint):
    """Standard input, or a named pipe."""

    path: Path | None = None

    def __post_init__(self) -> None:
        self.name, self.reopens = str(self.path or "standard input"), False

    def files(self) -> list[Path]:
        return [self.path or Path("/dev/stdin")]  # which may be redirected from a file

    def open(self, timeout: float) -> InputContainer:
        if not self.path and os.isatty(0):
            raise InputError("standard input: nothing is piped in")
        return open_container(f"file:{self.path}" if self.path else "pipe:0", {"analyzeduration": PROBE_MICROSECONDS})


class CameraInfo(NamedTuple):
    name: str  # what to pass to `read`
    description: str


def capture_format() -> str:
    return {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")


def cameras() -> list[CameraInfo]:
    """The capture devices of this computer."""
    try:
        found = av.enumerate_input_devices(capture_format())
    except (av.FFmpegError, OSError):  # V4L2 reports a machine without any as an error
        return []
    return [CameraInfo(d.name, d.description) for d in found if "video" in d.media_types or not d.media_types]


def looks_like_device(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,3}|/dev/(video[0-9]+|v4l/.+)|(camera|lavfi):.+", text))


@dataclass
class Device(Endpoint):
    """A camera by number, by path or as camera:NAME; or lavfi:GRAPH, FFmpeg's generator of test pictures."""

    which: str
    size: tuple[int, int] | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        self.name, self.live = f"camera {self.which.removeprefix('camera:')}", True
        self.reopens = not self.which.startswith("lavfi:")

    def address(self) -> tuple[str, str, dict[str, str]]:
        """FFmpeg's format, name and options for it on this system."""
        which, kind = self.which.removeprefix("camera:"), capture_format()
        if which.startswith("lavfi:"):
            return "lavfi", which.removeprefix("lavfi:"), {}
        options = {"video_size": f"{self.size[0]}x{self.size[1]}"} if self.size else {}
        if self.rate or kind == "avfoundation":  # its default of 29.97 is one that Mac cameras refuse
            options["framerate"] = f"{self.rate or 30:g}"
        if kind == "avfoundation":
            return kind, f"{which}:none", options
        if kind == "v4l2" and which.isdecimal():
            return kind, f"/dev/video{int(which)}", options
        if kind == "dshow" or not Path(which).is_absolute():
            known = cameras()
            names = [c.name for n, c in enumerate(known) if which.casefold() in (str(n), *map(str.casefold, c))]
            if not names:
                raise InputError(f"{self.name}: there is no such camera (`isoline cameras` lists them)")
            which = names[0]
        return kind, f"video={which}" if kind == "dshow" else which, options

    def open(self, timeout: float) -> InputContainer:
        kind, name, options = self.address()
        return open_container(name, options, format=kind, timeout=(timeout, timeout))

    def explain(self, error: av.FFmpegError | OSError) -> str:
        if isinstance(error, FileNotFoundError):
            return "there is no such camera (`isoline cameras` lists them)"
        return super().explain(error)
