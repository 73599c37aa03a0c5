"""The command line. Nothing heavy loads until a command runs, so `dal --help` is quick."""

from dal.cli.app import main

__all__ = ["main"]
