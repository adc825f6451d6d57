"""Searches a program's schedules for one that fails, shrinks it, and records it."""

from ringprint.recording.story import StoryLine
from ringprint.search.exploration import Exploration, Failure, SearchInterrupted, explore

__all__ = ["Exploration", "Failure", "SearchInterrupted", "StoryLine", "explore"]
