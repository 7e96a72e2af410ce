"""The command line. Each command imports what it needs, so that --help loads no compiler."""

import gc
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand, TyperGroup

from isoline.settings import Settings
from isoline.terminal import say


class _PlainHelp:
    def get_help_option(self, ctx: Any) -> Any:
        option = super().get_help_option(ctx)  # type: ignore[misc]
        option.metavar = ""  # typer would show <bool>, as if it took a value
        return option


class _Group(_PlainHelp, TyperGroup):
    pass


class _Command(_PlainHelp, TyperCommand):
    pass


app = typer.Typer(
    cls=_Group,
    help="Find moving objects in video, and follow each as an exact outline with a stable id.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they can show local variables, and so a camera's password
    context_settings={"help_option_names": ["-h", "--help"]},
)

Config = Annotated[
    Path | None, typer.Option(help="A TOML file of options. Flags override it.", metavar="FILE", show_default=False)
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.", metavar="")]
NOT_IN_BATCH = (
    "output",
    "masks",
    "images",
    "segment_time",
    "preview",
    "preview_port",
    "profile",
    "size",
    "timeout",
    "live",
    "insecure",
    "replay",
)
OPENING = "fps", "size", "timeout", "live", "insecure"  # the options that say how to open an input


def with_settings(*left_out: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show typer the fields of `Settings` in place of a command's **flags."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = list(inspect.signature(command).parameters.values())[:-1]
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [
            inspect.Parameter(f.name, keyword, default=None, annotation=f.type)
            for f in fields(Settings)
            if f.name not in left_out
        ]
        command.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
        return command

    return decorate


def _options(config: Path | None, flags: dict[str, Any]) -> dict[str, Any]:
    from isoline.config import read_config

    return (read_config(config) if config else {}) | {name: value for name, value in flags.items() if value is not None}


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("isoline"))
        raise typer.Exit


@app.callback()
def _main(
    _: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.", metavar="")] = False,
) -> None:
    pass


@app.command(cls=_Command)
@with_settings()
def track(
    source: Annotated[
        str,
        typer.Argument(
            metavar="INPUT",
            help="A video, a folder or glob of images, a camera's number, a URL (or env:NAME or @FILE that holds one), "
            "- for a pipe, or a contour log.",
        ),
    ],
    config: Config = None,
    **flags: Any,
) -> None:
    """Outline and follow the moving objects in one input."""
    from isoline import running

    options = {name: value for name, value in _options(config, flags).items() if name in flags}
    raise typer.Exit(running.track(source, Settings(**options)))


@app.command(cls=_Command)
@with_settings(*NOT_IN_BATCH)
def batch(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Videos, folders of them, or globs.")],
    out_dir: Annotated[
        Path | None, typer.Option(help="Where the outputs go. Required.", metavar="DIR", show_default=False)
    ] = None,
    write: Annotated[
        list[str] | None,
        typer.Option(
            help="An output's suffix, such as mp4 or csv. Repeatable.", metavar="SUFFIX", show_default="jsonl"
        ),
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Local processes.", show_default="one for each core")] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(
            help="Run on this Dask cluster, whose workers must see the same paths.",
            metavar="ADDRESS",
            show_default=False,
        ),
    ] = None,
    config: Config = None,
    **flags: Any,
) -> None:
    """Track many files. A rerun skips those that were finished with the same settings."""
    from isoline.batch import run_batch

    own = {"out_dir": out_dir, "write": write, "jobs": jobs, "scheduler": scheduler}
    options = _options(config, flags | own)
    settings = Settings(**{name: value for name, value in options.items() if name in flags})
    raise typer.Exit(run_batch(inputs, settings, **{name: options.get(name) for name in own}))


@app.command(cls=_Command)
@with_settings(*(field.name for field in fields(Settings) if field.name not in OPENING))
def setup(
    source: Annotated[
        str, typer.Argument(metavar="INPUT", help="A video, a folder or glob of images, a camera's number or a URL.")
    ],
    config: Annotated[Path, typer.Option(help="The settings file to open and save.", metavar="FILE")] = Path(
        "isoline.toml"
    ),
    port: Annotated[int, typer.Option(help="The page's port.", show_default="any free one")] = 0,
    **flags: Any,
) -> None:
    """Draw lines, zones, regions and a scale on a page in the browser, try the tracker, and save the settings."""
    from isoline.setup import run_setup

    run_setup(source, config, port, _options(None, flags))


