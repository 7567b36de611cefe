"""Merge two engines into one player of the rating lists, and undo such a merge.

No match changes its players. The old engine only points to the new one, and the lists count its
games there. So the Elo ledger and the results of tests stay true, and undoing loses nothing. What
does change is which games the fit may use: a game under one name can repeat a game under the other,
and a game between the two says nothing.
"""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from matches.models import Match, bulk
from matches.selectors import dependents
from matches.services.ledger import records, repeats, tallies
from matches.services.runs import aborting
from registry.errors import ConflictError, InvalidError, Notice, Remedy
from registry.formats import pgn_records, scoresheet
from registry.inputs.text import count
from registry.models import Engine, Pool
from registry.services import pools
from registry.services.audit import Actor


def merge(old_id: str, new_id: str, *, reason: str = "", actor: Actor) -> Notice:
    """Count the past and future games of `old_id` for `new_id`, and return a message.

    The old engine is disabled, and the new one gets its anchor and its title, if it has them.
    """
    old = Engine.objects.named(old_id)
    _require_mergeable(old, Engine.objects.named(new_id))
    # Reading the records is slow, so it is done before the pool is locked.
    plays = _read_plays(old, {})
    with transaction.atomic():
        pool = Pool.objects.lock(old.pool_id)
        old, new = Engine.objects.named(old_id), Engine.objects.named(new_id)
        _require_mergeable(old, new)
        before = pool.merged_players()
        old.before_merge = {"enabled": old.enabled, **_hand_over(pool, old, new)}
        old.merged_into, old.enabled = new, False
        old.save(update_fields=["merged_into", "enabled", "before_merge"])
        games, left_fit = _recount(pool, old, before, plays)
        message = f"Merged {old} into {new}, with {count(games, 'game')}."
        if left_fit:
            message += (
                f" The fit leaves out {count(left_fit, 'game')}: between the two, or repeated."
            )
        actor.log("merge", f"engine {old}", message, reason=reason)
    return Notice(message, (Remedy("undo it", "unmerge", engine=old),))


def undo(old_id: str, *, reason: str = "", actor: Actor) -> Notice:
    """Undo the merge of `old_id`, and return a message.

    The engine gets its games back, including those that were imported under its name meanwhile. It
    is enabled again if it was before. It also gets back its anchor and its title, unless those have
    changed since.
    """
    old = Engine.objects.named(old_id)
    _require_merged(old)
    plays = _read_plays(old, {})
    with transaction.atomic():
        pool = Pool.objects.lock(old.pool_id)
        _require_merged(old := Engine.objects.named(old_id))
        before, parted_from = pool.merged_players(), old.merged_into_id
        _take_back(pool, old, before[old.pk])
        old.merged_into, old.enabled, old.before_merge = None, old.before_merge["enabled"], {}
        old.save(update_fields=["merged_into", "enabled", "before_merge"])
        games, _ = _recount(pool, old, before, plays)
        message = f"Parted {old} from {parted_from}, with {count(games, 'game')}."
        actor.log("undo merge", f"engine {old}", message, reason=reason)
    return Notice(message)


def _require_merged(engine: Engine) -> None:
    if not engine.merged_into_id:
        others = ", ".join(engine.merged.values_list("pk", flat=True))
        hint = f" Name one that was merged into it: {others}." if others else ""
        raise ConflictError(f"{engine} is not merged into another engine.{hint}")


def _require_mergeable(old: Engine, new: Engine) -> None:
    if old == new:
        raise InvalidError(f"{old} cannot be merged into itself. Name two engines.")
    pools.resolve(old.pool.name, new.pk)
    for engine in (old, new):
        engine.require_unmerged()
        if engine.training:
            raise ConflictError(f"{engine} is a training engine, and so is no one player.")
    if old.command and not new.command:
        raise ConflictError(
            f"{old} has a command and {new} has none, so the player could no longer play.",
            Remedy("merge the other way", "merge", engine=new, into=old),
        )
    if len({rating for id, rating in old.pool.anchors if id in (old.pk, new.pk)}) > 1:
        raise ConflictError(
            f"{old} and {new} are anchored at two ratings.",
            Remedy("keep one", "update_pool", pool=old.pool, flags="--anchor ID=RATING"),
        )
    if aborting.open_matches(old.pk).exists():
        raise ConflictError(
            f"{old} has open matches. Wait until they are finalized.",
            Remedy("drop them", "abort_engine", engine=old),
        )
    if old.enabled and (runs := dependents.needing(old, [old]) or dependents.runs_waiting_for(old)):
        raise ConflictError(
            f"{runs[0]} still needs {old}. Wait for it.",
            Remedy("end it", "stop_run", run=runs[0].pk),
        )


