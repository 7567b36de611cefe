"""Turn database rows into the seats and jobs that workers play from.

A seat describes one engine, and a job one game, so completely that a worker needs no database. This
module also prepares seats on this host, for probes and other uses outside a worker.
"""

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
    """Return the seat of `engine` for a worker on `host`, with its placeholders unfilled.

    `pins` are the engine's pinned files on all hosts, oldest first. `artifacts` default to the
    engine's saved ones.
    """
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
    """Return the `games` and the JSON `jobs` of a lease of `matches`, for a worker on `host`.

    Games that differ only in their openings, seeds and tags share one job, and refer to it by
    index.
    """
    seats = _seats(frozenset(id for m in matches for id in (m.white_id, m.black_id)), host)
    games, jobs, job_indexes = [], list[Mapping[str, Any]](), dict[str, int]()
    for match in matches:
        white, black = (match.side(side) for side in SIDES)
        seeds = (match.controller_seed or 0, white.pop("seed"), black.pop("seed"))
        players = repr((match.white_id, match.black_id, match.altered and (white, black)))
        if players not in job_indexes:
            job_indexes[players] = len(jobs)
            jobs.append(_job_of(match, seats))
        site = pgn_site(match.batch_id, match.run_id)
        tags = {"Site": site, "Round": str(match.ordinal), "Matchid": str(match.pk)}
        games.append(Game(match.pk, job_indexes[players], match.opening, tags, *seeds))
    return games, jobs


def _job_of(match: Match, seats: Mapping[str, Seat]) -> Mapping[str, Any]:
    """Return the job of `match` as JSON, without its opening and seeds. `seats` is by engine ID."""
    stored = match.conditions or {}
    players = [seats[match.engine_id(side)] for side in SIDES]
    if match.altered:
        players = [
            _altered(usual, match.side(side)) for usual, side in zip(players, SIDES, strict=True)
        ]
    # A changed file voids a game that counts toward a rating or an experiment.
    checks_files = match.altered or match.kind != Match.Kind.UNRATED
    return for_pool(match.pool, players, stored, checks_files=checks_files)


def for_pool(pool: Pool, seats: Iterable[Seat], stored: Given, **details: Any) -> Mapping[str, Any]:
    """Return the JSON of a job in `pool`, for White's and Black's `seats`.

    `stored` are the conditions as the database has them. `details` are further fields of the `Job`.
    """
    conditions = Conditions.from_stored(stored)
    job = new(pool.game, seats, conditions)
    job = replace(job, pool=pool.name, controller=pool.controller, **details)
    if conditions.bench and conditions.reference_nps and job.is_timed:
        job = replace(job, bench=_bench(conditions.bench))
    # The conditions are sent as they are stored, so that a worker declines a condition from a newer
    # release instead of silently dropping it.
    return job.to_json() | {"conditions": stored}


def _bench(command: str) -> Seat:
    """Return the seat that runs the bench `command`, with which a worker measures its speed.

    If the first word is an engine's ID, the seat has that engine's command, files and build.
    """
    first, *arguments = commandline.split(command)
    if engine := Engine.objects.filter(pk=first).exclude(command="").first():
        full_command = f"{engine.command} {commandline.join(arguments or ['bench'])}"
        build_bench = engine.build.bench_command if engine.build else ""
        # A bench command that names one of the build's files works only during the build.
        if build_bench and not arguments and not commandline.artifact_names(build_bench):
            full_command = build_bench
        return replace(seat(engine), name=command, command=full_command)
    return Seat(command, command)


def _seats(ids: frozenset[str], host: str) -> dict[str, Seat]:
    """Return the seat of each engine in `ids` for a worker on `host`, by engine ID."""
    pins, artifacts = defaultdict(list), defaultdict(list)
    for pin in matching(Pin, engine__in=ids):
        pins[pin.engine_id].append(pin)
    for artifact in matching(Artifact, engine__in=ids):
        artifacts[artifact.engine_id].append(artifact)
    engines = matching(Engine, pk__in=ids)
    return {
        engine.pk: seat(engine, 0, pins[engine.pk], host, artifacts[engine.pk])
        for engine in engines
    }


