"""The command line. A command parses, calls one function and prints."""

from gpusbm.cli.program import main

__all__ = ["main"]
