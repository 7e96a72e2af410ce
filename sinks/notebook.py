"""What a notebook shows: a frame's picture, a pipeline's graph, and a run's progress and summary.

Styles are inline, and take their colours from the text, since the notebook's own page and theme are not ours.
"""

from collections.abc import Sequence
from html import escape
from time import monotonic
from typing import Any

from isoline.pipeline import Frame, Picture, Sink, Stream
from isoline.pipeline.links import Link
from isoline.pipeline.log import printable
from isoline.pipeline.picture import Pixels
from isoline.sinks.overlay import Overlay
from isoline.sinks.page import embedded, encoded, fitted
from isoline.sinks.summary import Digest, clock

LONGEST_SIDE, PROGRESS_SIDE = 960, 400
REFRESH_SECONDS = 0.5
ARROW = "\u2192"
ROW = "display:flex;flex-wrap:wrap;align-items:center;gap:6px"
BOX = "padding:3px 8px;border:1px solid #8888;border-radius:6px;overflow-wrap:anywhere"


def _annotated(frame: Frame) -> Pixels:
    return Picture(Overlay(("outline", "label")).draw(frame)).bgr


def picture(frame: Frame) -> bytes:
    """A JPEG with its objects, lines and zones."""
    return encoded(fitted(_annotated(frame), LONGEST_SIDE))


def _box(name: str, provides: Sequence[type] = (), tint: str = "#3b7ddd") -> str:
    kinds = escape(", ".join(kind.__name__ for kind in provides))
    below = f'<br><small style="opacity:0.7">{kinds}</small>' if kinds else ""
    return f'<span style="{BOX};background:{tint}22">{escape(printable(name))}{below}</span>'


def _nodes(links: Sequence[Link], arrow: str) -> str:
    nodes = []
    for link in links:
        if link.role == "thread":
            arrow = '<span title="to the next thread">\u21e2 <small>thread</small></span>'
            continue
        if link.branches:
            rows = "".join(f'<div style="{ROW}">{_nodes(branch, ARROW)}</div>' for branch in link.branches)
            node = f'<div title="branch" style="{BOX};padding:6px;display:grid;gap:6px">{rows}</div>'
        elif link.sinks:
            node = "".join(_box(sink.name, tint="#2e9e4f") for sink in link.sinks)
        else:
            node = _box(link.name, link.provides or ())
        nodes.append(f'<div style="{ROW};flex-wrap:nowrap">{arrow}{node}</div>')
        arrow = ARROW
    return "".join(nodes)


def graph(links: Sequence[Link], source: str = "") -> str:
    """The stages in order, each with the data that it provides."""
    start = _box(source, tint="#e08a1e") if source else ""
    return f'<div style="{ROW};line-height:1.25">{start}{_nodes(links, ARROW * bool(source))}</div>'


class Progress(Sink):
    """Shows a run as it goes, and leaves its summary on the stream."""

    def prepare(self, stream: Stream) -> None:
        self._display: Any = None
        self._show(f"{escape(stream.source)}: starting")
        self._digest: Digest | None = None
        stream.resources.callback(self._tidy)

    def _tidy(self) -> None:
        if not self._digest:  # it was refused, and its error says all
            self._show("")

    def _show(self, html: str) -> None:
        from IPython.display import display

        bundle = {"text/html": f"<div>{printable(html)}</div>"}
        if self._display:
            self._display.update(bundle, raw=True)
        else:
            self._display = display(bundle, raw=True, display_id=True)  # type: ignore[no-untyped-call]

    def open(self, frame: Frame) -> None:
        self._digest, self._began, self._due = Digest(frame), monotonic(), 0.0

    def write(self, frame: Frame) -> None:
        digest = self._digest
        assert digest
        if not digest.frames or frame.time > digest.ended:  # a stage may repeat frames, which not every sink minds
            digest.add(frame)
        if (now := monotonic()) >= self._due:
            stream, self._due = frame.stream, now + REFRESH_SECONDS
            share = f' value="{frame.time / stream.duration:.3f}"' if stream.duration else ""
            rate = (digest.frames - 1) / max(now - self._began, 1e-3)
            words = f"{escape(stream.source)}: {clock(frame.time)}, {rate:.0f} frames/s, {len(frame.objects)} in view"
            self._show(
                f"<progress{share}></progress> {words}<br>"
                f'<img alt="" style="max-width:100%" src="{embedded(fitted(_annotated(frame), PROGRESS_SIDE))}">'
            )

    def close(self, complete: bool) -> None:
        digest = self._digest
        assert digest
        if not digest.frames:
            return
        lines = [f"{digest.stream.source}: {digest.totals}. {digest.caution(complete)}"]
        lines += [f"{mark.kind} {mark.name}: {mark.summary()}" for mark in digest.marks]
        self._show("<br>".join(map(escape, lines)))
        digest.stream.html = (
            '<iframe title="Summary" sandbox="allow-scripts" style="width:100%;height:720px;border:0;resize:vertical" '
            f'srcdoc="{escape(digest.page(complete))}"></iframe>'
        )
