"""What an abort did, for a terminal."""

from arena.terminal import reports
from arena.wording import previews
from matches.services.runs.effects import Effects


def aborted(effects: Effects) -> list[str]:
    total, *batches = reports.aborted(effects)
    losses = previews.losses(effects, done=True)
    return [total, *losses, *previews.leftovers(effects, done=True), *batches]
