"""Starting games from the site or the API, once the engines have been tried at a node limit.

Each function takes the arguments of the service that it calls. The commands try the engines
themselves, because they have more time and print what they find.
"""

from typing import Any

from matches.models import Batch, Run
from matches.services.ledger import scheduling
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs import lifecycle, rating_runs, resuming
from matches.services.runs.lifecycle import RunOwner, WavesRequest
from registry.conditions import Conditions, Given
from registry.services.audit import Actor
from runner.services import probing, workers


def schedule(request: GamesRequest, given: Given, **details: Any) -> scheduling.Plan:
    _try_pool(request, given)
    return scheduling.schedule(request, given, **details)


def start_waves(request: WavesRequest, given: Given, **details: Any) -> Run:
    _try_pool(request, given)
    return lifecycle.start(request, given, workers.standing_owner(request.find_pool()), **details)


def start_list(request: rating_runs.Request, given: Given, *, actor: Actor) -> Run:
    pool, players = rating_runs.check(request, given)
    probing.try_briefly(pool, players, Conditions.resolve(pool.conditions, given))
    return rating_runs.start(request, given, workers.standing_owner(pool), actor=actor)


def hand_over(batch: Batch, given: Given, **details: Any) -> Run:
    target = resuming.find(batch.pk)
    players = batch.matches.unfinished().players()
    probing.try_briefly(batch.pool, players, resuming.conditions_for(target, given))
    return resuming.resume(target, given, RunOwner(), **details)


def _try_pool(request: GamesRequest, given: Given) -> None:
    pool = request.find_pool()
    engines = pool.engines.eligible(rated=request.rated)
    probing.try_briefly(pool, engines, Conditions.resolve(pool.conditions, given))
