"""Find moving objects in video, and follow each as an exact outline with a stable id."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from isoline.pipeline import (
        ChainError,
        Frame,
        InputError,
        IsolineError,
        OutputError,
        Sink,
        StageError,
        Stream,
        TrackedObject,
        per_frame,
        read_log,
        stage,
        threaded,
    )
    from isoline.stages import read

__all__ = [
    "ChainError",
    "Frame",
    "InputError",
    "IsolineError",
    "OutputError",
    "Sink",
    "StageError",
    "Stream",
    "TrackedObject",
    "per_frame",
    "read",
    "read_log",
    "stage",
    "threaded",
]


def __getattr__(name: str) -> Any:
    # This file runs on every import, so it loads nothing until a name is used.
    if name in __all__:
        for home in ("pipeline", "stages"):
            module = import_module(f"isoline.{home}")
            if name in module.__all__:
                return getattr(module, name)
    raise AttributeError(f"module 'isoline' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
