"""The style sheet, script and icon of the public pages.

Each pool serves its own copies, so that a published folder is self-contained.
"""

import hashlib
import json
import re
from functools import cache
from pathlib import Path

from arena.admin import boards

NAMES = ("site.css", "site.js", "icon.svg")
_STATIC = Path(__file__).parent.parent / "static"


@cache
def text(name: str) -> str:
    """Return the content of the asset `name`, which is one of `NAMES`."""
    if name == "site.css":
        return _read("public/site.css")
    if name == "icon.svg":
        return _read("arena/icon.svg")
    # Browsers do not load JavaScript modules from `file:` URLs, so the admin's modules are
    # concatenated into one plain script.
    shared = _read("arena/board.js") + _read("arena/live.js")
    pieces = f"const PIECE_DRAWINGS = {json.dumps(boards.piece_definitions())};\n"
    return re.sub(r"(?m)^export ", "", shared) + pieces + _read("public/site.js")


@cache
def version() -> str:
    """Return a short hash of all assets, which makes their URLs change when they do."""
    return hashlib.sha256("".join(map(text, NAMES)).encode()).hexdigest()[:8]


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")