@app.command(cls=_Command)
def segment(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", show_default=False)],
    regions: Annotated[int, typer.Option(help="2 or 4.")] = 2,
    labels: Annotated[
        Path | None, typer.Option(help="Write each pixel's region, from 0.", metavar="PNG", show_default=False)
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write an overlay.", metavar="PICTURE", show_default=False)
    ] = None,
    box: Annotated[
        str | None, typer.Option(help="Start from this box.", metavar="X,Y,W,H", show_default="stripes")
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(help="Start from where this image is bright.", metavar="PICTURE", show_default=False)
    ] = None,
    features: Annotated[str, typer.Option(help="Colour, texture or both.", metavar="LIST")] = "colour,texture",
    colour: Annotated[Literal["lab", "rgb", "grey"], typer.Option(help="The colour space.")] = "lab",
    scales: Annotated[int | None, typer.Option(help="Levels of the pyramid.", show_default="by size")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Split a still image into regions of colour and texture."""
    from isoline import still_commands
    from isoline.jobs import names
    from isoline.pipeline.shapes import parse_points

    sides = None if box is None else [side for pair in parse_points(box, "box") for side in pair]
    options = {"regions": regions, "box": sides, "features": names(features), "colour": colour, "scales": scales}
    still_commands.segment(image, labels, output, mask, overwrite, **options)


@app.command(cls=_Command)
def flow(
    first: Annotated[Path, typer.Argument(metavar="A", show_default=False)],
    second: Annotated[Path, typer.Argument(metavar="B", show_default=False)],
    output: Annotated[
        list[Path],
        typer.Option(
            "--output",
            "-o",
            help="Write Middlebury .flo, or a colour picture. Repeatable.",
            metavar="FILE",
            show_default=False,
        ),
    ],
    overwrite: Overwrite = False,
) -> None:
    """Find the optic flow from one image to another."""
    from isoline import still_commands

    still_commands.flow(first, second, output, overwrite)


@app.command(cls=_Command)
def cameras() -> None:
    """List this computer's cameras."""
    from isoline.stages.sources import cameras as found

    for name, description in (known := found()):
        print(name if name.startswith("/") or name.isdecimal() else f"camera:{name}", description, sep="	")
    if not known:
        say("No camera found.")


@app.command(cls=_Command)
def demo(
    out_dir: Annotated[Path, typer.Option(help="Where its files go.", metavar="DIR")] = Path("isoline-demo"),
    overwrite: Overwrite = False,
) -> None:
    """Render a scene whose objects cross, track it, and write an annotated video and a log."""
    from isoline.demo import run_demo

    raise typer.Exit(run_demo(out_dir, overwrite))


def tune_process() -> None:
    """Settings for a process that is isoline's alone. Call it before importing numpy."""
    # Our own threads fill the cores already, and idle pools spin.
    for pool in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")
    # Freeing one large block makes glibc keep smaller ones, instead of faulting each frame's arrays in afresh.
    bytes(30 << 20)
    # Importing numba makes objects by the hundred thousand, and none is garbage.
    gc.set_threshold(200_000, 20, 20)


def main() -> None:
    tune_process()
    try:
        app(prog_name="isoline", windows_expand_args=False)  # or a quoted glob would become many inputs
    except Exception as error:
        from isoline.pipeline.errors import IsolineError, StageError

        if not isinstance(error, IsolineError | OSError):
            raise
        cause = error.__cause__
        if isinstance(error, StageError) and cause and not isinstance(cause, OSError):
            traceback.print_exception(cause)  # a fault in a stage's code, which its author needs to find
        say(f"isoline: {error}")
        sys.exit(1 if isinstance(error, StageError | OSError) else 2)
    finally:
        gc.freeze()  # or the interpreter searches all of them again on its way out
