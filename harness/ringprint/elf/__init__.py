"""Reads executables and kernels: their symbols, their source lines and how they boot."""
