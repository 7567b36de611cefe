"""Start a speed test, lease it to one worker, and store the rounds that the worker measures.

A speed test compares the nodes per second of two engines. In each round, both run their bench.
"""

from dataclasses import MISSING, dataclass
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from matches.experiments.requests import RunRequest
from matches.models import Match, Run, SpeedTest
from matches.rating.speedup import MIN_ROUNDS
from matches.services.queue.claiming import LEASE, Claimant
from matches.services.runs import kinds
from matches.services.runs.lifecycle import RunOwner
from registry.errors import ConflictError, InvalidError, Notice, Remedy
from registry.inputs.fields import declare
from registry.inputs.text import require_line
from registry.models import Engine
from registry.models.compiled import compiled
from registry.programs import commandline
from registry.services import artifacts, builds, pools
from registry.services.audit import Actor
from registry.services.networks import files_of

MIN_ERROR, MAX_ERROR = 0.01, 50
MOST_ROUNDS = 2000


@dataclass(frozen=True)
class SpeedRequest(RunRequest):
    """A request for a speed test. Each field is a flag, a form field and an API key."""

    new: str = declare(MISSING, str, "NEW", "the engine that may be faster", names="engine")
    base: str = declare(
        MISSING, str, "BASE", "the engine that it is measured against", names="engine"
    )
    error: float = declare(0.5, float, "PERCENT", "stop once the 95% error is within this")
    max_rounds: int = declare(
        200, int, "N", "stop after this many benches of each engine at the latest", advanced=True
    )
    bench: str = declare(
        "",
        str,
        "ARGUMENTS",
        "for each engine's command; default: its source's bench command, or else `bench`",
        maintainer=True,
    )
    pool: str | None = declare(None, str, "NAME", "which pool; default: the engines'", names="pool")


class Round(NamedTuple):
    """The measurements from one bench of each engine. In each tuple, the new engine is first."""

    speeds: tuple[int, int]
    """Nodes per second."""
    nodes: tuple[int | None, int | None]
    """The node counts. A count is None if the bench printed none."""
    seconds: float
    """How long the shorter of the two benches took."""


def check(request: SpeedRequest) -> list[Engine]:
    """Validate `request`, and return its new and its base engine."""
    request.of_run()
    if not MIN_ERROR <= request.error <= MAX_ERROR:
        raise InvalidError(
            f"--error is a percentage from {MIN_ERROR} to {MAX_ERROR}.", fields=["error"]
        )
    if not MIN_ROUNDS <= request.max_rounds <= MOST_ROUNDS:
        raise InvalidError(
            f"--max-rounds must be from {MIN_ROUNDS} to {MOST_ROUNDS:,}.", fields=["max_rounds"]
        )
    if require_line(request.bench, "The bench", 2000).strip():
        commandline.split(request.bench)
    pool = pools.resolve(request.pool, request.new)
    engines = [Engine.objects.named(id) for id in (request.new, request.base)]
    for engine in engines:
        if engine.pool_id != pool.pk:
            raise InvalidError(f"{engine} is in pool {engine.pool}. Name an engine in {pool}.")
        engine.require_eligible(rated=False)
        if engine.agent:
            raise ConflictError(f"{engine} is a Python agent, which has no bench.")
        if engine.learns:
            raise ConflictError(
                f"{engine} changes as it plays, so it has no one speed.",
                Remedy("make a fixed version", "freeze", engine=engine),
            )
    new, base = engines
    is_same_bench = _bench_of(request, new) == _bench_of(request, base)
    if is_same_bench and (unread := _unmeasured(request, new, base)):
        raise ConflictError(
            f"{new} and {base} differ in {unread}, but they would run the same bench, which is "
            "given no options. Have the build or the bench command read the difference."
        )
    artifacts.require_unchanged(set(engines))
    return engines


def command_of(engine: Engine, arguments: str) -> str:
    """Return the command line that runs the engine's bench.

    With `arguments`, that is the engine's command followed by them. Otherwise it is the build's
    bench command, or else the engine's command followed by `bench`.
    """
    if engine.build and engine.build.bench_command and not arguments:
        return engine.build.bench_command
    return f"{engine.command} {arguments or 'bench'}"


