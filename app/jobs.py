"""From settings to a pipeline and its sinks."""

import logging
import re
import site
import sys
import sysconfig
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from isoline import sinks, stages, watching
from isoline.config import nearest
from isoline.pipeline import Chain, InputError, OutputError, Pipeline, Sink
from isoline.pipeline.compose import as_chain
from isoline.pipeline.errors import require
from isoline.pipeline.shapes import line, parse_points, polygon
from isoline.settings import Settings
from isoline.sinks.files import FileSink
from isoline.sinks.overlay import check_style
from isoline.sinks.video import CONTAINERS
from isoline.stages.measures.corrections import rename
from isoline.stages.measures.counting import recount
from isoline.stages.measures.real import remeasure
from isoline.stages.methods import checked
from isoline.stages.options import OPTIONS
from isoline.stages.sources.reading import seconds

TABLES: dict[str, type[FileSink]] = {
    ".jsonl": sinks.ContourLog,
    ".csv": sinks.CsvWriter,
    ".txt": sinks.MotWriter,
    ".html": sinks.Summary,
}
STAGES = "stage_before", "stage", "stage_after"
TRACKING = "method", *OPTIONS
FOR_EVER = 1e9  # seconds


def names(text: str) -> list[str]:
    return [name for name in re.split(r"[,\s]+", text.lower().replace("color", "colour")) if name]


@cache
def _module(where: str) -> ModuleType:
    if not where.endswith(".py"):
        return import_module(where)
    path = Path(where).resolve()
    require(path.is_file(), f"{where}: no such file")
    spec = spec_from_file_location(f"isoline_stage_{len(sys.modules)}", path)
    assert spec and spec.loader
    sys.path.append(str(path.parent))  # for the files beside it; last, so that it shadows nothing
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def user_stage(text: str) -> Chain:
    """From FILE.py:NAME or package.module:NAME."""
    where, _, name = text.rpartition(":")
    require(bool(where) and name.isidentifier(), f"a stage is FILE.py:NAME, not {text!r}")
    try:
        module = _module(where)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        raise InputError(
            f"{where} has no {name!r}; did you mean {nearest(name, [*dir(module), *getattr(module, '__all__', ())])!r}?"
        )
    return as_chain(getattr(module, name))


def stage_files(text: str) -> list[Path]:
    """The user's code behind a stage that has been loaded: its module, and those imported from beside or below it."""
    where = text.rpartition(":")[0]
    top = _module(where) if where.endswith(".py") else sys.modules[where.partition(".")[0]]
    homes = [Path(home) for home in getattr(top, "__path__", None) or [Path(top.__file__ or "").parent]]
    own = {Path(_module(where).__file__ or "")}
    # Installed libraries come and go from the modules with what else has run, and may be kept below a project.
    installed = [*map(Path, site.getsitepackages()), Path(sysconfig.get_path("stdlib"))]
    foreign = [folder for folder in installed if not any(folder in home.parents for home in homes)]
    for name, module in list(sys.modules.items()):
        path = Path(vars(module).get("__file__") or "") if isinstance(module, ModuleType) else Path()
        if name.partition(".")[0] not in ("isoline", "__main__", "__mp_main__"):
            inside = any(map(path.is_relative_to, homes)) and not any(map(path.is_relative_to, foreign))
            own |= {path} if inside else set()
    return sorted(path for path in own if path.is_file())


