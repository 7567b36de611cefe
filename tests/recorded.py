"""Access to `tests/data`, which holds output recorded from other programs and earlier releases."""

import json
from pathlib import Path

DATA = Path(__file__).parent / "data"


def recorded(name):
    """Return the parsed content of the JSON file `name` in `tests/data`."""
    return json.loads((DATA / name).read_text())
