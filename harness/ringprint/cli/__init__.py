"""The `ringprint` command. This is the only package that prints or exits."""

from ringprint.cli.process import main

__all__ = ["main"]
