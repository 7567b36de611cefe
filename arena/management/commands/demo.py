import argparse
import os
import shlex
import sys
from typing import Any

from django.core.management import CommandError, call_command

from arena.config.home import PROGRAM, ROOT
from arena.terminal.command import ArenaCommand, say
from arena.terminal.session import EXITS
from registry import games
from registry.models import DEMO_POOL, Engine, Pool
from registry.services import engines, pools
from registry.services.specs import EngineSpec
from runner.bots import LEVELS

GAMES = 24
GATES = (
    ("demo-careful", "demo-greedy", "Look at the reply"),
    ("demo-planner", "demo-careful", "Search on until the captures end"),
)
"""The demo's gates, each as a candidate, its opponent and a note."""


class Command(ArenaCommand):
    help = "Play a short rated run and two gates of the sample engines, in pool `demo`."
    points_to_import = False

    def run(self, options: argparse.Namespace) -> None:  # noqa: ARG002
        if not Pool.objects.filter(name=DEMO_POOL).exists():
            conditions = {"depth": 2, "max_actions": 200, "resign_score": 1200, "resign_moves": 3}
            settings = pools.Settings(games.CHESS.name, conditions=conditions)
            pools.create(DEMO_POOL, settings, actor=self.actor)
        for level in LEVELS:
            command = f"{shlex.quote(sys.executable)} -m runner.bots {level} --seed {{seed}}"
            # The sample engines play the same under any Python. So the interpreter is not tracked,
            # and their commands are updated in case this installation has moved.
            place: dict[str, Any] = {"workdir": str(ROOT), "untracked": [sys.executable]}
            earlier = Engine.objects.filter(pk=f"demo-{level}", pool__name=DEMO_POOL)
            if not earlier.update(command=command, **place):
                spec = EngineSpec(f"demo-{level}", command, pool=DEMO_POOL, **place)
                engines.register(spec, actor=self.actor)
        say(f"Playing {GAMES} rated games among {len(LEVELS)} sample engines.")
        _play("run", f"--games={GAMES}", f"--pool={DEMO_POOL}")
        if not Pool.objects.get(name=DEMO_POOL).champion_id:
            for candidate, against, note in GATES:
                say("", f"Testing whether {candidate} is stronger than {against}.")
                test = ("--against", against, "--sprt", "0", "300", "--games=60", "--note", note)
                _play("gate", candidate, *test)
        program = PROGRAM.replace("python", os.path.relpath(sys.executable), 1)
        say(
            "",
            "What to try next:",
            f"  {program} serve",
            f"  {program} history --pool {DEMO_POOL}",
            f"  {program} compare demo-greedy demo-random --games 20 --jobs 2",
            f"  {program} register mine --command /path/to/your/engine",
            f"  {program} --help",
        )


def _play(*arguments: str) -> None:
    """Run the command in `arguments` quietly with two jobs, and accept any verdict of a gate."""
    try:
        call_command(*arguments, "--jobs=2", "--quiet")
    except CommandError as error:
        # A rejected or inconclusive gate is not an error here. Anything else ends the demo with the
        # run's own message and exit code.
        if error.returncode not in (EXITS["rejected"][0], EXITS["inconclusive"][0]):
            raise error.__cause__ or error from None
