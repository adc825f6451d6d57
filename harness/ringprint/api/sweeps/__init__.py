"""Runs every combination of a [sweep], and tabulates and plots what they measure."""

from ringprint.api.sweeps.results import Row, Sweep
from ringprint.api.sweeps.running import run_sweep

__all__ = ["Row", "Sweep", "run_sweep"]
