"""The ways to run a scenario. Outside this package, nothing knows which of them a run takes."""

from ringprint.engines.choice import engine_of, prepare
from ringprint.engines.interface import Boot, Engine, Export, Observed, Replay, Run

__all__ = ["Boot", "Engine", "Export", "Observed", "Replay", "Run", "engine_of", "prepare"]
