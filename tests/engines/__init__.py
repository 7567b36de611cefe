"""Engines for the tests, which run as real processes, and fakes of the 5D rules module."""

import shlex
import sys
from pathlib import Path


def shell_engine(name, *arguments):
    """Return the command that runs the shell script `name` in this folder with `arguments`."""
    return shlex.join(["sh", str(Path(__file__).with_name(name)), *map(str, arguments)])


def python_engine(name, *arguments):
    """Return the command that runs the Python script `name` in this folder with `arguments`."""
    return shlex.join([sys.executable, "-P", str(Path(__file__).with_name(name)), *arguments])
