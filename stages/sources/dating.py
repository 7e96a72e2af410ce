"""When a recording began, as its file says."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

EARLIEST = 2001  # a camera whose clock was never set writes 1904, 1970 or 2000


def recording_start(tags: Mapping[str, str], length: float | None) -> datetime | None:
    """From a container's tags. Apple's has the local offset; the usual one is in UTC."""
    for key in ("com.apple.quicktime.creationdate", "creation_time"):
        try:
            time = datetime.fromisoformat(tags.get(key, ""))
        except ValueError:
            continue
        if EARLIEST <= time.year < 9000:
            # Android stamps a file when it closes it.
            ended = key == "creation_time" and "com.android.version" in tags
            return time.replace(tzinfo=time.tzinfo or UTC) - timedelta(seconds=(length or 0) * ended)
    return None