def _altered(usual: Seat, setup: Mapping[str, Any]) -> Seat:
    """Return the `usual` seat with the options, limit and build that an experiment gives it."""
    if setup.get("build"):
        [build] = matching(Build, pk=setup["build"])
        # The patched build is not probed for node limits, because the finding would be stored for
        # the base engine.
        usual = replace(usual, recipe=_recipe(build), is_patched=True, honours_nodes=True)
    return replace(
        usual,
        name=f"{usual.name} ({setup['role']})",
        options=tuple((name, value) for name, value in setup["options"]),
        limit=Limit(**setup["limit"]),
        tuned=tuple(Tuned(*setting) for setting in setup["tuned"]),
    )


def local_seat(
    engine: Engine,
    seed: int = 0,
    stop: Callable[[], Stop] = lambda: Stop.NO,
    artifacts: Iterable[Artifact] | None = None,
) -> Seat:
    """Return the seat of `engine`, ready to start on this host. Build the engine if necessary.

    Raise MissingError if this host lacks a file, and BuildError if the build fails.
    """
    return installed(seat(engine, seed, artifacts=artifacts), stop)


def installed(own: Seat, stop: Callable[[], Stop]) -> Seat:
    """Return the seat `own` built on this host, with its files fetched and placeholders filled.

    Raise MissingError if this host lacks a file, BuildError if the build fails, and StoppedError if
    `stop` interrupts the build.
    """
    home = Path(settings.ARENA_HOME)
    return files.installed(builds.built_seat(own, home, fetch, agree_on_bench, stop), home, fetch)


def needs_building(engine: Engine) -> bool:
    """Return whether `engine` has to be built, and this host has no cached build of it."""
    return bool(engine.build) and not builds.cached(seat(engine), Path(settings.ARENA_HOME))


def agree_on_bench(finding: BenchFinding, host: str = "") -> BenchFinding:
    """Return `finding` with the node count that every host must get, and that count's origin.

    If no count is known yet, the count that `host` found is stored. `host` defaults to this one.
    """
    host = host or socket.gethostname()
    nodes, origin = sources.agree_on_bench(finding.engine, finding.nodes, host, finding.tree)
    return replace(finding, nodes=nodes, origin=origin)


def _file(artifact: Artifact) -> File:
    return File(**{field.name: getattr(artifact, field.name) for field in fields(File)})


def _recipe(build: Build) -> Recipe:
    return Recipe(**{field.name: getattr(build, field.name) for field in fields(Recipe)})


def fetch(file: File, url: str = "") -> Path:
    """Return the path of an intact local copy of a stored `file`.

    The copy comes from this host's cache or store, or else from the site at `url` or `ARENA_URL`.
    """
    return store.local_copy(store.StoredFile(file.name, file.sha256, file.directory), url)


def new(
    game: str, seats: Iterable[Seat], conditions: Conditions, opening: str = "", **tags: object
) -> Job:
    """Return a job of `game` between two `seats`, with White's first.

    A seat without a protocol gets the game's usual one, and a seat without a search limit gets that
    of `conditions`. `tags` are further PGN tags.
    """
    protocols = games.spec(game).protocols if games.is_known(game) else ()
    white, black = (
        replace(
            player,
            protocol=player.protocol or "".join(protocols[:1]),
            protocol_is_guess=not player.protocol,
            limit=player.limit or Limit.of(conditions),
        )
        for player in seats
    )
    all_tags = {"Event": conditions.event, "Date": f"{timezone.localdate():%Y.%m.%d}", **tags}
    variant = CHESS960 if conditions.chess960 else ""
    if known := variants.BY_NAME.get(conditions.variant or ""):
        variant = known.pgn
    return Job(
        game, white, black, conditions, variant, opening, {k: str(v) for k, v in all_tags.items()}
    )
