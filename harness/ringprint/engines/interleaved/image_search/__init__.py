"""Searches the interleavings of an unmodified image, by holding vCPUs in its kernel."""
