"""Turn an earlier test or tuning into initial form values, for the “Run again” actions."""

from collections.abc import Sequence
from typing import Any

from arena.admin.goals import GOALS, OWN
from arena.wording import condition_words
from matches.experiments.fixed import FixedRule
from matches.experiments.sprt import SprtTest
from matches.experiments.strength import StrengthTest
from matches.experiments.strength_requests import MOST_GAMES, CompareRequest
from matches.models import Run, Stage
from matches.rating.elo import STANDARD_K
from matches.rating.sprt import Sprt
from matches.selectors import verdicts
from registry.conditions import CONDITIONS, SEARCH_LIMITS, Conditions, Given, merge, search_limit
from registry.formats import parameters
from registry.models import Pool
from registry.services import presets

Data = dict[str, Any]
_OF_SECOND_STAGE = (*SEARCH_LIMITS, "elo0", "elo1", "games")
"""The fields that the form has for a second stage, apart from its options and preset."""


def has_options(run: Run) -> bool:
    """Return whether any stage of the gate or comparison `run` set engine options."""
    return any(test.new.options or test.base.options for test in map(_test, run.stages))


def _test(stage: Stage) -> StrengthTest:
    assert isinstance(stage.experiment, StrengthTest)
    return stage.experiment


def _sprt(stage: Stage) -> Sprt | None:
    return stage.experiment.sprt if isinstance(stage.experiment, SprtTest) else None


def of_test(run: Run) -> Data:
    """Return the values of the “New test” form that repeat the gate or comparison `run`.

    The form cannot always repeat it exactly: it holds two stages at most, and a gate that was
    overtaken gets the new champion as its base. `differences` describes such changes.
    """
    gate, (first, *later) = run.gate, run.stages
    data = _of_stage(run.pool, first) | _of_run(run)
    data |= {"new": gate.new_id, "base": gate.base_id, "manual": run.manual}
    # The form holds all the test's settings, so the source's default preset must not add any.
    data |= {"allow_forfeits": run.test.allow_forfeits, "preset": presets.NONE}
    if run.kind == Run.Kind.GATE:
        data |= {"title": True, "k_factor": None if run.k_factor == STANDARD_K else run.k_factor}
        data |= {"again": True, "no_rating_games": not gate.rating_games}
        data["base"] = _new_champion(run) or gate.base_id
    if later:
        data |= {
            f"then_{name}": value for name, value in _second(run.pool, first, later[0]).items()
        }
        if not _sprt(first) and (test := _sprt(later[0])):
            data["model"] = test.model
    if not verdicts.played_limit(first):
        limits = [prefix + name for name in SEARCH_LIMITS for prefix in ("", "then_")]
        data = {name: value for name, value in data.items() if name not in limits}
    bounds = (data.get("elo0"), data.get("elo1"), data.get("games"), data.get("model"))
    usual = (name for name, goal in GOALS.items() if bounds == (goal.elo0, goal.elo1, None, None))
    return data | {"goal": next(usual, OWN)}


def of_tuning(run: Run) -> Data:
    """Return the values of the “Tune” form that repeat the tuning `run`."""
    tuner, (first, *later) = run.tuner, run.stages
    listed = parameters.write(tuner.parameters, [parameter.start for parameter in tuner.parameters])
    data = _given(run.pool, first.conditions) | _of_run(run) | {"manual": run.manual}
    data |= {"engine": tuner.engine, "games": tuner.games, "parameters": "\n".join(listed)}
    if later:
        of_test = _of_stage(run.pool, later[0])
        data |= {f"then_{name}": of_test.get(name) for name in (*_OF_SECOND_STAGE, "options")}
    return data | {"method": tuner.METHOD, "test": bool(later)}


