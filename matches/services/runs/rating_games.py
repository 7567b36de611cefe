"""Start the run that rates a gate's winner with fresh games.

A candidate that passes was lucky on average, so the games of its gate stay out of the rating fit.
That luck would otherwise add up along the chain of champions.
"""

from matches.models import RatingPlan, Run
from matches.services.ledger import lists
from registry.conditions import Conditions
from registry.errors import ArenaError
from registry.models import Engine
from registry.services import artifacts, books, playability

LATEST_CHAMPIONS = 8
"""How many of the pool's latest reigns supply opponents for the fresh games."""


def start(gate: Run) -> Run:
    """Create and return the run of fresh games for `gate`, which has just passed.

    The run is modelled on the last stage that played in the pool's own rating list, or else on the
    last stage. It has that stage's conditions and half its games. Its games are for rating, so they
    use the balanced book where the gate used the default book for tests. Whoever plays the gate
    plays this run too. The caller holds the pool's lock.
    """
    pool, own_list = gate.pool, lists.own_key(gate.pool)
    in_own_list = [
        stage
        for stage in gate.stages
        if lists.key_for(pool, Conditions.from_stored(stage.conditions)) == own_list
    ]
    stage = (in_own_list or gate.stages)[-1]
    games, conditions = games_after(stage.counted), dict(stage.conditions)
    if stage.book and books.is_default_for_tests(stage.book, pool):
        conditions.pop("book", None)
    taken_over = ("batch_size", "fits_workers", "logs_dir", "owner", "owner_until", "started_by")
    run = Run.objects.create(
        pool=pool,
        kind=Run.Kind.RATE,
        rated=False,
        games=games,
        focus=gate.focus,
        conditions=conditions,
        description=f"Fresh games after {str(gate).lower()}",
        priority=min(gate.priority, 0) - 1,
        **{name: getattr(gate, name) for name in taken_over},
    )
    RatingPlan.objects.create(run=run, engines=[gate.focus_id], max_games=games)
    return run


def players(run: Run) -> list[Engine]:
    """Return the engines that may play in `run`, a run of fresh games after a gate.

    These are the gate's two sides, the recent champions and the anchors. Rejected candidates are
    left out, because their ratings rest on gates in which they were unlucky. So is an engine that
    cannot play at present, such as a champion whose network was overwritten.
    """
    gate, pool = run.follows_gate, run.pool
    champions = pool.reigns.order_by("-id").values_list("engine", flat=True)[:LATEST_CHAMPIONS]
    ids = {gate.new_id, gate.base_id, *champions, *dict(pool.anchors)} - {*run.left_out}
    eligible = pool.engines.eligible(rated=True).filter(pk__in=ids)
    return [engine for engine in eligible if _can_play(engine, run)]


def _can_play(engine: Engine, run: Run) -> bool:
    try:
        artifacts.require_unchanged([engine], missing_ok=True)
        playability.require_limits_honoured(run.pool, [engine], run.played_under)
    except ArenaError:
        return False
    return True


def games_after(gate_games: int) -> int:
    """Return half of a gate's games, rounded up to whole pairs."""
    return 2 * ((gate_games + 3) // 4)
