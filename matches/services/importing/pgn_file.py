"""Importing a PGN file's results for the fit, streamed.

The file is read twice: once to check all of it before anything is written, once to store it in
short transactions. Each of those records a hash of the file's games so far, which is how a file
that was imported before, in part or before it grew, is taken up where it ended. A game with moves
or a round is also recognized wherever it turns up. A bare result is not: it looks like any other.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from matches.models import Batch, GameRecord, Import, Match
from matches.services import booking, records, repeats, rows
from registry.errors import ConflictError, InvalidError
from registry.formats import pgn, source
from registry.models import START_RATING, Engine, Pool
from registry.services.audit import Actor
from registry.services.books import Progress
from registry.services.engines import require_id
from registry.text import count, storable

GAMES_PER_WRITE = 2000
BYTES_PER_WRITE = 16 * 1024**2
_SKIPPED = {
    "unfinished": "unfinished",
    "nameless": "with no name for a player",
    "alone": "with one player on both sides",
    "ours": "exported from this pool",
    "known": "imported before",
}


@dataclass(frozen=True)
class _Game:
    record: pgn.Record
    white: str
    black: str
    play: str
    origin: int | None
    """A hash of its tags and moves, if they tell it from other games."""
    so_far: str
    """A hash of the file's games up to this one."""


def bring(
    file: IO[bytes], name: str, pool: Pool, progress: Progress | None, actor: Actor
) -> list[str]:
    size = file.seek(0, 2)
    skipped: Counter[str] = Counter()
    players: dict[str, str] = {}
    earlier = set(Import.objects.filter(pool=pool).values_list("digest", flat=True))
    before = Match.objects.aggregate(last=Max("pk"))["last"] or 0
    total = done = 0
    for total, game in enumerate(_games(file, pool, before, skipped), 1):
        players.setdefault(game.white, game.record.tags["White"])
        players.setdefault(game.black, game.record.tags["Black"])
        done = total if game.so_far in earlier else done
        if progress and total % GAMES_PER_WRITE == 0:
            progress(file.tell(), 3 * size)
    if not total and not skipped:
        raise InvalidError("it holds no PGN games, and it is no database of the old tool.")
    new_players = _add_players(pool, players)

    added = 0
    for chunk in _chunks(islice(_games(file, pool, before, Counter()), done, total)):
        added += _store(pool, storable(name), chunk, before)
        if progress:
            progress(size + 2 * file.tell(), 3 * size)
    skipped["known"] = total - added
    said = [
        f"Imported {count(added, 'game')} and {count(new_players, 'new player')} into pool {pool}."
    ]
    said += [
        f"Skipped {count(skipped[key], 'game')}: {why}."
        for key, why in _SKIPPED.items()
        if skipped[key]
    ]
    if added:
        actor.did("import", f"pool {pool}", f"{name}: {' '.join(said)}")
    return said


def _games(file: IO[bytes], pool: Pool, before: int, skipped: Counter[str]) -> Iterator[_Game]:
    so_far = hashlib.blake2b(digest_size=16)
    bare: Counter[int] = Counter()
    for record in pgn.split(source.lines(file)):
        if not record.tags:
            continue
        white, black = ("-".join(record.tags.get(side, "").split()) for side in ("White", "Black"))
        if record.result is None:
            skipped["unfinished"] += 1
        elif {white, black} & {"", "?"}:
            skipped["nameless"] += 1
        elif white == black:
            skipped["alone"] += 1
        elif _is_our_export(record, pool, before):
            skipped["ours"] += 1
        else:
            _require_sound(record, white, black)
            play = records.play_of(record)
            origin = records.digest(repr(sorted(record.tags.items())), record.result, play)
            so_far.update(origin.to_bytes(8, signed=True))
            numbered = record.tags.get("Round", "").strip("?- ")
            if numbered and not play:
                bare[origin] += 1
                origin = records.digest(str(origin), str(bare[origin]))
            known_by = origin if play or numbered else None
            yield _Game(record, white, black, play, known_by, so_far.hexdigest())


