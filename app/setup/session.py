"""What the setup page asks, and its answers."""

import os
import shlex
import subprocess
import threading
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from isoline.config import LARGEST, parse_config
from isoline.jobs import TRACKING, build_pipeline, check_settings, counting
from isoline.pipeline import Chain, InputError, Pipeline
from isoline.pipeline.errors import require
from isoline.pipeline.secrets import is_url
from isoline.pipeline.units import METRES
from isoline.settings import Settings
from isoline.setup.document import Document, Edit
from isoline.setup.footage import Camera, open_footage
from isoline.setup.shapes import MARKS, REGIONS, Shape
from isoline.setup.trial import Trial
from isoline.sinks.files import check_output
from isoline.sinks.page import embedded, fitted
from isoline.sinks.serving import Route
from isoline.stages import calibrate
from isoline.stages.options import OPTIONS
from isoline.terminal import say

KNOBS = "sensitivity", "smallest"
# All that a trial takes from the file. So it writes nothing and notifies nobody.
TRIED = *TRACKING, "objects", "detections", "stage_before", "stage"
LONGEST_SIDE = 3840
KEPT_TRIALS = 3


class Session:
    """One input and one settings file. `reading` holds the input's options from the command line."""

    def __init__(self, source: str, config: Path, reading: dict[str, Any]) -> None:
        self.source, self.config, self.reading = source, config, reading
        check_output(config, [Path(source)] if os.path.isfile(source) else [], overwrite=True)  # noqa: PTH113
        document = Document(config)
        try:
            document.shapes()
        except InputError as error:
            raise InputError(f"{config}: {error}") from None
        self.footage = open_footage(source, self._settings(document))
        self._trials: dict[Any, Trial] = {}  # the latest last
        self._count, self._lock = 0, threading.Lock()

    def routes(self) -> dict[str, Route]:
        return {
            "GET state": self.state,
            "GET picture": self.picture,
            "GET trial": lambda question: self._trial(question).progress(),
            "POST check": self.check,
            "POST record": self.record,
            "POST save": self.save,
        }

    def close(self) -> None:
        self.footage.close()
        for trial in self._trials.values():
            trial.stop(wait=True)

    def _settings(self, document: Document) -> Settings:
        options, known = parse_config(document.text, self.config.parent), {field.name for field in fields(Settings)}
        return Settings(**{name: value for name, value in options.items() if name in known} | self.reading)

    def _command(self, settings: Settings) -> str:
        stream = self.footage.stream
        name = stream.source if is_url(self.source) else self.source
        words = ["isoline", "track", "./" * (name.startswith("-") and name != "-") + name, "--config", str(self.config)]
        for option, value in self.reading.items():
            words += [f"--{'no-' * (value is False)}{option}", *[str(value)] * (not isinstance(value, bool))]
        if not (settings.output or settings.preview):
            stem = stream.inputs[0].stem if len(stream.inputs) == 1 else "isoline"
            words += ["--preview"] if stream.live else ["-o", f"{stem}-tracked.mp4", "-o", f"{stem}-summary.html"]
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

    def state(self, _: dict[str, Any]) -> dict[str, Any]:
        """The input, and what the file holds now."""
        document, stream = Document(self.config), self.footage.stream
        settings = self._settings(document)
        shapes = document.shapes()
        return self.footage.describe() | {
            "source": stream.source,
            "size": stream.size,
            "rate": float(stream.rate),
            "file": str(self.config),
            "folder": str(Path.cwd()),
            "command": self._command(settings) if self.config.exists() else "",
            "masked": is_url(self.source) and stream.source != self.source,
            "masks": sum(len(getattr(settings, kind) or ()) - sum(s.kind == kind for s in shapes) for kind in REGIONS),
            "shapes": [vars(shape) for shape in shapes],
            "knobs": {name: getattr(settings, name) for name in KNOBS},
            "sensitivity": {"usual": OPTIONS["sensitivity"][1].default, "range": OPTIONS["sensitivity"][1].range},
            "units": list(METRES),
        }

    def _trial(self, question: dict[str, Any]) -> Trial:
        for trial in list(self._trials.values()):
            if trial.number == int(question["trial"]):
                return trial
        raise InputError("another trial took its place")

    def picture(self, question: dict[str, Any]) -> dict[str, Any]:
        if "trial" in question:
            return self._trial(question).picture(int(question["index"]))
        image = self.footage.picture(float(question["time"])).bgr
        return self.footage.describe() | {"picture": embedded(fitted(image, LONGEST_SIDE))}

    def record(self, _: dict[str, Any]) -> dict[str, Any]:
        if isinstance(self.footage, Camera):
            self.footage.record()
        return {}

    def _drafted(self, draft: dict[str, Any]) -> tuple[Document, list[str]]:
        """The file with the page's changes, and what is wrong with each shape. One that is wrong is left out."""
        opened = dict(enumerate(map(Shape.from_page, draft["opened"])))
        edits: list[Edit] = []
        problems, names = [], set()
        for record in draft["shapes"]:
            shape, old = Shape.from_page(record), opened.pop(record.get("was"), None)
            try:
                shape.check(self.footage.stream.size)
                require(shape.kind not in MARKS or shape.name not in names, "another line or zone has that name")
            except InputError as error:
                edits.append((old, None))
                problems.append(str(error))
            else:
                edits.append((old, shape))
                problems.append("")
                names.add(shape.name)
        document, knobs = Document(self.config), draft["knobs"]
        document.apply([*edits, *((old, None) for old in opened.values())], {k: knobs[k] for k in KNOBS if k in knobs})
        return document, problems

    def _started(self, settings: Settings, start: float) -> Trial:
        """The trial of these settings from there on, which is begun unless it is at hand."""
        options = settings.given(*TRIED)
        if self.footage.stream.live:
            options["causal"] = True
        tried = Settings(**options)
        if tried.detections:  # whose frames count from the run's first
            start = self.footage.describe().get("start", 0)
        stretch, frames, length = self.footage.stretch(start)
        key = stretch, repr(tried)

        def build() -> Pipeline:
            return replace(build_pipeline(self.source, tried), source=frames)

        with self._lock:
            before = next(reversed(self._trials.values()), None)
            trial = self._trials.pop(key, None)
            if trial is None or trial.problem:
                self._count += 1
                trial = Trial(self._count, build, length, before)
            elif before and before is not trial:
                before.stop()
            self._trials = dict([*self._trials.items(), (key, trial)][-KEPT_TRIALS:])
        return trial

    def check(self, draft: dict[str, Any]) -> dict[str, Any]:
        """What is wrong with the drawing, and how the tracker does with it."""
        document, problems = self._drafted(draft)
        settings = self._settings(document)
        try:
            check_settings(settings)
            trial = self._started(settings, float(draft["start"]))
            news = trial.progress()
            units = settings.given("scale", "ground", "speed_unit")
            measuring = (calibrate(**units) if units else Chain()) | counting(settings)
            result = trial.result(measuring) if news["done"] and not news["problem"] else {}
        except InputError as error:
            return {"problems": problems, "trial": {"done": True, "problem": str(error)}}
        return {"problems": problems, "trial": news | result}

    def save(self, draft: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            document, problems = self._drafted(draft)
            require(not any(problems), "mend or delete the shapes that are marked")
            require(len(document.text.encode()) < LARGEST, "a settings file holds at most 1 MB")
            check_settings(self._settings(document))
            names = [shape.name for shape in document.shapes() if shape.kind in MARKS]
            require(len(set(names)) == len(names), f"{self.config} has gained one of these names since it was opened")
            document.save(self.footage.stream.inputs)
        state = self.state({})
        say(f"Saved {self.config}. Run: {state['command']}")
        return state
