"""Engines for the tests, each a real process."""

import shlex
import sys
from pathlib import Path


def shell_engine(name, *arguments):
    """The command of one of the shell scripts here."""
    return shlex.join(["sh", str(Path(__file__).with_name(name)), *map(str, arguments)])


def python_engine(name, *arguments):
    """Return the command of one of the Python scripts here."""
    return shlex.join([sys.executable, "-P", str(Path(__file__).with_name(name)), *arguments])
