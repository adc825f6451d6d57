"""Searches a program's schedules for one that fails, shrinks it, and records it."""

from ringprint.search.exploration import Exploration, Failure, SearchInterrupted, explore
from ringprint.search.story import StoryLine

__all__ = ["Exploration", "Failure", "SearchInterrupted", "StoryLine", "explore"]
