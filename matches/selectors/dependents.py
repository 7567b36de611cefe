"""Finding the runs that are affected when another run is paused or an engine is disabled."""

from collections.abc import Sequence

from matches.models import Batch, Match, Run
from registry.models import Engine


def held_up_by(run: Run) -> list[Run]:
    """Return the pool's other active rated runs that would have to wait if `run` were paused.

    They wait if `run` has a rated batch with scheduled games, because a pool plays only one rated
    batch at a time, and a paused run keeps its place.
    """
    own = Batch.objects.live().filter(run=run, rated=True)
    if not Match.objects.filter(batch__in=list(own), status=Match.Status.SCHEDULED).exists():
        return []
    others = run.pool.runs.filter(status=Run.Status.ACTIVE, rated=True).exclude(pk=run.pk)
    return list(others.order_by("pk"))


def needing(engine: Engine, selection: Sequence[Engine]) -> list[Run]:
    """Return the unfinished runs that cannot schedule their remaining games without `engine`.

    `selection` has all the engines that are being disabled together, including `engine`.
    """
    others = engine.pool.engines.exclude(pk__in=[disabled.pk for disabled in selection])
    left = {rated: others.eligible(rated=rated).count() for rated in (True, False)}
    runs = engine.pool.runs.unfinished().exclude(kind=Run.Kind.BATCH)

    def needs(run: Run) -> bool:
        if run.is_experiment:
            stage = run.stage
            return engine.pk in stage.engines and (
                stage.slots < stage.games or stage != run.stages[-1]
            )
        if run.scheduled >= run.games:
            return False
        return run.focus_id == engine.pk or left[run.rated] < 2

    return [run for run in runs.order_by("pk") if needs(run)]


def runs_waiting_for(engine: Engine) -> list[Run]:
    """Return the unfinished rating runs and tournaments that still plan games for `engine`."""
    runs = engine.pool.runs.unfinished().select_related("rating_plan", "tournament")

    def plans_for_it(run: Run) -> bool:
        if plan := getattr(run, "rating_plan", None):
            return not plan.engines or engine.pk in plan.engines
        tournament = getattr(run, "tournament", None)
        return bool(tournament and engine.pk in tournament.engines and tournament.slots < run.games)

    return [run for run in runs.order_by("pk") if plans_for_it(run)]