def _is_our_export(record: pgn.Record, pool: Pool, before: int) -> bool:
    number = record.tags.get("Matchid", "")
    if not (number.isdecimal() and len(number) < 19 and int(number) <= before):
        return False
    same = Match.objects.filter(pk=int(number), pool=pool, result=record.result or "")
    for white, black, *names, stored in same.values_list(
        "white", "black", "white__name", "black__name", "fingerprint"
    ):
        if stored is not None:
            return bool(stored == records.fingerprint(white, black, records.play_of(record)))
        return names == [record.tags["White"], record.tags["Black"]]
    return False


def _require_sound(record: pgn.Record, *ids: str) -> None:
    if pgn.RESULTS.get(record.ending or "", record.result) != record.result:
        problem = (
            f"the Result tag says {record.tags['Result']}, but the moves end in {record.ending}."
        )
        raise source.LineError(record.line, problem)
    for id in ids:
        if "\ufffd" in id:
            raise source.LineError(
                record.line, f"the name {id} is not UTF-8. Save the file as UTF-8."
            )
        try:
            require_id(id)
        except InvalidError as error:
            raise source.LineError(record.line, str(error)) from None


@transaction.atomic
def _add_players(pool: Pool, players: dict[str, str]) -> int:
    """Unknown players become disabled engines with no command."""
    Pool.objects.lock(pool.pk)
    known = Engine.objects.in_bulk(players)
    if strangers := [engine for engine in known.values() if engine.pool_id != pool.pk]:
        raise ConflictError(
            f"The player {strangers[0]} is an engine of pool {strangers[0].pool}, not {pool}. "
            f"Import with --pool {strangers[0].pool}, or rename the player in the file."
        )
    start = {"rating": START_RATING, "initial_rating": START_RATING, "enabled": False}
    new = [
        Engine(id=id, name=" ".join(name.split()), pool=pool, **start)
        for id, name in players.items()
        if id not in known
    ]
    rows.insert(new)
    return len(new)


def _chunks(games: Iterator[_Game]) -> Iterator[list[_Game]]:
    chunk, size = [], 0
    for game in games:
        chunk.append(game)
        size += sum(map(len, game.record.body))
        if len(chunk) == GAMES_PER_WRITE or size > BYTES_PER_WRITE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


@transaction.atomic
def _store(pool: Pool, name: str, chunk: list[_Game], before: int) -> int:
    """Store what no earlier import holds: matches numbered up to `before`."""
    Pool.objects.lock(pool.pk)
    if not Import.objects.get_or_create(
        pool=pool, digest=chunk[-1].so_far, defaults={"name": name}
    )[1]:
        return 0
    twins = Match.objects.filter(origin__in=[game.origin for game in chunk if game.origin])
    found = twins.values_list("pk", "pool", "origin")
    known = {origin for pk, pool_id, origin in found if pk <= before and pool_id == pool.pk}
    fresh = [game for game in chunk if game.origin not in known]
    if not fresh:
        return 0
    now = timezone.now()
    batch = Batch.objects.create(
        pool=pool,
        kind=Batch.Kind.IMPORT,
        status=Batch.Status.FINALIZED,
        rated=False,
        feeds_fit=True,
        k_factor=0,
        note=f"imported from {name}",
        closed_at=now,
    )
    ratings = dict(pool.engines.values_list("pk", "rating"))
    matches = [
        Match(
            white_id=game.white,
            black_id=game.black,
            white_rating_before=ratings[game.white],
            black_rating_before=ratings[game.black],
            status=Match.Status.COMPLETED,
            result=game.record.result or "",
            termination="imported",
            fingerprint=records.fingerprint(game.white, game.black, game.play),
            origin=game.origin,
            scheduled_at=now,
            reported_at=now,
            completed_at=now,
        )
        for game in fresh
    ]
    repeats.mark(batch, matches)
    booking.append(batch, matches, first=True)
    texts = (game.record.text for game in fresh)
    rows.insert([GameRecord(match_id=m.pk, pgn=t) for m, t in zip(matches, texts, strict=True)])
    return len(matches)
