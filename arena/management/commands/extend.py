import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags, session
from arena.terminal.command import ArenaCommand
from matches.models import Run
from matches.services.runs import stopping


class Command(ArenaCommand):
    help = "Go on with a gate or comparison that ended without a verdict."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", type=int, metavar="RUN")
        parser.add_argument("--games", type=int, required=True, metavar="N", help="how many more")
        session.add_flags(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        run = Run.objects.numbered(options.run)
        owner = session.owner(options, run.pool, here=not (options.detach or run.manual))
        session.run_and_follow(
            lambda: stopping.extend(run.pk, options.games, owner, actor=self.actor),
            options,
            self.actor,
        )