def _hand_over(pool: Pool, old: Engine, new: Engine) -> dict[str, Any]:
    """Make `new` the pool's champion and anchor in place of `old`, if `old` is either.

    If `new` is an anchor already, it keeps its own rating. Return the data with which `_take_back`
    undoes the changes.
    """
    undoing: dict[str, Any] = {}
    ids = [id for id, _ in pool.anchors]
    if old.pk in ids:
        place = ids.index(old.pk)
        _, rating = pool.anchors.pop(place)
        undoing["anchor"] = {"place": place, "rating": rating, "moved": new.pk not in ids}
        if new.pk not in ids:
            pool.anchors.insert(place, [new.pk, rating])
        pool.save(update_fields=["anchors"])
    if pool.champion_id == old.pk:
        pools.crown(pool, new, f"Merged with {old}")
        undoing["reign"] = pool.reigns.latest("pk").pk
    return undoing


def _take_back(pool: Pool, old: Engine, holder_id: str) -> None:
    """Move the anchor and the title from `holder_id` back to `old`, if the merge moved them.

    Either one stays where it is if somebody has changed it since the merge.
    """
    anchor = old.before_merge.get("anchor")
    if anchor and (held := [holder_id, anchor["rating"]]) in pool.anchors:
        if anchor["moved"]:
            pool.anchors.remove(held)
        pool.anchors.insert(anchor["place"], [old.pk, anchor["rating"]])
        pool.save(update_fields=["anchors"])
    if (reign := old.before_merge.get("reign")) and pool.champion_id == holder_id:
        later = pool.reigns.filter(pk__gt=reign).values_list("cause", flat=True)
        if all(cause.startswith(("Merged with ", "Parted from ")) for cause in later):
            pools.crown(pool, old, f"Parted from {holder_id}")


def _games_of(engine: Engine) -> list[int]:
    """Return the IDs of the completed, unaltered games of `engine` and its merged engines."""
    games = Match.objects.involving(*Engine.objects.with_merged(engine.pk))
    return list(games.completed().filter(altered=False).values_list("pk", flat=True))


def _read_plays(engine: Engine, known: Mapping[int, str]) -> dict[int, str]:
    """Return the start position and the moves of each of the engine's games, by match ID.

    The games in `known` are not read again.
    """
    plays, spec = {pk: known.get(pk, "") for pk in _games_of(engine)}, engine.pool.spec
    unread = Match.objects.exclude(fingerprint=None)
    for some in bulk.in_parts(unread, "pk", plays.keys() - known.keys()):
        for pk, kind, *stored in some.values_list(
            "pk", "kind", "record__given_pgn", "record__sheet"
        ):
            text = scoresheet.pgn_of(*stored)
            read = pgn_records.play_in if kind == Match.Kind.IMPORTED else spec.play_in
            plays[pk] = read(text)
    return plays


def _recount(
    pool: Pool, engine: Engine, before: Mapping[str, str], known: Mapping[int, str]
) -> tuple[int, int]:
    """Work out again which of the engine's games the fit uses, after a merge or its undoing.

    `before` is `Pool.merged_players()` from before that change, and `known` is an earlier result of
    `_read_plays`. Return the number of the engine's games, and how many games the fit has lost.
    """
    after, plays = pool.merged_players(), _read_plays(engine, known)
    fitted, touched = tallies.fitted_games(pool), set()
    for some in bulk.in_parts(Match.objects.all(), "pk", plays):
        matches = some.locked()
        touched |= repeats.fingerprints(matches)
        with tallies.updating(matches):
            for match in matches:
                play = plays[match.pk]
                if match.fingerprint is None:
                    is_between = repeats.is_between_merged(match.white_id, match.black_id, after)
                    match.evidence = match.kind != Match.Kind.UNRATED and not is_between
                elif match.fingerprint == _fingerprint(pool, match, play, before):
                    match.fingerprint = _fingerprint(pool, match, play, after)
            bulk.update(matches, "fingerprint", "evidence")
        touched |= repeats.fingerprints(matches)
    repeats.review(pool, touched)
    tallies.renew_stamp(pool.pk)
    return len(plays), fitted - tallies.fitted_games(pool)


def _fingerprint(pool: Pool, match: Match, play: str, merged: Mapping[str, str]) -> int | None:
    """Return the hash that finds repeats of `match`, with its players mapped by `merged`."""
    players = repeats.players(match.white_id, match.black_id, merged)
    if pool.spec.has_controller and match.kind != Match.Kind.IMPORTED:
        return records.digest(*players, match.opening, match.result, play)
    return records.fingerprint(*players, play)
