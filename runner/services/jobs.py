"""From the registry's rows to seats and jobs."""

import socket
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils import timezone

from matches.models import Match
from matches.models.match import pgn_site
from registry import games
from registry.conditions import Conditions, Given
from registry.formats.pgn import CHESS960
from registry.games import variants
from registry.games.outcomes import SIDES
from registry.models import Artifact, Build, Engine, Pin, Pool
from registry.models.compiled import matching
from registry.programs import commandline
from registry.services import copies, sources, store
from registry.services.builds import defect
from runner.games.process.poller import Stop
from runner.job import File, Job, Limit, Recipe, Seat, Tuned
from runner.messages import BenchFinding, Game
from runner.worker import builds, files


def seat(
    engine: Engine,
    seed: int = 0,
    pins: Sequence[Pin] = (),
    host: str = "",
    artifacts: Iterable[Artifact] | None = None,
) -> Seat:
    """Return the engine's seat for a worker on `host`. `pins` are all hosts', oldest first."""
    pin = next((pin for pin in pins if pin.host == host), None)
    artifacts = list(engine.artifacts.all() if artifacts is None else artifacts)
    return Seat(
        name=engine.name,
        command=engine.command,
        protocol=engine.protocol,
        engine=engine.pk,
        workdir=engine.workdir,
        options=tuple((name, value) for name, value in engine.options),
        limit=Limit(**engine.limit),
        recipe=_recipe(engine.build) if engine.build else None,
        defect=defect(engine, artifacts),
        seed=seed,
        files=tuple(map(_file, artifacts)),
        untracked=tuple(engine.untracked),
        pinned=pin.files if pin and not engine.learns else {},
        pin_used=bool(pin and pin.used),
        is_copy=bool(pins) and pins[0].host != host,
        differs=bool(pin and copies.differences(engine, pin, pins)),
        honours_nodes=engine.honours_nodes,
        learns=engine.learns,
        capped=engine.max_parallel > 0,
        white_pov=engine.white_pov,
    )


def shared_by(matches: Sequence[Match], host: str) -> tuple[list[Game], list[Mapping[str, Any]]]:
    """Return the games of one lease, and their jobs as JSON, for a worker on this host.

    Games that differ only in their openings and seeds have the same job.
    """
    seats = _seats(frozenset(id for m in matches for id in (m.white_id, m.black_id)), host)
    games, jobs, places = [], list[Mapping[str, Any]](), dict[str, int]()
    for match in matches:
        white, black = (match.side(side) for side in SIDES)
        seeds = (match.controller_seed or 0, white.pop("seed"), black.pop("seed"))
        players = repr((match.white_id, match.black_id, match.altered and (white, black)))
        if players not in places:
            places[players] = len(jobs)
            jobs.append(_job_of(match, seats))
        site = pgn_site(match.batch_id, match.run_id)
        tags = {"Site": site, "Round": str(match.ordinal), "Matchid": str(match.pk)}
        games.append(Game(match.pk, places[players], match.opening, tags, *seeds))
    return games, jobs


def _job_of(match: Match, seats: Mapping[str, Seat]) -> Mapping[str, Any]:
    stored = match.conditions or {}
    own = [seats[match.engine_id(side)] for side in SIDES]
    if match.altered:
        own = [_altered(one, match.side(side)) for one, side in zip(own, SIDES, strict=True)]
    # A changed file voids a game that something is decided by.
    checks_files = match.altered or match.kind != Match.Kind.UNRATED
    return for_pool(match.pool, own, stored, checks_files=checks_files)


def for_pool(pool: Pool, seats: Iterable[Seat], stored: Given, **details: Any) -> Mapping[str, Any]:
    """Return a job under stored conditions as JSON. `details` are further fields of the job."""
    conditions = Conditions.from_stored(stored)
    job = new(pool.game, seats, conditions)
    job = replace(job, pool=pool.name, controller=pool.controller, **details)
    if conditions.bench and conditions.reference_nps and job.is_timed:
        job = replace(job, bench=_bench(conditions.bench))
    # As they are stored, so that a condition of a newer release is declined and not dropped.
    return job.to_json() | {"conditions": stored}


