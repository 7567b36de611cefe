"""The referee, which plays one game between two engines and assigns the blame for a failure."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from registry import games
from registry.formats.scoresheet import ChessMoves, Scoresheet
from registry.games.outcomes import BLACK, DRAW, OUT_OF_TIME, SIDES, VOID, Termination, other
from runner.job import GameText, Job, Outcome, Played

from . import controller, rules, samples
from .engine_pool import EnginePool, StartError
from .errors import EngineError, FalseClaimError, LateError
from .moves import Reply
from .process import cpu_wait
from .process.transcript import Transcript, printable
from .protocols.base import Protocol, Turn
from .rules.base import Rules
from .timekeeping import Clock, MoveTimes

_VOIDABLE = (*OUT_OF_TIME, Termination.CRASH, Termination.PROTOCOL_ERROR)
"""The failures that void the game, instead of losing it, if `on_failure` is "void"."""


def play(job: Job, engines: EnginePool, sides: tuple[str, ...] = SIDES) -> Played:
    """Play the game of `job` with processes from `engines`, and return its outcome and record.

    A self-play game has a `sample` in place of its record and log. Only the engines of `sides` are
    started. One side is enough for a game of a single action.

    An engine's failure is an outcome, not an error. Raise MissingError if this host lacks a program
    or a file, RefereeError if the rules fail, and StoppedError if the game is interrupted.
    """
    poller = engines.poller
    poller.log = Transcript()
    if games.spec(job.game).has_controller:
        return controller.play(job, poller)
    rules_class = rules.of(job.game)
    assert rules_class
    replies: list[Reply] = []
    times = {side: MoveTimes(job.seat(side).limit.movetime) for side in SIDES}
    record = GameText()
    keep: tuple[str, ...] = ()
    try:
        game = rules_class(job, poller)
        poller.position = game.for_spectators
        opening, first_turn = game.opening() if job.self_play else None, len(game.position.turns)
        try:
            engines.start(job, sides)
            with _batch_scheduling(on_a_clock=job.has_clock):
                outcome = _play_moves(game, engines, replies, times)
        except StartError as error:
            reason = f"{job.seat(error.side).name} could not start: it {error}."
            outcome = Outcome(VOID, Termination.START_FAILURE, reason, error.side)
        else:
            if not job.self_play:
                record = game.record(outcome)
            if sides == SIDES:
                for engine in engines.playing.values():
                    engine.game_over(outcome)
            # After an overload, the late engine may still be searching, so neither is reused.
            if outcome.termination is not Termination.WORKER_FAILURE:
                keep = tuple(side for side in SIDES if side != outcome.fault)
        if outcome.termination in (Termination.CRASH, Termination.START_FAILURE):
            poller.rule_out_shutdown()
        diagnostics: dict[str, object] = {}
        if culprit := engines.playing.get(outcome.fault):
            diagnostics = culprit.channel.diagnostics() | culprit.channel.input.diagnostics()
        if overtime := {side: over for side in SIDES if (over := times[side].overtime())}:
            diagnostics["overtime"] = overtime
        poller.log.add("referee:", f"{outcome.result}: {outcome.reason}")
    finally:
        poller.position = str
        engines.release(job, keep=keep)
    # `text` runs the log's deferred work, which also parses the scores of quick UCI searches into
    # `replies`. So it must come before the sample and the scoresheet.
    log = poller.log.text()
    if job.self_play:
        sample = samples.of(game, outcome, opening, first_turn, replies)
        return Played(outcome, diagnostics=diagnostics, sample=sample)
    return Played(
        outcome, record, log, _scoresheet(job, rules_class, replies, record.chess), diagnostics
    )


def _scoresheet(
    job: Job, rules_class: type[Rules], replies: list[Reply], chess: ChessMoves | None
) -> Scoresheet:
    """Return the table of per-move figures, such as score and time, with a row for each reply."""
    sides = {
        side: {
            "game": str(job.match or job.tags.get("Round", "")),
            "engine_name": job.seat(side).name,
            "engine_command": job.seat(side).command,
            "requested_movetime_ms": str(job.seat(side).limit.movetime or ""),
        }
        for side in SIDES
    }
    rows = [reply.metrics for reply in replies]
    reported = set().union(*rows)
    columns = {
        name: "\t".join([str(row.get(name, "")) for row in rows])
        for name in rules_class.METRICS
        if name in reported
    }
    columns["microseconds"] = "\t".join([str(round(reply.seconds * 1e6)) for reply in replies])
    return Scoresheet(list(rules_class.METRICS), sides, columns, chess)


@contextmanager
def _batch_scheduling(*, on_a_clock: bool) -> Iterator[None]:
    """Run the block under Linux's SCHED_BATCH policy, unless the game is played on a clock.

    Under that policy, this thread does not preempt a searching engine whenever a line of the
    engine's output wakes it. With every core busy, such preemptions cost short searches a fifth of
    their speed. A game on a clock needs the prompt wake-up, so it keeps the normal policy.

    Start engines outside the block, or they inherit the policy.
    """
    wanted = (
        not on_a_clock and sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER
    )
    if wanted:
        # Some sandboxes forbid the call, and it is only an optimization.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        yield
    finally:
        if wanted and os.sched_getscheduler(0) == os.SCHED_BATCH:
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def _play_moves(
    game: Rules, engines: EnginePool, replies: list[Reply], times: dict[str, MoveTimes]
) -> Outcome:
    """Ask the engines for moves until the game ends, and return the outcome.

    Each request for a move, even a failed one, is appended to `replies` and charged to `times`.
    Raise StartError if an engine cannot set up the game, or exits before its first move.
    """
    job, conditions = game.job, game.job.conditions
    _begin_cpu_wait_tracking(engines, job)
    has_moved, is_timed = set(), job.is_timed
    controls = {side: job.seat(side).limit.tc for side in SIDES}
    clocks = {side: Clock(tc, conditions.time_margin) for side, tc in controls.items() if tc}
    while not (outcome := _settle_dead_stones(game, engines, times) or game.outcome()):
        if len(replies) == conditions.max_actions:
            reason = f"Draw after the limit of {conditions.max_actions} actions."
            return Outcome(DRAW, Termination.ACTION_LIMIT, reason)
        side, status = game.mover(), "bestmove"
        reply = Reply(metrics=game.metrics(), turn=len(game.position.turns))
        engine = engines.playing[side]
        if is_timed:
            # Format the pending log lines now. A full backlog would otherwise be formatted while
            # the engine's time runs.
            engines.poller.log.catch_up()
        if engine.cpu_wait:
            engine.cpu_wait.begin_move(times[side].used)
        try:
            _search(engine, Turn(game.position, side, clocks), reply, times[side])
            if side in clocks:
                clocks[side].charge(reply.seconds)
            if game.LOSES_ON_TOTAL_TIME:
                times[side].require_within_total(engine.grace)
            if reply.resigns and not reply.moves:
                status = "resign"
                return _resignation(side)
            game.apply(reply)
            has_moved.add(side)
            if reply.resigns:
                return game.outcome() or _resignation(side)
        except EngineError as error:
            no_move = error.termination is Termination.NO_MOVE
            status = "nobestmove" if no_move else error.termination.value
            if error.termination is Termination.CRASH and side not in has_moved:
                # Some engines load their network only when they are first asked to search.
                early = EngineError(error.termination, f"{error} before its first move")
                raise StartError(side, engine.with_info_strings(early)) from None
            if error.termination is Termination.START_FAILURE:
                raise StartError(side, error) from None
            return _overload_outcome(side, error, engine) or _fault_outcome(
                game, side, error, engine.excuse(error, reply)
            )
        finally:
            reply.metrics["color"], reply.metrics["status"] = side, status
            replies.append(reply)
    return outcome


def _search(engine: Protocol, turn: Turn, reply: Reply, times: MoveTimes) -> None:
    """Have `engine` fill in `reply`, charge the time, and make the score relative to the mover."""
    try:
        engine.search(turn, reply)
    finally:
        times.charge(reply.seconds)
        if engine.seat.white_pov and turn.side == BLACK:
            reply.negate_score()


def _settle_dead_stones(
    game: Rules, engines: EnginePool, times: dict[str, MoveTimes]
) -> Outcome | None:
    """Ask each engine for the dead stones and pass them to the rules, if the rules need them.

    Return an outcome only if an engine fails to answer. Play is already over, so an answer that
    comes too late voids the game instead of losing it.
    """
    if not game.needs_dead_stones():
        return None
    dead = []
    for side, engine in engines.playing.items():
        if engine.cpu_wait:
            engine.cpu_wait.begin_move(times[side].used)
        try:
            dead.append(engine.dead_stones(game.position))
        except EngineError as error:
            if error.termination is not Termination.TIMEOUT:
                return _fault_outcome(game, side, error, excuse="")
            unsettled = _fault_outcome(
                game, side, error, "So the dead stones could not be settled."
            )
            return _overload_outcome(side, error, engine) or replace(
                unsettled, termination=Termination.DISPUTED
            )
    game.settle(dead)
    return None


def _resignation(side: str) -> Outcome:
    return Outcome(other(side), Termination.RESIGNATION, f"{side.title()} resigns.")


def _begin_cpu_wait_tracking(engines: EnginePool, job: Job) -> None:
    """Start measuring how long each engine with a time limit waits for a CPU in this game."""
    for side, engine in engines.playing.items():
        seat = job.seat(side)
        # A process is reused only for games with the same limit, so an engine without a time limit
        # never has a `cpu_wait` left over from an earlier game.
        if seat.limit.is_timed and cpu_wait.IS_AVAILABLE:
            wait = engine.cpu_wait or cpu_wait.CpuWait(engine.channel.process, seat.threads)
            wait.begin_game(seat.limit.movetime)
            engine.cpu_wait = wait


def _overload_outcome(side: str, error: EngineError, engine: Protocol) -> Outcome | None:
    """Return a void that blames the worker, if an overloaded machine explains `error`.

    That is the case if the engine waited for a CPU for longer than it overran its time. Otherwise
    return None.
    """
    if not isinstance(error, LateError) or not engine.cpu_wait:
        return None
    if (waited := engine.cpu_wait.seconds()) <= error.seconds:
        return None
    reason = (
        f"The machine is overloaded: {side.title()} ({engine.seat.name}) went "
        f"{error.seconds * 1000:.0f} ms over its time after {waited * 1000:.0f} ms without a CPU."
    )
    return Outcome(VOID, Termination.WORKER_FAILURE, reason)


def _fault_outcome(game: Rules, side: str, error: EngineError, excuse: str) -> Outcome:
    """Return the outcome of a game in which `side` has failed with `error`.

    Normally that side loses, because an engine could otherwise escape a defeat by crashing. The
    game is void if there is an `excuse`, or if the conditions ask for that. A loss on time or by a
    false claim becomes a draw if the opponent has no way to win.
    """
    reason = f"{side.title()} ({game.job.seat(side).name}) {printable(str(error))}."
    if excuse:
        return Outcome(VOID, error.termination, f"{reason} {excuse}", side)
    if game.job.conditions.on_failure == "void" and error.termination in _VOIDABLE:
        return Outcome(VOID, error.termination, reason, side)
    stopped_playing = error.termination in OUT_OF_TIME or isinstance(error, FalseClaimError)
    if stopped_playing and not game.can_win(other(side)):
        return Outcome(DRAW, error.termination, f"{reason} The opponent cannot mate.", side)
    return Outcome(other(side), error.termination, reason, side)
