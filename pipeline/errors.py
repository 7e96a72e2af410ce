"""Everything that isoline raises on purpose."""


class IsolineError(Exception):
    """The root of isoline's errors. The message is one line, fit to show to a user."""


class InputError(IsolineError):
    """An input or a setting was refused."""


class OutputError(IsolineError):
    """An output was refused before anything was written to it."""


class ChainError(IsolineError):
    """The stages cannot work in the order given."""


class StageError(IsolineError):
    """A stage or a sink failed while it ran. `__cause__` is what it raised."""

    def __init__(self, stage: str, frame: int | None, reason: str) -> None:
        super().__init__(stage, frame, reason)
        self.stage, self.frame, self.reason = stage, frame, reason

    def __str__(self) -> str:
        place = "before the first frame" if self.frame is None else f"at frame {self.frame}"
        return f"{self.stage} failed {place}: {self.reason}"

    @classmethod
    def caused_by(cls, error: BaseException, stage: str, frame: int | None) -> "StageError":
        return cls(stage, frame, f"{type(error).__name__}: {error}")


def require(holds: bool, message: str) -> None:
    """Refuse a setting unless `holds`."""
    if not holds:
        raise InputError(message)
