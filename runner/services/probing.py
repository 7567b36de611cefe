"""Decide when to probe an engine, and act on what the probe finds.

A probe starts an engine outside a match to find something out: which game it plays, whether it
obeys a node limit, whether it accepts its options, or whether it makes a move.
`runner.worker.probe` talks to the engine, either on this host before a run, or on a worker before a
game.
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
"""The most engines that are probed to find out which game a pool plays."""
# Proxies give up on a request after a minute, so probes during a request have short deadlines.
NODE_LIMITS_SECONDS, NODE_LIMIT_START_SECONDS = 20, 10
CHECK_SECONDS, CHECK_START_SECONDS, CHECK_MOVE_SECONDS = 50, 12, 8
CHECK_MOVETIME = 100


def store_finding(
    config: WorkerConfig, finding: FilesFinding | NodeLimitFinding | BenchFinding
) -> Finding:
    """Store a worker's `finding` about an engine, and return the finding that applies.

    For a bench, that is the count that all hosts must get. For files, it has the host's pinned
    files, and the reason if that host's copy may not play. An engine that ignores node limits is
    left out of its runs, or makes them fail, as in `note_node_limit`.
    """
    if isinstance(finding, NodeLimitFinding):
        note_node_limit(finding.engine, honoured=finding.honoured)
        return finding
    if isinstance(finding, BenchFinding):
        return jobs.agree_on_bench(finding, config.host)
    pin = pins.first_use(finding.engine, finding.files, config.pin_host, anew=finding.anew)
    if (first := copies.incomplete_first(pin)) and not _may_have_played_on(first.host, pin.engine):
        # The host that registered the engine lacks files that only the workers have, so its pin
        # must not be the reference.
        Pin.objects.filter(pk=first.pk).delete()
        pin = pins.first_use(finding.engine, finding.files, config.pin_host)
    problem = copies.problem(pin.engine, pin.host)
    return replace(finding, files=dict(pin.files), problem=problem.text if problem else "")


def _may_have_played_on(host: str, engine: Engine) -> bool:
    """Return whether `engine` has any result, or a worker on `host` could be playing it."""
    on_host = (worker for worker in Worker.objects.live() if worker.pin_host == host)
    if any(worker.serves(engine.pool.name) for worker in on_host):
        return True
    games = (Match.objects.involving(engine.pk).decided(), Shard.objects.filter(engine=engine))
    return any(rows.exists() for rows in games)


# Which game does a pool play?


def learn_game(pool: Pool, engines: Iterable[Engine], seconds: float) -> list[str]:
    """Probe `engines` on this host until one reveals its game, and make that the pool's game.

    Each engine has `seconds` to answer. Return notes for the user. Raise ConflictError if no engine
    reveals a game.
    """
    asked = {engine.pk: engine for engine in list(engines)[:MAX_ASKED]}

    def install(seat: Seat) -> Seat:
        pins.use([asked[seat.engine]])
        return jobs.installed(seat, poller.stop)

    with ProcessPoller(fetch=jobs.fetch) as poller:
        answers = probe.ask_game(map(jobs.seat, asked.values()), install, poller, seconds)
    return _learn(pool, answers)


def candidates(pool: Pool, *, rated: bool, first: str | None = None) -> list[Engine]:
    """Return the pool's engines that may play rated or unrated games, with the ID `first` first."""
    return sorted(pool.engines.eligible(rated=rated), key=lambda engine: engine.pk != first)


def players_of(run: Run) -> list[Engine]:
    """Return the engines in the unfinished games of `run`, or else those that it could pair."""
    if run.is_selfplay:
        return list(filter(None, [run.selfplay.engine]))
    scheduled = run.matches.unfinished().players()
    return scheduled or candidates(run.pool, rated=run.rated, first=run.focus_id)


