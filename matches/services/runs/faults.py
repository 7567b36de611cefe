"""What a run does about void games that keep coming."""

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
    """Whom an active run has yet to deal with, which may be `NOBODY`."""
    full = (key for key, voids in run.void_streaks.items() if len(voids) >= VOIDS_IN_A_ROW)
    return next((key for key in full if key not in run.left_out), None) if run.is_active else None


@transaction.atomic
def handle_void_streak(run_id: int) -> None:
    """Leave the culprit out of the run, or fail the run if it cannot go on that way."""
    run = Run.objects.lock(run_id)
    if (engine := culprit(run)) is None:
        return
    voids = run.void_streaks[engine]
    why, unbuilt = cause(voids[-1]), len(set(voids)) == 1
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
    goes_on = kind.can_go_on()
    if goes_on or kind.replaces_games:
        unplayed = run.matches.involving(engine).unfinished().locked()
        closing.take_out(unplayed, f"{engine} was left out of the run")
    declined = Match.objects.filter(pk=voids[-1], termination=Termination.UNAVAILABLE).exists()
    if goes_on:
        after = "its build failed" if unbuilt else "three void games in a row"
        run.note(f"{engine} is left out of the run after {after}. {why}")
        return
    what = f"No worker can play {engine}" if declined else f"{engine} voided three games in a row"
    message = f"{what}, and play cannot go on without it. {why}"
    look = Remedy("find the fault", "probe", engine=engine)
    if unbuilt:
        message, look = why, Remedy("read the whole log", "show_log", match=voids[-1])
    hosts = copies.differing(Engine.objects.named(engine)) if declined else {}
    remedies = (
        *([copies.accepting(engine, host) for host in hosts] or [look]),
        Remedy("go on, once it is mended,", "resume_run", run=run.pk),
    )
    kind.halt(Run.Status.FAILED, Notice(message, remedies))


def cause(match_id: int) -> str:
    record = GameRecord.objects.select_related("match").get(match=match_id)
    lines = record.diagnostics.get("stderr", [])
    if record.match.termination != Termination.BUILD_FAILURE:
        lines = [f"stderr: {line}" for line in lines[-8:]]
    stderr = "".join(f"\n  {line}" for line in lines)
    return f"Match {match_id}: {record.match.reason or 'no reason was given'}{stderr}"
