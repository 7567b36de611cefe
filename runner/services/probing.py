"""When the arena asks an engine something, and what it does with the finding.

`runner.worker.probe` does the asking, on this host before a run or on a worker before a game.
"""

import secrets
import socket
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import takewhile

from django.db import transaction

from matches.models import Match, Run, Shard
from matches.services.ledger import closing, streaks
from matches.services.queue import leases
from matches.services.queue.claiming import Claimant
from matches.services.runs import kinds, progress, unread_options
from registry.conditions import Conditions, Given, search_limit
from registry.errors import (
    ArenaError,
    ConflictError,
    InvalidError,
    Notice,
    Remedy,
    UnavailableError,
)
from registry.games import GAMES
from registry.games.outcomes import VOID, WHITE
from registry.models import Artifact, Engine, Pin, Pool
from registry.services import (
    artifacts,
    books,
    copies,
    file_checks,
    pins,
    playability,
    pools,
)
from registry.services.engines import Draft
from runner.games import referee
from runner.games.errors import EngineError, MissingError
from runner.games.process.poller import ProcessPoller
from runner.games.protocols.base import OtherProtocolError
from runner.games.protocols.uci import Uci
from runner.job import Played, Seat, Tuned
from runner.messages import (
    Answer,
    BenchFinding,
    FilesFinding,
    Finding,
    GameFinding,
    NodeLimitFinding,
    Question,
)
from runner.models import Worker
from runner.services import declines, jobs, standalone
from runner.services.workers import WorkerConfig
from runner.worker import compliance, probe
from runner.worker.builds import BuildError

MAX_ASKED = 5
# Proxies give up on a page after a minute, so whatever is done for one has short deadlines.
NODE_LIMITS_SECONDS, NODE_LIMIT_START_SECONDS = 20, 10
CHECK_SECONDS, CHECK_START_SECONDS, CHECK_MOVE_SECONDS = 50, 12, 8
CHECK_MOVETIME = 100


def keep(config: WorkerConfig, finding: FilesFinding | NodeLimitFinding | BenchFinding) -> Finding:
    """Store what a worker has found out about an engine, and return the finding that stands."""
    if isinstance(finding, NodeLimitFinding):
        note_node_limit(finding.engine, honoured=finding.honoured)
        return finding
    if isinstance(finding, BenchFinding):
        return jobs.agree_on_bench(finding, config.host)
    own = pins.first_use(finding.engine, finding.files, config.pin_host, anew=finding.anew)
    if (first := copies.incomplete_first(own)) and not _may_have_played_on(first.host, own.engine):
        # The host that registered the engine lacks files that are on the workers only.
        Pin.objects.filter(pk=first.pk).delete()
        own = pins.first_use(finding.engine, finding.files, config.pin_host)
    problem = copies.problem(own.engine, own.host)
    return replace(finding, files=dict(own.files), problem=problem.text if problem else "")


def _may_have_played_on(host: str, engine: Engine) -> bool:
    """Return whether the engine has any result, or a worker on the host could be playing it."""
    there = (one for one in Worker.objects.live() if one.pin_host == host)
    if any(one.serves(engine.pool.name) for one in there):
        return True
    games = (Match.objects.involving(engine.pk).decided(), Shard.objects.filter(engine=engine))
    return any(rows.exists() for rows in games)


# Which game does a pool play?


def learn_game(pool: Pool, engines: Iterable[Engine], seconds: float) -> list[str]:
    """Ask engines on this host until one answers. Return what to tell the user."""
    asked = {engine.pk: engine for engine in list(engines)[:MAX_ASKED]}

    def install(seat: Seat) -> Seat:
        pins.use([asked[seat.engine]])
        return jobs.installed(seat, poller.stop)

    with ProcessPoller(fetch=jobs.fetch) as poller:
        answers = probe.ask_game(map(jobs.seat, asked.values()), install, poller, seconds)
    return _learn(pool, answers)


def candidates(pool: Pool, *, rated: bool, first: str | None = None) -> list[Engine]:
    return sorted(pool.engines.eligible(rated=rated), key=lambda engine: engine.pk != first)


