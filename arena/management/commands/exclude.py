import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.command import ArenaCommand, say
from matches.services.ledger import exclusion
from registry.inputs.text import count


class Command(ArenaCommand):
    help = "Take finalized games out of the fitted ratings, or put them back."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("matches", type=int, nargs="*", metavar="MATCH")
        parser.add_argument("--worker", metavar="NAME", help="all games of this worker or host")
        parser.add_argument("--undo", action="store_true", help="put the games back")
        parser.add_argument("--reason", required=True, metavar="TEXT", help="kept in the audit log")
        flags.add_pool(parser)

    def run(self, options: argparse.Namespace) -> None:
        if not options.matches and not options.worker:
            self.usage_error("name matches, or a worker with --worker")
        changed = exclusion.exclude(
            options.matches,
            worker=options.worker,
            pool=flags.named_pool(options),
            undo=options.undo,
            reason=options.reason,
            actor=self.actor,
        )
        done = "Restored" if options.undo else "Excluded"
        say(f"{done} {count(changed, 'game')}. Elo ratings stay as they are.")
