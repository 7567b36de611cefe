"""What gates and comparisons share: planning their stages, and giving a stage its games."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from matches.models import Batch, Gate, Stage
from matches.rating.elo import STANDARD_K
from matches.services.ledger.batch_conditions import BatchConditions
from matches.services.ledger.matchmaking import Pair
from matches.services.runs import slots
from registry.conditions import Given, scaled
from registry.inputs.text import count
from registry.models import Engine, Pool
from registry.programs import commandline
from registry.services.specs import changed_options

MIN_PAIRS_AHEAD = 4
FIXED_PAIRS_AHEAD = 200
USUAL_SPRT_PAIRS = 500
ROLES = ("new", "base")


@dataclass(frozen=True)
class Then:
    """A further stage, by what differs from the one before it."""

    request: Mapping[str, Any] = field(default_factory=dict)
    conditions: Given = field(default_factory=dict)


def sides(stage: Stage, candidate: Engine, opponent: Engine) -> Pair:
    """The engines as they play in this stage. Altered ones are copies, and never saved."""
    if not stage.alteration:
        return candidate, opponent
    new, base = copy(candidate), copy(opponent)
    for engine, role in zip((new, base), ROLES, strict=True):
        options = changed_options(engine.options, stage.alteration[f"{role}_options"])
        engine.options = [list(option) for option in options]
    if odds := stage.alteration["odds"]:
        new.limit = scaled(new.limit_under(stage.conditions), odds)
    return new, base


def begin(gate: Gate, planned: Sequence[Stage], k_factor: float | None) -> None:
    """Start the first of these stages. The caller holds the pool's lock, and saves the gate."""
    gate.run.refresh_from_db(fields=["booked"])
    gate.begin(planned[0])
    gate.next_stages = [stage.stored() for stage in planned[1:]]
    gate.run.save(update_fields=["conditions", "games"])
    open_batch(gate, planned[0], k_factor)


def with_book(stage: Stage, pool: Pool) -> Stage:
    """Call it outside any transaction, because a built-in book may have to be loaded."""
    found = BatchConditions(pool, stage.conditions)
    return replace(stage, book_id=found.book.pk if found.book else None, dealt=found.dealt)


def open_batch(gate: Gate, like: Stage | Batch, k_factor: float | None) -> None:
    gate.batch = Batch(
        pool=gate.run.pool,
        conditions=like.conditions,
        book_id=like.book_id,
        dealt=like.dealt,
        run=gate.run,
        kind=Batch.Kind.EXPERIMENT if gate.alteration else Batch.Kind.GATE,
        rated=False,
        k_factor=k_factor or STANDARD_K,
        focus=gate.candidate,
        note=f"{gate._meta.verbose_name}: {gate.candidate} against {gate.champion}",
    )
    gate.batch.save()
    gate.batch_id = gate.batch.pk
    schedule_pairs(gate)


def schedule_pairs(gate: Gate) -> None:
    """The caller saves the gate."""
    pairs, players = pairs_ahead(gate), sides(gate.stage, gate.candidate, gate.champion)
    matches = slots.draft_pairs(players, pairs, ROLES if gate.alteration else None)
    slots.fill(gate.batch, matches, gate.slots)
    gate.slots += 2 * pairs
    _note_small_book(gate)


def pairs_ahead(gate: Gate) -> int:
    """How many pairs to schedule next: few if an SPRT may not need them, and all of a fixed test
    that is played by hand."""
    left = (gate.games - gate.slots) // 2
    if gate.run.manual and not gate.test:
        return left
    return min(left, max(gate.run.batch_size, MIN_PAIRS_AHEAD if gate.test else FIXED_PAIRS_AHEAD))


def _note_small_book(gate: Gate) -> None:
    """Say so if openings will come twice. An SPRT is expected to need at least some pairs."""
    book, players = gate.batch.book, (gate.candidate, gate.champion)
    pairs = gate.games // 2
    expected = min(pairs, max(gate.slots // 2, USUAL_SPRT_PAIRS)) if gate.test else pairs
    size = book.size or 0 if book else 1
    if not gate.batch.dealt or size >= expected:
        return
    spec, under = gate.run.pool.spec, gate.batch.conditions or {}
    is_drawn = bool(spec.rules) and spec.takes_seed(under) and not under.get("no_book")
    is_seeded = "seed" in commandline.placeholders(gate.run.pool.controller)
    if not book and (is_drawn or is_seeded or any(engine.takes_seed for engine in players)):
        return
    gate.run.note(
        f"{count(size, 'opening')} must serve {'up to ' if gate.test else ''}{pairs:,} pairs. "
        "Engines that play the same way twice will repeat their games, and repeats are not "
        "evidence. Use a larger book."
    )