def players_of(run: Run) -> list[Engine]:
    if run.is_selfplay:
        return list(filter(None, [run.selfplay.engine]))
    scheduled = run.matches.unfinished().players()
    return scheduled or candidates(run.pool, rated=run.rated, first=run.focus_id)


def questions(claimant: Claimant, host: str) -> list[Question]:
    """Return a question for each detached run that this worker could tell its pool's game."""
    if claimant.run:
        return []
    found = []
    waiting = Run.objects.filter(status=Run.Status.ACTIVE, owner="", manual=False, pool__game="")
    for run in waiting.exclude(kind=Run.Kind.SPEED).select_related("pool"):
        players = players_of(run)
        engines = [engine for engine in players if engine.pk not in claimant.avoid][:MAX_ASKED]
        if (engines or not players) and (not claimant.pools or run.pool.name in claimant.pools):
            seats = [jobs.seat(one, pins=list(one.pins.all()), host=host) for one in engines]
            found.append(Question(run.pk, seats, run.played_under.start_deadline))
    return found


def take_answers(config: WorkerConfig, open_ones: list[Question], finding: GameFinding) -> None:
    """Set the pool's game, leave that to another worker, or fail the run.

    Answers that fit none of the worker's open questions are ignored, as when another was first.
    """
    answers = finding.answers
    last = len(answers) if any(one.game for one in answers) else None
    asked = {one.run: [seat.engine for seat in one.seats[:last]] for one in open_ones}
    if asked.get(finding.run) != [one.engine for one in answers]:
        return
    run = Run.objects.get(pk=finding.run)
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
    """Leave the question to another worker, or fail the run if every worker has declined it."""
    worker = Worker.objects.get(name=config.name)
    engines = run.pool.engines.filter(pk__in=[answer.engine for answer in answers])
    players = {engine.pk: declines.Player(engine) for engine in engines}
    told = {}
    for answer in answers:
        cause, _, log = answer.problem.partition("\n")
        told[answer.engine] = declines.reason(worker, answer.engine, cause)
        declines.record(worker, [players[answer.engine]], told[answer.engine], log)
    if not (of_all := declines.conclude(worker, players.values(), run.created_at)):
        declines.tell_run(run.pk, worker, players.values(), told[answers[0].engine])
        return
    cause = "\n".join([declines.reasons(of_all), *declines.log_ends(of_all)])
    _fail(run.pk, Notice(cause, error.remedies))


def _learn(pool: Pool, answers: list[Answer]) -> list[str]:
    problems = []
    for answer in answers:
        if answer.game:
            learned = pools.learn_game(pool, answer.game)
            return [f"Pool {pool} plays {answer.game}, as {answer.engine} does."] if learned else []
        if answer.failure == Answer.SILENT:
            problems.append(f"{answer.engine} {answer.problem}")
            streaks.note_failed_start(answer.engine)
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


@transaction.atomic
def _fail(run_id: int, why: Notice) -> None:
    run = Run.objects.lock(run_id)
    if run.status == Run.Status.ACTIVE:
        kinds.of(run).halt(Run.Status.FAILED, why)


# Does an engine keep to a node limit?


def probe_node_limits(pool: Pool, engines: Iterable[Engine], conditions: Conditions) -> list[str]:
    """Try the engines that nobody has tried, and return how each that fails does so.

    An engine that cannot start here stays untried, and its games will tell why.
    """
    possible = [pool.spec] if pool.game else GAMES.values()
    counted = [game.name for game in possible if game.rules and "nodes" in game.conditions]
    if not counted:
        return []
    problems, stored = [], conditions.stored()
    for engine in engines:
        if engine.honours_nodes is not None or "nodes" not in engine.limit_under(stored):
            continue
        if jobs.needs_building(engine) or (engine.stateful and Match.objects.is_playing(engine.pk)):
            continue
        pins.use([engine])
        if socket.gethostname() in copies.differing(engine):
            continue
        with (
            suppress(EngineError, MissingError, BuildError),
            ProcessPoller(fetch=jobs.fetch) as poller,
        ):
            job = jobs.new(counted[0], [jobs.local_seat(engine)] * 2, conditions)
            problem = probe.node_limit_problem(job.white, job, poller)
            engine.honours_nodes = not problem
            note_node_limit(engine.pk, honoured=not problem)
            if problem:
                problems.append(f"{engine} {problem}.")
    return problems


