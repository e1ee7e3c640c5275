"""The command line: the only part that prints results or exits."""

from evalframe.cli.commands import main

__all__ = ["main"]
