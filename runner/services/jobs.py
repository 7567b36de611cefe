"""From the registry's rows to seats and jobs."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from registry.conditions import Conditions
from registry.formats.pgn import CHESS960
from registry.games import GAMES
from registry.models import Engine, Pin
from registry.services import store
from runner.job import File, Job, Limit, Seat
from runner.worker import files


def seat(engine: Engine, seed: int = 0, pin: Pin | None = None) -> Seat:
    return Seat(
        name=engine.name,
        command=engine.command,
        engine=engine.pk,
        workdir=engine.workdir,
        options=tuple((name, value) for name, value in engine.options),
        seed=seed,
        files=tuple(File(a.name, a.sha256, a.path, a.signature) for a in engine.artifacts.all()),
        untracked=tuple(engine.untracked),
        pinned=pin.files if pin and not engine.learns else {},
        pin_used=bool(pin and pin.used),
        honours_nodes=engine.honours_nodes,
        learns=engine.learns,
        capped=engine.max_parallel > 0,
    )


def local_seat(engine: Engine, seed: int = 0) -> Seat:
    """As this host would start it. Raises MissingError if its files are not here."""
    return files.installed(seat(engine, seed), Path(settings.ARENA_HOME), fetch)


def fetch(file: File) -> Path:
    return store.local_copy(store.StoredFile(file.name, file.sha256))


def new(
    game: str, seats: Iterable[Seat], conditions: Conditions, opening: str = "", **tags: object
) -> Job:
    """Both seats, White's first, get the game's usual protocol and the conditions' limit."""
    spoken = GAMES[game].protocols if game in GAMES else ()
    protocol = spoken[0] if spoken else ""
    white, black = (replace(one, protocol=protocol, limit=Limit.of(conditions)) for one in seats)
    dated = {"Event": conditions.event, "Date": f"{timezone.localdate():%Y.%m.%d}", **tags}
    variant = CHESS960 if conditions.chess960 else ""
    return Job(
        game, white, black, conditions, variant, opening, {k: str(v) for k, v in dated.items()}
    )
