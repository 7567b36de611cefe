"""The server side of a worker's self-play calls: make its lease, renew it, and store its shard."""

import base64
import math
from datetime import timedelta

from django.utils import timezone

from matches.models import Chunk, Run, SelfPlay
from matches.models.selfplay import ChunkQuerySet
from matches.pairing.openings import position_in_book
from matches.services.ledger import streaks
from matches.services.queue import chunks
from matches.services.runs import shards, speed_tests
from registry import games
from registry.conditions import DAY
from registry.errors import InvalidError
from registry.models import Book
from registry.services import books
from runner.games.rules.random_opening import OPENINGS
from runner.job import RandomOpening
from runner.messages import Declined, SelfPlayLease, ShardReport, Token
from runner.services import declines, jobs, workers
from runner.services.workers import WorkerConfig

WAYS_FOR_EACH_GAME = 100
"""With this many possible openings for each game, about one game in 200 repeats an opening."""
CHESS_WAYS = 2**37
"""The number of ways to play eight or nine plies of chess, the usual length for training data."""
PATIENCE = 2
"""A worker reports early once its chunk has taken this many times as long as was planned."""


def held_by(config: WorkerConfig) -> ChunkQuerySet:
    """Return the self-play chunks that this worker has leased."""
    return Chunk.objects.filter(worker=config.name).exclude(engine=None)


def lease_of(config: WorkerConfig, chunk: Chunk) -> SelfPlayLease:
    """Return the `SelfPlayLease` message, with its job and openings, for a claimed `chunk`."""
    plan = SelfPlay.objects.defer("fingerprints").select_related("run__pool").get(run=chunk.run_id)
    run, engine = plan.run, chunk.engine
    assert engine
    book = _book(plan)
    seat = jobs.seat(engine, pins=list(engine.pins.all()), host=config.pin_host)
    drawing, drawn_from = _drawing(plan, book)
    # The training data names its engine, so changed files must not play under that name.
    details = {"checks_files": True, "self_play": True, "drawing": drawing}
    job = jobs.for_pool(run.pool, (seat, seat), run.conditions, **details)
    numbers = range(chunk.first, chunk.first + chunk.games)
    openings = []
    if book:
        places = (position_in_book("selfplay", str(run.seed), n, book.size or 1) for n in numbers)
        openings = books.openings_at(book, places)
    return SelfPlayLease(
        token=chunk.lease,
        run=run.pk,
        job=job,
        seed=run.seed,
        first=chunk.first,
        games=chunk.games,
        openings=openings,
        genfens=plan.genfens_args if plan.genfens else None,
        drawn_from=drawn_from,
        seconds=PATIENCE * chunks.seconds_for(plan),
    )


def _book(plan: SelfPlay) -> Book | None:
    """Return the run's book, or else the start positions of Chess960 if it needs them, or None."""
    conditions = plan.run.played_under
    if conditions.book or (conditions.chess960 and not plan.genfens):
        return books.for_conditions(conditions, plan.run.pool.game)
    return None


def _drawing(plan: SelfPlay, book: Book | None) -> tuple[RandomOpening | None, int]:
    """Return the random turns that begin a game, and the number of the first game that has them.

    The turns are None if games have none. With a book, they start once every opening has been used.
    """
    run = plan.run
    if plan.random_plies is not None:
        return RandomOpening(plies=plan.random_plies) if plan.random_plies else None, 0
    if plan.genfens or run.played_under.no_book:
        return None, 0
    if book and run.played_under.book:
        size = book.size or 1
        return RandomOpening(ways=WAYS_FOR_EACH_GAME * math.ceil(run.games / size)), size
    usual = CHESS_WAYS if run.pool.game == games.CHESS.name else OPENINGS
    return RandomOpening(ways=max(usual, WAYS_FOR_EACH_GAME * run.games)), 0


def renew(config: WorkerConfig, token: Token) -> str:
    """Renew a self-play lease, and return whether the worker is to continue or report.

    The reply is `REPORT_NOW` if the lease is lost or the run is over. It is `REPORT_AFTER_GAME` if
    the worker is drained, the run is stopped or has a new owner or engine, or more urgent work
    waits. Otherwise it is `GO_ON`.
    """
    held = held_by(config).filter(lease=token)
    chunk = held.select_related("run__pool").first()
    # A stopped run gives its workers only the length of one lease to report.
    if not chunk or chunk.run.status in Run.OVER or not chunks.renew(held):
        return SelfPlayLease.REPORT_NOW
    run, claimant = chunk.run, workers.claimant(config)
    if not claimant or not run.is_active or run.owner != claimant.reach.owner:
        return SelfPlayLease.REPORT_AFTER_GAME
    engine_changed = chunk.engine_id != (run.focus_id or run.pool.champion_id)
    if engine_changed or chunks.is_outranked(run, claimant) or speed_tests.next_for(claimant):
        return SelfPlayLease.REPORT_AFTER_GAME
    return SelfPlayLease.GO_ON


def report(
    config: WorkerConfig, run: int, token: Token, shard: ShardReport, problem: Declined | None
) -> None:
    """Store the games in `shard`, and end the lease. Do nothing if the lease is lost.

    With a `problem`, the worker declines the engine. The run is then left to other workers, or
    fails if all have declined.
    """
    chunk = held_by(config).filter(run=run, lease=token).select_related("engine").first()
    if not chunk or not chunk.engine:
        return
    try:
        content = base64.b64decode(shard.content, validate=True)
    except ValueError:
        raise InvalidError("The shard is not in Base64.") from None
    counts = {name: value for name, value in vars(shard).items() if name != "content"}
    shards.store(run, config.name, token, shards.Played(content, **counts))
    if problem:
        streaks.note_failed_start(chunk.engine.pk)
        player = declines.Player(chunk.engine)
        began = timezone.now() - timedelta(seconds=min(shard.seconds, DAY))
        if cause := declines.of_run(config.name, run, player, {player}, problem, began):
            shards.give_up(run, cause)
