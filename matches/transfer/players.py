"""Which engine each name in a PGN file stands for."""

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


class Players:
    """Decides on every name of a file at once. `places` says where each first stands.

    A player that an import made goes by its name. Any other engine goes by its ID, which a name
    also matches with `-` for its spaces, unless another name in the file matches it better.

    An ID belongs to one pool. If a new player's ID is another pool's, the player gets a numbered
    ID. But unless the user has chosen the pool, the games are probably the other pool's, and
    are refused.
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
        self._called: dict[str, str] = {}
        """The name of each player, stored or new, by ID."""
        self._by_id: set[str] = set()
        engines = pool.engines.order_by("created_at", "pk")
        columns = ("pk", "name", "command", "imported_as")
        for id, present_name, command, imported_as in engines.values_list(*columns):
            name, was_registered = imported_as or present_name, command and not imported_as
            if was_registered or _hyphenated(name) not in (id, re.sub(r"~\d+$", "", id)):
                self._by_id.add(id)
            self._called[id] = id if id in self._by_id else name
        self._taken.update(self._called)
        self._unsaved: set[str] = set()
        self.added = 0
        self._in_new_games: set[str] = set()
        self.in_earlier_games: set[str] = set()
        """The names in those of the file's games that the pool held already."""

        targets = aliases.targets(pool, new)
        renamed = {name: targets[key] for name in places if (key := name_key(name)) in targets}
        self._renamed = {name: targets[name_key(name)] for name, _ in new} | renamed
        found = self._find([renamed.get(name, name) for name in places], set(renamed.values()))
        self._without_alias = self._find(list(self._renamed), set())
        self.ids: dict[str, str] = {}
        drafts: dict[str, str] = {}
        for name, place in places.items():
            meant = renamed.get(name, name)
            if meant not in found and name_key(meant) not in drafts:
                drafts[name_key(meant)] = self._draft(meant, place)
            self.ids[name] = found.get(meant) or drafts[name_key(meant)]
        self._refuse_strangers(self._unsaved)

    def save(self, names: set[str]) -> None:
        """Store the new players among these names, disabled. The caller holds the pool's lock."""
        self._in_new_games |= names
        new = {self.ids[name] for name in names} & self._unsaved
        self._unsaved -= new
        self._refuse_strangers(new)
        start = {"rating": START_RATING, "initial_rating": START_RATING, "enabled": False}
        engines = [
            Engine(id=id, name=self._called[id], pool=self._pool, **start)
            for id in sorted(new - Engine.objects.in_bulk(new).keys())
        ]
        Engine.objects.bulk_create(engines)
        self.added += len(engines)

    def remarks(self) -> list[str | Notice]:
        """Say which names were joined in the new games, and which aliases came too late."""
        playing = {self.ids[name] for name in self._in_new_games}
        only_earlier = self.in_earlier_games - self._in_new_games
        spellings: dict[str, list[str]] = {}
        for name, id in self.ids.items():
            if id in playing and name not in only_earlier:
                spellings.setdefault(id, []).append(name)
        meant = self._find(list(self._renamed.values()), set(self._renamed.values()))
        merged, too_late = self._pool.merged_players(), {}
        said: list[str | Notice] = []
        for name, old in self._without_alias.items():
            new = meant.get(self._renamed[name], old)
            if merged.get(old, old) != merged.get(new, new):
                too_late[name] = old
                text = (
                    f"The games that player {old} has already are not joined with {new}, because "
                    "an alias holds only for new games."
                )
                said.append(Notice(text, (Remedy("join them", "merge", engine=old, into=new),)))
        for id, names in spellings.items():
            if len(names) > 1 or self._called[id] not in (names[0], _hyphenated(names[0])):
                listed = " and ".join(f'"{name}"' for name in names)
                if too_late.keys().isdisjoint(names):
                    said.append(f"Joined {listed} as player {id}.")
                else:
                    said.append(f"The new games of {listed} count for player {id}.")
            elif id not in self._by_id and id != _hyphenated(self._called[id]):
                said.append(f'"{names[0]}" is player {id}, since the plain ID is taken.')
        if len(said) > MAX_JOINS_SHOWN:
            said[MAX_JOINS_SHOWN:] = [f"The same holds for {len(said) - MAX_JOINS_SHOWN:,} more."]
        return said

    def _find(self, names: list[str], alias_targets: set[str]) -> dict[str, str]:
        """Return the ID of the stored player for each name that has one. Closer matches win."""
        exact: dict[str, str] = {}
        alike: dict[str, str] = {}
        for id, called in self._called.items():
            exact.setdefault(called, id)
            alike.setdefault(name_key(called), id)
        found = {name: name for name in alias_targets if name in self._called}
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
        name = unicodedata.normalize("NFC", tidy(spelling))
        id = plain = _hyphenated(name)
        if id in self._taken:
            id = next(f"{plain}~{n}" for n in numbers(2) if f"{plain}~{n}" not in self._taken)
        if problem := problem_with(name, id):
            raise InvalidError(f"{place}: {problem}")
        self._called[id] = name
        self._taken.add(id)
        self._unsaved.add(id)
        return id

    def _refuse_strangers(self, ids: set[str]) -> None:
        for engine in Engine.objects.in_bulk(ids).values():
            if engine.pool_id != self._pool.pk:
                raise ConflictError(
                    f"The player {engine} is an engine of pool {engine.pool}, not {self._pool}.",
                    Remedy("name the pool that is meant", "field", name="pool"),
                    Remedy("rename the player", "field", name="alias"),
                )


def problem_with(name: str, id: str = "") -> str:
    """Return why no new player can have this name and ID, or an empty string if one can."""
    if "\ufffd" in name:
        return f"the name {name} has a damaged character. Correct it."
    try:
        require_id(id or _hyphenated(name))
    except InvalidError as error:
        return str(error)
    return ""


def ids_of(pool: Pool, ratings: Sequence[tuple[str, float]]) -> list[tuple[str, float | None]]:
    """Return these anchors with IDs for their names, which are found as an import finds them."""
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
