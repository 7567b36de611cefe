"""Ending a run early with the games that it has, and going on with a test that ended so."""

from django.db import transaction

from matches.models import Gate, Match, Run
from matches.rating.gate import FixedRule
from matches.services.ledger import batches, closing, matchmaking
from matches.services.runs import kinds, progress, stages
from matches.services.runs.effects import Effects, Mode, recording
from matches.services.runs.gate_requests import require_pairs
from matches.services.runs.kinds.compare import ComparisonRun
from matches.services.runs.lifecycle import RunOwner
from registry.errors import ConflictError, Remedy
from registry.inputs.text import count
from registry.services.audit import Actor


def stop(run_id: int, *, reason: str = "", mode: Mode = Mode.APPLY, actor: Actor) -> Effects:
    """Games in play are dropped. Those with a result count, and are rated if they were to be."""
    kind = kinds.of(Run.objects.numbered(run_id))
    kind.prepare_to_stop()
    with recording([kind.run.pool_id], mode) as effects:
        kind.run = run = Run.objects.lock(run_id)
        run.require_transition(Run.Status.FINISHED)
        run.stopped_early = True
        run.save(update_fields=["stopped_early"])
        for batch in run.batches.live():
            unfinished = batch.matches.unfinished().locked()
            effects.taken_out[batch.pk].update(match.status for match in unfinished)
            closing.take_out(batch, unfinished, "its run was stopped")
        run.batches.live().update(held=False, keep_open=False)
        progress.move_batches(run.pool_id)
        actor.log("stop run", f"run {run_id}", f"{count(run.played, 'game')} kept", reason=reason)
        kind.stop_now(f"Stopped by {actor.name}{f': {reason}' if reason else ''}".rstrip(".") + ".")
    return effects


def extendable(run: Run) -> Gate:
    """The run's gate or comparison, or a refusal that says why it cannot go on."""
    kind = kinds.of(run)
    if not isinstance(kind, ComparisonRun):
        raise ConflictError(
            f"{run} is no gate or comparison.", Remedy("start another", "start_run")
        )
    gate = kind.read()
    if run.status not in Run.OVER:
        go_on = Remedy("go on", "watch_run" if run.is_active else "resume_run", run=run.pk)
        raise ConflictError(f"{gate} is {run.shown_status}, and has not used up its games.", go_on)
    if run.status == Run.Status.ABORTED or gate.verdict not in ("", Gate.Verdict.INCONCLUSIVE):
        raise ConflictError(f"{gate} is over ({gate.verdict or run.status}). Start a new one.")
    if gate.verdict and gate.score.mostly_repeats:
        raise ConflictError(
            f"Most games of {str(gate).lower()} repeat each other, and so would more of them. "
            "Start a new one with a larger book."
        )
    if gate.doubt:
        raise ConflictError(
            f"{gate.doubt} More games would not undo that. Mend the engine and start a new test.",
            Remedy("let a new one's verdict stand all the same", "field", name="allow_forfeits"),
        )
    counted = Match.objects.filter(batch__in=gate.batch_ids, slot__lt=gate.score.games)
    if excluded := counted.filter(exclusion__gt="").first():
        raise ConflictError(f"{excluded} is in its score, and has been excluded. Start a new one.")
    for engine in (gate.candidate, gate.champion):
        engine.require_eligible(rated=True)
    return gate


def fewest_more_games(gate: Gate) -> int:
    """Return the games that a stopped test of a fixed length still lacks, and 0 for any other.

    An extension has at least these, or a share of a few games could win what a share of many was
    to decide.
    """
    return gate.games - gate.score.games if isinstance(gate.rule, FixedRule) else 0


def extend(run_id: int, games: int, owner: RunOwner, *, actor: Actor) -> Gate:
    """Allow a test that has no verdict `games` more. It goes on from its score."""
    require_pairs(games)
    matchmaking.require_batch_size(games)
    gate = extendable(Run.objects.numbered(run_id))
    batches.require_unchanged([(gate.candidate, gate.champion)])
    with transaction.atomic():
        run = Run.objects.lock(run_id)
        gate = extendable(run)
        counted = gate.score.games
        if games < (fewest := fewest_more_games(gate)):
            run.note(
                f"{gate} gets {count(fewest, 'more game')}, not {games:,}, because its verdict "
                f"needs all of its {count(gate.games, 'game')}."
            )
            games = fewest
        # Half pairs were never counted. They stay in their rating list.
        Match.objects.filter(batch=gate.batch_id, slot__gte=counted).update(slot=None)
        gate.asked_games = gate.games_as_asked
        gate.earlier_batches, gate.slots, gate.games = gate.batch_ids, counted, counted + games
        gate.verdict, gate.reason, gate.elo_after = "", "", None
        run.reopen(games)
        run.batch_size, run.fits_workers = owner.jobs, owner.standing
        run.manual = run.manual and not owner.owner
        owner.assign(run)
        run.save()
        stages.open_batch(gate, gate.batch, gate.batch.k_factor)
        gate.save()
        actor.log("extend", str(gate).lower(), f"by {count(games, 'game')}")
    return type(gate).objects.get(pk=gate.pk)
