"""Writes the reference from the options' declarations and the docstrings. `make docs` runs it.

The pages are committed, so that they can be read as plain files. A test fails when they are out of date.
"""

import ast
import dataclasses
import inspect
import math
import re
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import isoline
from isoline import pipeline, sinks, stages
from isoline.cli import app
from isoline.pipeline.decorators import StageFactory
from isoline.pipeline.doubts import Doubt
from isoline.pipeline.events import Mark
from isoline.pipeline.objects import Real

ROOT = Path(__file__).parents[2]
NOTICE = "<!-- Made from the source by `make docs`. Edit the docstrings and the declarations, not this page. -->"
WIDTH = 100  # of a signature on one line
ROOMS = {"evidence": "Evidence", "outlines": "Outlines", "identity": "Identity"}
EVERYDAY = {
    "Tracking": ("methods", "counted"),
    "Detectors": ("outlines.detectors", "outlines.hints"),
    "Counting and measuring": ("measures",),
    "Changing pictures and choosing objects": ("edits",),
    "Inputs": ("sources",),
}
# The members that are for users. Any other class shows all its fields, and no methods.
MEMBERS = {
    "Chain": "",
    "Frame": "image replace add get pixel_size to_source to_picture",
    "Mark": "name kind points counts inside labels summary",
    "Overlay": "draw",
    "Pipeline": "run",
    "Preview": "stay stop",
    "Sink": "threaded ordered expendable prepare open write close lost skip commit abandon",
    "Stream": "source size rate start live sampling repeating dropped damaged gaps began unwritten unsent redacted "
    "seconds time_of_day stop intact",
    "TrackedObject": "id box centroid area velocity contours extent state label score data heading length real "
    "replace foot rings mask",
    "Tracker": "update",
    "Units": "kind points places unit speed_unit to_real",
}


def page(title, *parts):
    return "\n\n".join([f"# {title}", NOTICE, *filter(None, parts)]) + "\n"


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines) if rows else ""


def cell(text):
    return (text or "").replace("|", "\\|")


# The command


def choices_of(hint):
    return get_args(hint) if get_origin(hint) is Literal else [c for part in get_args(hint) for c in choices_of(part)]


def option_row(option, command):
    names = ", ".join(sorted(option.opts, key=len))
    names += "".join(f" / {name}" for name in option.secondary_opts if option.show_default is not False)
    choices = choices_of(inspect.signature(command.callback).parameters[option.name].annotation)
    value = "" if option.is_flag or choices else (option.metavar or "N").replace("|", ",")
    shown = option.default if option.show_default is True else option.show_default
    text = cell(option.help) + (f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else "")
    return f"`{f'{names} {value}'.strip()}`", cell(str(shown or "")), text


def command_section(name, command, track):
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    rows = {one: option_row(one, command) for one in command.params if one not in arguments}
    parts = [f"## {name}", f"```text\n{' '.join(['isoline', name, *(one.metavar for one in arguments)])}\n```"]
    parts += [command.help, *(f"`{one.metavar}`: {one.help}" for one in arguments if one.help)]
    if name != "track":
        theirs = {one.opts[0]: option_row(one, track) for one in track.params if one.param_type_name == "option"}
        shared = [one.opts[0] for one, row in rows.items() if row in theirs.values() and one.rich_help_panel]
        rows = {one: row for one, row in rows.items() if one.opts[0] not in shared}
        others = [flag for flag in theirs if flag not in {one.opts[0] for one in command.params}]
        lead, flags = ("the options of [track](#track), except", others)
        if len(shared) < len(others):
            lead, flags = "these options of [track](#track):", shared
        parts += [f"It also takes {lead} {', '.join(f'`{flag}`' for flag in flags)}."] if shared else []
    panels = defaultdict(list)
    for option, row in rows.items():
        panels[option.rich_help_panel].append(row)
    for panel, own in panels.items():
        parts += [f"### {panel}" if panel else "", table(("Option", "Default", "Meaning"), own)]
    return "\n\n".join(filter(None, parts))


