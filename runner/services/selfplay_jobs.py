"""The ledger's side of self-play: the lease that a worker gets, and what its reports do."""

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
from runner.job import Drawing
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
    return Chunk.objects.filter(worker=config.name).exclude(engine=None)


def lease_of(config: WorkerConfig, chunk: Chunk) -> SelfPlayLease:
    plan = SelfPlay.objects.defer("fingerprints").select_related("run__pool").get(run=chunk.run_id)
    run, engine = plan.run, chunk.engine
    assert engine
    book = _book(plan)
    seat = jobs.seat(engine, pins=list(engine.pins.all()), host=config.pin_host)
    drawing, drawn_from = _drawing(plan, book)
    # The data names its engine, so a changed file must not play under that name.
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
    """Return the book that was named, or else the start positions of Chess960."""
    conditions = plan.run.played_under
    if conditions.book or (conditions.chess960 and not plan.genfens):
        return books.for_conditions(conditions, plan.run.pool.game)
    return None


def _drawing(plan: SelfPlay, book: Book | None) -> tuple[Drawing | None, int]:
    """Return the random turns that games get, and the number of the first game that gets them."""
    run = plan.run
    if plan.random_plies is not None:
        return Drawing(plies=plan.random_plies) if plan.random_plies else None, 0
    if plan.genfens or run.played_under.no_book:
        return None, 0
    if book and run.played_under.book:
        size = book.size or 1
        return Drawing(ways=WAYS_FOR_EACH_GAME * math.ceil(run.games / size)), size
    usual = CHESS_WAYS if run.pool.game == games.CHESS.name else OPENINGS
    return Drawing(ways=max(usual, WAYS_FOR_EACH_GAME * run.games)), 0


def renew(config: WorkerConfig, token: Token) -> str:
    """Keep a lease. Return whether the worker is to go on, or when it is to report."""
    held = held_by(config).filter(lease=token)
    chunk = held.select_related("run__pool").first()
    # A run that has been stopped gives its workers one lease's time to report, and no more.
    if not chunk or chunk.run.status in Run.OVER or not chunks.renew(held):
        return SelfPlayLease.REPORT_NOW
    run, claimant = chunk.run, workers.claimant(config)
    if not claimant or not run.is_active or run.owner != claimant.reach.owner:
        return SelfPlayLease.REPORT_AFTER_GAME
    is_deposed = chunk.engine_id != (run.focus_id or run.pool.champion_id)
    if is_deposed or chunks.is_outranked(run, claimant) or speed_tests.next_for(claimant):
        return SelfPlayLease.REPORT_AFTER_GAME
    return SelfPlayLease.GO_ON


def report(
    config: WorkerConfig, run: int, token: Token, shard: ShardReport, problem: Declined | None
) -> None:
    """Store the games and end the lease. With a `problem`, leave the run to other workers."""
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
