"""Stores and describes the result of an engine's latest probe, for the engine's page."""

from django.utils import timezone

from arena.models import Probe
from arena.wording import remedies
from registry.inputs.text import count, storable
from registry.models import Engine
from runner.services.probing import ProbeResult
from runner.worker.compliance import FAILED, PASSED


def keep(engine: Engine, check: ProbeResult) -> None:
    """Store `check` as the latest probe result of `engine`, replacing the previous one."""
    info, problem = check.engine_info, ""
    if check.problem:
        failures_first = sorted(check.verdicts, key=lambda verdict: verdict.status != FAILED)
        details = [
            *check.stderr,
            *(line for strict_check in failures_first for line in strict_check.describe()),
        ]
        problem = "\n  ".join([remedies.word(check.problem, "admin"), *details])
    found = {
        "host": check.host,
        "name": storable(info.name),
        "options": [[storable(name), storable(takes)] for name, takes in info.options.items()],
        "problem": storable(problem),
        "at": timezone.now(),
    }
    Probe.objects.update_or_create(engine=engine, defaults=found)


def describe(check: ProbeResult) -> str:
    """Return a sentence that says what the engine did in a probe that it passed."""
    info = check.engine_info
    name = f" as “{info.name}”" if info.name else ""
    options = f", and offers {count(len(info.options), 'option')}" if info.options else ""
    did = "made a move"
    if check.verdicts:
        passed = sum(verdict.status == PASSED for verdict in check.verdicts)
        did = f"passed all {passed} strict checks that apply to it"
    return f"It {did} on {check.host}{name}{options}."
