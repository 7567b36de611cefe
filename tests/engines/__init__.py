"""Engines for the tests, each a real process."""

import shlex
from pathlib import Path


def shell_engine(name, *arguments):
    """The command of one of the shell scripts here."""
    return shlex.join(["sh", str(Path(__file__).with_name(name)), *map(str, arguments)])
