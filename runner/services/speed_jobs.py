"""The server side of a worker's speed test calls: lease the test, store its rounds, release it."""

from matches.models.speed_test import SpeedTest, SpeedTestQuerySet
from matches.rating import speedup
from matches.services.queue.claiming import Claimant
from matches.services.runs import speed_tests
from registry.errors import InvalidError
from registry.games.outcomes import BLACK
from runner.messages import Declined, Failed, SpeedJob, SpeedRound, Token
from runner.services import declines, jobs, workers
from runner.services.workers import WorkerConfig


def claim(config: WorkerConfig, token: Token) -> SpeedJob | None:
    """Lease a speed test under `token` and return its job, or None if there is none to do."""
    claimant = workers.claimant(config, token)
    if not claimant or not (test := speed_tests.claim(claimant)):
        return None
    engines = (test.new, test.base)
    new, base = (
        jobs.seat(engine, pins=list(engine.pins.all()), host=config.pin_host) for engine in engines
    )
    new_bench, base_bench = (speed_tests.command_of(engine, test.bench) for engine in engines)
    shortest = speedup.seconds_needed(test.error)
    return SpeedJob(token, test.pk, (new, base), (new_bench, base_bench), shortest)


def report(config: WorkerConfig, run: int, token: Token, measured: SpeedRound | None) -> bool:
    """Renew the lease, and store the round `measured` unless it is None.

    Return whether the worker is to continue measuring. If the lease is lost, store nothing and
    return False.
    """
    holder = _holder(config, token)
    if not speed_tests.renew(holder):
        return False
    if not measured:
        return True
    new, base = measured.new, measured.base
    if not (new.nps and base.nps and (seconds := min(new.seconds, base.seconds))):
        raise InvalidError("A bench has a speed and a length above 0.")
    figures = speed_tests.Round((new.nps, base.nps), (new.nodes, base.nodes), seconds)
    return speed_tests.add_round(run, holder, measured.number, figures)


def release(config: WorkerConfig, token: Token, problem: Failed | Declined | None) -> None:
    """End the lease `token` on a speed test.

    A `Failed` problem fails the run. A `Declined` one leaves the test to other workers, and fails
    the run only if all have declined.
    """
    for test in held_by(config).filter(lease=token):
        if isinstance(problem, Declined):
            problem = _decline(config, test, problem)
        if problem:
            speed_tests.fail(test.pk, _holder(config, token), problem.cause)
        speed_tests.release(config.name, token)


def held_by(config: WorkerConfig) -> SpeedTestQuerySet:
    """Return the speed tests that this worker has leased."""
    return SpeedTest.objects.filter(worker=config.name).exclude(lease="")


def _holder(config: WorkerConfig, token: str) -> Claimant:
    """Return the `Claimant` that identifies the holder of the lease `token`.

    Unlike `workers.claimant`, this works for a drained worker, so that it can finish its test.
    """
    return Claimant(config.name, run=config.run, token=token)


def _decline(config: WorkerConfig, test: SpeedTest, why: Declined) -> Failed | None:
    """Leave `test` to another worker and return None, or return `Failed` if all have declined it.

    In `why.side`, White means the new engine and Black means the base.
    """
    new, base = declines.Player(test.new), declines.Player(test.base)
    declined = base if why.side == BLACK else new
    cause = declines.of_run(config.name, test.pk, declined, {new, base}, why, test.run.created_at)
    return Failed(cause) if cause else None
