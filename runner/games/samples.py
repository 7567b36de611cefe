"""Turns a self-play game into training data: one line of JSON in a shard."""

import json
import math
from collections.abc import Iterable

from registry.games.outcomes import BLACK, DRAW, LARGEST_SCORE, MATE, other
from runner.job import Outcome, Sample

from .moves import Reply
from .rules.base import Rules

_compact = json.JSONEncoder(separators=(",", ":")).encode


def of(
    rules: Rules, outcome: Outcome, opening: object, first_turn: int, replies: Iterable[Reply]
) -> Sample:
    """Return the sample for the game that `rules` has refereed.

    The turns before `first_turn` belong to the `opening`. A chance action, such as a throw of dice,
    has no reply, and so its score and its data are null.
    """
    job, turns = rules.job, rules.position.turns
    actions = [rules.action(turn) for turn in turns[first_turn:]]
    by_turn = {reply.turn: reply for reply in replies}
    answers = [by_turn.get(turn) for turn in range(first_turn, len(turns))]
    first = rules.first_player()
    game = {
        "number": job.match,
        "engine": job.white.engine,
        **({"variant": job.variant} if job.variant else {}),
        "result": {first: 1, DRAW: 0.5, other(first): 0}.get(outcome.result),
        "termination": outcome.termination.value,
        "scores": [reply and _score(reply) for reply in answers],
    }
    depths = [reply and reply.metrics.get("depth") for reply in answers]
    if any(depths):
        game["depths"] = [int(str(depth)) if depth else None for depth in depths]
    # The moves and an agent's data are JSON already, so they are joined and not encoded again.
    play = f'"opening":{_compact(opening)},"actions":{_compact(actions)}'
    parts = [_compact(game)[1:-1], play]
    if any(reply and reply.data for reply in answers):
        parts.append(f'"data":[{",".join((reply and reply.data) or "null" for reply in answers)}]')
    return Sample(f"{{{','.join(parts)}}}", play, positions=len(answers) - answers.count(None))


def _score(reply: Reply) -> float | None:
    """Return the reply's score from the mover's point of view, or None if it has no score.

    Centipawns are limited to `LARGEST_SCORE`. A mate is `MATE` less its distance in moves, negated
    for the side that is mated.
    """
    if score := reply.score:
        if score.mate:
            distance = min(abs(score.value), MATE - LARGEST_SCORE - 1)
            return MATE - distance if score.value > 0 else distance - MATE
        return max(-LARGEST_SCORE, min(score.value, LARGEST_SCORE))
    # A 5D engine reports on a scale of its own, where a positive score is always good for White.
    try:
        value = float(str(reply.metrics["engine_score"]))
    except (KeyError, ValueError):
        return None
    if not math.isfinite(value):
        return None
    return -value if value and reply.metrics["color"] == BLACK else value
