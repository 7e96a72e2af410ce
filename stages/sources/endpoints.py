"""The far ends of live input."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from isoline.pipeline import InputError
from isoline.stages.sources.decoding import Decoder, open_container

PROBE_MICROSECONDS = "1000000"  # FFmpeg would study a stream for five seconds before its first frame


class Endpoint:
    """Somewhere that frames arrive from at their own pace."""

    name: str  # safe to show
    reopens = True
    live: bool | None = None  # None: only its pace can tell a camera from a recording

    def open(self, timeout: float) -> InputContainer:
        raise NotImplementedError

    def packets(self, decoder: Decoder, timeout: float) -> Iterator["av.Packet[Any]"]:
        """What arrives once it is open."""
        return decoder.packets()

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
