"""Reading a settings file."""

import re
import tomllib
from dataclasses import fields
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from isoline.pipeline.errors import InputError
from isoline.pipeline.shapes import is_polygon
from isoline.settings import Settings
from isoline.watch_options import TIMES

LARGEST = 1 << 20  # bytes
_BATCH = {"out_dir": Path, "write": list[str], "jobs": int, "scheduler": str}
_TIMES = ("start", "end", "remember", "segment_time", "interval", *TIMES)
_WANTED = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    Path: "a path in quotes",
}


def nearest(word: str, known: list[str]) -> str:
    return get_close_matches(word, known, 1, 0)[0]


def flattened(key: str, value: Any) -> Any:
    """TOML's own ways of writing a value, as the command line's text."""
    if key in ("zone", "line") and isinstance(value, dict):
        for name, points in value.items():
            if not is_polygon(str(points)) or not isinstance(points, list | str):
                raise InputError(f"{name!r} under [{key}] needs points; other options go above that heading")
        return [f"{name}={points}" for name, points in value.items()]
    if key in ("watch", "ignore") and isinstance(value, list) and value:
        one_polygon = isinstance(value[0], list) and not isinstance(next(iter(value[0]), None), list)
        return [str(region) for region in ([value] if one_polygon else value)]
    if key in ("style", "features", "size") and isinstance(value, list):
        return ("x" if key == "size" else ",").join(map(str, value))
    if key == "recorded_at" and isinstance(value, datetime):
        return value.isoformat()
    if key in _TIMES and not isinstance(value, bool | list | dict):
        return str(value)
    return value


def _checked(key: str, value: Any, kind: Any) -> Any:
    if get_origin(kind) is list:
        return [_checked(key, item, get_args(kind)[0]) for item in (value if isinstance(value, list) else [value])]
    if get_origin(kind) is Literal:
        if str(value).strip().lower() not in get_args(kind):
            raise InputError(f"{key} is {', '.join(get_args(kind))}, not {value!r}")
        return value.strip().lower()
    if type(value) not in {float: (int, float), Path: (str,)}.get(kind, (kind,)):
        raise InputError(f"{key} needs {_WANTED[kind]}, not {value!r}")
    if (
        isinstance(value, str)
        and re.search(r"[\x00-\x1f]", value.strip())
        and not (is_polygon(value) or key == "ground")
    ):
        raise InputError(f"{key} holds a control character: write a path with backslashes in 'single quotes'")
    return kind(value)


def names_file(key: str, text: str) -> bool:
    """Whether an option's text is a path, rather than a polygon or a module."""
    return ".py:" in text if key.startswith("stage") else key in ("watch", "ignore") and not is_polygon(text)


def _anchored(key: str, value: Any, folder: Path) -> Any:
    """Paths in the file are relative to the file, so that it works from anywhere."""
    if isinstance(value, list):
        return [_anchored(key, item, folder) for item in value]
    if isinstance(value, Path):
        return folder / value.expanduser()
    if key == "notify" and value.startswith("@"):
        return f"@{folder / Path(value[1:]).expanduser()}"
    if names_file(key, value):
        return str(folder / Path(value).expanduser())
    return value


def parse_config(text: str, folder: Path) -> dict[str, Any]:
    """The options in TOML text, named and typed as in `Settings`, with those of batch. Paths start from `folder`."""
    hints = get_type_hints(Settings)
    kinds = {field.name: get_args(hints[field.name])[0] for field in fields(Settings)} | _BATCH
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(str(error)) from None
    options = {}
    for typed, value in table.items():
        key = typed.lower().replace("-", "_")
        if key not in kinds:
            advice = (
                "options go at the top, under no heading"
                if isinstance(value, dict) and not get_close_matches(key, ["zone", "line"])
                else f"did you mean {nearest(key, list(kinds)).replace('_', '-')!r}?"
            )
            raise InputError(f"there is no option {typed!r}; {advice}")
        if key in options:
            raise InputError(f"{typed} is set twice")
        options[key] = _anchored(key, _checked(key, flattened(key, value), kinds[key]), folder)
    return options


def read_config(path: Path) -> dict[str, Any]:
    """The options in a settings file."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST + 1)
        if len(text) > LARGEST:
            raise InputError("it is larger than 1 MB")
        return parse_config(text, path.parent)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is not saved as UTF-8") from None
    except (InputError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
