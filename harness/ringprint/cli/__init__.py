"""The `ringprint` command. This is the only package that prints or exits."""

from ringprint.cli.app import execute, main

__all__ = ["execute", "main"]
