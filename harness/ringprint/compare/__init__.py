"""Whether two recordings are the same run, and where they first differ."""

from ringprint.compare.divergence import Comparison, Divergence, compare

__all__ = ["Comparison", "Divergence", "compare"]
