"""Finds the data races of a recorded run, from the trace of a replay. See docs/races.md."""

from ringprint.races.report import Allocation, Frame, Race, RacingAccess
from ringprint.races.search import Races, find_races

__all__ = ["Allocation", "Frame", "Race", "Races", "RacingAccess", "find_races"]