def try_briefly(pool: Pool, engines: Iterable[Engine], conditions: Conditions) -> None:
    """Try engines while somebody waits for an answer. Workers try those that time is short for."""
    until = time.monotonic() + NODE_LIMITS_SECONDS
    start = min(conditions.start_deadline, NODE_LIMIT_START_SECONDS)
    brief = replace(conditions, start_deadline=start)
    probe_node_limits(pool, takewhile(lambda _: time.monotonic() < until, engines), brief)


def note_node_limit(engine_id: str, *, honoured: bool) -> None:
    """Keep the first finding, and act on it in the runs that have games waiting for the engine."""
    Engine.objects.filter(pk=engine_id, honours_nodes=None).update(honours_nodes=honoured)
    if not (engine := Engine.objects.filter(pk=engine_id, honours_nodes=False).first()):
        return
    waiting = Match.objects.involving(engine_id).unfinished().values("run")
    for run in Run.objects.filter(pk__in=waiting, manual=False):
        try:
            playability.require_limits_honoured(run.pool, [engine], run.played_under)
        except ConflictError as error:
            _refuse(run.pk, engine, error)
            progress.advance(run.pool_id)


@transaction.atomic
def _refuse(run_id: int, engine: Engine, error: ConflictError) -> None:
    """Leave the engine out of a run that is under way. Fail any other run."""
    run = Run.objects.lock(run_id)
    if not run.is_active or engine.pk in run.left_out:
        return
    kind, games = kinds.of(run), run.matches.all()
    if run.played:
        games = games.involving(engine.pk)
        run.left_out.append(engine.pk)
        run.save(update_fields=["left_out"])
    else:
        _take_back_limit(run)
    goes_on = bool(run.played) and kind.can_go_on()
    leases.requeue(games)
    if goes_on or kind.replaces_games:
        closing.take_out(games.unfinished().locked(), str(error))
    if goes_on:
        run.note(f"{engine} is left out of the run. {error}")
    else:
        kind.halt(Run.Status.FAILED, error.notice)


def _take_back_limit(run: Run) -> None:
    """Undo `lifecycle.rated_notes` for a pool that took its search limit from this run."""
    pool, limit = Pool.objects.lock(run.pool_id), search_limit(run.conditions)
    adopted = [note for note in run.notes if note.endswith("as its search limit.")]
    if adopted and search_limit(pool.conditions) == limit:
        pool.conditions = {n: value for n, value in pool.conditions.items() if n not in limit}
        pool.save(update_fields=["conditions"])
        run.notes.remove(adopted[0])
        run.save(update_fields=["notes"])


# Does an engine take the options that a test or a tuning would give it?


def require_starts(
    engine: Engine, conditions: Conditions, tested: Collection[str], tuned: tuple[Tuned, ...] = ()
) -> None:
    """Refuse an engine that cannot start with its options, or that ignores a `tested` one.

    An engine that is not on this host, or not built yet, is asked by the worker before its game.
    """
    if jobs.needs_building(engine) or engine.pool.spec.has_controller or engine.learns:
        return
    with ProcessPoller(fetch=jobs.fetch) as poller, suppress(MissingError):
        pins.use([engine])
        seat = replace(jobs.local_seat(engine), tuned=tuned)
        try:
            game = engine.pool.game or probe.game_of(seat, poller, conditions.start_deadline)
            job = jobs.new(game, (seat, seat), conditions)
            ignored = probe.unread_options(job.white, job, poller)
        except EngineError as error:
            cannot = "be tuned" if tuned else "play"
            raise InvalidError(f"{engine} cannot {cannot} so: it {error}.") from None
        if ignored := ignored.intersection(tested):
            raise unread_options.refusal(engine, ignored)


# Does an engine make a move?


