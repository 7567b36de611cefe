"""Telling a controller's games apart, though the arena does not know their rules."""

import re

from matches.models import ControllerOutput, Match
from matches.services import judging, records, repeats

# What a PGN record has beside its moves, and what differs between two runs of one game:
# [Date "2026.01.02"], {0.31s}, and the closing 1-0.
_BESIDE_THE_MOVES = re.compile(
    r"""
    ^ \[ \w+ [ ] " .* $
    | \{ [^{}]* \}
    | (?: 1-0 | 0-1 | 1/2-1/2 ) \Z
    """,
    re.VERBOSE | re.MULTILINE,
)


def fingerprint(match: Match, record: str) -> int | None:
    """For a custom game with a valid result. The caller holds the pool's lock.

    Without a record, games of the same players, colours and opening are taken for repeats as long
    as they have only ever given the same output. A result reported by hand is taken at its word.
    """
    players = (match.white_id, match.black_id, match.opening)
    if moves := _moves(record):
        return records.digest(*players, match.result, moves)
    if not match.worker:
        return None
    # A chance forfeit is no sign that the players vary, so forfeits are compared among themselves.
    key = records.digest(*players, match.rating_list, match.fault, "")
    output = records.digest(match.result, match.reason)
    known, _ = ControllerOutput.objects.get_or_create(fingerprint=key, defaults={"digest": output})
    if known.digest == output:
        return key
    if known.digest is not None:
        known.digest = None
        known.save()
        twins = Match.objects.filter(fingerprint=key).select_related("batch").locked()
        with judging.recounting(twins):
            repeats.tell_apart(twins)
    return None


def _moves(record: str) -> str:
    text = record.strip()
    if re.match(r'\[\w+ "', text):
        text = _BESIDE_THE_MOVES.sub("", text)
    return " ".join(text.split())
