"""Register a new version of an engine, with a tuning's values as its options."""

import re
from itertools import count

from matches.models import Run
from registry.inputs.options import changed_options
from registry.models import MAX_ID_LENGTH, Engine
from registry.services import artifacts, engines
from registry.services.audit import Actor
from registry.services.specs import EngineSpec, inherit


def draft(run: Run, engine_id: str) -> engines.Draft:
    """Return an unsaved copy of the tuned engine under `engine_id`. `save` adds the values.

    This hashes files, so call it without a lock. Raise an `ArenaError` if `engine_id` is taken, or
    if the tuned engine's files have changed.
    """
    engines.require_new_id(engine_id)
    tuned = Engine.objects.named(run.tuner.engine)
    artifacts.require_unchanged([tuned], missing_ok=True)
    return engines.build(inherit(tuned, EngineSpec(engine_id)), tuned)


def save(run: Run, version: engines.Draft, actor: Actor) -> Engine:
    """Set the tuning's values as options of the draft `version`, and register and return it."""
    values = [(found.parameter.name, str(found.played)) for found in run.tuner.findings()]
    version.engine.options = [
        list(option) for option in changed_options(version.engine.options, values)
    ]
    tuning = run.tuning
    tuning.registered = engine = engines.save(version, action="clone", actor=actor)
    tuning.register = engine.pk
    tuning.save()
    return engine


def choose_next_id(run: Run) -> None:
    """Choose a new ID for an extended tuning to register, if it has registered an engine.

    A registered engine never changes, so `tuned` is followed by `tuned-x2`, `tuned-x3` and so on.
    """
    tuning = run.tuning
    if not (earlier := tuning.registered_id):
        return
    stem = re.sub(r"-x\d+$", "", earlier)[: MAX_ID_LENGTH - 8]
    ids = (f"{stem}-x{number}" for number in count(2))
    tuning.register = next(id for id in ids if not Engine.objects.filter(pk=id).exists())
    tuning.registered = None
    tuning.save()
    run.note(f"{earlier} keeps its values. The new ones will be registered as {tuning.register}.")
