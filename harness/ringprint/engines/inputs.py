"""Reads the files that a scenario gives its program or command as input."""

from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.recording import context as limits
from ringprint.scenario import Scenario
from ringprint.scenario.values import format_size


def read_input(scenario: Scenario, key: str, path: Path, used: int = 0) -> bytes:
    """`used` is how many bytes the inputs before it take."""
    room = limits.MAX_INPUT_BYTES - used
    try:
        if path.stat().st_size <= room:
            data = bytearray()
            with path.open("rb") as file:  # in pieces, since a pipe has no size
                while len(data) <= room and (piece := file.read(1 << 20)):
                    data += piece
            if len(data) <= room:
                return bytes(data)
    except OSError as error:
        raise BadInput(
            f"{scenario.path}: {scenario.subject}.{key}: cannot read {path}: {error.strerror}. "
            "Name a file that you can read, relative to the scenario's folder."
        ) from None
    raise BadInput(
        f"{scenario.path}: {scenario.subject}.{key}: with {path}, stdin and files pass their "
        f"limit of {format_size(limits.MAX_INPUT_BYTES)} in all. Use a smaller input."
    )
