import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags, names
from arena.terminal.command import ArenaCommand, say, warn
from registry.errors import ConflictError
from registry.games.outcomes import VOID
from registry.models import Engine
from registry.services import builds
from runner.services import probing


class Command(ArenaCommand):
    help = "Start an engine, shake hands, ask for one move and report."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=names.engine, metavar="ID")
        flags.add_conditions(parser)

    def run(self, options: argparse.Namespace) -> None:
        if options.openings or options.opening_text or options.book or options.plies:
            self.usage_error("a probe always uses the start position")
        engine = Engine.objects.named(options.id)
        game, played = probing.move_once(engine, flags.given(options))
        say(*(line for line in played.log.splitlines() if " referee: " not in line))
        if played.outcome.fault or played.outcome.result == VOID:
            raise ConflictError(played.outcome.reason)
        warn(*builds.notes([Engine.objects.named(options.id)]))
        timing = "".join(
            f" It moved in {row['wall_time_seconds']:.3f} s." for row in played.metrics
        )
        say(f"{options.id} is ready to play {game}.{timing}")
