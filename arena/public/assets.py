"""The style sheet, the script and the icon. Each pool has them, so its files stand alone."""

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
    if name == "site.css":
        return _read("public/site.css")
    if name == "icon.svg":
        return _read("arena/icon.svg")
    # A browser loads no module from a disk, so the admin's modules become part of one plain script.
    shared = _read("arena/board.js") + _read("arena/live.js")
    pieces = f"const PIECE_DRAWINGS = {json.dumps(boards.piece_definitions())};\n"
    return re.sub(r"(?m)^export ", "", shared) + pieces + _read("public/site.js")


@cache
def version() -> str:
    return hashlib.sha256("".join(map(text, NAMES)).encode()).hexdigest()[:8]


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")
