"""Helpers that replay recorded 5D chess games, so that tests need no build of the 5D engine."""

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
    """Return the build folder of the real 5D engine, or skip the test if none is configured."""
    folder = os.environ.get(FIVE_D_BUILD)
    if not folder:
        pytest.skip(f"{FIVE_D_BUILD} names no build")
    return Path(folder)


def replayed_module(folder, game, **overrides):
    """Write a fake 5D rules module that replays `game` into `folder`, and return `folder`.

    `game` is one of `GAMES`. `overrides` replace the results of the named calls, as
    `engines/replay_rules.py` describes.
    """
    folder.mkdir(exist_ok=True)
    shutil.copy(MOCK.with_name("replay_rules.py"), folder / "engine.py")
    recording = recorded(f"5d-games/{game}") | {"overrides": overrides}
    (folder / "recording.json").write_text(json.dumps(recording))
    return folder


def replaying(game, side, quirk=""):
    """Return the command of an engine that replays the moves of `side` in the recorded `game`.

    `engines/replay_5d.py` lists the values of `quirk`.
    """
    script = MOCK.with_name("replay_5d.py")
    return shlex.join([sys.executable, str(script), str(DATA / "5d-games" / game), side, quirk])