def questions(claimant: Claimant, host: str) -> list[Question]:
    """Return a `Question` for each active run that `claimant` serves and whose pool has no game.

    Speed tests get none, nor do the runs of foreground commands and outside controllers. The seats
    are made for a worker on `host`, and leave out the engines that it has declined.
    """
    if claimant.run:
        return []
    found = []
    waiting = Run.objects.filter(status=Run.Status.ACTIVE, owner="", manual=False, pool__game="")
    for run in waiting.exclude(kind=Run.Kind.SPEED).select_related("pool"):
        players = players_of(run)
        engines = [engine for engine in players if engine.pk not in claimant.avoid][:MAX_ASKED]
        if (engines or not players) and (not claimant.pools or run.pool.name in claimant.pools):
            seats = [
                jobs.seat(engine, pins=list(engine.pins.all()), host=host) for engine in engines
            ]
            found.append(Question(run.pk, seats, run.played_under.start_deadline))
    return found


def take_answers(
    config: WorkerConfig, open_questions: list[Question], finding: GameFinding
) -> None:
    """Act on a worker's answers: set the pool's game, leave it to another worker, or fail the run.

    Answers that fit none of `open_questions` are ignored, as when another worker answered first.
    """
    answers = finding.answers
    last = len(answers) if any(answer.game for answer in answers) else None
    asked = {
        question.run: [seat.engine for seat in question.seats[:last]] for question in open_questions
    }
    if asked.get(finding.run) != [answer.engine for answer in answers]:
        return
    run = Run.objects.get(pk=finding.run)
    try:
        notes = _learn(run.pool, answers)
        books.require_playable(run.played_under, run.pool.game)
    except ArenaError as error:
        if answers and all(
            answer.failure in (Answer.MISSING, Answer.UNBUILT) for answer in answers
        ):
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
    reasons = {}
    for answer in answers:
        cause, _, log = answer.problem.partition("\n")
        reasons[answer.engine] = declines.reason(worker, answer.engine, cause)
        declines.record(worker, [players[answer.engine]], reasons[answer.engine], log)
    if not (all_declines := declines.conclude(worker, players.values(), run.created_at)):
        declines.note_on_run(run.pk, worker, players.values(), reasons[answers[0].engine])
        return
    cause = "\n".join([declines.reasons(all_declines), *declines.log_ends(all_declines)])
    _fail(run.pk, Notice(cause, error.remedies))


def _learn(pool: Pool, answers: list[Answer]) -> list[str]:
    """Set the pool's game from the first answer that names one, and return notes for the user.

    Raise ConflictError if no answer names a game.
    """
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
    """Mark the run as failed because of `why`, if it is still active."""
    run = Run.objects.lock(run_id)
    if run.status == Run.Status.ACTIVE:
        kinds.of(run).halt(Run.Status.FAILED, why)


# Does an engine obey a node limit?


def probe_node_limits(pool: Pool, engines: Iterable[Engine], conditions: Conditions) -> list[str]:
    """Probe whether `engines` obey their node limits, and return a sentence for each that does not.

    Only engines that have a node limit under `conditions` and were never probed are started. The
    findings are stored, which can make an engine's existing runs fail, as in `note_node_limit`. An
    engine that is not built or cannot start on this host stays unprobed, and a worker probes it
    before its first game.
    """
    possible = [pool.spec] if pool.game else GAMES.values()
    games_with_nodes = [game.name for game in possible if game.rules and "nodes" in game.conditions]
    if not games_with_nodes:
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
            job = jobs.new(games_with_nodes[0], [jobs.local_seat(engine)] * 2, conditions)
            problem = probe.node_limit_problem(job.white, job, poller)
            engine.honours_nodes = not problem
            note_node_limit(engine.pk, honoured=not problem)
            if problem:
                problems.append(f"{engine} {problem}.")
    return problems


def probe_node_limits_briefly(
    pool: Pool, engines: Iterable[Engine], conditions: Conditions
) -> None:
    """Call `probe_node_limits` with short deadlines, because a user is waiting for a reply.

    No probe begins after `NODE_LIMITS_SECONDS`. The workers probe the remaining engines.
    """
    until = time.monotonic() + NODE_LIMITS_SECONDS
    start = min(conditions.start_deadline, NODE_LIMIT_START_SECONDS)
    brief = replace(conditions, start_deadline=start)
    probe_node_limits(pool, takewhile(lambda _: time.monotonic() < until, engines), brief)


