import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags, session
from arena.terminal.command import ArenaCommand
from matches.models import Run
from matches.services.runs import stopping
from registry.errors import ConflictError


class Command(ArenaCommand):
    help = "End a run now, and keep the games that it has played."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", type=int, metavar="RUN")
        flags.add_reason(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        stopping.stop(options.run, reason=options.reason, actor=self.actor)
        run = Run.objects.numbered(options.run)
        session.present(run, as_json=options.json)
        if run.status == Run.Status.FAILED:
            raise ConflictError(f"{run} could not go on. {run.message}", *run.notice.remedies)