def command_page():
    commands = typer.main.get_command(app).commands
    return page(
        "Commands and options",
        "`isoline COMMAND --help` shows the same. A TIME is in seconds, or `h:mm:ss`. In a "
        "[settings file](../command.md#settings-files) an option has its name without the `--`. The options under "
        "Tracking and The papers' methods are also the keywords of `track_objects`, except `detections` and `objects`.",
        *(command_section(name, command, commands["track"]) for name, command in commands.items()),
    )


# Python


def syntax(thing):
    """Its definition, and the lines of that. Types are taken as they are written, which no Python version changes."""
    source = textwrap.dedent(inspect.getsource(inspect.unwrap(thing)))
    return ast.parse(source).body[0], source.splitlines()


def shown_default(value):
    return value.__name__ if callable(value) else repr(value).replace("mappingproxy({})", "{}")


def signature(name, function, skip=0, width=WIDTH):
    """Without its first `skip` parameters, which the caller does not pass."""
    definition, words, starred = syntax(function)[0], [], False
    types = {arg.arg: arg.annotation for arg in ast.walk(definition.args) if isinstance(arg, ast.arg)}
    for parameter in list(inspect.signature(function).parameters.values())[skip:]:
        if parameter.kind is parameter.KEYWORD_ONLY and not starred:
            words.append("*")
        starred |= parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_POSITIONAL)
        word = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "") + parameter.name
        word += f": {ast.unparse(written)}" if (written := types.get(parameter.name)) else ""
        if parameter.default is not parameter.empty:
            word += (" = " if written else "=") + shown_default(parameter.default)
        words.append(word)
    returned = ast.unparse(definition.returns).strip("'") if definition.returns else "None"
    result = "" if returned in ("None", "Any", "Iterator[Frame]") or "Chain" in returned else f" -> {returned}"
    line = f"{name}({', '.join(words)}){result}"
    return line if len(line) <= width else "\n".join([f"{name}(", *(f"    {word}," for word in words), f"){result}"])


def code(text):
    return f"```text\n{text}\n```"


def own_docstring(thing):
    return ast.get_docstring(syntax(thing)[0])


def fields(kind):
    """Each one's name, and its declaration with the comment beside it."""
    definition, lines = syntax(kind)
    for node in definition.body:
        if isinstance(node, ast.AnnAssign | ast.Assign):
            name = ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])
            declared = re.sub(r" = (field\(.*|[A-Z_]+$)", "", ast.unparse(node))
            yield name, declared + "".join(lines[node.end_lineno - 1].partition("  # ")[1:])


def method(kind, name):
    member = getattr(kind, name)
    call = signature(name, member, 1, math.inf) if inspect.isfunction(member) else name
    return f"- `{call}`: {' '.join(member.__doc__.split())}"


def class_parts(name, kind):
    declared = dict(fields(kind))
    record = dataclasses.is_dataclass(kind) or issubclass(kind, tuple)
    shown = MEMBERS.get(name, " ".join(declared) if record else "").split()
    made_by_users = inspect.isfunction(kind.__init__) and not (record or issubclass(kind, Exception | pipeline.Frame))
    own = "\n".join(declared[one] for one in shown if one in declared)
    return [
        made_by_users and code(signature(name, kind.__init__, 1)),
        own_docstring(kind),
        own and code(own),
        "\n".join(method(kind, one) for one in shown if one not in declared),
    ]


def entry(name, thing):
    if isinstance(thing, StageFactory):
        flow = [("Needs", thing._needs), ("Provides", thing._provides)]
        data = " ".join(f"{verb} {', '.join(f'`{k.__name__}`' for k in kinds)}." for verb, kinds in flow if kinds)
        parts = [code(signature(name, thing.__wrapped__, 1)), own_docstring(thing), data]
    elif inspect.isclass(thing):
        parts = class_parts(name, thing)
    else:
        parts = [code(signature(name, thing)), own_docstring(thing)]
    return "\n\n".join(filter(None, [f"### {name}", *parts]))