def note_node_limit(engine_id: str, *, honoured: bool) -> None:
    """Store whether an engine obeys node limits, unless that is already known.

    If it does not, leave it out of the runs in which it has unfinished games under a node limit, or
    fail those runs.
    """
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
    """Leave `engine` out of the run because of `error`, or fail the run.

    The run continues only if it has played games already and can do without the engine. The
    engine's games in play are taken from their workers. If the run has played no game, a search
    limit that the pool adopted from it is removed.
    """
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
    continues = bool(run.played) and kind.can_continue()
    leases.requeue(games)
    if continues or kind.replaces_games:
        closing.take_out(games.unfinished().locked(), str(error))
    if continues:
        run.note(f"{engine} is left out of the run. {error}")
    else:
        kind.halt(Run.Status.FAILED, error.notice)


def _take_back_limit(run: Run) -> None:
    """Remove the pool's search limit, if the pool adopted it from `run`.

    This undoes what `lifecycle.rated_notes` did when the run started.
    """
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
    """Raise InvalidError if `engine` cannot start with its options, or ignores a `tested` option.

    `tuned` are options that a tuning sets in addition. Nothing is checked for an engine that
    learns, or that a controller talks to. An engine that is missing or not built on this host is
    left to the worker that plays it.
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
    """The result of probing an engine for one move, or with the strict UCI checks."""

    host: str
    engine_info: probe.EngineInfo = field(default_factory=probe.EngineInfo)
    problem: Notice | None = None
    """What went wrong, or None if the engine passed."""
    stderr: list[str] = field(default_factory=list)
    pin: Pin | None = None
    """For an unsaved engine, the files that it named on `host` before it was first started."""
    written: list[str] = field(default_factory=list)
    """The paths of the files that an unsaved engine names and created during the probe."""
    verdicts: list[compliance.Verdict] = field(default_factory=list)
    """The result of each strict check. It is empty after an ordinary probe."""


def can_probe(engine: Engine) -> bool:
    """Return whether `engine` can be probed by itself.

    That needs a command, and a pool without a controller, which can only play whole games.
    """
    return bool(engine.command) and not engine.pool.spec.has_controller


def move_once(engine: Engine, given: Given) -> tuple[str, Played]:
    """Start `engine` on this host as a match would, and ask it for one move.

    Return the name of its game, and the one-move game with its log. In a pool with a controller
    there is no protocol to probe, so the engine plays one whole game against itself.
    """
    _require_free(engine)
    return _first_move(engine, playability.resolve(engine.pool, given, [engine]))


def probe_engine(engine: Engine, *, strict: bool = False) -> ProbeResult:
    """Probe `engine` for one quick move, or with the `strict` UCI checks, on a worker if possible.

    A failed probe is returned as the result's `problem`. Raise ConflictError if the engine cannot
    be probed in that way, or not at the moment. Raise UnavailableError if it is not built on this
    host and no worker is free.
    """
    _require_free(engine)
    if not can_probe(engine):
        raise ConflictError(f"Only a controller talks to {engine}, so only a game can try it.")
    if strict:
        require_uci(engine)
    return _on_a_worker(engine, None, strict=strict)


def require_uci(engine: Engine) -> None:
    """Raise ConflictError if `engine` is known not to be a UCI chess engine. It is not started."""
    if engine.agent:
        raise _not_uci(engine, "is a Python agent")
    if engine.protocol not in ("", Uci.NAME):
        raise _not_uci(engine, f"speaks {engine.protocol}")
    if engine.pool.game and Uci.NAME not in engine.pool.spec.protocols:
        raise _not_uci(engine, f"plays {engine.pool.game}")


def probe_strictly(engine: Engine, given: Given) -> ProbeResult:
    """Start a UCI engine on this host, and run the strict checks on it in standard chess."""
    _require_free(engine)
    require_uci(engine)
    return _examine(engine, playability.resolve(engine.pool, given, [engine]))


def options_of(engine: Engine) -> dict[str, str]:
    """Return the options that `engine` lists, as a mapping like `EngineInfo.options`.

    The engine is probed on this host if it is built here, and otherwise on a worker. An agent, or
    an engine that cannot be probed, has none. Raise UnavailableError if the probe fails.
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
    """Probe an engine that is not saved yet. Return the result and the draft that is to be saved.

    After a successful probe, the returned draft has the files that were pinned at that first use.
    """
    check = _on_a_worker(draft.engine, draft.artifacts)
    if check.problem or not check.pin:
        return check, draft
    check.pin.used = True
    return check, replace(draft, pin=check.pin)


