"""The ways to run a scenario. Outside this package, nothing knows which of them a run takes."""

from ringprint.engines.choice import engine_of, examine_host, prepare, tape_of
from ringprint.engines.interface import Boot, Engine, Export, Finding, Observed, Replay, Run

__all__ = [
    "Boot",
    "Engine",
    "Export",
    "Finding",
    "Observed",
    "Replay",
    "Run",
    "engine_of",
    "examine_host",
    "prepare",
    "tape_of",
]
