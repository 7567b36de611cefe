"""From the ledger's rows and conditions to the plain values that a game is played from."""

import csv
import io
import json
import os
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from registry import commandline, time_control
from registry.conditions import Conditions
from registry.errors import ArenaError
from registry.models import Engine
from registry.outcomes import SIDES
from registry.services import artifacts
from registry.text import cell
from runner.games import values
from runner.games.values import MissingError, Player, Setup

_PRIVATE = ("ARENA_", "DATABASE_URL", "DJANGO_", "PG", "SECRET_KEY")


def environment() -> dict[str, str]:
    """What engines inherit: everything but the arena's own settings and credentials."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_PRIVATE)}


def player(engine: Engine, seed: int = 0, side: str = "") -> Player:
    """An engine as this host would start it. Raises MissingError if its files are not here."""
    files = list(engine.artifacts.all())
    try:
        filling = {"seed": str(seed), **artifacts.local_paths(files)}
    except ArenaError as error:
        raise MissingError(str(error).rstrip("."), side) from None
    self_contained = bool(files) and all(file.stored for file in files)
    workdir = engine.workdir
    if not workdir or (self_contained and not Path(workdir).is_dir()):
        scratch = Path(settings.ARENA_HOME, "work")
        scratch.mkdir(mode=0o700, exist_ok=True)
        workdir = str(scratch)
    return Player(
        name=engine.name,
        argv=tuple(commandline.fill(word, filling) for word in shlex.split(engine.command)),
        workdir=workdir,
        options=tuple((name, commandline.fill(value, filling)) for name, value in engine.options),
        learns=engine.learns,
    )


def setup(
    white: Player, black: Player, conditions: Conditions, opening: str = "", **tags: object
) -> Setup:
    c = conditions
    dated = {"Event": c.event, "Date": f"{timezone.localdate():%Y.%m.%d}", **tags}
    return Setup(
        white=white,
        black=black,
        limit=values.Limit(c.movetime, c.nodes, c.depth, _clock(c)),
        opening=opening,
        tags={name: str(value) for name, value in dated.items()},
        deadlines=deadlines(c),
        max_actions=c.max_actions,
        void_failures=c.on_failure == "void",
        reuse_engines=c.reuse_engines,
        chess960=c.chess960,
        draw_rule=None
        if c.draw_score is None
        else values.DrawRule(c.draw_score, c.draw_moves, c.draw_after),
        resign_rule=None
        if c.resign_score is None
        else values.ResignRule(c.resign_score, c.resign_moves, c.resign_twosided),
        rules_module=rules_module(c, (white.workdir, black.workdir)),
    )


def deadlines(c: Conditions) -> values.Deadlines:
    return values.Deadlines(
        c.start_deadline, c.move_deadline, c.timeout / 1000, c.quit_deadline, c.game_deadline
    )


def rules_module(conditions: Conditions, workdirs: Iterable[str | None]) -> values.RulesModule:
    """A relative --module-dir is sought from here, and then from where the engines run."""
    folders = (Path(base, conditions.module_dir).absolute() for base in (".", *workdirs) if base)
    return values.RulesModule(
        tuple(dict.fromkeys(map(str, folders))), conditions.rules_python or sys.executable
    )


def controller(command: str, game: Setup, *, seed: int, match: int) -> tuple[str, ...]:
    """The controller runs in a scratch directory, so the engines' files get their full paths."""
    filling = {
        side: shlex.join(commandline.anchored(list(p.argv), p.workdir or ""))
        for side, p in (("white", game.white), ("black", game.black))
    }
    filling |= {"seed": str(seed), "match": str(match), "opening": game.opening}
    limits = {
        "movetime": game.limit.movetime_ms,
        "nodes": game.limit.nodes,
        "depth": game.limit.depth,
    }
    filling |= {name: str(value or "") for name, value in limits.items()}
    for side in SIDES:
        player = game.player(side)
        options = {
            name: commandline.anchored_word(value, player.workdir or "")
            for name, value in player.options
        }
        filling[f"{side}_options"] = json.dumps(options)
    return tuple(commandline.fill(word, filling) for word in commandline.split(command))


def metrics_csv(
    names: Sequence[str], rows: Iterable[Mapping[str, object]], *, header: bool = True
) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    if header and names:
        writer.writerow(names)
    safe = lru_cache(maxsize=None, typed=True)(cell)
    writer.writerows([safe(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def _clock(conditions: Conditions) -> values.TimeControl | None:
    if not conditions.tc:
        return None
    tc = time_control.parse(conditions.tc)
    margin = conditions.time_margin / 1000
    return values.TimeControl(float(tc.seconds), float(tc.increment), tc.moves, margin)
