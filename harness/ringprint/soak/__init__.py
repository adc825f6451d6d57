"""Records and replays scenarios over and over, and keeps each run that does not match."""

from ringprint.soak.folder import KeptRun
from ringprint.soak.journal import Place
from ringprint.soak.soaking import Soak, soak_scenarios

__all__ = ["KeptRun", "Place", "Soak", "soak_scenarios"]
