import ast
import subprocess
import sys
from pathlib import Path

import pytest

import isoline
from isoline import sinks, stages

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {"numerics": set(), "pipeline": set(), "stages": {"numerics", "pipeline"}, "sinks": {"pipeline"}}


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_one_way(folder):
    assert {parts[1] for parts in imports(folder) if parts[0] == "isoline"} <= MAY_IMPORT[folder] | {folder}


ROOMS = ["options", "sources", "evidence", "outlines", "identity", "measures", "edits"]


@pytest.mark.parametrize("room", ROOMS[1:])
def test_each_room_of_the_stages_imports_only_from_those_before_it(room):
    used = {parts[2] for parts in imports(f"stages/{room}") if parts[:2] == ["isoline", "stages"]}
    assert used <= set(ROOMS[: ROOMS.index(room) + 1])


@pytest.mark.parametrize("folder", ["app", "pipeline", "sinks", "stages"])
def test_only_numerics_compiles(folder):
    assert "numba" not in {parts[0] for parts in imports(folder)}


@pytest.mark.parametrize("package", [isoline, sinks, stages])
def test_every_public_name_exists(package):
    assert all(getattr(package, name) for name in package.__all__)
    assert not hasattr(package, "no_such_name")


def test_help_loads_no_compiler():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "isoline", "track", "--help"], capture_output=True, text=True
    )
    assert "--overwrite" in done.stdout and " typer" in done.stderr
    assert "numba" not in done.stderr and "numpy" not in done.stderr
