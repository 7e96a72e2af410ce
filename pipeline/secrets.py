"""Keeping passwords and tokens out of everything that is shown."""

import codecs
import os
import re
from pathlib import Path

from isoline.pipeline.errors import InputError, require

# Path segments such as stream1, 101 or live.m3u8 help to tell cameras apart. Anything else may be a key.
_HARMLESS = re.compile(r"([A-Za-z][a-z]{0,11}[-_]?){0,2}[0-9]{0,3}(\.[a-z][a-z0-9]{1,4})?")
_KEYED_SCHEMES = ("rtmp", "rtmps")  # their last segment is the stream key, whatever it looks like
LONGEST_HARMLESS = 15
LONGEST_FILE = 1 << 16  # bytes of one that holds a URL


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


def only_host(url: str) -> str:
    """For a webhook, whose whole path is often its only secret."""
    scheme, _, rest = masked(url).partition("://")
    host, slash, _ = rest.partition("/")
    return f"{scheme}://{host}{'/***' * bool(slash)}"


def looked_up(text: str) -> str:
    """The URL that "env:NAME" or "@FILE" holds, which keeps it off the command line. Other text is left as it is."""
    if text.startswith("env:"):
        require(text[4:] in os.environ, f"{text}: the environment has no such variable")
        lines = [os.environ[text[4:]]]
    elif text.startswith("@") and len(text) > 1:
        try:
            with Path(text[1:]).expanduser().open("rb") as file:
                saved = file.read(LONGEST_FILE)
        except OSError as error:
            raise InputError(f"{text}: {error.strerror}") from None
        wide = saved.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        lines = saved.decode("utf-16" if wide else "utf-8-sig", "replace").splitlines()
    else:
        return text
    found = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
    found = [line[1:-1] if line[0] == line[-1] and line[0] in "'\"" else line for line in found]
    # What it holds instead is not shown, since that may be the password.
    require(len(found) == 1 and is_url(found[0]), f"{text}: it must hold one URL, such as rtsp://..., and nothing else")
    return found[0]
