"""`isoline demo`."""

from pathlib import Path

from isoline import running
from isoline.pipeline import OutputError
from isoline.scenes import demo_scene
from isoline.settings import Settings
from isoline.sinks import VideoWriter
from isoline.sinks.files import check_output
from isoline.stages import read
from isoline.terminal import say


def run_demo(folder: Path, overwrite: bool) -> int:
    scene, *outputs = (folder / name for name in ("scene.mp4", "tracked.mp4", "tracked.jsonl", "summary.html"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder}: {error.strerror}") from None
    for path in (scene, *outputs):
        check_output(path, [], overwrite)
    say(f"Rendering {scene}")
    read(demo_scene()).run(VideoWriter(scene, quality=18, overwrite=overwrite))
    return running.track(str(scene), Settings(output=outputs, overwrite=overwrite))
