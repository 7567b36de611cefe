"""What an abort did, for a terminal."""

from arena import consequences
from arena.terminal import reports
from matches.services.runs.effects import Effects


def aborted(effects: Effects) -> list[str]:
    total, *batches = reports.aborted(effects)
    losses = consequences.losses(effects, done=True)
    return [total, *losses, *consequences.leftovers(effects, done=True), *batches]
