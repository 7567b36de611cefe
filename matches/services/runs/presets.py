"""Fill in an experiment's request and its later stages from the presets that they name."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from matches.experiments.requests import ExperimentRequest
from matches.services.runs.driver import LaterStage
from registry import games
from registry.conditions import Given, merge
from registry.inputs.options import changed_options
from registry.models import Engine, Preset, Source
from registry.services import presets

_BOUNDS = ("sprt", "model", "alpha", "beta")
"""The request fields that define an SPRT."""
_RULES = ("sprt", "games", "threshold", "stop_early")
"""The request fields that say when a test ends."""
_OPTIONS = ("options", "new_options", "base_options")


def applied(
    request: ExperimentRequest, given: Given, then: Sequence[LaterStage]
) -> tuple[ExperimentRequest, Given, list[LaterStage]]:
    """Return `request`, `given` and `then` with the values of their presets filled in.

    Values that the user gave override a preset's. A request that names no preset may get that of
    its engine's source. The returned request names no preset, so a second call changes nothing.
    """
    engine, stages = Engine.objects.named(request.engines[0]), []
    source = Source.objects.of(engine) if request.TAKES_USUAL_PRESET else None
    notes = []
    if (name := request.preset or (source and source.preset)) and name != presets.NONE:
        preset, own = presets.named(name), request.fields_for_presets()
        typed = {key: value for key in own if (value := getattr(request, key)) not in (None, ())}
        has_rule = any(map(typed.get, _RULES))
        is_usual = not request.preset
        fields = _fields(
            preset, engine, typed, keeps_rule=has_rule and (is_usual or presets.is_clock(preset))
        )
        notes = _notes(preset, fields, own, source if is_usual else None)
        request = replace(request, **{key: fields[key] for key in own if key in fields})
        given = merge(preset.conditions, given)
    has_bounds = bool(getattr(request, "sprt", None))
    for stage in then:
        typed, conditions = dict(stage.request), stage.conditions
        if (name := typed.pop("preset", "")) and name != presets.NONE:
            preset = presets.named(name)
            has_rule = has_bounds or any(map(typed.get, _RULES))
            typed = _fields(preset, engine, typed, keeps_rule=has_rule and presets.is_clock(preset))
            notes += _notes(preset, typed, request.STAGE_FIELDS, None)
            typed = {key: value for key, value in typed.items() if key in request.STAGE_FIELDS}
            conditions = merge(preset.conditions, conditions)
        has_bounds = has_bounds or "sprt" in typed
        stages.append(LaterStage(typed, conditions))
    return replace(request, preset=presets.NONE, remarks=[*request.remarks, *notes]), given, stages


def _fields(
    preset: Preset, engine: Engine, typed: Mapping[str, Any], *, keeps_rule: bool
) -> dict[str, Any]:
    """Return the preset's request fields, overridden by the fields that the user `typed`.

    With `keeps_rule`, the preset's SPRT bounds and its number of games are left out.
    """
    left_out = [*_BOUNDS, "games"] if keeps_rule else []
    if preset.is_built_in and (engine.agent or engine.pool.game not in ("", games.CHESS.name)):
        # Only a chess engine can be expected to have the option Hash.
        left_out.append("options")
    fields = {key: value for key, value in preset.request.items() if key not in left_out}
    merged = {
        key: changed_options(fields[key], typed.get(key, ())) for key in _OPTIONS if key in fields
    }
    found = fields | dict(typed) | merged
    return {key: tuple(value) if isinstance(value, list) else value for key, value in found.items()}


def _notes(
    preset: Preset, fields: Collection[str], taken: Collection[str], usual_for: Source | None
) -> list[str]:
    """Return notes on a preset that was applied by default, or only in part.

    `fields` are the fields that were filled, and `taken` are those that this kind of run accepts.
    `usual_for` is the source whose default preset this is, if the request named none.
    """
    notes = []
    if usual_for:
        notes.append(
            f"What the request left open is from {preset}, the preset of source {usual_for}."
        )
    if lost := [key for key in fields if key not in taken and key not in _BOUNDS]:
        what = ", ".join(key.replace("_", " ") for key in lost)
        notes.append(f"This kind of run leaves out what preset {preset} says of: {what}.")
    return notes
