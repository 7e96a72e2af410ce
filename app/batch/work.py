"""One attempt at one file, in a worker."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

from isoline.batch.plan import Outcome, Task
from isoline.jobs import build_pipeline, build_sinks
from isoline.pipeline import Chain, IsolineError, Stream
from isoline.running import faults


def attempt(task: Task) -> Outcome:
    """Outputs are written aside and renamed when whole, so one that exists is finished."""
    try:
        task.scratch.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=task.scratch) as folder:
            drafts = [Path(folder, output.name) for output in task.outputs]
            settings = replace(task.settings, output=drafts)
            pipeline = build_pipeline(task.source, settings) | Chain(settings=task.typed)
            stream = pipeline.run(*build_sinks(settings), stream=Stream(task.shown))
            outcome = Outcome("done") if stream.intact else Outcome("damaged", faults(stream))
            for draft, output in zip(drafts, task.outputs, strict=True):
                task.record(output).write_text(json.dumps([task.recipe, draft.stat().st_size, *outcome]))
                output.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(output)
    except (IsolineError, OSError) as error:
        return Outcome("failed", str(error))
    except SystemExit as error:
        return Outcome("failed", f"a stage called sys.exit({error.code!r})")
    return outcome
