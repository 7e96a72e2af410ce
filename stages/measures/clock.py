"""The time of day of a recording."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import PurePath

from isoline.pipeline import Chain, Frame, Frames, InputError, stage
from isoline.pipeline.errors import require
from isoline.pipeline.log import Replayed

_DIGITS = {"Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "M": 2, "S": 2}


def recorded_at(when: datetime | str) -> Chain:
    """Say when the source began: as a date and time, or as the pattern of one in its name, like "%Y%m%d_%H%M%S"."""
    if isinstance(when, str) and "%" in when:
        codes = re.findall("%(.?)", when)
        known = len(set(codes)) == len(codes) and set(codes) <= set(_DIGITS)
        require(known, f"recorded-at's pattern takes each of %{', %'.join(_DIGITS)} once at most, not {when!r}")
        require(
            {*"ymdh"} <= {*"".join(codes).replace("M", "").lower()}, "recorded-at's pattern needs a date and an hour"
        )
    elif isinstance(when, str):
        try:
            require(":" in when or "T" in when, "")
            when = datetime.fromisoformat(re.sub(r"[ T]+(?=\d:)", " 0", when.strip()))
        except (InputError, ValueError):
            raise InputError(f'recorded-at is a date and time like "2026-05-01 14:30:00", not {when!r}') from None
    return _recorded_at(when)


def _in_name(pattern: str, source: str) -> datetime:
    digits = re.sub("%(.)", lambda code: f"[0-9]{{{_DIGITS[code[1]]}}}", re.escape(pattern))
    # The name comes first, but a date may also be in the folders above it.
    for text in (PurePath(source).name, PurePath(source).as_posix()):
        for found in re.finditer(f"(?<![0-9])(?=({digits}))", text):
            with suppress(ValueError):
                return datetime.strptime(found[1], pattern)
    raise InputError(f"{source}: its name holds no time like {pattern!r}")


@stage(provides=[])
def _recorded_at(frames: Frames, when: datetime | str) -> Iterator[Frame]:
    if (first := next(frames, None)) is not None:
        stream, replayed = first.stream, first.get(Replayed)
        began = _in_name(when, (replayed or stream).source) if isinstance(when, str) else when
        stream.began = began + timedelta(seconds=stream.start)
        yield first
        yield from frames


_recorded_at.__name__ = "recorded_at"
