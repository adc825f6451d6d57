"""Searches a program's schedules for one that fails, shrinks it, and records it."""

from ringprint.search.exploration import Exploration, Failure, explore
from ringprint.search.story import StoryLine

__all__ = ["Exploration", "Failure", "StoryLine", "explore"]
