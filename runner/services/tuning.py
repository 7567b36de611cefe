"""Starting a tuning, once its engine has been asked about the parameters."""

from matches.models import Tuning
from matches.services.runs import tunings
from matches.services.runs.lifecycle import RunOwner
from registry.conditions import Conditions, Given
from registry.formats.parameters import Parameter
from registry.services.audit import Actor
from runner.job import Tuned
from runner.services import probing, workers


def start(
    request: tunings.TuneRequest,
    tuned: list[Parameter],
    given: Given,
    owner: RunOwner | None = None,
    *,
    actor: Actor,
) -> Tuning:
    """Without an owner, it is left to standing workers."""
    engine = tunings.check(request, given)
    options = tuple(Tuned(p.name, *map(p.text, (p.start, p.low, p.high))) for p in tuned)
    conditions = Conditions.resolve(engine.pool.conditions, given)
    probing.require_starts(engine, conditions, [one.name for one in tuned], options)
    probing.try_briefly(engine.pool, [engine], conditions)
    owner = owner or workers.standing_owner(engine.pool)
    return tunings.start(request, tuned, given, owner, actor=actor)
