"""Keeping what an engine's latest check found, for its page."""

from django.utils import timezone

from arena.models import Probe
from arena.wording import remedies
from registry.inputs.text import count, storable
from registry.models import Engine
from runner.services.probing import ProbeResult
from runner.worker.compliance import FAILED, PASSED


def keep(engine: Engine, check: ProbeResult) -> None:
    said, problem = check.engine_info, ""
    if check.problem:
        failures_first = sorted(check.verdicts, key=lambda verdict: verdict.status != FAILED)
        details = [*check.stderr, *(line for one in failures_first for line in one.describe())]
        problem = "\n  ".join([remedies.word(check.problem, "admin"), *details])
    found = {
        "host": check.host,
        "name": storable(said.name),
        "options": [[storable(name), storable(takes)] for name, takes in said.options.items()],
        "problem": storable(problem),
        "at": timezone.now(),
    }
    Probe.objects.update_or_create(engine=engine, defaults=found)


def describe(check: ProbeResult) -> str:
    """For one that passed."""
    said = check.engine_info
    name = f" as “{said.name}”" if said.name else ""
    options = f", and offers {count(len(said.options), 'option')}" if said.options else ""
    did = "made a move"
    if check.verdicts:
        passed = sum(verdict.status == PASSED for verdict in check.verdicts)
        did = f"passed all {passed} strict checks that apply to it"
    return f"It {did} on {check.host}{name}{options}."
