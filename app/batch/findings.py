"""What a batch remembers of each file, from which its joined outputs are made."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

SUFFIX = ".episodes"


@dataclass
class Findings:
    """Its paths, but for `source`, start from the output folder."""

    recipe: str
    shown: str
    source: str | None  # None if it may not be linked to
    outputs: list[str]
    seconds: float = 0.0
    start: float = 0.0  # the time in the source at which its outputs begin
    fault: str = ""
    episodes: list[dict[str, Any]] = field(default_factory=list)  # rows, each with its `clips` and `stills`

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> "Findings | None":
        try:
            return cls(**json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def files(self) -> list[str]:
        return [name for row in self.episodes for name in (*row["clips"], *row["stills"])]
