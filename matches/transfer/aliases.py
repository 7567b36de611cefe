"""Aliases: player names in PGN files that a pool's imports treat as other names.

A pool stores its aliases, so they also apply to later imports. Names are compared by `name_key`,
which ignores case, spacing and Unicode form.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from django.db import transaction

from matches.models import Alias, Run, bulk
from matches.services.ledger.records import name_key
from registry.errors import InvalidError, NotFoundError
from registry.inputs.text import count, require_line
from registry.models import MAX_ID_LENGTH, Pool
from registry.services.audit import Actor

Pair = tuple[str, str]
"""An alias: a name, and the name or engine ID that replaces it."""


def remembered(pool: Pool) -> dict[str, str]:
    """Return the pool's stored aliases, as a mapping from each name to its replacement."""
    return {alias.name: alias.target for alias in _latest(pool).values()}


def targets(pool: Pool, new: Iterable[Pair]) -> dict[str, str]:
    """Return each alias's final replacement, keyed by the `name_key` of its name.

    The aliases in `new` override the pool's stored ones, and chains are followed to their end.
    Raise InvalidError if a name is invalid, has two replacements in `new`, or is part of a cycle.
    """
    given: dict[str, str] = {}
    for name, target in new:
        for text in (name, target):
            if not require_line(tidy(text), "A name in an alias", MAX_ID_LENGTH):
                raise InvalidError("An alias needs two names.")
        if name_key(given.setdefault(name_key(name), tidy(target))) != name_key(target):
            raise InvalidError(f"The aliases give {name} two new names. Keep one.")
    steps = {key: alias.target for key, alias in _latest(pool).items()} | given
    return {key: _follow(target, steps) for key, target in steps.items()}


@transaction.atomic
def remember(pool: Pool, pairs: Sequence[Pair], run: Run | None = None) -> int:
    """Store the aliases in `pairs` for the pool, and return how many were new or changed.

    If the import `run` is undone later, those are deleted with it. An alias that was stored already
    no longer depends on any import. Raise InvalidError as `targets` does.
    """
    Pool.objects.lock(pool.pk)
    targets(pool, pairs)  # This refuses aliases that contradict each other.
    latest, new, confirmed = _latest(pool), {}, []
    for name, target in pairs:
        known = latest.get(name_key(name))
        if known and known.target == tidy(target):
            confirmed.append(known.pk)
        else:
            new[name_key(name)] = Alias(pool=pool, name=tidy(name), target=tidy(target), run=run)
    # An alias that is given again is detached from its first import, to survive that one's undoing.
    for some in bulk.in_parts(pool.aliases.all(), "pk", confirmed):
        some.update(run=None)
    Alias.objects.bulk_create(new.values(), batch_size=200)
    return len(new)


@transaction.atomic
def change(pool: Pool, add: Sequence[Pair], forget: Collection[str], *, actor: Actor) -> None:
    """Delete the pool's aliases for the names in `forget`, and then store those in `add`.

    This affects only later imports: stored games keep their players. Raise NotFoundError if a name
    in `forget` has no alias. Raise InvalidError, and change nothing, if `targets` refuses `add`.
    """
    Pool.objects.lock(pool.pk)
    known = _latest(pool)
    for name in forget:
        if name_key(name) not in known:
            raise NotFoundError(f"Pool {pool} has no alias for the name {name}.")
    keys = {name_key(name) for name in forget}
    gone = [alias.pk for alias in pool.aliases.all() if name_key(alias.name) in keys]
    for some in bulk.in_parts(pool.aliases.all(), "pk", gone):
        some.delete()
    if (added := remember(pool, add)) or keys:
        detail = f"aliases: {count(added, 'name')} added, {len(keys):,} forgotten"
        actor.log("update pool", f"pool {pool}", detail)


def split(typed: Sequence[str], names: Iterable[str]) -> tuple[list[Pair], list[str]]:
    """Parse the aliases in `typed`, which are written as OLD=NEW, given the files' player `names`.

    Return all the aliases as pairs, and the texts of those whose OLD is neither one of `names` nor
    another alias's NEW. Raise InvalidError for a text that is not of that form.
    """
    keys = {name_key(name) for name in names}
    keys |= {name_key(alias.rpartition("=")[2]) for alias in typed}
    pairs, unused = [], []
    for alias in typed:
        # A name may itself contain `=`, as `SF depth=5` does, so each `=` is tried as the
        # separator.
        splits = [(alias[: at.start()], alias[at.end() :]) for at in re.finditer("=", alias)]
        whole = [(old, new) for old, new in splits if old.strip() and new.strip()]
        if not whole:
            raise InvalidError(f"Write an alias as OLD=NEW, unlike {alias!r}.")
        if not (fitting := [(old, new) for old, new in whole if name_key(old) in keys]):
            unused.append(alias)
        pairs.append((fitting or whole)[-1])
    return pairs, unused


def tidy(name: str) -> str:
    """Return `name` stripped, with each run of whitespace replaced by one space."""
    return " ".join(name.split())


def _latest(pool: Pool) -> dict[str, Alias]:
    """Return the pool's latest stored alias for each name, keyed by `name_key`."""
    return {name_key(alias.name): alias for alias in pool.aliases.all()}


def _follow(name: str, steps: Mapping[str, str]) -> str:
    """Return the name at the end of a chain of aliases. With A=B and B=C, that is C for A."""
    for _ in range(len(steps) + 1):
        following = steps.get(name_key(name), name)
        if following == name:
            return name
        name = following
    raise InvalidError(
        f"The aliases of {name}, with those that are remembered, lead in a circle. Leave one out, "
        "or forget it."
    )
