"""A self-play game as the JSON line that a shard holds."""

import json
import math
from collections.abc import Mapping

from registry.games.outcomes import BLACK, DRAW, LARGEST_SCORE, MATE, WHITE
from runner.job import Job, Outcome, Sample

from .moves import Reply

_RESULTS = {WHITE: 1, DRAW: 0.5, BLACK: 0}
_compact = json.JSONEncoder(separators=(",", ":")).encode


def of(
    job: Job, outcome: Outcome, opening: object, actions: list[object], replies: Mapping[int, Reply]
) -> Sample:
    """Return the game. `replies` has the engine's answer for each place among the `actions`.

    A throw of the dice is an action without a reply, and so without a score or data.
    """
    answers = [replies.get(place) for place in range(len(actions))]
    game = {
        "number": job.match,
        "engine": job.white.engine,
        **({"variant": job.variant} if job.variant else {}),
        "result": _RESULTS.get(outcome.result),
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
    """Return the score from the mover's side. A 5D engine has a scale of its own."""
    if score := reply.score:
        if score.mate:
            distance = min(abs(score.value), MATE - LARGEST_SCORE - 1)
            return MATE - distance if score.value > 0 else distance - MATE
        return max(-LARGEST_SCORE, min(score.value, LARGEST_SCORE))
    try:
        value = float(str(reply.metrics["engine_score"]))
    except (KeyError, ValueError):
        return None
    return value if math.isfinite(value) else None
