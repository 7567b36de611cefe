import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags, session
from arena.terminal.command import ArenaCommand, warn
from matches.models import Run
from matches.services.runs import stages, stopping
from runner.services import probing


class Command(ArenaCommand):
    help = "Continue a tuning, or a test or a screen that ended without a verdict."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", type=int, metavar="RUN")
        parser.add_argument("--games", type=int, required=True, metavar="N", help="how many more")
        session.add_flags(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        run = Run.objects.numbered(options.run)
        here = not (options.detach or run.manual)
        owner = session.owner(options, run.pool, here=here)
        if here and run.is_experiment and not run.pool.game:
            engines = stages.engines(run.stage).values()
            warn(*probing.learn_game(run.pool, engines, run.played_under.start_deadline))
        session.run_and_follow(
            lambda: stopping.extend(run.pk, options.games, owner, actor=self.actor),
            options,
            self.actor,
        )