def _tracking(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = settings.given(*TRACKING)
    if settings.features is not None:
        options["features"] = names(settings.features)
    if settings.objects:  # one that rests is there still
        options.setdefault("remember", FOR_EVER)
    return options


def counting(settings: Settings) -> Chain:
    chain = Chain(settings=settings.given("zone", "line"))
    for kind, texts in (("zone", settings.zone), ("line", settings.line)):
        for number, text in enumerate(texts or (), 1):
            name, _, rest = text.rpartition("=")
            name = name.strip() or f"{kind} {number}"
            corners = parse_points(rest, f"{kind} {name!r}")
            (polygon if kind == "zone" else line)(corners, f"{kind} {name!r}")
            chain |= stages.count_zone(name, corners) if kind == "zone" else stages.count_line(name, *corners)
    return chain


def _measuring(settings: Settings, replayed: bool) -> Chain:
    """From the objects as they were tracked, or as the user's stages left them, to their events."""
    units, again = settings.given("scale", "ground", "speed_unit"), settings.correct and (replayed or settings.objects)
    chain = remeasure() if again and not settings.given("scale", "ground") else stages.measure_bodies()
    if units:
        require(replayed or [*units] != ["speed_unit"], "speed-unit needs a scale or ground points")
        chain |= stages.calibrate(**units)
    return chain | counting(settings) | (recount() if again else Chain())


def _exactly(settings: Settings, tracking: Chain) -> Chain:
    """Tracking, with redaction and a known count."""
    if settings.objects is None:
        return tracking | watching.redaction(settings)
    if settings.redact:  # which needs all that the tracker knows, also when the pictures are fetched again
        return tracking | watching.redaction(settings) | stages.exactly(settings.objects, causal=bool(settings.causal))
    return stages.exactly(settings.objects, tracking, causal=bool(settings.causal))


def _correcting(settings: Settings) -> Chain:
    chain = stages.recorded_at(settings.recorded_at) if settings.recorded_at else Chain()
    return chain | rename(settings.correct) if settings.correct else chain


def check_settings(settings: Settings) -> None:
    """Refuse what can be refused without the input, and without loading the compiler."""
    for text in (text for texts in settings.given(*STAGES).values() for text in texts):
        user_stage(text)
    checked(**_tracking(settings))
    stages.read([], **settings.given("start", "end"))
    _exactly(settings, Chain())
    _correcting(settings)
    _measuring(settings, replayed=False)
    watching.episodes(settings)


def detections_for(source: str | Path, settings: Settings) -> Path | None:
    """One input's file of boxes."""
    if settings.detections is None:
        return None
    text, path = str(settings.detections), Path(source)
    if "{dir}" in text:  # the input's folder says all of where it is
        text = text[text.index("{dir}") :].replace("{dir}", str(path.parent))
    return Path(text.replace("{stem}", path.stem))


def build_pipeline(source: str | Path, settings: Settings) -> Pipeline:
    reading = settings.given("start", "end", "fps", "size", "timeout", "live", "insecure")
    before, after, last = ([user_stage(text) for text in getattr(settings, name) or ()] for name in STAGES)
    if replayed := bool(settings.replay) or str(source).lower().endswith(".jsonl"):
        require(not reading, f"a replay follows its log, so it takes no {next(iter(reading), '')}")
        pipeline = stages.replay(settings.replay, source) if settings.replay else stages.replay(source)
        tracking = Chain()
        # Not refused, since one settings file may serve both runs.
        if unused := settings.given(*TRACKING, "detections"):
            logging.getLogger("isoline").warning("A replay tracks nothing, so it ignores: %s", ", ".join(unused))
    else:
        if settings.size is not None:
            sides = re.fullmatch(r"\s*([0-9]{1,5})\s*[xX*\u00d7]\s*([0-9]{1,5})\s*", settings.size)
            require(sides is not None, f"size is like 1280x720, not {settings.size!r}")
            reading["size"] = sides and (int(sides[1]), int(sides[2]))
        pipeline, tracking = stages.read(source, **reading), stages.track_objects(**_tracking(settings))
        if path := detections_for(source, settings):
            tracking = stages.read_detections(path) | tracking
    tracking = _exactly(settings, tracking) | _correcting(settings)
    for chain in (*before, tracking, *after, _measuring(settings, replayed), *last):
        pipeline |= chain
    return pipeline | watching.finishing(settings)


def styling(settings: Settings) -> dict[str, Any]:
    """Nothing is drawn on a cut-out unless that is asked for."""
    text = "none" if settings.style is None and settings.cut_out else settings.style
    return {} if text is None else {"style": check_style(names(text))}


def build_sinks(settings: Settings) -> list[Sink]:
    result: list[Sink] = []
    overwrite = bool(settings.overwrite)
    style = styling(settings)
    for path in settings.output or ():
        suffix = path.suffix.lower()
        sink: FileSink
        if suffix in CONTAINERS:
            sink = sinks.VideoWriter(path, overwrite=overwrite, **style, **settings.given("codec", "quality", "audio"))
        elif suffix in TABLES:
            sink = TABLES[suffix](path, overwrite=overwrite)
        else:
            raise OutputError(f"{path}: an output's name ends in {', '.join([*CONTAINERS, *TABLES])}")
        result.append(
            sinks.Segments(sink, seconds(settings.segment_time, "segment-time")) if settings.segment_time else sink
        )
    if settings.tables:
        interval = None if settings.interval is None else seconds(settings.interval, "interval")
        result.append(sinks.Tables(settings.tables, interval=interval, overwrite=overwrite))
        result.append(sinks.EpisodeTable(settings.tables / "episodes.csv", overwrite=overwrite))
    if settings.masks:
        result.append(sinks.MaskWriter(settings.masks, overwrite=overwrite))
    if settings.preview or (settings.preview is None and settings.preview_port):
        result.append(sinks.Preview(settings.preview_port or 0, **style))
    return result + watching.watchers(settings, **style)