def _bench_of(request: SpeedRequest, engine: Engine) -> tuple[object, ...]:
    """Return a value that is equal for two engines if their benches would run the same thing."""
    command, files = command_of(engine, request.bench.strip()), files_of(engine)
    named = {name: files.get(name) for name in commandline.artifact_names(command)}
    return engine.build_id, engine.workdir, command, named


def _unmeasured(request: SpeedRequest, new: Engine, base: Engine) -> str:
    """Name the options and files in which the engines differ, and which no bench reads.

    Return "" if there are none.
    """
    read = set(commandline.artifact_names(command_of(new, request.bench.strip())))
    read |= new.build.files_read() if new.build else set()
    own, other = files_of(new), files_of(base)
    in_options = {n for _, value in new.options for n in commandline.artifact_names(value)} - read
    files = sorted(name for name in in_options if own.get(name) != other.get(name))
    return " and ".join([*(["their options"] if new.options != base.options else []), *files])


def start(request: SpeedRequest, owner: RunOwner, *, actor: Actor) -> Run:
    """Check and save a speed test, and return its run. A worker takes it with `claim`."""
    new, base = check(request)
    run = Run(pool=new.pool, kind=Run.Kind.SPEED, focus=new, **request.of_run())
    run.rated, run.games, run.conditions, run.started_by = False, 0, {}, actor.name
    run.notes = list(filter(None, map(builds.uncommitted, dict.fromkeys((new, base)))))
    if unread := _unmeasured(request, new, base):
        run.notes.append(
            f"{new} and {base} also differ in {unread}. A bench is given no options, so the effect "
            "of that is not measured."
        )
    with transaction.atomic():
        owner.assign(run)
        run.save()
        test = SpeedTest.objects.create(
            run=run,
            new=new,
            base=base,
            bench=request.bench.strip(),
            error=request.error,
            max_rounds=request.max_rounds,
        )
        actor.log("start run", f"run {run.pk}", str(test), reason=run.description)
    return Run.objects.get(pk=run.pk)


def next_for(claimant: Claimant) -> SpeedTest | None:
    """Return the speed test that this worker should take now, or None.

    A test goes before games of the same priority, but after games of a higher one. A worker holds
    at most one test at a time.
    """
    if not _any_active():
        return None
    tests = _within_reach(claimant)
    if tests.filter(worker=claimant.name, lease_until__gt=Now()).exists():
        return None
    if not claimant.run:
        tests = tests.exclude(lease_until__gt=Now())
    tests = tests.exclude(new__in=claimant.avoid).exclude(base__in=claimant.avoid)
    first = tests.select_related("run").order_by("-run__priority", "run_id").first()
    return first if first and not _is_outranked(first.run, claimant) else None


@compiled
def _any_active() -> QuerySet[Run, int]:
    active = Run.objects.filter(status=Run.Status.ACTIVE, kind=Run.Kind.SPEED)
    return active.order_by().values_list("pk", flat=True)[:1]


def _within_reach(claimant: Claimant) -> QuerySet[SpeedTest]:
    """Return the active speed tests that `claimant` may run."""
    return SpeedTest.objects.filter(run__in=_runs_for(claimant))


def _runs_for(claimant: Claimant) -> QuerySet[Run]:
    """Return the active runs, of any kind, that `claimant` may work on."""
    runs = Run.objects.filter(status=Run.Status.ACTIVE, owner=claimant.reach.owner, manual=False)
    return runs.filter(Q(pool__name__in=claimant.pools) if claimant.pools else Q())


def _is_outranked(run: Run, claimant: Claimant) -> bool:
    """Return whether a run of higher priority than `run` has unfinished games for `claimant`."""
    games = Match.objects.filter(run=OuterRef("pk"), status__in=Match.UNFINISHED)
    has_games = Exists(games.exclude(white__in=claimant.avoid).exclude(black__in=claimant.avoid))
    return _runs_for(claimant).filter(has_games, priority__gt=run.priority).exists()


