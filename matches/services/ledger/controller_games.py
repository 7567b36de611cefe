"""Finding repeats among the games of a pool's controller, whose rules the arena does not know."""

from matches.models import ControllerOutput, Match
from matches.services.ledger import records, repeats
from registry.games.outcomes import SIDES
from registry.programs import commandline


def fingerprint(match: Match, play: str) -> int | None:
    """Return the fingerprint of a controller's game with a valid result, or None if it is unique.

    `play` is the text from its record, if it has one. Without a record, games with the same
    players, colours, opening and seeds count as repeats while they have always given the same
    output. Once an output differs, the earlier games lose their fingerprints too. Games of a tuning
    also differ if they try different values. A result without a record that was reported by hand is
    never a repeat.

    The caller holds the pool's lock.
    """
    players = (match.player("white"), match.player("black"), match.opening)
    if play:
        return records.digest(*players, match.result, play)
    if not match.worker:
        return None
    # The fault and the controller's command are part of the key. A chance forfeit, or a new
    # controller that words its output differently, does not show that the players vary.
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
        repeats.unmark_repeats(Match.objects.filter(fingerprint=key).locked())
    return None


def _seeds_taken(match: Match) -> list[str]:
    """Return the seeds that the game uses: those for which a command or an option has `{seed}`."""
    seeds = []
    if "seed" in commandline.placeholders(match.pool.controller):
        seeds.append(match.controller_seed)
    for setup in map(match.side, SIDES):
        texts = (setup["command"], *(value for _, value in setup["options"]))
        if any("{seed}" in text for text in texts):
            seeds.append(setup["seed"])
    return [str(seed) for seed in seeds]