def exported(package):
    return {name: getattr(package, name) for name in sorted(package.__all__, key=str.lower)}


def sections(things, groups):
    """Takes out of `things` those of each group's modules, functions first."""
    for title, modules in groups.items():
        names = [name for name, thing in things.items() if thing.__module__.startswith(modules)]
        names.sort(key=lambda name: name[0].isupper())
        yield "\n\n".join([f"## {title}", *(entry(name, things.pop(name)) for name in names)])


def in_package(package, groups):
    return {title: tuple(f"{package}.{module}" for module in modules) for title, modules in groups.items()}


def python_pages():
    top = exported(isoline)
    core = {
        kind.__name__: kind
        for kind in (pipeline.Pipeline, pipeline.Chain, pipeline.Contour, Real, pipeline.Event, Mark, Doubt)
    }
    own = {name: thing for name, thing in exported(stages).items() if name not in top}
    groups = {
        "Sources and logs": ("stages.sources", "pipeline.log"),
        "Frames and objects": ("pipeline.frame", "pipeline.objects", "pipeline.stream"),
        "What stages add to frames": ("pipeline.events", "pipeline.episodes", "pipeline.doubts", "pipeline.units"),
        "Your own stages and sinks": ("pipeline.decorators", "pipeline.sink", "pipeline.graph", "pipeline.compose"),
        "Without a pipeline": ("stages.standalone", "images"),
        "Other libraries": ("pipeline.convert", "dataframes"),
        "Errors": ("pipeline.errors",),
    }
    pages = {
        "isoline": page(
            "isoline",
            "The names of the top package. [Python](../python.md) shows them at work.",
            *sections(top, in_package("isoline", groups)),
            *sections(core, {"Types that these hand you": ("isoline.pipeline",)}),
        ),
        "stages": page(
            "isoline.stages",
            "Join them with `|`. One that is given no arguments needs no call. The rest of this package is "
            "[the tracker's parts](parts.md).",
            *sections(own, in_package("isoline.stages", EVERYDAY)),
        ),
        "parts": page(
            "The tracker's parts",
            "The stages of `isoline.stages` that `track_objects` chains, and the data that they put on frames. "
            "[Architecture](../architecture.md#one-frame) has their order.",
            *sections(own, {title: (f"isoline.stages.{room}",) for room, title in ROOMS.items()}),
        ),
        "sinks": page(
            "isoline.sinks",
            "Pass them to `run`, or join them with `|`. One that writes files needs `overwrite=True` to replace any.",
            *reversed([*sections(exported(sinks), {"Drawing": "isoline.sinks.overlay", "Sinks": "isoline.sinks"})]),
        ),
    }
    if top or own:
        raise ValueError(f"no section of the reference holds {', '.join([*top, *own])}")
    return pages


def examples_page():
    rows = [
        (f"[{path.name}]({path.name})", cell(ast.get_docstring(ast.parse(path.read_text())).splitlines()[0]))
        for path in sorted((ROOT / "examples").glob("*.py"))
    ]
    rows += [
        ("[tour.ipynb](tour.ipynb)", "Frames, pipelines and runs in a notebook."),
        ("[isoline@.service](isoline@.service)", "A systemd unit for each camera."),
        ("[home_assistant.yaml](home_assistant.yaml)", "Automations for movement and for a lost camera."),
    ]
    return page("Examples", table(("File", "Shows"), rows))


def pages():
    """The text of each page, by its path."""
    reference = {"command": command_page(), **python_pages()}
    return {ROOT / f"docs/reference/{name}.md": text for name, text in reference.items()} | {
        ROOT / "examples/README.md": examples_page()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
