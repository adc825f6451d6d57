"""Runs a kernel that logs its own events into rings: ringprint's, or one with the recorder."""
