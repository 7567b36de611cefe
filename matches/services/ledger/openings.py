"""Assigning openings to matches, so that two engines play each opening with both colours.

An `OpeningCursor` counts the openings that two engines have used. A controller that takes a seed
gets it in the same way. Callers hold the pool's lock.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice

from django.db.models import prefetch_related_objects

from matches.models import Batch, Match, OpeningCursor, Stage, bulk
from matches.pairing.openings import position_in_book
from matches.services.ledger import records
from registry.models import Book
from registry.services import books

_Cursors = dict[tuple[str, str], OpeningCursor]
"""Opening cursors by the IDs of White and Black."""


def assign(group: Batch | Stage, matches: Sequence[Match]) -> None:
    """Assign the next openings of the group's book to `matches`, and seeds if the game takes them.

    The two games of a pair get the same opening. The cursors are saved here, and the caller saves
    the matches.
    """
    book, takes_seeds = group.book, _takes_seeds(group)
    if book is None and not takes_seeds:
        for match in matches:
            match.opening, match.opening_number = "", None
        return
    pairs = {(match.white_id, match.black_id) for match in matches}
    reversed_too = {(m.black_id, m.white_id) for m in matches if m.slot is not None}
    cursors = _cursors(group.book_id, pairs | reversed_too)
    numbers = []
    shared: dict[int, int] = {}
    for match in matches:
        cursor = cursors[match.white_id, match.black_id]
        if match.slot is None:
            number = match.opening_number = cursor.take()
        else:
            # A slot keeps its opening even after a void, so it needs no `opening_number` to give
            # back.
            if match.slot // 2 not in shared:
                shared[match.slot // 2] = _take_for_both(
                    cursor, cursors[cursor.black_id, cursor.white_id]
                )
            number = shared[match.slot // 2]
        numbers.append(number)
        if takes_seeds:
            match.setup = match.setup | {"seed": _seed(group, match, number)}
    for match, opening in zip(matches, _openings(book, matches, numbers), strict=True):
        match.opening = opening
    _save(cursors)


def assign_round(batch: Batch, matches: Sequence[Match], number: int) -> None:
    """Assign the opening of tournament round `number` to all `matches`. The caller saves them."""
    run, opening = str(batch.run_id), ""
    if batch.book:
        place = position_in_book("run", run, number, batch.book.size or 1)
        [opening] = books.openings_at(batch.book, [place])
    for match in matches:
        match.opening = opening
        if _takes_seeds(batch):
            match.setup["seed"] = records.digest("run", run, str(number)) % 2**31


def give_back(matches: Sequence[Match]) -> None:
    """Release the openings of `matches` that do not count, for the same engines' next games.

    This clears `opening_number` on the objects, and the caller saves them. A match with a slot is
    left alone, because its replay keeps the opening.
    """
    numbered = [match for match in matches if match.opening_number is not None]
    prefetch_related_objects(numbered, "batch")
    by_book: defaultdict[int | None, defaultdict[tuple[str, str], list[int]]]
    by_book = defaultdict(lambda: defaultdict(list))
    for match in numbered:
        assert match.batch
        assert match.opening_number is not None
        by_book[match.batch.book_id][match.white_id, match.black_id].append(match.opening_number)
        match.opening_number = None
    for book_id, numbers in by_book.items():
        cursors = _cursors(book_id, numbers)
        for pair, cursor in cursors.items():
            cursor.give_back(numbers[pair])
        _save(cursors)


def take_back(batch: Batch, match: Match) -> None:
    """Undo `give_back` for a `match` that counts after all, unless its opening has been reused.

    This sets `opening_number` on the object, and the caller saves it.
    """
    takes_seeds = _takes_seeds(batch)
    if match.opening_number is not None or not (batch.book_id or takes_seeds):
        return
    cursors = _cursors(batch.book_id, [(match.white_id, match.black_id)])
    [cursor] = cursors.values()
    returned = _openings(batch.book, [match] * len(cursor.returned), cursor.returned)
    for number, opening in zip(cursor.returned, returned, strict=True):
        same_seed = not takes_seeds or match.setup.get("seed") == _seed(batch, match, number)
        if opening == match.opening and same_seed:
            match.opening_number = number
            cursor.returned.remove(number)
            _save(cursors)
            return


def _takes_seeds(group: Batch | Stage) -> bool:
    return group.pool.spec.takes_seed(group.conditions or {})


def _openings(book: Book | None, matches: Sequence[Match], numbers: Sequence[int]) -> list[str]:
    """Return the opening that each match gets for its cursor number in `numbers`."""
    if book is None:
        return [""] * len(matches)
    places = [
        position_in_book(match.white_id, match.black_id, number, book.size or 1)
        for match, number in zip(matches, numbers, strict=True)
    ]
    return books.openings_at(book, places)


def _seed(group: Batch | Stage, match: Match, number: int) -> int:
    """Return the controller's seed for opening `number`, which is the same for both colours.

    A game may draw its start position or its dice from the seed, so a pair must share it.
    """
    players = sorted((match.white_id, match.black_id))
    return records.digest(*players, str(group.book_id), str(number)) % 2**31


def _take_for_both(one: OpeningCursor, other: OpeningCursor) -> int:
    """Take one opening number from the cursors of both colours, and return it.

    The cursor that is behind keeps the numbers that it skips, for later games.
    """
    number = max(one.next, other.next)
    for cursor in (one, other):
        cursor.give_back(list(range(cursor.next, number)))
        cursor.next = number + 1
    return number


def _cursors(book_id: int | None, pairs: Collection[tuple[str, str]]) -> _Cursors:
    """Return the cursor of each pair of White and Black. A missing one is created unsaved."""
    found: _Cursors = {}
    remaining = iter(sorted(pairs))
    # The query matches every combination of these Whites and Blacks, so it asks for few at a time.
    while some := list(islice(remaining, 50)):
        whites, blacks = map(set, zip(*some, strict=True))
        known = OpeningCursor.objects.filter(book=book_id, white__in=whites, black__in=blacks)
        found |= {(cursor.white_id, cursor.black_id): cursor for cursor in known}
    return {
        (white, black): found.get((white, black))
        or OpeningCursor(book_id=book_id, white_id=white, black_id=black)
        for white, black in pairs
    }


def _save(cursors: _Cursors) -> None:
    bulk.update([cursor for cursor in cursors.values() if cursor.pk], "next", "returned")
    OpeningCursor.objects.bulk_create(cursor for cursor in cursors.values() if not cursor.pk)
