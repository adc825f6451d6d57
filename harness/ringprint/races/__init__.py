"""Finds data races in the trace of a replay. See docs/reference/checks.md."""

from ringprint.races.report import Allocation, Frame, Race, RacingAccess

__all__ = ["Allocation", "Frame", "Race", "RacingAccess"]
