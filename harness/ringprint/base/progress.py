"""How long work says what it is doing."""

from collections.abc import Callable

Progress = Callable[[str], None]  # is told what is going on, in a line


def silent(message: str) -> None:
    """The default Progress."""
