"""Keeping passwords and tokens out of everything that is shown."""

import re

# Path segments such as stream1, 101 or live.m3u8 help to tell cameras apart. Anything else may be a key.
_HARMLESS = re.compile(r"([A-Za-z][a-z]{0,11}[-_]?){0,2}[0-9]{0,3}(\.[a-z][a-z0-9]{1,4})?")
_KEYED_SCHEMES = ("rtmp", "rtmps")  # their last segment is the stream key, whatever it looks like
LONGEST_HARMLESS = 15


def is_url(text: str) -> bool:
    return re.match(r"\s*[A-Za-z][A-Za-z0-9+.-]+://", text) is not None


def masked(url: str) -> str:
    """A URL that is safe to show: no user, password, query or fragment, and no path segment that could be a key."""
    scheme, _, rest = url.strip().partition("://")
    # Passwords are typed unescaped, and may hold any of @ / ? #. So everything up to the last @ goes.
    secret, at, rest = rest.rpartition("@")
    if re.search(r"[/?#].*=|\?", secret):  # the @ may be inside a token, whose tail would pass for a host
        return f"{scheme}://***"
    rest, *tail = re.split(r"[?#;&]", rest, maxsplit=1)
    host, *segments = rest.split("/")
    shown = [s if _HARMLESS.fullmatch(s) and len(s.partition(".")[0]) <= LONGEST_HARMLESS else "***" for s in segments]
    if shown and scheme.lower() in _KEYED_SCHEMES:
        shown[-1] = "***"
    return f"{scheme}://{'***@' * bool(at)}{'/'.join([host, *shown])}{'?***' * bool(tail)}"
