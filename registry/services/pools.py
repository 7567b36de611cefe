"""Find, create and update pools."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from registry import conditions as rules
from registry import games
from registry.errors import ArenaError, ConflictError, InvalidError, Remedy
from registry.formats import pgn, pgn_records, scoresheet
from registry.inputs import dates
from registry.models import DEFAULT_POOL, MAX_RATING, Book, Engine, Pool, Reign
from registry.programs import agents, commandline, controllers
from registry.services import audit, books, game_code, notifications
from registry.services.audit import Actor

_ANOTHER = Remedy("create another pool", "create_pool")

Anchor = tuple[str, float | None]
"""An engine's ID and the rating to hold it at. A rating of None means its start rating."""


@dataclass(frozen=True)
class Settings:
    """What to change in a pool. None leaves a setting as it is."""

    game: str | None = None
    game_code: str | None = None
    """The SHA-256 of a stored Python file that registers the game with OpenSpiel."""
    controller: str | None = None
    champion: str | None = None
    anchors: Sequence[Anchor] | None = None
    """The complete new list of anchors, which replaces the old one."""
    since: str | None = None
    """The date from which the pool's rating lists show changes. An empty string clears it."""
    overlap: bool | None = None
    public: bool | None = None
    conditions: rules.Given = field(default_factory=dict)
    replace_conditions: bool = False
    """Whether to drop the pool's stored conditions, rather than merge `conditions` into them."""
    unset_conditions: tuple[str, ...] = ()
    """The names of the conditions to reset to their defaults."""


def default() -> Pool:
    """Return the default pool, and create it if it does not exist."""
    return Pool.objects.get_or_create(name=DEFAULT_POOL)[0]


def resolve(name: str | None = None, engine_id: str | None = None) -> Pool:
    """Return the pool that a request means.

    That is the pool of the engine `engine_id`, or else the pool called `name`, or else the only
    pool that has engines, or else the default pool, which is created if need be. Raise
    NotFoundError for an unknown engine or pool, and InvalidError if the engine is not in the named
    pool.
    """
    if engine_id is not None:
        pool = Engine.objects.named(engine_id).pool
        if name and name != pool.name:
            raise InvalidError(f"{engine_id} is in pool {pool}, not {name}. Choose that pool.")
        return pool
    if name and name != DEFAULT_POOL:
        return Pool.objects.named(name)
    with_engines = (
        [] if name else list(Pool.objects.filter(pk__in=Engine.objects.values("pool"))[:2])
    )
    return with_engines[0] if len(with_engines) == 1 else default()


def others_with_engines(pool: Pool) -> str:
    """Return the names of up to ten other pools that have engines, joined by commas for a hint."""
    others = Pool.objects.exclude(pk=pool.pk).filter(pk__in=Engine.objects.values("pool"))
    return ", ".join(other.name for other in others[:10])


def create(name: str, settings: Settings, *, actor: Actor) -> Pool:
    """Create a pool with `settings`, and return it. Raise ConflictError if the name is taken.

    The default pool's name counts as taken only once it has engines. This may run git or start a
    process to check the game, so call it outside transactions.
    """
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise InvalidError("A pool's name is up to 100 letters, digits and the signs . _ + -")
    settings, usual = _examined(_with_bench_engine(settings, actor), "")
    with transaction.atomic():
        pool, created = Pool.objects.get_or_create(name=name)
        # The default pool is created automatically, so it may be created again until it has
        # engines.
        if not created and (name != DEFAULT_POOL or pool.engines.exists()):
            change = Remedy("change it", "update_pool", pool=name, flags="FLAGS")
            raise ConflictError(f"Pool {name} exists already.", change)
        actor.log("create pool", f"pool {name}", _apply(pool, settings, usual, actor))
    return pool


def update(name: str, settings: Settings, *, actor: Actor) -> Pool:
    """Apply `settings` to the pool called `name`, log what changed, and return the pool.

    Raise ConflictError for a change of the game once the pool has games. This may run git or start
    a process to check the game, so call it outside transactions.
    """
    pool = resolve(name)
    settings, usual = _examined(_with_bench_engine(settings, actor), pool.game)
    if pool.game and settings.game not in (None, pool.game):
        earlier = _usual_conditions_of(pool.game)
        stale = tuple(name for name, value in earlier.items() if pool.conditions.get(name) == value)
        settings = replace(settings, unset_conditions=settings.unset_conditions + stale)
    with transaction.atomic():
        pool = Pool.objects.lock(pool.pk)
        if detail := _apply(pool, settings, usual, actor):
            actor.log("update pool", f"pool {name}", detail)
    return pool


def _with_bench_engine(settings: Settings, actor: Actor) -> Settings:
    return replace(settings, conditions=with_bench_engine(settings.conditions, actor))