def _bench(command: str) -> Seat:
    """An engine's ID stands for its command, with its files and its build."""
    first, *arguments = commandline.split(command)
    if engine := Engine.objects.filter(pk=first).exclude(command="").first():
        whole = f"{engine.command} {commandline.join(arguments or ['bench'])}"
        own = engine.build.bench_command if engine.build else ""
        # A bench that reads a file of the build's cannot be run apart from the build.
        if own and not arguments and not commandline.artifact_names(own):
            whole = own
        return replace(seat(engine), name=command, command=whole)
    return Seat(command, command)


def _seats(ids: frozenset[str], host: str) -> dict[str, Seat]:
    pins, artifacts = defaultdict(list), defaultdict(list)
    for pin in matching(Pin, engine__in=ids):
        pins[pin.engine_id].append(pin)
    for artifact in matching(Artifact, engine__in=ids):
        artifacts[artifact.engine_id].append(artifact)
    engines = matching(Engine, pk__in=ids)
    return {one.pk: seat(one, 0, pins[one.pk], host, artifacts[one.pk]) for one in engines}


def _altered(usual: Seat, setup: Mapping[str, Any]) -> Seat:
    """Return the seat with what an experiment has changed for this side."""
    if setup.get("build"):
        [build] = matching(Build, pk=setup["build"])
        # What a merge does with a node limit must not be taken for a finding about its base.
        usual = replace(usual, recipe=_recipe(build), is_patched=True, honours_nodes=True)
    return replace(
        usual,
        name=f"{usual.name} ({setup['role']})",
        options=tuple((name, value) for name, value in setup["options"]),
        limit=Limit(**setup["limit"]),
        tuned=tuple(Tuned(*one) for one in setup["tuned"]),
    )


def local_seat(
    engine: Engine,
    seed: int = 0,
    stop: Callable[[], Stop] = lambda: Stop.NO,
    artifacts: Iterable[Artifact] | None = None,
) -> Seat:
    """As this host would start it, built if need be. Raises MissingError or BuildError."""
    return installed(seat(engine, seed, artifacts=artifacts), stop)


def installed(own: Seat, stop: Callable[[], Stop]) -> Seat:
    home = Path(settings.ARENA_HOME)
    return files.installed(builds.built_seat(own, home, fetch, agree_on_bench, stop), home, fetch)


def needs_building(engine: Engine) -> bool:
    return bool(engine.build) and not builds.cached(seat(engine), Path(settings.ARENA_HOME))


def agree_on_bench(finding: BenchFinding, host: str = "") -> BenchFinding:
    host = host or socket.gethostname()
    nodes, origin = sources.agree_on_bench(finding.engine, finding.nodes, host, finding.tree)
    return replace(finding, nodes=nodes, origin=origin)


def _file(artifact: Artifact) -> File:
    return File(**{field.name: getattr(artifact, field.name) for field in fields(File)})


def _recipe(build: Build) -> Recipe:
    return Recipe(**{field.name: getattr(build, field.name) for field in fields(Recipe)})


def fetch(file: File, url: str = "") -> Path:
    return store.local_copy(store.StoredFile(file.name, file.sha256, file.directory), url)


def new(
    game: str, seats: Iterable[Seat], conditions: Conditions, opening: str = "", **tags: object
) -> Job:
    """White's seat comes first. The game's usual protocol, and the conditions' limit, are for
    those that have none of their own."""
    spoken = games.spec(game).protocols if games.is_known(game) else ()
    white, black = (
        replace(
            one,
            protocol=one.protocol or "".join(spoken[:1]),
            protocol_is_guess=not one.protocol,
            limit=one.limit or Limit.of(conditions),
        )
        for one in seats
    )
    dated = {"Event": conditions.event, "Date": f"{timezone.localdate():%Y.%m.%d}", **tags}
    variant = CHESS960 if conditions.chess960 else ""
    if known := variants.BY_NAME.get(conditions.variant or ""):
        variant = known.pgn
    return Job(
        game, white, black, conditions, variant, opening, {k: str(v) for k, v in dated.items()}
    )
