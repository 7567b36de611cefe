"""Plays one game between two engines and says who is to blame when it goes wrong."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from registry.outcomes import DRAW, SIDES, VOID, Termination, other

from .client import Reply
from .interface import Game
from .seating import NotSeatedError, Seating
from .timekeeping import MoveTimes
from .transcript import Transcript, printable
from .values import EngineError, Outcome, Played, Record, Setup

_OUT_OF_TIME = (Termination.TIME_FORFEIT, Termination.TIMEOUT)
_BREAKDOWNS = (*_OUT_OF_TIME, Termination.CRASH, Termination.PROTOCOL_ERROR)


def play(
    kind: type[Game[Any]], setup: Setup, seating: Seating, sides: tuple[str, ...] = SIDES
) -> Played:
    """Raises MissingError, RefereeError or StoppedError when there is no result to give.

    Only `sides` are started, which is enough for a game of one action.
    """
    table = seating.table
    table.log = Transcript()
    metrics: list[dict[str, object]] = []
    times = MoveTimes(setup.limit.movetime_ms)
    record = Record()
    keep: tuple[str, ...] = ()
    try:
        game = kind(setup, table)
        table.position = game.position
        try:
            seating.seat(kind.CLIENT, setup, sides)
            with _deferring(on_a_clock=bool(setup.limit.clock)):
                outcome = _alternate(game, seating, metrics, times)
        except NotSeatedError as error:
            reason = f"{setup.player(error.side).name} could not start: it {error}."
            outcome = Outcome(VOID, Termination.START_FAILURE, reason, error.side)
        else:
            record = game.record(outcome)
            if setup.reuse_engines:
                keep = tuple(side for side in SIDES if side != outcome.fault)
        if outcome.termination in (Termination.CRASH, Termination.START_FAILURE):
            table.rule_out_shutdown()
        culprit = seating.seated.get(outcome.fault)
        diagnostics = culprit.channel.diagnostics() if culprit else {}
        if overtime := times.overtime():
            diagnostics["overtime"] = overtime
        table.log.add("referee:", f"{outcome.result}: {outcome.reason}")
    finally:
        table.position = str
        seating.release(keep=keep)
    return Played(outcome, record, table.log.text(), kind.METRICS, tuple(metrics), diagnostics)


@contextmanager
def _deferring(*, on_a_clock: bool) -> Iterator[None]:
    """Let a searching engine keep its core when a line of its output wakes this thread.

    With every core busy, those interruptions cost short searches a fifth of their speed. A clock
    needs the prompt wake-up, and engines are started outside this block so as not to inherit it.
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


def _alternate(
    game: Game[Any], seating: Seating, metrics: list[dict[str, object]], times: MoveTimes
) -> Outcome:
    """Raises NotSeatedError for an engine that exits before its own first move."""
    setup = game.setup
    has_moved = set()
    constant = {
        side: {
            "game": setup.tags.get("Matchid") or setup.tags.get("Round", ""),
            "color": side,
            "engine_name": setup.player(side).name,
            "engine_command": shlex.join(setup.player(side).argv),
            "requested_movetime_ms": setup.limit.movetime_ms,
        }
        for side in SIDES
    }
    while not (outcome := game.outcome()):
        if len(metrics) == setup.max_actions:
            reason = f"Draw after the limit of {setup.max_actions} actions."
            return Outcome(DRAW, Termination.ACTION_LIMIT, reason)
        side, reply, status = game.mover(), Reply(), "bestmove"
        try:
            try:
                game.ask(seating.seated[side], reply)
            finally:
                times.charge(side, reply.seconds)
            if game.LOSES_ON_TOTAL_TIME:
                times.require_within_total(side, setup.deadlines.grace)
            game.apply(reply)
            has_moved.add(side)
        except EngineError as error:
            no_move = error.termination is Termination.NO_MOVE
            status = "nobestmove" if no_move else error.termination.value
            if error.termination is Termination.CRASH and side not in has_moved:
                # Some engines load their network only when they are first asked to search.
                early = EngineError(error.termination, f"{error} before its first move")
                raise NotSeatedError(side, seating.seated[side].quoted(early)) from None
            return _blame(game, side, error)
        finally:
            timing = {"action": len(metrics) + 1, "wall_time_seconds": round(reply.seconds, 6)}
            metrics.append({**constant[side], **timing, **reply.metrics, "status": status})
    return outcome


def _blame(game: Game[Any], side: str, error: EngineError) -> Outcome:
    """A failure in play loses: if it voided the game, an engine could escape defeat by dying."""
    reason = f"{side.title()} ({game.setup.player(side).name}) {printable(str(error))}."
    if game.setup.void_failures and error.termination in _BREAKDOWNS:
        return Outcome(VOID, error.termination, reason, side)
    if error.termination in _OUT_OF_TIME and not game.can_win(other(side)):
        return Outcome(DRAW, error.termination, f"{reason} The opponent cannot mate.", side)
    return Outcome(other(side), error.termination, reason, side)
