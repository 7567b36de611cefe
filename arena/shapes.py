"""The JSON form of each object, the same for commands and the API. Keys are a contract.

Each key's type is declared with it, so the API's schema is made from the same table.
"""

from collections.abc import Callable
from datetime import datetime
from operator import attrgetter
from typing import Any, Literal

from django.db.models import Prefetch

from matches.models import GameRecord, Gate
from matches.models.match import MatchQuerySet
from registry.outcomes import SIDES
from registry.services import named_files

Json = dict[str, Any]
Getter = str | Callable[[Any], Any]


class Shape:
    """A key is a type, or a type and where its value comes from: an attribute path or a function.

    A value that may be None is None when it is an empty string or its path leads through None.
    """

    def __init__(self, title: str, /, **keys: Any) -> None:
        self.title = title
        self.keys: dict[str, tuple[Any, Getter]] = {
            name: key if isinstance(key, tuple) else (key, name) for name, key in keys.items()
        }
        self._getters = [(name, _getter(*key)) for name, key in self.keys.items()]

    def __call__(self, row: object) -> Json:
        return {name: get(row) for name, get in self._getters}


def _getter(kind: Any, source: Getter) -> Callable[[Any], Any]:
    optional = type(None) in getattr(kind, "__args__", ())
    get = attrgetter(source) if isinstance(source, str) else source
    owner = (
        attrgetter(source.rpartition(".")[0]) if isinstance(source, str) and "." in source else None
    )

    def value_of(row: Any) -> Any:
        value = None if optional and owner and owner(row) is None else get(row)
        if isinstance(value, datetime):
            return value.isoformat(timespec="seconds")
        return None if optional and value == "" else value

    return value_of


def _all(kind: Any, names: str, prefix: str = "") -> dict[str, tuple[Any, str]]:
    return {name: (kind, prefix + name) for name in names.split()}


def _of_record(kind: Any, name: str) -> tuple[Any, Getter]:
    return kind, lambda match: getattr(getattr(match, "record", None) or _NO_RECORD, name)


def _of_sides(kind: Any, name: str) -> dict[str, tuple[Any, Getter]]:
    return {f"{s}_{name}": (kind, lambda match, s=s: match.side(s)[name]) for s in SIDES}  # type: ignore[misc]


def _of_fit(name: str) -> tuple[Any, Getter]:
    return int, lambda row: getattr(row.fitted, name) if row.fitted else 0


def _forfeits(gate: Gate) -> dict[str, int]:
    return {"candidate": gate.score.candidate_forfeits, "champion": gate.score.champion_forfeits}


_NO_RECORD = GameRecord()
_POOL = (str, "pool.name")
_PLAYERS = {
    **_all(str, "white_id black_id"),
    "white_name": (str, "white.name"),
    "black_name": (str, "black.name"),
    **_all(str, "white_command black_command"),
}
_MATCHMAKING = {"engine": (str | None, "focus_id"), "strategy": str | None, "seed": int}

