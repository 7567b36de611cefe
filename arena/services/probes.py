"""Keeping what an engine's latest check found, for its page."""

from django.utils import timezone

from arena.models import Probe
from arena.wording import remedies
from registry.inputs.text import count, storable
from registry.models import Engine
from runner.services.probing import Check


def keep(engine: Engine, check: Check) -> None:
    said, problem = check.introduction, ""
    if check.problem:
        problem = "\n  ".join([remedies.word(check.problem, "admin"), *check.stderr])
    found = {
        "host": check.host,
        "name": storable(said.name),
        "options": [[storable(name), storable(takes)] for name, takes in said.options.items()],
        "problem": storable(problem),
        "at": timezone.now(),
    }
    Probe.objects.update_or_create(engine=engine, defaults=found)


def describe(check: Check) -> str:
    """For one that passed."""
    said = check.introduction
    name = f" as “{said.name}”" if said.name else ""
    options = f", and offers {count(len(said.options), 'option')}" if said.options else ""
    return f"It made a move on {check.host}{name}{options}."
