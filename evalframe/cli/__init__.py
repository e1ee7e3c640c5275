"""The command line is the only part of evalframe that prints results or exits."""

from evalframe.cli.commands import main

__all__ = ["main"]