pool = Shape(
    "Pool",
    name=str,
    game=str | None,
    controller=str,
    champion=(str | None, "champion_id"),
    anchor=(str | None, "anchor_id"),
    overlap=bool,
    conditions=Json,
)
reign = Shape("Reign", engine=(str, "engine_id"), since=datetime, cause=str)
book = Shape(
    "Book",
    id=int,
    **_all(str, "name game sha256"),
    size=int,
    chess960=(bool, lambda book: bool(book.chess960_line)),
)
stored_file = Shape("StoredFile", sha256=(str, str))
artifact = Shape("Artifact", **_all(str, "name path sha256"), stored=bool)
engine = Shape(
    "Engine",
    **_all(str, "id name command"),
    **_all(float, "rating initial_rating"),
    **_all(bool, "enabled training stateful"),
    max_parallel=int,
    parent_id=str | None,
    pool=_POOL,
    options=list[list[str]],
    workdir=str,
    untracked=list[str],
    program_found=(bool, lambda engine: not named_files.lacks_program(engine)),
    artifacts=(list[Json], lambda engine: [artifact(file) for file in engine.artifacts.all()]),
    created_at=datetime,
)
rating_change = Shape(
    "RatingChange",
    engine=(str, "engine_id"),
    batch_id=int | None,
    **_all(float, "delta rating_after"),
    at=datetime,
)
standing = Shape(
    "Standing",
    **_all(str, "id name", "engine."),
    rating=(float, "engine.rating"),
    **_all(int, "games wins draws losses", "rated."),
    white_games=(int, "rated.whites"),
    black_games=(int, lambda row: row.rated.games - row.rated.whites),
    **_all(bool, "enabled training", "engine."),
    pool=(str, "engine.pool.name"),
    fitted=(float | None, "fitted.rating"),
    error95=(float | None, "fitted.error95"),
    group=(int | None, "fitted.group"),
    fitted_games=_of_fit("games"),
    fitted_wins=_of_fit("wins"),
    fitted_draws=_of_fit("draws"),
    fitted_losses=_of_fit("losses"),
    **_all(int, "forfeits voids"),
    champion=bool,
    conditions=(Json, "rating_list.conditions"),
)
rating_list = Shape("RatingList", conditions=Json, flags=(str, str), games=int, own=bool)
head_to_head = Shape(
    "HeadToHead",
    **_all(str, "engine opponent"),
    **_all(int, "games wins draws losses"),
    score=float,
    conditions=(Json, "rating_list.conditions"),
)
pairing = Shape(
    "Pairing",
    match_id=(int | None, "pk"),
    **_all(int | None, "batch_id ordinal"),
    **_PLAYERS,
    white_rating=(float, "white_rating_before"),
    black_rating=(float, "black_rating_before"),
    opening=str,
)
match = Shape(
    "Match",
    **_all(int, "id batch_id ordinal"),
    **_PLAYERS,
    **_all(float, "white_rating_before black_rating_before"),
    **_all(float | None, "white_delta black_delta"),
    status=Literal["scheduled", "running", "reported", "completed", "void", "aborted"],
    **_all(str | None, "result termination fault"),
    **_all(str, "reason summary"),
    **{name: _of_record(str, name) for name in ("pgn", "output_log", "metrics_csv")},
    worker=str,
    scheduled_at=datetime,
    **_all(datetime | None, "started_at reported_at completed_at aborted_at"),
    rated=(bool, "batch.rated"),
    strategy=(str | None, "batch.strategy"),
    batch_status=(str, "batch.status"),
    pool=_POOL,
    run_id=(int | None, "batch.run_id"),
    repeat=bool,
    excluded=(bool, lambda match: bool(match.exclusion)),
    diagnostics=_of_record(Json, "diagnostics"),
    opening=str,
    **_of_sides(int, "seed"),
)
claim = Shape(
    "Claim",
    **_all(int, "id batch_id ordinal"),
    lease=str,
    lease_seconds=(float, lambda match: match.lease_length.total_seconds()),
    pool=_POOL,
    game=(str | None, "pool.game"),
    rated=(bool, "batch.rated"),
    **_PLAYERS,
    white_workdir=(str, "white.workdir"),
    black_workdir=(str, "black.workdir"),
    **_of_sides(list[list[str]], "options"),
    **_of_sides(dict[str, str], "artifacts"),
    **_of_sides(int, "seed"),
    seed=(int, "controller_seed"),
    opening=str,
    conditions=(Json, "batch.conditions"),
)
batch = Shape(
    "Batch",
    id=int,
    pool=_POOL,
    run_id=int | None,
    **_all(str, "kind status note"),
    rated=bool,
    k_factor=float,
    **_MATCHMAKING,
    conditions=Json | None,
    created_at=datetime,
    closed_at=datetime | None,
)
run = Shape(
    "Run",
    id=int,
    pool=_POOL,
    **_all(str, "kind status message"),
    **_all(bool, "rated overlap"),
    **_all(int, "games played batch_size"),
    k_factor=float | None,
    **_MATCHMAKING,
    conditions=Json,
    **_all(list[str], "left_out notes"),
    **_all(str, "owner started_by"),
    created_at=datetime,
    ended_at=datetime | None,
)
gate = Shape(
    "Gate",
    id=int,
    candidate=(str, "candidate_id"),
    champion=(str, "champion_id"),
    verdict=str | None,
    crowned=bool,
    forfeits=(dict[str, int], _forfeits),
    **_all(int, "games wins draws losses", "score."),
    win_rate=(float | None, "score.win_rate"),
    elo_before=float,
    elo_after=float | None,
    pentanomial=(list[int], lambda gate: list(gate.score.pentanomial)),
    llr=(float | None, lambda gate: gate.test and (gate.score.llr or 0.0)),
    **_all(float | None, "lower upper", "rule.sprt."),
    **_all(float | None, "elo los", "estimate."),
    ci95=(
        list[float | None] | None,
        lambda gate: (found := gate.estimate) and [found.low, found.high],
    ),
    repeats=(int, "score.repeats"),
    max_games=(int, "games"),
    threshold=(float | None, lambda gate: None if gate.test else float(gate.rule.threshold)),
    sprt=(Json | None, "test"),
    status=(str, "run.status"),
    reason=str,
    **_all(int, "run_id batch_id"),
)
worker = Shape(
    "Worker",
    **_all(int, "id slots", "worker."),
    **_all(str, "name host version", "worker."),
    pools=(list[str], "worker.pools"),
    run_id=(int | None, "worker.run_id"),
    state=Literal["live", "draining", "gone"],
    last_seen=(datetime, "worker.last_seen"),
    matches=(list[int], lambda activity: [match.pk for match in activity.games]),
    **_all(int, "forfeits voids"),
)
event = Shape(
    "Event",
    id=int,
    at=datetime,
    door=(str, "interface"),
    **_all(str, "actor action subject detail reason"),
)
aborted = Shape(
    "Aborted",
    **_all(int, "matches results"),
    batches=list[int],
    held=(list[int], lambda effects: [batch.pk for batch in effects.held]),
    rated=(list[int], lambda effects: sorted({change.batch_id for change in effects.changes})),
)
excluded = Shape("Excluded", games=(int, int))
scheduled = Shape(
    "Scheduled",
    **{
        name: (kind, lambda plan, name=name: batch(plan.batch)[name])
        for name, (kind, _) in batch.keys.items()
    },
    matches=(list[Json], lambda plan: [pairing(match) for match in plan.matches]),
    notices=list[str],
)


def with_match_details(matches: MatchQuerySet) -> MatchQuerySet:
    """Loads what `match` reads, in a fixed number of queries."""
    records = GameRecord.objects.defer("log", "metrics", "boards")
    return matches.prefetch_related("white", "black", "batch", "pool", Prefetch("record", records))
