"""From settings to the stages and sinks of episodes, clips, notifications and redaction."""

from typing import Any

from isoline import sinks, stages
from isoline.pipeline import Chain, Sink
from isoline.pipeline.errors import require
from isoline.pipeline.shapes import is_polygon, parse_points, polygon
from isoline.settings import Settings
from isoline.stages.measures.episodes import check_limits
from isoline.stages.sources.reading import seconds


def redaction(settings: Settings) -> Chain:
    """Straight after tracking, so that no later stage can filter an object out of it, or see what it hides."""
    return stages.redact(settings.redact) if settings.redact else Chain()


def _zone(text: str, settings: Settings) -> Any:
    named = [zone.rpartition("=")[0].strip() for zone in settings.zone or ()]
    if text.strip() in named or not is_polygon(points := text.rpartition("=")[2]):
        return text.strip()
    return polygon(parse_points(points, "an episode's zone"), "an episode's zone").tolist()


def episodes(settings: Settings) -> Chain:
    """After counting, whose zones it can go by."""
    limits = {"min_area": settings.episode_smallest, "max_area": settings.episode_largest}
    limits["pause"] = None if settings.episode_pause is None else seconds(settings.episode_pause, "episode-pause")
    given = {name: value for name, value in limits.items() if value is not None}
    check_limits(**given)
    zones = [_zone(text, settings) for text in settings.episode_zone or ()]
    return stages.find_episodes(zones=zones, labels=settings.episode_label or (), **given)


def finishing(settings: Settings) -> Chain:
    """The last stages of a run."""
    cutting = stages.cut_out_objects(backdrop=None) if settings.cut_out else Chain()
    return episodes(settings) | cutting


def clip_options(settings: Settings) -> dict[str, Any]:
    margins = {name: seconds(text, name) for name, text in settings.given("before", "after").items()}
    return margins | settings.given("codec", "quality", "audio", "overwrite")


def watchers(settings: Settings, **style: Any) -> list[Sink]:
    """The sinks that these options ask for."""
    timed = any("{time}" in path.name for path in settings.output or ())
    require(bool(settings.segment_time) or not timed, "{time} in an output's name needs --segment-time")
    result: list[Sink] = [sinks.Notify(url) for url in settings.notify or ()]
    if settings.clips:
        result.append(sinks.Clips(settings.clips, **clip_options(settings), **style))
    if settings.images:
        result.append(sinks.ImageWriter(settings.images, overwrite=bool(settings.overwrite)))
    if settings.keep is not None:
        result.append(sinks.Keep(settings.keep))
        segments = settings.segment_time and settings.output
        require(bool(settings.clips or segments), "keep bounds clips and segments: add --clips or --segment-time")
    return result
