"""Recorded 5D games, played again by real processes."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.recorded import DATA, recorded
from tests.support import FIVE_D_BUILD, MOCK

GAMES = sorted(path.name for path in (DATA / "5d-games").iterdir())


def real_build():
    return Path(os.environ.get(FIVE_D_BUILD) or pytest.skip(f"{FIVE_D_BUILD} names no build"))


def replayed_module(folder, game, **overrides):
    folder.mkdir(exist_ok=True)
    shutil.copy(MOCK.with_name("replay_rules.py"), folder / "engine.py")
    recording = recorded(f"5d-games/{game}") | {"overrides": overrides}
    (folder / "recording.json").write_text(json.dumps(recording))
    return folder


def replaying(game, side, quirk=""):
    script = MOCK.with_name("replay_5d.py")
    return shlex.join([sys.executable, str(script), str(DATA / "5d-games" / game), side, quirk])
