"""Handle a streak of void games: leave the engine at fault out of the run, or fail the run."""

from django.db import transaction

from matches.models import GameRecord, Match, Run
from matches.services.ledger import closing, streaks
from matches.services.ledger.streaks import NOBODY, VOIDS_IN_A_ROW
from matches.services.runs import kinds
from registry.errors import Notice, Remedy
from registry.games.outcomes import Termination
from registry.models import Engine
from registry.services import copies


def culprit(run: Run) -> str | None:
    """Return the ID of an engine with too many void games in a row that `run` has not left out.

    Return `NOBODY`, which is "", for such a streak with no engine at fault. Return None if there is
    no streak to handle, or if the run is not active.
    """
    full = (key for key, voids in run.void_streaks.items() if len(voids) >= VOIDS_IN_A_ROW)
    return next((key for key in full if key not in run.left_out), None) if run.is_active else None


@transaction.atomic
def handle_void_streak(run_id: int) -> None:
    """Leave the engine that keeps voiding games out of the run, if there is such an engine.

    Its unfinished games in the run are aborted. The run fails instead if it cannot continue without
    that engine, or if no engine is at fault.
    """
    run = Run.objects.lock(run_id)
    if (engine := culprit(run)) is None:
        return
    voids = run.void_streaks[engine]
    # A failed build fills the whole streak with one match. See `streaks.note`.
    why, build_failed = cause(voids[-1]), len(set(voids)) == 1
    if engine == NOBODY:
        what = (
            streaks.too_many_disputes(run)
            or "Three games in a row were void with no engine at fault."
        )
        kinds.of(run).halt(Run.Status.FAILED, f"{what} {why}")
        return
    run.left_out.append(engine)
    run.save(update_fields=["left_out"])
    kind = kinds.of(run)
    can_continue = kind.can_continue()
    if can_continue or kind.replaces_games:
        unplayed = run.matches.involving(engine).unfinished().locked()
        closing.take_out(unplayed, f"{engine} was left out of the run")
    declined = Match.objects.filter(pk=voids[-1], termination=Termination.UNAVAILABLE).exists()
    if can_continue:
        after = "its build failed" if build_failed else "three void games in a row"
        run.note(f"{engine} is left out of the run after {after}. {why}")
        return
    what = f"No worker can play {engine}" if declined else f"{engine} voided three games in a row"
    message = f"{what}, and play cannot go on without it. {why}"
    look = Remedy("find the fault", "probe", engine=engine)
    if build_failed:
        message, look = why, Remedy("read the whole log", "show_log", match=voids[-1])
    hosts = copies.differing(Engine.objects.named(engine)) if declined else {}
    remedies = (
        *([copies.accepting(engine, host) for host in hosts] or [look]),
        Remedy("continue, once it is fixed,", "resume_run", run=run.pk),
    )
    kind.halt(Run.Status.FAILED, Notice(message, remedies))


def cause(match_id: int) -> str:
    """Return a text on why a match was void or forfeited: its reason, and the engine's stderr."""
    record = GameRecord.objects.select_related("match").get(match=match_id)
    lines = record.diagnostics.get("stderr", [])
    if record.match.termination != Termination.BUILD_FAILURE:
        lines = [f"stderr: {line}" for line in lines[-8:]]
    stderr = "".join(f"\n  {line}" for line in lines)
    return f"Match {match_id}: {record.match.reason or 'no reason was given'}{stderr}"
