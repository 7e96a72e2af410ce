"""What the command shows. All of it goes to stderr."""

import re
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


def plain(text: str) -> str:
    """One line that cannot steer the terminal, nor show the password of a URL that was taken for a file."""
    text = re.sub(r"(:/+)[^\s/:]*:\S*@", r"\1***@", text)
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def say(*lines: str) -> None:
    print("\n".join(map(plain, lines)), file=sys.stderr, flush=True)


def progress_bar() -> "Progress":
    """A bar whose tasks have a `note` field. It shows only on a terminal, and goes when it stops."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = (
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        TimeRemainingColumn(),
    )
    return Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
