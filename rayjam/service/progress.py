"""How a long command tells its caller where it is."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float = 0
    total: float | None = None
    """None while the stage's length is unknown."""
    detail: str = ""


Listener = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """The listener of a caller that shows nothing."""


class Interrupted(KeyboardInterrupt):
    """A signal ended the run, after a checkpoint."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number
