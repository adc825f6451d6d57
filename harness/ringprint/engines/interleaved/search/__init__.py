"""Searches the schedules of a Linux command, on the interleaved engine's machine."""
