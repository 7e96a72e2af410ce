"""Files as each release wrote or read them. Those in released/ are from commit 8c62dc0, and never change."""

import shutil
from pathlib import Path

import orjson

from isoline import Counts, read_log, replay
from support import isoline, records

STORED = Path(__file__).parent / "released"


def test_log_1_opens_whole():
    lines = [line for line in records(STORED / "log-1.jsonl") if line["type"] == "frame"]
    log = read_log(STORED / "log-1.jsonl")
    for line, logged, frame in zip(lines, log, replay(log.path), strict=True):
        again = orjson.loads(orjson.dumps([o.to_record() for o in logged.objects], option=orjson.OPT_SERIALIZE_NUMPY))
        assert (logged.frame, logged.time, again) == (line["frame"], line["time"], line["objects"])
        assert [event.to_record() for event in frame[Counts].events] == line.get("events", [])
    assert log.complete and len(lines) == 40


def test_settings_1_give_the_events_that_they_gave_then(walk, tmp_path):
    done = isoline("track", walk, "--config", shutil.copy(STORED / "settings-1.toml", tmp_path))
    assert done.returncode == 0, done.stderr
    then, now = (read_log(path) for path in (STORED / "log-1.jsonl", tmp_path / "counted.jsonl"))
    assert [e[:4] for frame in now for e in frame.events] == [e[:4] for frame in then for e in frame.events] != []
    assert now.header["settings"] == then.header["settings"]
