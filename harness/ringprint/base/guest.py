"""What the build shares with recordings. It is here so that a compiler's run imports neither
numpy nor pydantic."""

from typing import Literal

Order = Literal["sync", "memory"]
PROGRAM_BASE = 0x400000  # where a program lies in memory
