import argparse

from django.core.management.base import CommandParser

from arena.terminal import building, flags, session
from arena.terminal.command import ArenaCommand
from matches.services.runs import speed_tests
from matches.services.runs.speed_tests import SpeedRequest


class Command(ArenaCommand):
    help = "Measure how much faster one engine's bench is than another's."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_fields(parser, SpeedRequest, bare=["new", "base"])
        parser.add_argument("--detach", action="store_true", help="leave it to a standing worker")
        parser.add_argument("--quiet", action="store_true", help="print only the result")
        flags.add_json(parser)
        parser.set_defaults(jobs=None, pin_cpus=False, oversubscribe=False, logs_dir=None)

    def run(self, options: argparse.Namespace) -> None:
        request, here, actor = flags.read(options, SpeedRequest), not options.detach, self.actor
        engines = speed_tests.check(request)
        building.build(engines, here=here)
        owner = session.owner(options, engines[0].pool, here=here)
        session.run_and_follow(
            lambda: speed_tests.start(request, owner, actor=actor), options, actor
        )