def with_bench_engine(given: rules.Given, actor: Actor) -> dict[str, Any]:
    """Return `given` with an engine's ID in place of a NAME@REF that begins the `bench` command.

    The commit is registered if need be. The reference speed is that of one commit, so the bench
    must not follow a branch as it moves.
    """
    from registry.services import sources  # noqa: PLC0415 (that module needs this one)

    if "@" not in (given.get("bench") or ""):
        return dict(given)
    first, *arguments = commandline.split(given["bench"])
    engine_id = sources.resolve([first], actor=actor)[first]
    return {**given, "bench": commandline.join([engine_id, *arguments])}


def require_fitting(pool: Pool, engines: Iterable[Engine]) -> None:
    """Raise InvalidError if an engine's protocol cannot play the pool's game.

    Every engine passes while the pool's game is not detected. A command whose protocol is not
    detected passes too, unless only agents play the game.
    """
    spoken = pool.spec.protocols
    for engine in engines:
        if not pool.game or engine.protocol in spoken:
            continue
        if spoken == (agents.PROTOCOL,):
            problem = (
                f"{games.shown(pool.game)} is played by Python agents, and {engine} is a command."
            )
            raise InvalidError(problem, Remedy("register one", "field", name="agent"))
        if engine.protocol:
            what = "is a Python agent" if engine.agent else f"speaks {engine.protocol}"
            raise InvalidError(f"{engine} {what}, which does not play {pool.game} games.", _ANOTHER)


def _examined(settings: Settings, game: str) -> tuple[Settings, rules.Given]:
    """Check the requested game, and return `settings` with its canonical name, and its defaults.

    `game` is the pool's current game. The defaults are conditions, and are empty unless `settings`
    name a game or reset `max_actions`. They raise `max_actions` for a game that is long by nature,
    so that the usual limit does not make it a draw.
    """
    asked = game_code.named(settings.game, settings.game_code, game)
    settings = replace(settings, game=asked, game_code=None)
    resets = settings.replace_conditions or "max_actions" in settings.unset_conditions
    if not (settings.game or resets):
        return settings, {}
    found = game_code.examined(settings.game or game)
    longest = min(found.longest, rules.CONDITIONS["max_actions"].high or 0)
    usual = {"max_actions": longest} if longest > rules.Conditions.max_actions else {}
    return replace(settings, game=settings.game and found.name), usual


def _usual_conditions_of(game: str) -> rules.Given:
    """Return the default conditions that are specific to `game`, or none if it cannot be checked.

    A pool must be able to leave a game whose code is lost or fails to run.
    """
    try:
        return _examined(Settings(game), "")[1]
    except ArenaError:
        return {}


def learn_game(pool: Pool, game: str) -> bool:
    """Store the detected `game` for a pool that has none. Return False if it already had one.

    Raise ConflictError if the pool's stored records are of another game.
    """
    _require_records_fit(pool, game)
    learned = Pool.objects.filter(pk=pool.pk, game="").update(game=game)
    pool.refresh_from_db(fields=["game"])
    return bool(learned)


def crown(pool: Pool, engine: Engine, cause: str) -> None:
    """Make `engine` the pool's champion, record the reign, and notify the recipients.

    Nothing happens if it is the champion already. The caller must hold the pool's lock.
    """
    if pool.champion_id != engine.pk:
        pool.champion = engine
        pool.save(update_fields=["champion"])
        Reign.objects.create(pool=pool, engine=engine, cause=cause)
        notifications.announce(f"{engine} is the champion of pool {pool}", f"{cause}.", pool)


def _apply(pool: Pool, settings: Settings, usual: rules.Given, actor: Actor) -> str:
    """Validate and save `settings`, and return a description of the changes for the audit log.

    `usual` has the game's own default conditions, which apply unless others are set. Call this in a
    transaction, since a refused champion raises after the other settings are saved.
    """
    before = _current_settings(pool)
    if settings.controller is not None:
        pool.controller = settings.controller
    game = settings.game
    if game is None and pool.controller and not pool.game:
        game = games.CUSTOM.name
    if game is not None and game != pool.game:
        if pool.game and _has_games(pool):
            cause = f"Pool {pool} has {games.shown(pool.game)} games."
            if games.without_code(game) == games.without_code(pool.game):
                cause += " This code is not theirs, and games under other rules must not mix."
            raise ConflictError(cause, _ANOTHER)
        _require_records_fit(pool, game)
        pool.game = game
        require_fitting(pool, pool.engines.filter(enabled=True))
    _require_coherent(pool)
    if settings.since is not None:
        pool.changes_since = dates.parse(settings.since) if settings.since else None
    if settings.overlap is not None:
        pool.overlap = settings.overlap
    if settings.public is not None:
        pool.public = settings.public
    kept = {} if settings.replace_conditions else pool.conditions
    kept = {name: value for name, value in kept.items() if name not in settings.unset_conditions}
    pool.conditions = rules.merge({**usual, **kept}, settings.conditions)
    books.require_playable(rules.Conditions.resolve(kept, settings.conditions), pool.game)
    if pool.spec.has_controller:
        controllers.require_seen(pool, pool.conditions)
        controllers.require_engines_seen(pool, pool.engines.filter(enabled=True))
    if settings.anchors is not None:
        pool.anchors = _checked_anchors(pool, settings.anchors)
    pool.save()
    if settings.champion:
        champion = _member(pool, settings.champion)
        champion.require_unmerged()
        if champion.training:
            raise ConflictError(f"{champion} is a training engine. Freeze it to make a champion.")
        crown(pool, champion, f"Appointed by {actor.name}")
    return audit.changes(before, _current_settings(pool))