def probe_here(engine: Engine, unsaved: list[Artifact] | None, strict: bool = False) -> ProbeResult:
    """Probe `engine` in this process for one quick move, or with the `strict` checks.

    `unsaved` are the artifacts of an engine that is not saved yet, and None for a saved engine. A
    failure is returned as the result's `problem`.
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
    """Raise ConflictError if `engine` has no command, or is stateful and in a game."""
    if not engine.command:
        raise ConflictError(f"{engine} is known only from imported games and has no command.")
    if engine.stateful and Match.objects.is_playing(engine.pk):
        raise ConflictError(f"{engine} is stateful and in a game. Pause its run first.")


def _on_a_worker(
    engine: Engine, unsaved: list[Artifact] | None, *, strict: bool = False
) -> ProbeResult:
    """Run `probe_here` on a worker with database access, or on this host if none is free.

    This host does not build the engine. If it would have to, raise UnavailableError, or return that
    as the `problem` of an `unsaved` engine.
    """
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
        # Returning the problem lets the user register a new engine without its probe.
        return ProbeResult(socket.gethostname(), problem=Notice(cause))
    return probe_here(engine, unsaved, strict)


def _not_uci(engine: Engine, what: str) -> ConflictError:
    return ConflictError(
        f"The strict checks are for UCI chess engines, and {engine} {what}.",
        Remedy("ask it for one move", "probe", engine=engine.pk),
    )


def _examine(engine: Engine, conditions: Conditions) -> ProbeResult:
    """Run the strict checks on this host. Raise ConflictError if `engine` does not speak UCI."""
    if not engine.training:
        artifacts.require_unchanged([engine])
    with standalone.engine_pool() as engines:
        seat = jobs.local_seat(engine, secrets.randbits(31))
        game = engine.pool.game or standalone.game_of(seat, engines.poller, conditions)
        job = replace(jobs.new(game, (seat, seat), conditions), variant="")
        if job.white.protocol != Uci.NAME:
            raise _not_uci(engine, f"plays {game}")
        try:
            info, verdicts = probe.examine(job.white, job, engines.poller)
        except OtherProtocolError as other:
            raise _not_uci(engine, f"speaks {other.kind.NAME}") from None
        except EngineError as error:
            raise ConflictError(f"{engine} {error}.") from None
    check = ProbeResult(socket.gethostname(), info, verdicts=verdicts)
    if failed := sum(verdict.status == compliance.FAILED for verdict in verdicts):
        check.problem = Notice(f"{engine} failed {failed} of the {len(verdicts)} strict checks.")
    return check


def _first_move(
    engine: Engine,
    conditions: Conditions,
    unsaved: list[Artifact] | None = None,
    check: ProbeResult | None = None,
) -> tuple[str, Played]:
    """Play a game of one move on this host. Return the name of the game and the played game.

    If `check` is given, the engine's name, author and options are first read into it.
    """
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
    """Return `conditions` with the short time limit and deadlines of a probe."""
    if conditions.tc or conditions.movetime:
        conditions = replace(conditions, tc=None, movetime=CHECK_MOVETIME)
    return replace(
        conditions,
        start_deadline=min(conditions.start_deadline, CHECK_START_SECONDS),
        move_deadline=min(conditions.move_deadline, CHECK_MOVE_SECONDS),
    )
