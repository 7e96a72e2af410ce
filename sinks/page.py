"""What the browser pages share: one style, one frame of HTML, and pictures that travel inside it."""

from base64 import b64encode
from html import escape
from importlib.resources import files
from typing import Any

import cv2
import orjson

from isoline.pipeline.log import printable
from isoline.pipeline.picture import Pixels, shrink

# Pictures and video may come from beside the page. Nothing comes from elsewhere, and only our own script runs.
POLICY = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'; "
    "img-src 'self' data: file:; media-src 'self' file:; connect-src 'self'"
)


def asset(name: str, package: str = "isoline.sinks") -> str:
    """The text of a file that is installed with the code."""
    return files(package).joinpath(name).read_text("utf-8")


def to_json(value: Any) -> bytes:
    """Arrays become lists, and what is not a number becomes null."""

    def cleaned(part: Any) -> Any:
        if isinstance(part, dict):
            return {cleaned(key): cleaned(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return [cleaned(item) for item in part]
        return printable(part) if isinstance(part, str) else part

    try:
        return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError:  # a named tuple, or a file's name that is not Unicode
        return orjson.dumps(cleaned(value), option=orjson.OPT_SERIALIZE_NUMPY)


def page(title: str, body: str, script: str = "", data: Any = None) -> str:
    """A whole page in the style of page.css. `title` is text, and `body` is HTML whose text the caller has escaped.

    `script` runs after page.js, and finds `data` as DATA.
    """
    policy, scripts = POLICY, ""
    if script:
        from hashlib import sha256  # slow to import

        code = asset("page.js") + script
        policy += f"; script-src 'sha256-{b64encode(sha256(code.encode()).digest()).decode()}'"
        inert = to_json(data).decode().replace("<", "\\u003c")
        scripts = f'<script id="data" type="application/json">{inert}</script>\n<script>{code}</script>\n'
    return printable(
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<link rel="icon" href="data:,">\n<title>{escape(title)}</title>\n'
        f"<style>\n{asset('page.css')}</style>\n{body}\n{scripts}</html>\n"
    )


def fitted(image: Pixels, side: int) -> Pixels:
    """Shrunk, if need be, until neither side is longer than `side`."""
    scale = side / max(image.shape[:2])
    if scale >= 1:
        return image
    return shrink(image, (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))))


def encoded(image: Pixels, kind: str = "jpeg", quality: int = 85) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1] if kind == "jpeg" else []
    return cv2.imencode(f".{kind}", image, options)[1].tobytes()


def embedded(picture: Pixels | bytes, kind: str = "jpeg") -> str:
    """An address that holds the picture itself."""
    content = picture if isinstance(picture, bytes) else encoded(picture, kind)
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
