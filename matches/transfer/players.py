"""Which engine each name in a PGN file stands for."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import count as numbers

from matches.services.ledger.records import name_key
from registry.errors import ConflictError, InvalidError, Remedy
from registry.models import START_RATING, Engine, Pool
from registry.services.engines import require_id

MAX_JOINS_SHOWN = 50


class Players:
    """Decides on every name of a file at once. `places` says where each first stands.

    A player that an import made goes by its name. Any other engine goes by its ID, which a name
    also matches with `-` for its spaces, unless another name in the file matches it better.
    """

    def __init__(self, pool: Pool, places: Mapping[str, str], aliases: Sequence[str]) -> None:
        self._pool = pool
        self._called: dict[str, str] = {}
        """The name of each player, stored or new, by ID."""
        self._by_id: set[str] = set()
        engines = pool.engines.order_by("created_at", "pk").values_list("pk", "name", "command")
        for id, name, command in engines:
            if command or _hyphenated(name) not in (id, re.sub(r"~\d+$", "", id)):
                self._by_id.add(id)
            self._called[id] = id if id in self._by_id else name
        self._unsaved: set[str] = set()
        self.added = 0
        self._in_new_games: set[str] = set()
        self.in_earlier_games: set[str] = set()
        """The names in those of the file's games that the pool held already."""

        renamed, self._idle_aliases = _renamed(list(places), aliases)
        found = self._find([renamed.get(name, name) for name in places], set(renamed.values()))
        self._without_alias = self._find(list(renamed), set())
        self.ids: dict[str, str] = {}
        new: dict[str, str] = {}
        for name, place in places.items():
            meant = renamed.get(name, name)
            if meant not in found and name_key(meant) not in new:
                new[name_key(meant)] = self._draft(meant, place)
            self.ids[name] = found.get(meant) or new[name_key(meant)]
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

    def remarks(self) -> list[str]:
        """Say which names were joined in the new games, and which aliases came too late."""
        playing = {self.ids[name] for name in self._in_new_games}
        only_earlier = self.in_earlier_games - self._in_new_games
        only_new = self._in_new_games - self.in_earlier_games
        spellings: dict[str, list[str]] = {}
        for name, id in self.ids.items():
            if id in playing and name not in only_earlier:
                spellings.setdefault(id, []).append(name)
        too_late = {
            name: id
            for name, id in self._without_alias.items()
            if name not in only_new and id != self.ids[name]
        }
        said = [
            f"The games that player {id} has already are not joined with {self.ids[name]}, because "
            "an alias holds only for new games. To join them, import into a new database."
            for name, id in too_late.items()
        ]
        for id, names in spellings.items():
            if len(names) > 1 or self._called[id] not in (names[0], _hyphenated(names[0])):
                listed = " and ".join(f'"{name}"' for name in names)
                if too_late.keys().isdisjoint(names):
                    said.append(f"Joined {listed} as player {id}.")
                else:
                    said.append(f"The new games of {listed} count for player {id}.")
            elif id not in self._by_id and id != _hyphenated(self._called[id]):
                said.append(f'"{names[0]}" is player {id}, since another name has the plain ID.')
        if len(said) > MAX_JOINS_SHOWN:
            said[MAX_JOINS_SHOWN:] = [f"The same holds for {len(said) - MAX_JOINS_SHOWN:,} more."]
        return said + [
            f"The alias {alias} names no player in the file." for alias in self._idle_aliases
        ]

    def _find(self, names: list[str], alias_targets: set[str]) -> dict[str, str]:
        """The stored player of each name that has one. Closer matches are made first."""
        exact: dict[str, str] = {}
        alike: dict[str, str] = {}
        for id, called in self._called.items():
            exact.setdefault(called, id)
            alike.setdefault(name_key(called), id)
        found = {name: name for name in alias_targets if name in self._called}
        owners: dict[str, str] = {}
        for table, spell in ((exact, _tidy), (alike, name_key)):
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
        name = unicodedata.normalize("NFC", _tidy(spelling))
        id = plain = _hyphenated(name)
        if id in self._called:
            id = next(f"{plain}~{n}" for n in numbers(2) if f"{plain}~{n}" not in self._called)
        if "\ufffd" in name:
            raise InvalidError(f"{place}: the name {name} has a damaged character. Correct it.")
        try:
            require_id(id)
        except InvalidError as error:
            raise InvalidError(f"{place}: {error}") from None
        self._called[id] = name
        self._unsaved.add(id)
        return id

    def _refuse_strangers(self, ids: set[str]) -> None:
        for engine in Engine.objects.in_bulk(ids).values():
            if engine.pool_id != self._pool.pk:
                raise ConflictError(
                    f"The player {engine} is an engine of pool {engine.pool}, not {self._pool}.",
                    Remedy(f"import into {engine.pool}", "field", name="pool"),
                    Remedy("rename the player", "field", name="alias"),
                )


def _renamed(names: list[str], aliases: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """What each aliased name becomes, and the aliases that fit no name."""
    keys = {name_key(name) for name in names}
    keys |= {name_key(alias.rpartition("=")[2]) for alias in aliases}
    targets: dict[str, str] = {}
    idle = []
    for alias in aliases:
        # A name may hold a `=` itself, as `SF depth=5` does.
        splits = [(alias[: at.start()], alias[at.end() :]) for at in re.finditer("=", alias)]
        fitting = [
            (old, _tidy(new)) for old, new in splits if name_key(old) in keys and new.strip()
        ]
        if not fitting:
            idle.append(alias)
            continue
        old, new = fitting[-1]
        if targets.setdefault(name_key(old), new) != new:
            raise InvalidError(f"--alias gives {old} two new names. Keep one.", fields=["alias"])
    return {name: _follow(name, targets) for name in names if name_key(name) in targets}, idle


def _follow(name: str, targets: Mapping[str, str]) -> str:
    """With A=B and B=C, A becomes C."""
    for _ in range(len(targets) + 1):
        onward = targets.get(name_key(name), name)
        if onward == name:
            return name
        name = onward
    raise InvalidError(f"The aliases of {name} lead in a circle. Leave one out.")


def _tidy(name: str) -> str:
    return " ".join(name.split())


def _hyphenated(name: str) -> str:
    return "-".join(name.split())