def differences(run: Run) -> list[str]:
    """Return a sentence for each way in which the prefilled form differs from the test `run`."""
    pool, gate, (first, *later) = run.pool, run.gate, run.stages
    found = lost_conditions(pool, first.conditions)
    if champion := _new_champion(run):
        found.append(f"It was against {gate.base_id}, but {champion} holds the title now.")
    if later:
        before, after = _of_stage(pool, first), _of_stage(pool, later[0])
        changed = {name for name in {*before, *after} if before.get(name) != after.get(name)}
        if _sprt(later[0]) and not _sprt(first):
            # Only the second stage is an SPRT, so the form's model applies to it, and the settings
            # of the first stage's fixed rule do not.
            changed -= {"model", "threshold", "stop_early"}
        if lost := sorted(changed - {*_OF_SECOND_STAGE, "options"}):
            found.append(f"Its second stage also differed in {_labels(lost)}, which is left out.")
    if len(later) > 1:
        found.append(f"It had {len(later) + 1} stages, and this form holds the first two.")
    return found


def _new_champion(run: Run) -> str | None:
    """Return the current champion's ID if `run` is an overtaken gate, and None otherwise.

    A gate is overtaken if it passed after another engine had taken the title. Also return None if
    the champion is one of the gate's own two engines.
    """
    gate, champion = run.gate, run.pool.champion_id
    is_new = gate.overtaken and champion not in (gate.new_id, gate.base_id)
    return champion if is_new else None


def lost_conditions(pool: Pool, stored: Given) -> list[str]:
    """Return a warning if a form cannot reproduce the `stored` conditions, else an empty list.

    That happens because no field can unset a condition that `pool` sets, and because some
    conditions can be set only on the pool.
    """
    typed = {n: v for n, v in _given(pool, stored).items() if not CONDITIONS[n].trusted}
    again = Conditions.from_stored(merge(pool.conditions, typed))
    was = Conditions.from_stored(stored)
    if not (lost := [name for name in CONDITIONS if getattr(again, name) != getattr(was, name)]):
        return []
    return [f"Pool {pool} now decides {_labels(lost)} otherwise than the earlier test had it."]


def _labels(names: list[str]) -> str:
    return ", ".join(f"“{condition_words.label(name)}”" for name in names)


def _of_run(run: Run) -> Data:
    return {"note": run.description, "priority": run.priority or None}


def _given(pool: Pool, stored: Given) -> Data:
    """Return the search limit of `stored`, and its conditions that differ from the pool's."""
    usual = Conditions.resolve(pool.conditions, {}).stored()
    own = Conditions.from_stored(stored).stored().items()
    return {name: value for name, value in own if value != usual.get(name)} | search_limit(stored)


def _of_stage(pool: Pool, stage: Stage) -> Data:
    """Return the form values for one stage's conditions, stopping rule and engine options.

    Most values that equal the pool's or the form's default are left out.
    """
    data, rule = _given(pool, stage.conditions), _test(stage)
    if test := _sprt(stage):
        data |= {"elo0": test.elo0, "elo1": test.elo1}
        usual = {"model": CompareRequest.USUAL_MODEL, "alpha": Sprt.alpha, "beta": Sprt.beta}
        data |= {name: getattr(test, name) for name in usual if getattr(test, name) != usual[name]}
    if not test or rule.games != MOST_GAMES:
        data["games"] = rule.games
    if isinstance(rule, FixedRule):
        data |= {"threshold": rule.win_rate_to_beat, "stop_early": rule.stop_early}
    data["options"], data["new_options"], data["base_options"] = map(_lines, rule.options_by_side)
    data["odds"] = rule.new.odds
    return {name: value for name, value in data.items() if value not in (None, "")}


def _second(pool: Pool, first: Stage, second: Stage) -> Data:
    """Return the form values in which the stage `second` differs from `first`.

    The search limit is always included, so that the form has a second stage even if both are equal.
    """
    before, after = _of_stage(pool, first), _of_stage(pool, second)
    found = search_limit(second.conditions)
    for names in (("elo0", "elo1"), ("games",), ("options",)):
        if any(before.get(name) != after.get(name) for name in names):
            found |= {name: after.get(name) for name in names}
    if "games" in found:
        found["games"] = second.games
    return found


def _lines(options: list[Sequence[str]]) -> str:
    return "\n".join("=".join(option) for option in options)
