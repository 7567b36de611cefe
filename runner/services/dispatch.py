"""The server side of every call that a worker makes through its `JobSource`.

A worker with database access calls the functions in `CALLS` directly, and an HTTP worker reaches
them through the site's API. In both cases `config` identifies the worker. A game takes this way:
`poll` says that it waits, `claim` leases it, `renew` keeps the lease, and `settle` stores its end.

The type annotations of these functions define the JSON that an HTTP worker sends and receives.
Raise `job.VERSION` when a call changes.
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
    """Record that the worker is alive. Return why it gets no games, or "" if it may claim.

    With a `death`, first end the leases of that dead process. The first match of each lease and
    each self-play chunk count one failure, and the other matches are simply requeued.
    """
    if death:
        held = _held_by(config).filter(lease__startswith=f"{death.pid}-")
        for match_id, token in list(held.in_play().values_list("pk", "lease")):
            leases.requeue_all_but_first(held, match_id, token)
            _fail(config, match_id, token, death.cause)
        for chunk in selfplay_jobs.held_by(config).filter(lease__startswith=f"{death.pid}-"):
            shards.fail(chunk, death.cause)
        speed_tests.release(config.name, f"{death.pid}-")
    return workers.heartbeat(config)


def poll(config: WorkerConfig) -> Work:
    """Return the work that is waiting for this worker, without claiming any of it.

    A drained or paused worker is told that nothing waits.
    """
    if not (claimant := workers.claimant(config)):
        return Work(has_games=False, questions=[])
    questions = probing.questions(claimant, config.pin_host)
    has_games = playing.has_work(claimant) or chunks.has_work(claimant)
    return Work(has_games, questions, bool(speed_tests.next_for(claimant)))


def claim(
    config: WorkerConfig, token: Token, turn: Turn | None, games: ChunkSize, *, again: bool
) -> tuple[Lease | SelfPlayLease | None, Turn]:
    """Lease up to `games` matches, or a chunk of self-play games, under `token`.

    Return the lease, or None if nothing can be claimed, and the updated `turn`. The turn records
    which run the process has been playing, and the worker passes it back with its next claim.

    `again` marks the retry of a claim whose reply was lost. If `token` already holds a lease, that
    lease is renewed and returned.
    """
    turn = turn or Turn()
    held = _held_by(config).filter(lease=token)
    if again and (matches := _loaded(held)):
        leases.prolong(held, claiming.LEASE)
        return _lease(config, matches), turn
    if again:
        own_chunk = selfplay_jobs.held_by(config).filter(lease=token)
        if chunks.renew(own_chunk):
            return selfplay_jobs.lease_of(config, own_chunk.get()), turn
    if not (claimant := workers.claimant(config, token, games)):
        return None, turn
    if chunk := chunks.claim(claimant, turn, lambda: workers.slots_beside(config)):
        return selfplay_jobs.lease_of(config, chunk), turn
    matches = playing.claim(claimant, turn=turn)
    return _lease(config, matches) if matches else None, turn


def renew(config: WorkerConfig, token: str, matches: list[int], position: str | None) -> list[int]:
    """Renew the lease `token`, and return the IDs among `matches` that it still holds.

    `position` is the current position of the first match, which is stored for spectators. If it is
    None, the lease is only checked and nothing is written.
    """
    held = leases.holding(token, config.name, matches[:MAX_CHUNK])
    if held and position is not None:
        leases.renew_all(token, held, {matches[0]: position})
    return held


def settle(
    config: WorkerConfig,
    run: int,
    token: str,
    endings: list[tuple[int, Ending]],
    *,
    more_to_come: bool,
) -> str:
    """End games of the lease `token`. Return a warning for the worker's operator, or "".

    `endings` pairs each match's ID with its ending. A `Report` is stored as the result. `Failed`
    counts a failure, `Declined` leaves the match to other workers, and None requeues it. A match
    that the lease has lost is skipped, so the call is safe to repeat. Too many forfeits and voids
    pause the worker.

    `more_to_come` means that the lease has more games. Advancing the run, such as finalizing a
    batch, is then left to the lease's last call, which follows a moment later.
    """
    if len(endings) > MAX_CHUNK:
        raise InvalidError(f"A lease has at most {MAX_CHUNK} games.")
    if not (run_row := next(iter(kinds.run_with_pool(run)), None)):
        return ""
    if reports := {id: ending for id, ending in endings if isinstance(ending, Report)}:
        _store(config, run_row, token, reports)
    if unplayed := [id for id, ending in endings if ending is None]:
        leases.release_all(token, leases.holding(token, config.name, unplayed))
    if not more_to_come:
        progress.advance(run_row.pool_id, run)
    warnings = []
    for match_id, ending in endings:
        if isinstance(ending, Failed):
            _fail(config, match_id, token, ending.cause)
        elif isinstance(ending, Declined):
            warnings.append(_decline(config, match_id, token, ending))
    return " ".join(warnings)


def tell(config: WorkerConfig, finding: Finding) -> Finding:
    """Store what a worker has found out about an engine, and return the finding that applies.

    That may be an earlier finding, such as the first host's bench count. Raise LostLeaseError
    unless the worker is playing the engine, running it as a bench, or probing it. A `GameFinding`
    that answers no open question is ignored. A finding can make a run fail, as when its engine
    ignores the node limit.
    """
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
        in_use = {seat["engine"] for seat in benches if seat}
        in_use.update(seat.engine for question in poll(config).questions for seat in question.seats)
        if finding.engine not in in_use:
            raise LostLeaseError(f"Worker {config.name} is not playing {finding.engine}.")
    return probing.store_finding(config, finding)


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
"""The function behind each call, by the name that workers use for it."""
REPORTS = ("settle", "report-shard")
"""The names of the calls that carry played games, and so may have large bodies."""


def _held_by(config: WorkerConfig) -> MatchQuerySet:
    """Return the running matches that this worker has leased."""
    return Match.objects.leased().filter(worker=config.name, status=Match.Status.RUNNING)


def _loaded(held: MatchQuerySet) -> list[Match]:
    """Return the matches of one lease in order of ID, with their batches or stages loaded."""
    if matches := sorted(held, key=lambda match: match.pk):
        load_groups(matches, matches[0].pool)
    return matches


def _store(config: WorkerConfig, run: Run, token: str, sent: Mapping[int, Report]) -> None:
    """Store the reports in `sent`, by match ID, and write their log files if the run has any.

    After a forfeit or a void, also check whether the worker should be paused.
    """
    folder = RunFolder.of(run)
    reports = {
        id: results.Report(**vars(report) | (folder.paths(id) if folder else {}))
        for id, report in sent.items()
    }
    results.accept_all(run, reports, token, config.name)
    if folder:
        # These are the games that were accepted under this lease, in this call or an earlier try.
        accepted = GameRecord.objects.filter(match__in=reports, match__lease=token)
        for record in accepted.exclude(output_log=""):
            folder.write(record)
    if any(report.is_faulty for report in reports.values()):
        health.check(config.name)


def _fail(config: WorkerConfig, match_id: int, token: str, cause: str) -> None:
    """Count a failed attempt at a match, and requeue it. The third failure voids the match.

    At the second failure this worker declines both players, so that the last attempt goes to
    another worker if there is one. The worker is paused if its games go wrong too often.
    """
    held = _held_by(config).filter(pk=match_id, lease=token)
    for match in held.filter(failures=leases.MAX_FAILURES - 2):
        players = {declines.Player.of(match, side) for side in SIDES}
        declines.record(Worker.objects.get(name=config.name), players, cause)
    if held.exists():
        playing.fail(match_id, token, cause)
    health.check(config.name)


def _decline(config: WorkerConfig, match_id: int, token: str, why: Declined) -> str:
    """Leave the match to another worker, or void it if all workers have declined it.

    Return a warning for the worker's operator, or "" if none is needed.
    """
    if not (held := _loaded(_held_by(config).filter(pk=match_id, lease=token))):
        return ""
    [match] = held
    side, lease = why.side, _lease(config, held)
    worker = Worker.objects.get(name=config.name)
    names = (lease.jobs[0][colour]["name"] for colour in SIDES if side in ("", colour))
    players = {colour: declines.Player.of(match, colour) for colour in SIDES}
    declined = {players[side]} if side else set(players.values())
    reason = declines.reason(worker, " against ".join(sorted(names)), why.cause)
    declines.record(worker, declined, reason, "\n".join(why.build_log))
    assert match.started_at
    if not (all_declines := declines.conclude(worker, players.values(), match.started_at)):
        declines.note_on_run(lease.run, worker, declined, reason)
        leases.release_all(token, [match_id])
        return f"{reason} It is handed back."
    sides = {player: colour for colour, player in players.items()}
    void = Report.of(declines.void_game(all_declines, sides, side))
    settle(config, lease.run, token, [(match_id, void)], more_to_come=False)
    return "" if config.run else f"{reason} No other worker can, so match {match_id} is void."


def _lease(config: WorkerConfig, matches: Sequence[Match]) -> Lease:
    """Return the `Lease` message for `matches`, which were claimed together."""
    first = matches[0]
    assert first.run_id
    seconds = claiming.LEASE.total_seconds()
    return Lease(first.lease, first.run_id, seconds, *jobs.shared_by(matches, config.pin_host))
