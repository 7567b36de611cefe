"""The ledger's side of a `JobSource`, for workers with the database and for those without.

The annotations of the functions in `CALLS` say what an HTTP worker may send, and what it gets.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

from matches.models import GameRecord, Match, Run
from matches.models.match import MatchQuerySet, load_groups
from matches.services.ledger import results
from matches.services.queue import chunks, claiming, leases
from matches.services.queue.ordering import Turn
from matches.services.runs import kinds, playing, progress, shards, speed_tests
from registry.errors import InvalidError, LostLeaseError
from registry.games.outcomes import SIDES
from runner import wire
from runner.messages import (
    MAX_CHUNK,
    Death,
    Declined,
    Ending,
    Failed,
    Finding,
    GameFinding,
    Lease,
    Report,
    SelfPlayLease,
    Token,
    Work,
)
from runner.models import Worker
from runner.services import declines, health, jobs, probing, selfplay_jobs, speed_jobs, workers
from runner.services.log_files import RunFolder
from runner.services.workers import WorkerConfig

ChunkSize = Annotated[int, wire.among(range(1, MAX_CHUNK + 1))]


def heartbeat(config: WorkerConfig, death: Death | None) -> str:
    if death:
        held = _held_by(config).filter(lease__startswith=f"{death.pid}-")
        for match_id, token in list(held.in_play().values_list("pk", "lease")):
            leases.spare_others(held, match_id, token)
            _fail(config, match_id, token, death.cause)
        for chunk in selfplay_jobs.held_by(config).filter(lease__startswith=f"{death.pid}-"):
            shards.fail(chunk, death.cause)
        speed_tests.release(config.name, f"{death.pid}-")
    return workers.heartbeat(config)


def poll(config: WorkerConfig) -> Work:
    if not (claimant := workers.claimant(config)):
        return Work(has_games=False, questions=[])
    questions = probing.questions(claimant, config.pin_host)
    has_games = playing.has_work(claimant) or chunks.has_work(claimant)
    return Work(has_games, questions, bool(speed_tests.next_for(claimant)))


def claim(
    config: WorkerConfig, token: Token, turn: Turn | None, games: ChunkSize, *, again: bool
) -> tuple[Lease | SelfPlayLease | None, Turn]:
    """Lease up to so many matches, or a chunk of self-play games.

    A claim that is made `again` gets what its token has.
    """
    turn = turn or Turn()
    held = _held_by(config).filter(lease=token)
    if again and (matches := _loaded(held)):
        leases.prolong(held, claiming.LEASE)
        return _lease(config, matches), turn
    if again and chunks.renew(own := selfplay_jobs.held_by(config).filter(lease=token)):
        return selfplay_jobs.lease_of(config, own.get()), turn
    if not (claimant := workers.claimant(config, token, games)):
        return None, turn
    if chunk := chunks.claim(claimant, turn, lambda: workers.slots_beside(config)):
        return selfplay_jobs.lease_of(config, chunk), turn
    matches = playing.claim(claimant, turn=turn)
    return _lease(config, matches) if matches else None, turn


def renew(config: WorkerConfig, token: str, matches: list[int], position: str | None) -> list[int]:
    """Return those of the matches that the lease still holds. The first is in `position`.

    With None for a position, the lease is not renewed, and nothing is written.
    """
    held = leases.holding(token, config.name, matches[:MAX_CHUNK])
    if held and position is not None:
        leases.renew_all(token, held, {matches[0]: position})
    return held


def settle(
    config: WorkerConfig, run: int, token: str, endings: list[tuple[int, Ending]], *, goes_on: bool
) -> str:
    """End these games of a lease. Return a warning for the worker's operator, if there is one.

    A game that the lease no longer holds is passed over, so the call can be repeated. While
    the lease `goes_on`, what the results make due is left for its last call, a moment later.
    """
    if len(endings) > MAX_CHUNK:
        raise InvalidError(f"A lease has at most {MAX_CHUNK} games.")
    if not (found := next(iter(kinds.run_with_pool(run)), None)):
        return ""
    if reports := {id: one for id, one in endings if isinstance(one, Report)}:
        _store(config, found, token, reports)
    if unplayed := [id for id, ending in endings if ending is None]:
        leases.release_all(token, leases.holding(token, config.name, unplayed))
    if not goes_on:
        progress.advance(found.pool_id, run)
    warnings = []
    for match_id, ending in endings:
        if isinstance(ending, Failed):
            _fail(config, match_id, token, ending.cause)
        elif isinstance(ending, Declined):
            warnings.append(_decline(config, match_id, token, ending))
    return " ".join(warnings)


def tell(config: WorkerConfig, finding: Finding) -> Finding:
    """Take a finding from a worker that is playing the engine, benching with it or asking it."""
    if isinstance(finding, GameFinding):
        probing.take_answers(config, poll(config).questions, finding)
        return finding
    held = _held_by(config)
    own_chunks = selfplay_jobs.held_by(config)
    uses = (
        held.involving(finding.engine),
        own_chunks.filter(engine=finding.engine),
        speed_jobs.held_by(config).involving(finding.engine),
    )
    if not any(rows.exists() for rows in uses):
        leased = [job for match in held.in_play() for job in _lease(config, [match]).jobs]
        leased += (selfplay_jobs.lease_of(config, chunk).job for chunk in own_chunks)
        benches = (job["bench"] for job in leased)
        tried = {seat["engine"] for seat in benches if seat}
        tried.update(seat.engine for one in poll(config).questions for seat in one.seats)
        if finding.engine not in tried:
            raise LostLeaseError(f"Worker {config.name} is not playing {finding.engine}.")
    return probing.keep(config, finding)


CALLS: dict[str, Callable[..., Any]] = {
    "heartbeat": heartbeat,
    "sign-off": workers.sign_off,
    "poll": poll,
    "claim": claim,
    "renew": renew,
    "settle": settle,
    "tell": tell,
    "renew-selfplay": selfplay_jobs.renew,
    "report-shard": selfplay_jobs.report,
    "claim-speed": speed_jobs.claim,
    "report-speed": speed_jobs.report,
    "release-speed": speed_jobs.release,
}
REPORTS = ("settle", "report-shard")
"""The calls that carry games, and so may be large."""


def _held_by(config: WorkerConfig) -> MatchQuerySet:
    return Match.objects.leased().filter(worker=config.name, status=Match.Status.RUNNING)


def _loaded(held: MatchQuerySet) -> list[Match]:
    """Return the matches of one lease, in order and with their groups."""
    if matches := sorted(held, key=lambda match: match.pk):
        load_groups(matches, matches[0].pool)
    return matches


def _store(config: WorkerConfig, run: Run, token: str, sent: Mapping[int, Report]) -> None:
    folder = RunFolder.of(run)
    reports = {
        id: results.Report(**vars(report) | (folder.paths(id) if folder else {}))
        for id, report in sent.items()
    }
    results.accept_all(run, reports, token, config.name)
    if folder:
        # These are the games that the ledger has taken under this lease, now or at an earlier try.
        taken = GameRecord.objects.filter(match__in=reports, match__lease=token)
        for record in taken.exclude(output_log=""):
            folder.write(record)
    if any(report.is_faulty for report in reports.values()):
        health.check(config.name)


def _fail(config: WorkerConfig, match_id: int, token: str, cause: str) -> None:
    """A match that has failed twice has its last try on another worker, if there is one."""
    held = _held_by(config).filter(pk=match_id, lease=token)
    for match in held.filter(failures=leases.MAX_FAILURES - 2):
        players = {declines.Player.of(match, side) for side in SIDES}
        declines.record(Worker.objects.get(name=config.name), players, cause)
    if held.exists():
        playing.fail(match_id, token, cause)
    health.check(config.name)


def _decline(config: WorkerConfig, match_id: int, token: str, why: Declined) -> str:
    """Leave the match to another worker, or void it if all have declined it.

    Returns what the worker's operator is to be told.
    """
    if not (held := _loaded(_held_by(config).filter(pk=match_id, lease=token))):
        return ""
    [match], side, lease = held, why.side, _lease(config, held)
    worker = Worker.objects.get(name=config.name)
    names = (lease.jobs[0][one]["name"] for one in SIDES if side in ("", one))
    players = {one: declines.Player.of(match, one) for one in SIDES}
    declined = {players[side]} if side else set(players.values())
    reason = declines.reason(worker, " against ".join(sorted(names)), why.cause)
    declines.record(worker, declined, reason, "\n".join(why.build_log))
    assert match.started_at
    if not (of_all := declines.conclude(worker, players.values(), match.started_at)):
        declines.tell_run(lease.run, worker, declined, reason)
        leases.release_all(token, [match_id])
        return f"{reason} It is handed back."
    sides = {player: one for one, player in players.items()}
    void = Report.of(declines.void_game(of_all, sides, side))
    settle(config, lease.run, token, [(match_id, void)], goes_on=False)
    return "" if config.run else f"{reason} No other worker can, so match {match_id} is void."


def _lease(config: WorkerConfig, matches: Sequence[Match]) -> Lease:
    first = matches[0]
    assert first.run_id
    seconds = claiming.LEASE.total_seconds()
    return Lease(first.lease, first.run_id, seconds, *jobs.shared_by(matches, config.pin_host))