@dataclass
class ProbeResult:
    """How an engine's first move went, for somebody who waits at a page."""

    host: str
    engine_info: probe.EngineInfo = field(default_factory=probe.EngineInfo)
    problem: Notice | None = None
    stderr: list[str] = field(default_factory=list)
    pin: Pin | None = None
    """For a new engine, the files that it named on that host before it could write any."""
    written: list[str] = field(default_factory=list)
    """The paths of those that it named and that the check made it create."""
    verdicts: list[compliance.Verdict] = field(default_factory=list)
    """Only a strict check has them."""


def can_probe(engine: Engine) -> bool:
    """Only a whole game would show anything of one that a controller talks to."""
    return bool(engine.command) and not engine.pool.spec.has_controller


def move_once(engine: Engine, given: Given) -> tuple[str, Played]:
    """Start an engine here as a match would, and ask for one move. Return its game and the trace.

    Under a controller there is no protocol to try, so the engine plays itself once.
    """
    _require_free(engine)
    return _first_move(engine, playability.resolve(engine.pool, given, [engine]))


def probe_engine(engine: Engine, *, strict: bool = False) -> ProbeResult:
    _require_free(engine)
    if not can_probe(engine):
        raise ConflictError(f"Only a controller talks to {engine}, so only a game can try it.")
    if strict:
        require_uci(engine)
    return _on_a_worker(engine, None, strict=strict)


def require_uci(engine: Engine) -> None:
    """Refuse an engine that is known, without starting it, to be unfit for the strict checks."""
    if engine.agent:
        raise _not_uci(engine, "is a Python agent")
    if engine.protocol not in ("", Uci.NAME):
        raise _not_uci(engine, f"speaks {engine.protocol}")
    if engine.pool.game and Uci.NAME not in engine.pool.spec.protocols:
        raise _not_uci(engine, f"plays {engine.pool.game}")


def probe_strictly(engine: Engine, given: Given) -> ProbeResult:
    """Start a UCI engine here, and run the strict checks on it in standard chess."""
    _require_free(engine)
    require_uci(engine)
    return _examine(engine, playability.resolve(engine.pool, given, [engine]))


def options_of(engine: Engine) -> dict[str, str]:
    """Return what each option takes, in the engine's words. An agent lists no options.

    The engine is asked here if it is built here, and otherwise on a worker.
    """
    if not can_probe(engine) or engine.agent:
        return {}
    _require_free(engine)
    check = None if jobs.needs_building(engine) else probe_here(engine, None)
    if not check or (check.problem and not check.engine_info.options):
        try:
            check = _on_a_worker(engine, None)
        except UnavailableError as error:
            check = ProbeResult("", problem=error.notice)
    if check.problem and not check.engine_info.options:
        raise UnavailableError(
            f"{engine} could not be asked for its options. {check.problem.text} Try again, or give "
            "each parameter's value and range."
        )
    return check.engine_info.options


def probe_draft(draft: Draft) -> tuple[ProbeResult, Draft]:
    """Check a new engine. Also return the draft as it is to be saved after that first use."""
    check = _on_a_worker(draft.engine, draft.artifacts)
    if check.problem or not check.pin:
        return check, draft
    check.pin.used = True
    return check, replace(draft, pin=check.pin)


def probe_here(engine: Engine, unsaved: list[Artifact] | None, strict: bool = False) -> ProbeResult:
    """Ask for one quick move, or run the strict checks.

    `unsaved` are the artifacts of an engine that is not saved yet.
    """
    check, tracked = ProbeResult(socket.gethostname()), [file.path for file in unsaved or ()]
    check.pin = None if unsaved is None else pins.draft(engine, tracked)
    quick = copy(engine)
    if engine.limit.keys() & {"tc", "movetime"}:
        quick.limit = {"movetime": CHECK_MOVETIME}
    try:
        conditions = _brief(playability.resolve(engine.pool, {}, [engine]))
        if strict:
            return _examine(engine, conditions)
        _, played = _first_move(quick, conditions, unsaved, check)
        if played.outcome.fault or played.outcome.result == VOID:
            check.problem = Notice(played.outcome.reason)
            check.stderr = played.diagnostics.get("stderr", [])
    except ArenaError as error:
        check.problem = error.notice
    if check.pin and (after := file_checks.snapshot(engine, tracked, check.pin.files)):
        check.written = [file["path"] for file in after.values()]
    return check


