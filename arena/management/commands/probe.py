import argparse

from django.core.management.base import CommandParser

from arena.services import probes
from arena.terminal import flags, names
from arena.terminal.command import ArenaCommand, say, warn
from registry import games
from registry.conditions import Given, flag
from registry.errors import ConflictError, InvalidError
from registry.games.outcomes import VOID
from registry.models import Engine
from registry.services import builds
from runner.services import probing


class Command(ArenaCommand):
    help = "Start an engine, ask it for one move, and report whether it can play."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=names.engine, metavar="ID")
        parser.add_argument(
            "--strict",
            action="store_true",
            help="check that it keeps to UCI, and that its moves and PVs are legal",
        )
        flags.add_conditions(parser)

    def run(self, options: argparse.Namespace) -> None:
        if options.openings or options.opening_text or options.book or options.plies:
            self.usage_error("a probe always uses the start position")
        engine = Engine.objects.named(options.id)
        if options.strict:
            _probe_strictly(engine, flags.given(options))
            return
        game, played = probing.move_once(engine, flags.given(options))
        say(*(line for line in played.log.splitlines() if " referee: " not in line))
        if played.outcome.fault or played.outcome.result == VOID:
            raise ConflictError(played.outcome.reason)
        warn(*builds.notes([Engine.objects.named(options.id)]))
        timing = "".join(
            f" It moved in {row['wall_time_seconds']:.3f} s." for row in played.metrics
        )
        say(f"{options.id} is ready to play {games.shown(game)}.{timing}")


def _probe_strictly(engine: Engine, given: Given) -> None:
    if unused := given.keys() - {"start_deadline", "move_deadline", "quit_deadline"}:
        raise InvalidError(
            f"The strict checks have positions and limits of their own, so {flag(min(unused))} "
            "does not apply. They take --start-deadline, --move-deadline and --quit-deadline."
        )
    check = probing.probe_strictly(engine, given)
    say(*(line for verdict in check.verdicts for line in verdict.describe()))
    if check.problem:
        raise ConflictError(check.problem.text)
    say(f"{engine} is ready. {probes.describe(check)}")
