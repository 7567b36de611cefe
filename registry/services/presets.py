"""Find, store and remove presets, which are named sets of flags for tests."""

import re
from collections.abc import Mapping
from typing import Any

from django.db import transaction

from registry.conditions import CONDITIONS, Given, as_flags, flag, merge
from registry.errors import ConflictError, InvalidError, NotFoundError
from registry.models import Preset, Source
from registry.services.audit import Actor

NONE = "none"
"""The name that turns a source's usual preset off."""
_ADJUDICATION = {
    "resign_score": 400,
    "resign_moves": 3,
    "draw_score": 10,
    "draw_moves": 8,
    "draw_after": 40,
}


def _built_in(name: str, tc: str, hash_size: int, elo0: int, elo1: int) -> Preset:
    conditions = {"tc": tc, "time_margin": 250, **_ADJUDICATION}
    request = {"sprt": [elo0, elo1], "model": "normalized", "options": [["Hash", str(hash_size)]]}
    flags = f"--sprt {elo0} {elo1} --option Hash={hash_size} {as_flags(conditions)}"
    return Preset(name=name, flags=flags, request=request, conditions=conditions)


def every() -> dict[str, Preset]:
    """Return all presets by name. A stored preset overrides a built-in one of the same name."""
    built_in = (
        _built_in("stc", "8+0.08", 16, 0, 5),
        _built_in("ltc", "40+0.4", 64, 0, 5),
        _built_in("simplify", "8+0.08", 16, -5, 0),
    )
    return {preset.name: preset for preset in (*built_in, *Preset.objects.all())}


def named(name: str) -> Preset:
    """Return the stored or built-in preset called `name`, or raise NotFoundError."""
    if name not in (known := every()):
        raise NotFoundError(f"There is no preset {name} (presets: {', '.join(known)}).")
    return known[name]


def is_clock(preset: Preset) -> bool:
    """Return whether `preset` is the built-in `stc` or `ltc`, which stand for a time control.

    Their SPRT bounds are only defaults, which give way to any stopping rule that the user chooses.
    """
    return preset.is_built_in and preset.name in ("stc", "ltc")


@transaction.atomic
def save(
    name: str, flags: str, request: Mapping[str, Any], conditions: Given, *, actor: Actor
) -> Preset:
    """Store a preset, or replace the one of that name. Tests that have started are not changed.

    Raise InvalidError for a condition that only a pool may set, such as `bench`.
    """
    require_name(name)
    if trusted := [flag(key) for key in conditions if CONDITIONS[key].trusted]:
        raise InvalidError(f"{trusted[0]} is set on a pool, and not in a preset.")
    values = {"flags": flags, "request": request, "conditions": merge({}, conditions)}
    preset, _ = Preset.objects.update_or_create(name=name, defaults=values)
    actor.log("add preset", f"preset {name}", flags)
    return preset


def require_name(name: str) -> None:
    if name == NONE or not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise InvalidError(
            f"A preset's name is up to 100 letters, digits and the signs . _ + -, and not {NONE}."
        )


@transaction.atomic
def remove(name: str, *, actor: Actor) -> None:
    """Delete the stored preset `name`.

    Raise ConflictError if it is built in, or if a source would be left without its usual preset.
    """
    preset = named(name)
    if preset.is_built_in:
        raise ConflictError(f"{name} is built in. Add a preset of that name to replace it.")
    preset.delete()
    if name not in every() and (source := Source.objects.filter(preset=name).first()):
        raise ConflictError(f"{name} is the usual preset of source {source}. Change that first.")
    actor.log("remove preset", f"preset {name}", preset.flags)
