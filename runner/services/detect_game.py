"""A pool whose game is not set learns it from how an engine answers."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

from django.db import transaction
from django.db.models import QuerySet

from matches.models import Match, Run
from matches.services.ledger import closing
from matches.services.queue.claiming import Claimant
from matches.services.runs import faults, progress
from registry.errors import ArenaError, ConflictError, Notice, Remedy
from registry.models import Engine, Pool
from registry.services import books, pins, pools
from runner.games.process.poller import ProcessPoller
from runner.job import Answer, Greeting, Seat
from runner.models import Worker
from runner.services import declines, jobs
from runner.services.workers import WorkerConfig
from runner.worker import greeting

MAX_GREETED = 5


def learn_game(
    pool: Pool, engines: Iterable[Engine], poller: ProcessPoller, seconds: float
) -> list[str]:
    """Greet engines on this host until one answers. Returns what to tell the user."""
    greeted = {engine.pk: engine for engine in list(engines)[:MAX_GREETED]}

    def install(seat: Seat) -> Seat:
        pins.use([greeted[seat.engine]])
        return jobs.installed(seat, poller.stop)

    return _learn(pool, greeting.ask(map(jobs.seat, greeted.values()), install, poller, seconds))


def _learn(pool: Pool, answers: list[Answer]) -> list[str]:
    problems = []
    for answer in answers:
        if answer.game:
            learned = pools.learn_game(pool, answer.game)
            return [f"Pool {pool} plays {answer.game}, as {answer.engine} does."] if learned else []
        if answer.failure == Answer.SILENT:
            problems.append(f"{answer.engine} {answer.problem}")
            faults.note_failed_start(answer.engine)
        else:
            problems.append(f"for {answer.engine}, {answer.problem}")
    for answer in answers:
        if answer.failure == Answer.UNBUILT:
            raise ConflictError(answer.problem)
    raise ConflictError(
        f"No engine of pool {pool} answers as a chess (UCI, xboard) or 5D chess (5DUCI) "
        f"engine: {'; '.join(problems)}. For another game, name it or give the pool a "
        "controller.",
        Remedy("check an engine", "probe_any"),
        Remedy("name the game", "update_pool", pool=pool, flags="--game GAME"),
    )


def candidates(pool: Pool, *, rated: bool, first: str | None = None) -> list[Engine]:
    return sorted(pool.engines.eligible(rated=rated), key=lambda engine: engine.pk != first)


def players_of(run: Run) -> list[Engine]:
    scheduled = Match.objects.filter(batch__run=run).unfinished().players()
    return scheduled or candidates(run.pool, rated=run.rated, first=run.focus_id)


def waiting(claimant: Claimant, host: str) -> Iterator[Greeting]:
    """For detached runs that need this done, each with the engines that this worker could greet."""
    if claimant.run:
        return
    for run in _unknown().select_related("pool"):
        players = players_of(run)
        engines = [engine for engine in players if engine.pk not in claimant.avoid][:MAX_GREETED]
        if (engines or not players) and (not claimant.pools or run.pool.name in claimant.pools):
            seats = [jobs.seat(one, pins=list(one.pins.all()), host=host) for one in engines]
            yield Greeting(run.pk, list(map(asdict, seats)), run.played_under.start_deadline)


def take_answers(config: WorkerConfig, run_id: int, answers: list[Answer]) -> None:
    """Nothing happens if another worker has been first."""
    if not (run := _unknown().filter(pk=run_id).first()):
        return
    try:
        notes = _learn(run.pool, answers)
        books.require_playable(run.played_under, run.pool.game)
    except ArenaError as error:
        if answers and all(one.failure in (Answer.MISSING, Answer.UNBUILT) for one in answers):
            _decline(config, run, answers, error)
        else:
            _fail(run.pk, error.notice)
        return
    with transaction.atomic():
        Run.objects.lock(run.pk).note(*notes)
    progress.advance(run.pool_id)


def _decline(config: WorkerConfig, run: Run, answers: list[Answer], error: ArenaError) -> None:
    """Leave the greeting to another worker, or fail the run if every worker has declined it."""
    worker = Worker.objects.get(name=config.name)
    engines = run.pool.engines.in_bulk([answer.engine for answer in answers])
    told = {}
    for answer in answers:
        cause, _, log = answer.problem.partition("\n")
        told[answer.engine] = declines.reason(worker, answer.engine, cause)
        declines.record(worker, [engines[answer.engine]], told[answer.engine], log)
    if not (of_all := declines.conclude(worker, list(engines.values()), run.created_at)):
        declines.tell_run(run.pk, worker, list(engines.values()), told[answers[0].engine])
        return
    cause = "\n".join([declines.reasons(of_all), *declines.log_ends(of_all)])
    _fail(run.pk, Notice(cause, error.remedies))


def _unknown() -> QuerySet[Run]:
    return Run.objects.filter(status=Run.Status.ACTIVE, owner="", manual=False, pool__game="")


@transaction.atomic
def _fail(run_id: int, why: Notice) -> None:
    run = Run.objects.lock(run_id)
    if run.status == Run.Status.ACTIVE:
        closing.halt(run, Run.Status.FAILED, why)