def claim(claimant: Claimant) -> SpeedTest | None:
    """Lease the next speed test to `claimant` and return it, or None if there is none.

    The test's earlier rounds are dropped, so that measurements from two machines are never mixed. A
    claim that is repeated with the same token gets the same test.
    """
    if not _any_active():
        return None
    if not (held := _held_by(claimant)).exists() and (test := next_for(claimant)):
        with transaction.atomic():
            run = Run.objects.lock(test.pk)
            if next_for(claimant) == test:
                if test.rounds:
                    run.note(f"It starts again, without its earlier rounds on {test.worker}.")
                lease = {"lease": claimant.token, "lease_until": Now() + LEASE}
                clean = {"rounds": [], "seconds": 0, "new_nodes": None, "base_nodes": None}
                SpeedTest.objects.filter(pk=test.pk).update(worker=claimant.name, **lease, **clean)
    return held.first()


def _held_by(claimant: Claimant) -> QuerySet[SpeedTest]:
    return _within_reach(claimant).filter(worker=claimant.name, lease=claimant.token)


def renew(claimant: Claimant) -> bool:
    """Renew the claimant's lease. Return False if it holds no active test and should stop."""
    return bool(_held_by(claimant).update(lease_until=Now() + LEASE))


@transaction.atomic
def add_round(run_id: int, claimant: Claimant, number: int, measured: Round) -> bool:
    """Store `measured` as round `number`, counted from 0, and end the test if it is done.

    A round that is not the next one is ignored, so a report can be repeated. Return whether the
    worker should measure another round. If `claimant` has lost its lease, nothing is stored and the
    result is False.
    """
    run = Run.objects.lock(run_id)
    if not _held_by(claimant).filter(pk=run_id).exists():
        return False
    test = run.speed_test
    if number != len(test.rounds):
        return True
    if not test.rounds:
        test.new_nodes, test.base_nodes = measured.nodes
    # A count that varies, as with several threads, cannot show that the search is the same.
    if measured.nodes[0] != test.new_nodes:
        test.new_nodes = None
    if measured.nodes[1] != test.base_nodes:
        test.base_nodes = None
    test.seconds = max(test.seconds, measured.seconds)
    test.rounds.append(list(measured.speeds))
    test.save(update_fields=["rounds", "seconds", "new_nodes", "base_nodes"])
    _end_if_due(test)
    return run.is_active


def _end_if_due(test: SpeedTest) -> None:
    """Finish the test if it is precise enough or out of rounds.

    Only the width of the confidence interval finishes a test early, never the speedup that it
    shows. The run fails if a bench prints the same speed in every round.
    """
    kind, found = kinds.of(test.run), test.estimate
    if test.unvarying:
        cause = "has printed the same speed in every round, so it does not measure it finely enough"
        kind.fail(Notice(f"The bench of {test.unvarying} {cause}."))
    elif test.is_precise:
        kind.finish()
    elif found and len(test.rounds) >= test.max_rounds:
        kind.finish(
            f"Its error is {found.error:.2f}%, and not the {test.error:g}% that was asked for. "
            "Use a quieter machine, a longer bench or more rounds."
        )


@transaction.atomic
def fail(run_id: int, claimant: Claimant, why: str) -> None:
    """Fail the speed test's run because of `why`, if `claimant` still holds its lease."""
    run = Run.objects.lock(run_id)
    if _held_by(claimant).filter(pk=run_id).exists():
        kinds.of(run).fail(Notice(why))


def release(worker: str, token_prefix: str = "") -> None:
    """End the worker's leases on speed tests, or only those whose token has `token_prefix`.

    Call this when the worker stops measuring. The next claim starts an unfinished test again from
    its first round.
    """
    held = SpeedTest.objects.filter(worker=worker, lease__startswith=token_prefix)
    held.exclude(lease="").update(lease="", lease_until=None)