def _require_free(engine: Engine) -> None:
    if not engine.command:
        raise ConflictError(f"{engine} is known only from imported games and has no command.")
    if engine.stateful and Match.objects.is_playing(engine.pk):
        raise ConflictError(f"{engine} is stateful and in a game. Pause its run first.")


def _on_a_worker(
    engine: Engine, unsaved: list[Artifact] | None, *, strict: bool = False
) -> ProbeResult:
    """Run the check on a worker, or on this host if no worker takes tasks."""
    from runner import cluster  # noqa: PLC0415 (the cluster's workers import this module)

    if Worker.objects.live().filter(kind=Worker.Kind.DATABASE).exists():
        try:
            answer: ProbeResult | None = cluster.ask(
                probe_here, engine, unsaved, strict, seconds=CHECK_SECONDS
            )
        except UnavailableError as error:
            return ProbeResult("a worker", problem=error.notice)
        if answer:
            return answer
    if jobs.needs_building(engine):
        cause = f"{engine} is not built on the site's host, and no worker is free."
        if unsaved is None:
            raise UnavailableError(cause)
        # A new engine may then be registered without its check.
        return ProbeResult(socket.gethostname(), problem=Notice(cause))
    return probe_here(engine, unsaved, strict)


def _not_uci(engine: Engine, what: str) -> ConflictError:
    return ConflictError(
        f"The strict checks are for UCI chess engines, and {engine} {what}.",
        Remedy("ask it for one move", "probe", engine=engine.pk),
    )


def _examine(engine: Engine, conditions: Conditions) -> ProbeResult:
    if not engine.training:
        artifacts.require_unchanged([engine])
    with standalone.engine_pool() as engines:
        seat = jobs.local_seat(engine, secrets.randbits(31))
        game = engine.pool.game or standalone.game_of(seat, engines.poller, conditions)
        job = replace(jobs.new(game, (seat, seat), conditions), variant="")
        if job.white.protocol != Uci.NAME:
            raise _not_uci(engine, f"plays {game}")
        try:
            said, verdicts = probe.examine(job.white, job, engines.poller)
        except OtherProtocolError as other:
            raise _not_uci(engine, f"speaks {other.kind.NAME}") from None
        except EngineError as error:
            raise ConflictError(f"{engine} {error}.") from None
    check = ProbeResult(socket.gethostname(), said, verdicts=verdicts)
    if failed := sum(one.status == compliance.FAILED for one in verdicts):
        check.problem = Notice(f"{engine} failed {failed} of the {len(verdicts)} strict checks.")
    return check


def _first_move(
    engine: Engine,
    conditions: Conditions,
    unsaved: list[Artifact] | None = None,
    check: ProbeResult | None = None,
) -> tuple[str, Played]:
    """Play a game of one move. A `check` is first given what the engine says of itself."""
    if unsaved is None and not engine.training:
        artifacts.require_unchanged([engine])
    played = None
    try:
        with standalone.engine_pool() as engines:
            seat = jobs.local_seat(engine, secrets.randbits(31), artifacts=unsaved)
            game = engine.pool.game or standalone.game_of(seat, engines.poller, conditions)
            one_move = replace(conditions, max_actions=1, no_book=True, syzygy_pieces=None)
            job = jobs.new(game, (seat, seat), one_move)
            job = replace(job, pool=engine.pool.name, controller=engine.pool.controller)
            if check and not engine.agent:
                check.engine_info = probe.read_info(job.white, job, engines.poller)
            standalone.require_playable(job, (WHITE,), engines.poller)
            played = referee.play(job, engines, (WHITE,))
    finally:
        if not played or played.outcome.result == VOID:
            streaks.note_failed_start(engine.pk)
    return game, played


def _brief(conditions: Conditions) -> Conditions:
    if conditions.tc or conditions.movetime:
        conditions = replace(conditions, tc=None, movetime=CHECK_MOVETIME)
    return replace(
        conditions,
        start_deadline=min(conditions.start_deadline, CHECK_START_SECONDS),
        move_deadline=min(conditions.move_deadline, CHECK_MOVE_SECONDS),
    )
