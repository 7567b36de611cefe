"""Whether a tuning's games say anything about its parameters."""

from matches.models import Match, Tuning
from matches.services.runs import faults, unread_options
from registry.errors import ConflictError, Remedy
from registry.inputs.text import count

RECENT_GAMES = 20
RECENT_FORFEITS = 18
"""A tuning is halted when this many of its recent games were forfeited."""


def require_sound_so_far(tuning: Tuning, batch_ids: list[int], latest: list[Match]) -> None:
    """Refuse to go on with a tuning that is broken. `latest` are the games just counted."""
    if tuning.counted >= RECENT_GAMES and any(match.fault for match in latest):
        recent = {"slot__gte": tuning.counted - RECENT_GAMES, "slot__lt": tuning.counted}
        forfeits = _forfeits(batch__in=batch_ids, **recent)
        if len(forfeits) >= RECENT_FORFEITS:
            raise _refusal(tuning, forfeits, f"its last {RECENT_GAMES} games")
    if tuning.counted - len(latest) < unread_options.FIRST_GAMES <= tuning.counted:
        _require_read(tuning)


def require_sound(tuning: Tuning) -> None:
    """Refuse the values of a tuning that was mostly forfeits, or whose agent ignores them."""
    games = Match.objects.filter(batch__run=tuning.run).valid().count()
    forfeits = _forfeits(batch__run=tuning.run)
    if 2 * len(forfeits) > games:
        raise _refusal(tuning, forfeits, f"its {count(games, 'game')}")
    _require_read(tuning)


def _require_read(tuning: Tuning) -> None:
    if tuning.engine.agent:
        unread_options.require_read([tuning.run.batches.earliest("pk").pk], tuning.counted)


def _forfeits(**where: object) -> list[int]:
    forfeited = Match.objects.filter(**where).valid().exclude(fault="")
    return list(forfeited.values_list("pk", flat=True))


def _refusal(tuning: Tuning, forfeits: list[int], among: str) -> ConflictError:
    last = max(forfeits)
    return ConflictError(
        f"{tuning.engine} forfeited {len(forfeits):,} of {among}, so the values mean nothing and "
        f"no engine is registered. {faults.cause(last)}",
        Remedy("read that game's log", "show_log", match=last),
    )
