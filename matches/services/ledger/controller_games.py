"""Telling a controller's games apart, though the arena does not know their rules."""

from matches.models import ControllerOutput, Match
from matches.services.ledger import records, repeats
from registry.games.outcomes import SIDES
from registry.programs import commandline


def fingerprint(match: Match, play: str) -> int | None:
    """For a custom game with a valid result. The caller holds the pool's lock.

    Without a record, games of the same players, colours, opening and seeds are taken for repeats
    as long as they have only ever given the same output. Two games of a tuning also differ if they
    try other values. A result reported by hand is taken at its word.
    """
    players = (match.player("white"), match.player("black"), match.opening)
    if play:
        return records.digest(*players, match.result, play)
    if not match.worker:
        return None
    # Neither a chance forfeit nor a controller that words its output anew shows that players vary.
    setting = (match.rating_list, match.fault, match.pool.controller)
    key = records.digest(*players, *setting, *_seeds_taken(match))
    tuned = [value for side in SIDES for _, value, *_ in match.side(side)["tuned"]]
    output = records.digest(match.result, match.reason, *tuned)
    known, _ = ControllerOutput.objects.get_or_create(fingerprint=key, defaults={"digest": output})
    if known.digest == output:
        return key
    if known.digest is not None:
        known.digest = None
        known.save()
        repeats.tell_apart(Match.objects.filter(fingerprint=key).locked())
    return None


def _seeds_taken(match: Match) -> list[str]:
    """Return the seeds that the controller's command and the engines' own settings are given."""
    seeds = []
    if "seed" in commandline.placeholders(match.pool.controller):
        seeds.append(match.controller_seed)
    for setup in map(match.side, SIDES):
        texts = (setup["command"], *(value for _, value in setup["options"]))
        if any("{seed}" in text for text in texts):
            seeds.append(setup["seed"])
    return [str(seed) for seed in seeds]
