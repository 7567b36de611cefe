"""From the registry's rows to seats and jobs."""

import socket
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from matches.models import Match
from registry import games, variants
from registry.conditions import Conditions
from registry.formats.pgn import CHESS960
from registry.models import Artifact, Build, Engine, Pin
from registry.services import sources, store
from runner.games.process.poller import Stop
from runner.job import File, Job, Limit, Recipe, Seat, Tuned
from runner.worker import builds, files


def seat(engine: Engine, seed: int = 0, pin: Pin | None = None) -> Seat:
    return Seat(
        name=engine.name,
        command=engine.command,
        protocol=engine.protocol,
        engine=engine.pk,
        workdir=engine.workdir,
        options=tuple((name, value) for name, value in engine.options),
        limit=Limit(**engine.limit),
        recipe=_recipe(engine.build) if engine.build else None,
        seed=seed,
        files=tuple(map(_file, engine.artifacts.all())),
        untracked=tuple(engine.untracked),
        pinned=pin.files if pin and not engine.learns else {},
        pin_used=bool(pin and pin.used),
        honours_nodes=engine.honours_nodes,
        learns=engine.learns,
        capped=engine.max_parallel > 0,
    )


def seat_in(match: Match, side: str, engine: Engine, pin: Pin | None) -> Seat:
    """With what the match's test has changed for this side."""
    setup = match.side(side)
    usual = seat(engine, setup["seed"], pin)
    if not match.altered:
        return usual
    return replace(
        usual,
        name=f"{engine.name} ({setup['role']})",
        options=tuple((name, value) for name, value in setup["options"]),
        limit=Limit(**setup["limit"]),
        tuned=tuple(Tuned(*one) for one in setup["tuned"]),
    )


def local_seat(engine: Engine, seed: int = 0, stop: Callable[[], Stop] = lambda: Stop.NO) -> Seat:
    """As this host would start it, built if need be. Raises MissingError or BuildError."""
    home = Path(settings.ARENA_HOME)
    own = builds.built_seat(seat(engine, seed), home, fetch, agree_on_bench, stop)
    return files.installed(own, home, fetch)


def needs_building(engine: Engine) -> bool:
    return bool(engine.build) and not builds.cached(seat(engine), Path(settings.ARENA_HOME))


def agree_on_bench(engine_id: str, nodes: int) -> tuple[int, str]:
    return sources.agree_on_bench(engine_id, nodes, socket.gethostname())


def _file(artifact: Artifact) -> File:
    return File(**{field.name: getattr(artifact, field.name) for field in fields(File)})


def _recipe(build: Build) -> Recipe:
    return Recipe(**{field.name: getattr(build, field.name) for field in fields(Recipe)})


def fetch(file: File) -> Path:
    return store.local_copy(store.StoredFile(file.name, file.sha256, file.directory))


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