def _current_settings(pool: Pool) -> dict[str, object]:
    """Return the pool's current settings in a readable form, for comparing in the audit log."""
    found = {name: getattr(pool, name) for name in ("game", "controller", "overlap", "public")}
    found |= {"champion": pool.champion_id, "since": pool.changes_since, **pool.conditions}
    found["anchors"] = ", ".join(f"{id} at {rating:.10g}" for id, rating in pool.anchors)
    if book := Book.objects.filter(pk=pool.conditions.get("book", 0)).first():
        found["book"] = book.label
    return found


def parse_anchor(text: str) -> Anchor:
    """Parse `ID` or `ID=RATING`. Text that names an engine is taken whole, even if it has a `=`."""
    engine_id, equals, rating = text.strip().rpartition("=")
    if not equals or Engine.objects.filter(pk=Engine.objects.id_for(text.strip())).exists():
        return text.strip(), None
    try:
        return engine_id.strip(), float(rating)
    except ValueError:
        raise InvalidError(f"Write an anchor as ID or ID=RATING, unlike {text!r}.") from None


def _checked_anchors(pool: Pool, anchors: Sequence[Anchor]) -> list[list[str | float]]:
    found: dict[str, float] = {}
    merged = pool.merged_players()
    for engine_id, stated in anchors:
        engine = _member(pool, merged.get(engine_id, engine_id))
        rating = engine.initial_rating if stated is None else stated
        if not abs(rating) <= MAX_RATING:
            raise InvalidError(f"An anchor's rating is from -{MAX_RATING} to {MAX_RATING}.")
        if found.setdefault(engine.pk, rating) != rating:
            raise InvalidError(f"{engine} cannot be anchored at two ratings.")
    if len(found) > 1 and any(stated is None for _, stated in anchors):
        raise InvalidError("Each of several anchors needs its rating, as in ID=2800.")
    return [[engine_id, rating] for engine_id, rating in found.items()]


def _has_games(pool: Pool) -> bool:
    """Return whether games were scheduled for the pool's game, or any game has a result."""
    groups = (pool.batches, pool.stages)
    if any(
        group.exclude(status="cancelled").filter(has_openings=True).exists() for group in groups
    ):
        return True
    selfplay = pool.runs.filter(kind="selfplay").exclude(status__in=("aborted", "failed"), played=0)
    return selfplay.exists() or pool.matches.decided().exists()


def _require_records_fit(pool: Pool, game: str) -> None:
    """Raise ConflictError if the pool's stored games are of a variant that `game` does not have.

    The first record that shows what was played decides. A controller's game accepts any record.
    """
    spec = games.spec(game)
    decided = pool.matches.decided()
    for stored in decided.values_list("record__given_pgn", "record__sheet").iterator(100):
        record = pgn_records.only_game(scoresheet.pgn_of(*stored))
        if record and (record.variant != pgn.CHESS or len(record.main_line) > pgn.DUMMY_PLIES):
            if not spec.has_controller and record.variant not in spec.variants:
                cause = f"Pool {pool} has {record.variant} games, so it cannot play {game}."
                raise ConflictError(cause, _ANOTHER)
            return


def _require_coherent(pool: Pool) -> None:
    """Raise InvalidError unless the pool has a valid controller exactly when its game needs one."""
    if pool.spec.has_controller and not pool.controller:
        raise InvalidError(
            'A custom game needs a program that plays one match, such as "referee {white} '
            '{black}". docs/how-to/other-games.md has an example.',
            Remedy("name it", "field", name="controller"),
        )
    if pool.controller and not pool.spec.has_controller:
        remove = Remedy("remove it", "field", name="controller", flag='controller ""')
        raise InvalidError("Only a custom game has a controller.", remove)
    if pool.controller:
        commandline.split(pool.controller)


def _member(pool: Pool, engine_id: str) -> Engine:
    """Return the engine `engine_id`, or raise InvalidError if it is in another pool."""
    engine = Engine.objects.named(engine_id)
    if engine.pool_id != pool.pk:
        raise InvalidError(f"{engine_id} is in pool {engine.pool}, not {pool}.")
    return engine
