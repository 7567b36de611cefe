"""Decides which engine each player name in a PGN file stands for, and creates the missing ones."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import count as numbers

from matches.services.ledger.records import name_key
from registry.errors import ConflictError, InvalidError, NotFoundError, Notice, Remedy
from registry.models import START_RATING, Engine, Pool
from registry.services.engines import require_id

from . import aliases
from .aliases import tidy

MAX_JOINS_SHOWN = 50
"""The maximum number of remarks about names that an import's summary lists."""


class Players:
    """The mapping from all the player names of one import to engine IDs.

    `places` maps each name to where it first occurs, for error messages. `new` holds the aliases
    that were given with the import. A name that no player can have raises InvalidError.

    A player that an import created is matched by its name. Any other engine is matched by its ID. A
    name also matches an ID that has `-` for its spaces, unless another name in the file matches
    that ID better. A name that matches nothing becomes a new player, which `save` stores.

    IDs are unique across pools. If a new player's ID is taken in another pool, the player gets a
    numbered ID such as `name~2`. But if the user did not choose the pool (`is_pool_chosen`), the
    games probably belong to that other pool, and ConflictError is raised.
    """

    def __init__(
        self,
        pool: Pool,
        places: Mapping[str, str],
        new: Sequence[aliases.Pair],
        *,
        is_pool_chosen: bool = True,
    ) -> None:
        self._pool = pool
        others = Engine.objects.exclude(pool=pool).values_list("pk", flat=True)
        self._taken = set(others if is_pool_chosen else ())
        self._names: dict[str, str] = {}
        """The name by which each player is matched, by ID. It has both stored and new players."""
        self._by_id: set[str] = set()
        """The engines that are matched by their ID, and not by an imported name."""
        engines = pool.engines.order_by("created_at", "pk")
        columns = ("pk", "name", "command", "imported_as")
        for id, present_name, command, imported_as in engines.values_list(*columns):
            name, was_registered = imported_as or present_name, command and not imported_as
            if was_registered or _hyphenated(name) not in (id, re.sub(r"~\d+$", "", id)):
                self._by_id.add(id)
            self._names[id] = id if id in self._by_id else name
        self._taken.update(self._names)
        self._unsaved: set[str] = set()
        self.added = 0
        """The number of new players that `save` has stored."""
        self._in_new_games: set[str] = set()
        self.in_earlier_games: set[str] = set()
        """The names that occur in games which the pool had imported before. The importer adds
        them."""

        targets = aliases.targets(pool, new)
        renamed = {name: targets[key] for name in places if (key := name_key(name)) in targets}
        self._renamed = {name: targets[name_key(name)] for name, _ in new} | renamed
        found = self._find([renamed.get(name, name) for name in places], set(renamed.values()))
        self._without_alias = self._find(list(self._renamed), set())
        self.ids: dict[str, str] = {}
        """The engine ID for each name in `places`."""
        drafts: dict[str, str] = {}
        for name, place in places.items():
            meant = renamed.get(name, name)
            if meant not in found and name_key(meant) not in drafts:
                drafts[name_key(meant)] = self._draft(meant, place)
            self.ids[name] = found.get(meant) or drafts[name_key(meant)]
        self._require_not_in_other_pool(self._unsaved)

    def save(self, names: set[str]) -> None:
        """Store the new players among `names` as disabled engines.

        `names` are the players of games that are about to be stored. The caller holds the pool's
        lock. Raise ConflictError if another pool has taken one of their IDs meanwhile.
        """
        self._in_new_games |= names
        new = {self.ids[name] for name in names} & self._unsaved
        self._unsaved -= new
        self._require_not_in_other_pool(new)
        start = {"rating": START_RATING, "initial_rating": START_RATING, "enabled": False}
        engines = [
            Engine(id=id, name=self._names[id], pool=self._pool, **start)
            for id in sorted(new - Engine.objects.in_bulk(new).keys())
        ]
        Engine.objects.bulk_create(engines)
        self.added += len(engines)

    def remarks(self) -> list[str | Notice]:
        """Return the lines of an import's summary that explain what became of the players' names.

        They report spellings that were taken for one player, and players whose ID was taken and so
        got a number, as in `Alder~2`. They also warn that an alias applies only to new games.
        """
        playing = {self.ids[name] for name in self._in_new_games}
        only_earlier = self.in_earlier_games - self._in_new_games
        spellings: dict[str, list[str]] = {}
        for name, id in self.ids.items():
            if id in playing and name not in only_earlier:
                spellings.setdefault(id, []).append(name)
        meant = self._find(list(self._renamed.values()), set(self._renamed.values()))
        merged, too_late = self._pool.merged_players(), {}
        lines: list[str | Notice] = []
        for name, old in self._without_alias.items():
            new = meant.get(self._renamed[name], old)
            if merged.get(old, old) != merged.get(new, new):
                too_late[name] = old
                text = (
                    f"The games that player {old} has already are not joined with {new}, because "
                    "an alias holds only for new games."
                )
                lines.append(Notice(text, (Remedy("join them", "merge", engine=old, into=new),)))
        for id, names in spellings.items():
            if len(names) > 1 or self._names[id] not in (names[0], _hyphenated(names[0])):
                listed = " and ".join(f'"{name}"' for name in names)
                if too_late.keys().isdisjoint(names):
                    lines.append(f"Joined {listed} as player {id}.")
                else:
                    lines.append(f"The new games of {listed} count for player {id}.")
            elif id not in self._by_id and id != _hyphenated(self._names[id]):
                lines.append(f'"{names[0]}" is player {id}, since the plain ID is taken.')
        if len(lines) > MAX_JOINS_SHOWN:
            lines[MAX_JOINS_SHOWN:] = [f"The same holds for {len(lines) - MAX_JOINS_SHOWN:,} more."]
        return lines

    def _find(self, names: list[str], alias_targets: set[str]) -> dict[str, str]:
        """Return the engine ID for each of the `names` that matches a known player.

        An exact match wins over one that differs in case, spacing or Unicode form. A name in
        `alias_targets` that is an engine's ID always means that engine.
        """
        exact: dict[str, str] = {}
        alike: dict[str, str] = {}
        for id, known_name in self._names.items():
            exact.setdefault(known_name, id)
            alike.setdefault(name_key(known_name), id)
        found = {name: name for name in alias_targets if name in self._names}
        owners: dict[str, str] = {}
        for table, spell in ((exact, tidy), (alike, name_key)):
            for name in names:
                if name not in found and (match := table.get(spell(name))):
                    found[name] = match
                    owners[match] = name_key(name)
            for name in names:
                match = table.get(spell(_hyphenated(name)), "")
                key = name_key(name)
                if (
                    name not in found
                    and match in self._by_id
                    and owners.setdefault(match, key) == key
                ):
                    found[name] = match
        by_key = {name_key(name): id for name, id in found.items()}
        return {name: by_key[key] for name in names if (key := name_key(name)) in by_key} | found

    def _draft(self, spelling: str, place: str) -> str:
        """Reserve and return an ID for a new player with the name `spelling`, without storing it.

        Raise InvalidError, citing `place`, if no player can have that name.
        """
        name = unicodedata.normalize("NFC", tidy(spelling))
        id = plain = _hyphenated(name)
        if id in self._taken:
            id = next(f"{plain}~{n}" for n in numbers(2) if f"{plain}~{n}" not in self._taken)
        if problem := problem_with(name, id):
            raise InvalidError(f"{place}: {problem}")
        self._names[id] = name
        self._taken.add(id)
        self._unsaved.add(id)
        return id

    def _require_not_in_other_pool(self, ids: set[str]) -> None:
        """Raise ConflictError if one of the `ids` belongs to an engine of another pool."""
        for engine in Engine.objects.in_bulk(ids).values():
            if engine.pool_id != self._pool.pk:
                raise ConflictError(
                    f"The player {engine} is an engine of pool {engine.pool}, not {self._pool}.",
                    Remedy("name the pool that is meant", "field", name="pool"),
                    Remedy("rename the player", "field", name="alias"),
                )


def problem_with(name: str, id: str = "") -> str:
    """Return why a new player cannot have this `name` and `id`, or "" if it can.

    By default, the ID is the name with `-` for its spaces.
    """
    if "\ufffd" in name:
        return f"the name {name} has a damaged character. Correct it."
    try:
        require_id(id or _hyphenated(name))
    except InvalidError as error:
        return str(error)
    return ""


def ids_of(pool: Pool, ratings: Sequence[tuple[str, float]]) -> list[tuple[str, float | None]]:
    """Return the `(name, rating)` anchors in `ratings` with each name replaced by its engine's ID.

    Names are matched as in an import. Raise NotFoundError for a name that is no player of `pool`.
    """
    known = set(pool.engines.values_list("pk", flat=True))
    players = Players(pool, {name: name for name, _ in ratings if name not in known}, [])
    found: list[tuple[str, float | None]] = []
    for name, rating in ratings:
        id = players.ids.get(name, name)
        if id not in known and (id := pool.engines.id_for(name)) not in known:
            raise NotFoundError(f"Pool {pool} has no player {name}. Import its games first.")
        found.append((id, rating))
    return found


def _hyphenated(name: str) -> str:
    return "-".join(name.split())
