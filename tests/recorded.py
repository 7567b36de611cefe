"""Figures recorded from other programs."""

import json
from pathlib import Path

DATA = Path(__file__).parent / "data"


def recorded(name):
    return json.loads((DATA / name).read_text())
