import argparse

from arena.terminal.command import ArenaCommand, say
from matches.models import Match
from matches.services.ledger import verification
from registry.errors import ConflictError
from registry.inputs.text import count


class Command(ArenaCommand):
    help = "Recompute tallies and ratings from the matches, and report any difference."

    def run(self, options: argparse.Namespace) -> None:  # noqa: ARG002
        if differences := verification.verify():
            say(*differences)
            raise ConflictError(
                f"Found {count(len(differences), 'difference')}. If the database was edited by "
                "hand, undo that or restore a backup."
            )
        say(f"Tallies and ratings agree with {count(Match.objects.count(), 'match')}.")
