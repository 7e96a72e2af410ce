"""The page of all a batch's episodes."""

import os
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from isoline.batch.findings import Findings
from isoline.sinks.page import page
from isoline.sinks.video import CONTAINERS


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _address(name: str) -> str:
    return Path(name).as_uri() if Path(name).is_absolute() else quote(os.fsencode(name))


def _link(address: str | None, html: str) -> str:
    return f'<a href="{address}">{html}</a>' if address else html


def _moment(found: Findings, row: dict[str, Any]) -> str | None:
    """Where an episode can be seen: in its clip, or else in the file's video, or else in the file."""
    if row["clips"]:
        return _address(row["clips"][0])
    video = next((name for name in found.outputs if Path(name).suffix in CONTAINERS), None)
    time = max(0.0, row["start"] - found.start * bool(video) - 1)
    return f"{_address(name)}#t={time:.1f}" if (name := video or found.source) else None


def _card(found: Findings, row: dict[str, Any]) -> str:
    when = row["at"][:19].replace("T", " ") if row["at"] else _clock(row["start"])
    names = (name for column in ("labels", "zones") for name in row[column].split("|") if name)
    about = ", ".join([f"{row['seconds']:.1f} s", _counted(row["objects"], "object"), *names])
    address = _moment(found, row)
    stills = (f'<img loading="lazy" alt="The episode at {when}" src="{_address(name)}">' for name in row["stills"])
    later = (_link(_address(name), f"part {number}") for number, name in enumerate(row["clips"][1:], 2))
    caption = " ".join([_link(address, when), f'<span class="faint">{escape(about)}</span>', *later])
    picture = next(stills, "")
    return f"<figure>{picture and _link(address, picture)}<figcaption>{caption}</figcaption></figure>"


def _section(found: Findings) -> str:
    outputs = " ".join(_link(_address(name), escape(Path(name).suffix)) for name in found.outputs)
    about = f'<p class="faint">{_counted(len(found.episodes), "episode")} in {_clock(found.seconds)} {outputs}</p>'
    cards = "\n".join(_card(found, row) for row in found.episodes)
    return f'<h2>{escape(found.shown)}</h2>{about}<div class="cards">{cards}</div>'


def index_page(files: list[Findings], failed: list[tuple[str, str]]) -> str:
    """`failed` has the name and the fault of each file that was not searched."""
    rows = [row for found in files for row in found.episodes]
    totals = f"{_counted(len(rows), 'episode')}, {_clock(sum(row['seconds'] for row in rows))} of movement, in "
    totals += f"{_counted(len(files), 'file')} of {_clock(sum(found.seconds for found in files))}"
    body = ["<h1>Episodes</h1>", f'<p class="faint">{totals}. <a href="episodes.csv">episodes.csv</a></p>']
    faults = [(name, f"not searched: {fault}") for name, fault in failed]
    faults += [(found.shown, found.fault) for found in files if found.fault]
    body += [f'<p class="notice">{escape(name)}: {escape(fault)}</p>' for name, fault in faults]
    body += [_section(found) for found in files if found.episodes]
    if quiet := [found.shown for found in files if not found.episodes]:
        body.append(f'<h2>No episodes</h2><p class="empty">{", ".join(map(escape, quiet))}</p>')
    return page("Episodes", "\n".join(body))
