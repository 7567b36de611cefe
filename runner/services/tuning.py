"""Starting a tuning, once its engine has been asked about the parameters."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from matches.models import Tuning
from matches.services.runs import tunings
from matches.services.runs.lifecycle import RunOwner
from registry.conditions import Conditions, Given
from registry.errors import InvalidError
from registry.formats.parameters import Parameter
from registry.models import Engine
from registry.services import pins
from registry.services.audit import Actor
from runner.games import protocols
from runner.games.errors import EngineError, MissingError
from runner.games.process.poller import ProcessPoller
from runner.job import Tuned
from runner.services import detect_game, jobs, workers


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
    _require_tunable(engine, tuned, Conditions.resolve(engine.pool.conditions, given))
    owner = owner or workers.standing_owner(engine.pool)
    return tunings.start(request, tuned, given, owner, actor=actor)


def _require_tunable(engine: Engine, tuned: Iterable[Parameter], conditions: Conditions) -> None:
    """Refuse options that the engine lacks, and ranges beyond its own.

    One that is not on this host, or not built yet, is asked by the worker before its first game.
    """
    if jobs.needs_building(engine):
        return
    options = tuple(Tuned(p.name, *map(p.text, (p.start, p.low, p.high))) for p in tuned)
    with ProcessPoller() as poller, suppress(MissingError):
        pins.use([engine])
        seat = replace(jobs.local_seat(engine), tuned=options)
        try:
            game = engine.pool.game or detect_game.game_of(seat, poller, conditions.start_deadline)
            job = jobs.new(game, (seat, seat), conditions)
            protocols.require_starts(job.white, poller, conditions)
        except EngineError as error:
            raise InvalidError(f"{engine} cannot be tuned so: it {error}.") from None
