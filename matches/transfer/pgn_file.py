"""Imports the games of PGN files into a pool, for its fitted ratings, without loading whole files.

An import has two passes. The first checks and hashes all games, and spools them to a temporary
file. Meanwhile a second process splits a large file into games. The second pass stores the spooled
games in short transactions, so nothing is written until all files have been checked.

Several files, and the files in a zip archive, are stored as if imported one after the other.
`recognition` explains origins, stubs and bare results, which decide whether a game is new.
"""

import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, fields
from datetime import UTC, date
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import IO, Any, NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from matches.models import GameRecord, Import, Match, Run
from matches.services.ledger import records, repeats, tallies
from matches.services.runs.removal import MOVED_GAMES_STAY
from registry.errors import ConflictError, InvalidError, Notice, Remedy, TooLargeError
from registry.formats import pgn, pgn_records, scores, scoresheet, source
from registry.games.outcomes import Termination
from registry.inputs import dates
from registry.inputs.text import count, storable
from registry.models import Pool
from registry.services.audit import Actor
from registry.services.books import Progress

from . import aliases, exporting, inserting, read_ahead, recognition, variants
from .aliases import Pair
from .filing import Filing
from .players import Players, problem_with

GAMES_PER_WRITE = 2000
GAMES_PER_PICKLE = 50
BYTES_PER_WRITE = 16 * 1024**2
"""One transaction stores up to `GAMES_PER_WRITE` games, and ends early above this much text."""
BYTES_FOR_TWO_PROCESSES = 1024**2
"""The file size from which a second process splits the file into games."""
MAX_PLACES_SHOWN = 10
"""The maximum number of line references that the summary gives for each reason to skip a game."""
_UNREADABLE = "a result that cannot be read"
_CUT_OFF = "cut off at the end of the file"

_Found = tuple[tuple[int, str], pgn.Game, int]
"""A game as it is read: the number and name of its part (such as a member of a zip archive), the
game, and the number of bytes read from the file so far."""


class _Entry(NamedTuple):
    """A checked game, with all that is needed to store it."""

    text: str
    line: int
    white: str
    black: str
    result: str
    is_stub: bool
    number: int
    """The game's position, from 1, among the games of its file that passed the check."""
    variant: str
    play: str
    """The game's start and moves, from which repeats are found."""
    stated_list: str
    """The key of the rating list that the game's tags state."""
    played_on: date | None
    identity: recognition.Identity


@dataclass(slots=True)
class _Row:
    """A light stand-in for a new `Match`, which is slow to construct.

    Its fields, except for `day`, are the columns to insert.
    """

    pool_id: int
    run_id: int
    ordinal: int
    white_id: str
    black_id: str
    white_rating_before: float
    black_rating_before: float
    result: str
    fingerprint: int | None
    rating_list: str
    origin: int | None
    played_on: str | None
    day: date
    """The day under which the tallies count the game."""
    repeat: bool = False
    evidence: bool = False

    # The tallies read these too. They are the same for all imported matches.
    kind = Match.Kind.IMPORTED.value
    status = Match.Status.COMPLETED.value
    altered = False
    fault = exclusion = ""
    in_fit = property(attrgetter("evidence"))


@dataclass
class _Skipped:
    """The number of skipped games for each reason, and where the first few of them are."""

    counts: Counter[str] = field(default_factory=Counter)
    places: dict[str, list[str]] = field(default_factory=dict)

    def add(self, why: str, place: str = "") -> None:
        self.counts[why] += 1
        if place and self.counts[why] <= MAX_PLACES_SHOWN:
            self.places.setdefault(why, []).append(place)

    def update(self, other: "_Skipped") -> None:
        self.counts += other.counts
        for why, places in other.places.items():
            self.places[why] = [*self.places.get(why, ()), *places][:MAX_PLACES_SHOWN]

    def sentences(self) -> Iterator[str]:
        """Yield the summary's lines about the skipped games."""
        for why, number in self.counts.items():
            yield f"Skipped {count(number, 'game')}: {why}."
            yield from (f"  {place}" for place in self.places.get(why, ()))


@dataclass
class _Extent:
    """The number of games in one file or archive member, and how many were imported before."""

    name: str
    """The name to show in messages. It is empty if the import has only this one plain file."""
    ending: str = ""
    """The running hash after the file's last game."""
    total: int = 0
    done: int = 0
    """How many of the file's first games an earlier import, or an earlier file of this one, had."""
    done_by_release_1: int = 0
    """The same as `done`, according to the hashes that release 1 stored."""
    done_in: int | None = None
    """The run ID of the earlier import that went furthest through this file's games."""
    passed_over_bare: bool = False
    """Whether a bare result has been skipped because it was imported before."""
    after_match: int = 0
    """The highest match ID before this file's games are stored."""

    def covers(self, game: _Entry) -> bool:
        """Return whether `game` lies in the first part of the file, which was imported before."""
        if game.identity.former_so_far and game.number <= self.done_by_release_1:
            return True
        return game.number <= self.done


@dataclass(frozen=True)
class GameFile:
    """A file to import, from a path or an upload. `size` is in bytes."""

    name: str
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class ImportRequest:
    """The options of an import."""

    typed_aliases: Sequence[str] = ()
    """Aliases as they are typed on the command line, each as OLD=NEW."""
    aliases: Sequence[Pair] = ()
    """Aliases that are already split into a name and its replacement."""
    one_list: bool = False
    """Whether all games count in the pool's own rating list, whatever their time controls."""
    may_fork: bool = True
    """Whether a second process may help to read a large file."""
    is_pool_chosen: bool = True
    """Whether the user named the pool. If not, a player ID that another pool has is refused."""


@dataclass
class Imported:
    """The outcome of an import."""

    summary: list[str | Notice]
    """The lines of the summary for the user."""
    run: Run | None = None
    """The run that holds the new games. None if no game was new, or for the old tool's database."""
    games: int = 0
    """The number of games that were added from PGN."""
    refused: list[str] = field(default_factory=list)
    """The error message for each file that was left out."""

    @property
    def refusal(self) -> str:
        """A message that lists the files that were left out, and says what to do about them."""
        left_out = f"{count(len(self.refused), 'file')} could not be imported."
        remedy = "Correct them and import again, which adds only what is missing."
        return "\n".join([f"{left_out} {remedy}", *self.refused])


@dataclass
class _Checked:
    """What the first pass has found in one file or in several."""

    skipped: _Skipped = field(default_factory=_Skipped)
    extents: list[_Extent] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    variants: Counter[str] = field(default_factory=Counter)
    """The number of games of each variant."""
    names: dict[tuple[str, str], str] = field(default_factory=dict)
    """Where each player name first occurs in a game of each variant, by `(variant, name)`."""

    def add(self, other: "_Checked") -> None:
        self.skipped.update(other.skipped)
        self.extents += other.extents
        self.remarks += other.remarks
        self.variants += other.variants
        for name, place in other.names.items():
            self.names.setdefault(name, place)


def import_games(
    files: Sequence[GameFile],
    name: str,
    pool: Pool,
    request: ImportRequest,
    progress: Progress | None,
    actor: Actor,
) -> Imported:
    """Import the games of `files` into `pool` as one run, whose description is `name`.

    This also stores new players, as disabled engines, and the request's aliases. Games that the
    pool has imported before are skipped, but may move to another rating list; see `Filing.refile`.
    If no game is new, there is no run.

    A file that fails its check is left out entirely, and is listed in the result's `refused`. If
    every file fails, an error is raised. An import that is cut short keeps the games stored so far.
    """
    with tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as spool:
        importer = _Importer(files, name, spool, pool, request, progress)
        refused = importer.check()
        lines = importer.store(actor)
    if importer.added or importer.filing.moved or importer.new_aliases:
        summary = " ".join(line.text if isinstance(line, Notice) else line for line in lines)
        subject = str(importer.run).lower() if importer.run else f"pool {pool}"
        actor.log("import", subject, f"{name}: {summary}")
    if importer.run:
        importer.run.note(*(line for line in lines if isinstance(line, str)))
        if refused:
            importer.run.note(f"It left out {count(len(refused), 'file')} that could not be read.")
        if importer.filing.moved:
            importer.run.note(MOVED_GAMES_STAY)
        undo = Remedy("undo it", "abort_run", run=importer.run.pk)
        lines.append(Notice(f"This is {str(importer.run).lower()}.", (undo,)))
    return Imported(lines, importer.run, importer.added, refused)


class _Importer:
    """One import of PGN files. Call `check` and then `store`.

    `spool` is the temporary file that holds the games between those two passes.
    """

    def __init__(
        self,
        files: Sequence[GameFile],
        name: str,
        spool: IO[bytes],
        pool: Pool,
        request: ImportRequest,
        progress: Progress | None,
    ) -> None:
        self.files, self.name, self.spool = files, storable(name), spool
        self.pool, self.request, self.progress = pool, request, progress
        self.filing = Filing(pool, one_list=request.one_list)
        self.size, self.bytes_checked = sum(file.size for file in files), 0
        self.last_match = Match.objects.aggregate(last=Max("pk"))["last"] or 0
        self.merged = pool.merged_players()
        self.history = recognition.History(pool)
        self.checked = _Checked()
        self.skipped = self.checked.skipped
        self.endings: set[str] = set()
        """The final running hash of each file that has passed its check."""
        self.run: Run | None = None
        """The import's run. It is created when the first new game is stored."""
        self.added = self.repeats = self.unmovable = self.new_aliases = 0
        self.files_read = self.between_merged = 0

    def check(self) -> list[str]:
        """Check each file and spool its games. Return the error message of each file that fails.

        A file that fails contributes no games. If every file fails, raise an error instead.
        """
        refused = []
        for file in self.files:
            start = self.spool.tell()
            try:
                with file.open() as content, source.blamed_on(file.name):
                    found = self._check(source.Source(content, file.name), file.size)
                self._require_good_names(found)
            except (InvalidError, TooLargeError) as error:
                if len(self.files) == 1:
                    raise
                refused.append(str(error))
                self.spool.seek(start)
                self.spool.truncate()
            else:
                self.checked.add(found)
                self.files_read += 1
                self.endings.update(extent.ending for extent in found.extents)
            self.bytes_checked += file.size
            if self.progress and len(self.files) > 1:
                self.progress(self.bytes_checked, 2 * self.size)
        if len(refused) == len(self.files):
            raise InvalidError("\n".join(["None of the files could be imported.", *refused]))
        return refused

    def _require_good_names(self, checked: _Checked) -> None:
        """Raise InvalidError if a file has a player name that is invalid and has no alias.

        This lets an import of several files leave out just that file. A single file's names are
        checked in `store`.
        """
        bad = {name: place for (_, name), place in checked.names.items() if problem_with(name)}
        if bad and len(self.files) > 1:
            typed, _ = aliases.split(self.request.typed_aliases, bad)
            # This raises InvalidError for a name that is neither an alias nor a stored player.
            Players(self.pool, bad, [*self.request.aliases, *typed])

    def _check(self, file: source.Source, size: int) -> _Checked:
        """Spool the games of one `file` of `size` bytes, and return what was found in it.

        Raise InvalidError if the file cannot be imported.
        """
        checked, has_bare_results = _Checked(), False
        named = file.name if len(self.files) > 1 else ""
        with closing(self._read(file, size, checked)) as found:
            for (_, part), in_part in groupby(found, itemgetter(0)):
                checked.extents.append(_Extent(name=f"{named} {part}".strip()))
                for games in _chunks(self._games(in_part, part, checked), GAMES_PER_PICKLE):
                    # Plain tuples are pickled several times as fast as named ones.
                    pickle.dump([(game[:-1], game.identity[:]) for game in games], self.spool)
                    has_bare_results |= any(game.identity.origin is None for game in games)
        if not checked.variants and not checked.skipped.counts:
            problem = "it holds no PGN games, and it is no database of the old tool."
            raise InvalidError(" ".join([problem, *checked.remarks]))
        if has_bare_results and checked.skipped.counts[_UNREADABLE]:
            raise InvalidError(
                f"{'; '.join(checked.skipped.places[_UNREADABLE])}: {_UNREADABLE}. Correct it, or "
                "write *. Nothing was imported from it, because games with neither moves nor a "
                "round would not be recognized in the corrected file."
            )
        if named:
            checked.remarks = [f"{named}: {remark}" for remark in checked.remarks]
        return checked

    def _read(
        self, file: source.Source, size: int, checked: _Checked
    ) -> Generator[_Found, None, None]:
        """Yield the games of `file`, and finally put the reader's remarks in `checked`.

        A large file is read by a second process, if the request allows that.
        """
        found = _split(file)
        if size >= BYTES_FOR_TWO_PROCESSES and self.request.may_fork:
            found = read_ahead.in_second_process(found)
        checked.remarks = yield from found

    def _record(self, game: _Entry, checked: _Checked) -> None:
        """Record the variant and names of `game` in `checked`, and update its file's extent."""
        extent = checked.extents[-1]
        extent.total, extent.ending = game.number, game.identity.so_far
        if extent.ending in self.endings:
            extent.done = game.number
        if digests := self.history.digests:
            if game.identity.so_far in digests:
                extent.done, extent.done_in = game.number, digests[game.identity.so_far]
            for digest in digests.keys() & game.identity.former_so_far:
                extent.done_by_release_1, extent.done_in = game.number, digests[digest]
        checked.variants[game.variant] += 1
        for name in (game.white, game.black):
            if (game.variant, name) not in checked.names:
                checked.names[game.variant, name] = _place(extent.name, game.line)

    def store(self, actor: Actor) -> list[str | Notice]:
        """Store the spooled games that are new to the pool, and return a report for the user.

        This also stores the new players and aliases. Each chunk of games has its own transaction,
        so an error leaves the earlier chunks stored.
        """
        checked = self.checked
        remarks: list[str | Notice] = [*checked.remarks]
        played = variants.of_pool(self.pool, checked.variants)
        places = {n: place for (v, n), place in checked.names.items() if variants.fits(v, played)}
        typed, unused = aliases.split(self.request.typed_aliases, places)
        given = [*self.request.aliases, *typed]
        players = Players(self.pool, places, given, is_pool_chosen=self.request.is_pool_chosen)
        inserting.expect_many_rows()
        end = self.spool.tell()
        self.spool.seek(0)
        for extent in checked.extents:
            games = self._spooled_games(extent.total)
            extent.after_match = Match.objects.aggregate(last=Max("pk", default=0))["last"]
            for chunk in _chunks(self._admitted(games, played, players), GAMES_PER_WRITE):
                self._write(chunk, extent, players, actor)
                if self.progress:
                    self.progress(end + self.spool.tell(), 2 * end)

        new = f"{count(self.added, 'game')} and {count(players.added, 'new player')}"
        origin = f" from {count(self.files_read, 'file')}" if len(self.files) > 1 else ""
        lines = [f"Imported {new}{origin} into pool {self.pool}."]
        if self.repeats:
            lines.append(
                f"Left {count(self.repeats, 'game')} of those out of the fit: the same players, "
                "colours and moves as an earlier game."
            )
        if self.between_merged:
            lines.append(
                f"Left {count(self.between_merged, 'game')} of those out of the fit: between two "
                "players that are merged."
            )
        lines += self.skipped.sentences()
        remarks += [f"The alias {alias} names no player in the file." for alias in unused]
        if given and (added := aliases.remember(self.pool, given, self.run)):
            self.new_aliases = added
            remarks.append(f"Later imports keep to the aliases of {count(added, 'more name')}.")
        if self.unmovable:
            remarks.append(
                f"{count(self.unmovable, 'game')} with neither moves nor a round cannot be found "
                "again, and stayed where the first import put them."
            )
        remarks += variants.remarks(checked.variants, played)
        return [*lines, *self.filing.sentences(), *players.remarks(), *remarks]

    def _games(self, found: Iterable[_Found], part: str, checked: _Checked) -> Iterator[_Entry]:
        """Yield the games of `found` that can be imported, and record each in `checked`.

        The others, such as unfinished games and the pool's own exports, are counted as skipped.
        `part` is the name of the archive member that the games come from, if any.
        """
        hasher, number = recognition.Hasher(self.history), 0
        skipped, name = checked.skipped, checked.extents[-1].name
        for _, record, bytes_read in found:
            names = {record.tags.get("White", "").strip(), record.tags.get("Black", "").strip()}
            unreadable, mark = record.unreadable_result, exporting.take_mark(record)
            if record.cut:
                skipped.add(_CUT_OFF, f"{_place(name, record.line)}: no result follows its moves")
            elif unreadable:
                skipped.add(_UNREADABLE, f'{_place(name, unreadable[0])}: "{unreadable[1][:40]}"')
            elif record.result is None:
                skipped.add("unfinished")
            elif names & {"", "?"}:
                skipped.add("with no name for a player")
            elif self._is_our_export(record):
                skipped.add("exported from this pool")
            elif mark.startswith(exporting.EXCLUDED):
                skipped.add("marked as excluded")
            else:
                _require_one_result(record, part)
                number, play = number + 1, pgn_records.play_of(record)
                game = _Entry(
                    record.text,
                    record.line,
                    record.tags["White"],
                    record.tags["Black"],
                    record.result,
                    records.is_stub(record),
                    number,
                    variants.of_game(record),
                    play,
                    self.filing.stated_key(record),
                    dates.stated(record.tags.get("Date", "")),
                    hasher.identify(record, play),
                )
                self._record(game, checked)
                if self.progress and number % GAMES_PER_WRITE == 0:
                    self.progress(self.bytes_checked + bytes_read, 2 * self.size)
                yield game

    def _spooled_games(self, number: int) -> Iterator[_Entry]:
        """Yield the next `number` games from the temporary file."""
        while number:
            games = pickle.load(self.spool)  # noqa: S301 (its own file)
            number -= len(games)
            for game, identity in games:
                yield _Entry._make((*game, recognition.Identity._make(identity)))

    def _admitted(self, games: Iterable[_Entry], played: str, players: Players) -> Iterator[_Entry]:
        """Yield the `games` that are of the variant `played` and between two different players.

        The others are counted as skipped.
        """
        for game in games:
            if not variants.fits(game.variant, played):
                self.skipped.add(f"{game.variant}, but the pool plays {played}")
            elif players.ids[game.white] == players.ids[game.black]:
                self.skipped.add("with one player on both sides")
            else:
                yield game

    def _is_our_export(self, record: pgn.Game) -> bool:
        """Return whether `record` is an export of one of this pool's matches, by its Matchid tag.

        The stored match must also have the same result, and the same players and any moves.
        """
        number = record.tags.get("Matchid", "")
        if not (number.isdecimal() and len(number) < 19 and int(number) <= self.last_match):
            return False
        same = Match.objects.filter(pk=int(number), pool=self.pool, result=record.result or "")
        players = ("white", "black", "white__name", "black__name")
        rows = same.values_list(*players, "fingerprint", "record__given_pgn", "record__sheet")
        for white, black, white_name, black_name, fingerprint, given, sheet in rows:
            ids = repeats.players(white, black, self.merged)
            if fingerprint is not None:
                stored_fingerprint: int = fingerprint
                return records.fingerprint(*ids, pgn_records.play_of(record)) == stored_fingerprint
            stored = pgn_records.only_game(scoresheet.pgn_of(given, sheet))
            tags = {"White": white_name, "Black": black_name} | (stored.tags if stored else {})
            exported = (record.tags["White"], record.tags["Black"])
            recorded = (tags["White"], tags["Black"])
            return exported in (recorded, (white_name, black_name), (white, black), ids)
        return False

    @transaction.atomic
    def _write(self, chunk: list[_Entry], extent: _Extent, players: Players, actor: Actor) -> None:
        """Store those games of `chunk` that the pool does not hold yet, in one transaction.

        Games that it does hold may move to another rating list; see `Filing.refile`. Raise
        ConflictError if this import, or the earlier one that it continues, has been undone
        meanwhile.
        """
        Pool.objects.lock(self.pool.pk)
        known_runs = [self.run.pk if self.run else 0, extent.done_in or 0]
        if undone := Run.objects.filter(pk__in=known_runs, status=Run.Status.ABORTED).first():
            raise ConflictError(f"{undone} was undone meanwhile. Import the file again.")
        content = {"pool": self.pool, "digest": chunk[-1].identity.so_far}
        twin = Import.objects.filter(**content).first()
        own_run = self.run.pk if self.run else 0
        identities = [game.identity for game in chunk]
        held = recognition.known(self.pool, identities, own_run, extent.after_match)
        fresh = []
        stated: dict[int, str] = {}
        for game, is_held in zip(chunk, held, strict=True):
            is_bare = game.identity.origin is None
            if is_held or (is_bare and (twin or extent.covers(game))):
                self.skipped.add("imported before")
                extent.passed_over_bare |= is_bare
                players.in_earlier_games.update((game.white, game.black))
                if game.stated_list:
                    stated |= dict.fromkeys(recognition.origins_of(game.identity), game.stated_list)
                    self.unmovable += is_bare and self.filing.one_list
            else:
                fresh.append(game)
        if twin and not extent.covers(chunk[-1]):
            extent.done_in = twin.run_id
        self.filing.refile(stated)
        if not fresh:
            return
        players.save({name for game in fresh for name in (game.white, game.black)})
        self.run = self.run or _new_run(self.pool, self.name, actor)
        self.merged = self.pool.merged_players()
        matches, last_match = _add_games(self.run, fresh, players.ids, self.filing, self.merged)
        extends = extent.done_in if extent.passed_over_bare else None
        stored = {
            "name": self.name,
            "run": self.run,
            "last_match": last_match,
            "extends_id": extends,
        }
        Import.objects.get_or_create(**content, defaults=stored)
        self.added += len(matches)
        left_out = [match for match in matches if not match.evidence]
        between = sum(
            repeats.is_between_merged(m.white_id, m.black_id, self.merged) for m in left_out
        )
        self.between_merged += between
        self.repeats += len(left_out) - between


def _split(file: source.Source) -> Generator[_Found, None, list[str]]:
    """Yield the games of all parts of `file`, and return the reader's remarks about it.

    This uses no database, so it can run in a second process.
    """
    for number, part in enumerate(file.parts()):
        with source.blamed_on(part.name):
            for record in pgn.split(part.blocks()):
                if not record.ending and record.is_last and part.ends_early:
                    record.cut = True
                if record.tags or (record.torn and _may_be_tag(record)):
                    yield (number, part.name), record, file.file.tell()
    return file.remarks()


def _place(part: str, line: int) -> str:
    """Return a location for messages: "a.pgn line 12", or "line 12" if `part` is empty."""
    return f"{part} line {line}".lstrip()


def _may_be_tag(record: pgn.Game) -> bool:
    """Return whether `record` starts as a PGN tag does, and not as a JSON array does."""
    return record.text.startswith("[") and not record.text.startswith(('["', "[{", "[["))


def _require_one_result(record: pgn.Game, part: str) -> None:
    """Raise an error if the game's Result tag contradicts the result after its moves.

    The whole file is then refused, and not only this game.
    """
    if scores.read(record.ending or "") not in (None, record.result):
        problem = (
            f"the Result tag says {record.tags['Result']}, but the moves end in {record.ending}."
        )
        with source.blamed_on(part):
            raise source.LineError(record.line, problem)


def _chunks(games: Iterator[_Entry], most: int) -> Iterator[list[_Entry]]:
    """Yield the `games` in lists of up to `most`.

    A list ends early above `BYTES_PER_WRITE` of text.
    """
    chunk, size = [], 0
    for game in games:
        chunk.append(game)
        size += len(game.text)
        if len(chunk) == most or size > BYTES_PER_WRITE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _new_run(pool: Pool, name: str, actor: Actor) -> Run:
    """Create the run that holds an import's games.

    The run is marked as finished from the start, because a killed import is repeated, not resumed.
    """
    return Run.objects.create(
        pool=pool,
        kind=Run.Kind.IMPORT,
        status=Run.Status.FINISHED,
        description=name,
        rated=False,
        games=0,
        conditions={},
        started_by=actor.name,
    )


def _add_games(
    run: Run, games: list[_Entry], ids: dict[str, str], filing: Filing, merged: dict[str, str]
) -> tuple[list[_Row], int]:
    """Insert `games` as matches of `run`, with their records, and add them to the tallies.

    `ids` maps player names to engine IDs. `merged` maps each merged engine to the one that it was
    merged into. Return the inserted rows and the ID of the last match. The caller holds the pool's
    lock. Raise ConflictError if a player has been deleted meanwhile.
    """
    pool, now = run.pool, timezone.now()
    today = now.astimezone(UTC).date()
    ratings = dict(pool.engines.values_list("pk", "rating"))
    if any(ids[name] not in ratings for game in games for name in (game.white, game.black)):
        raise ConflictError("An import that had its players was undone. Import the file again.")
    matches: list[Any] = []
    for ordinal, game in enumerate(games, run.games + 1):
        white, black = ids[game.white], ids[game.black]
        players = repeats.players(white, black, merged) if merged else (white, black)
        match = _Row(
            pool_id=pool.pk,
            run_id=run.pk,
            ordinal=ordinal,
            white_id=white,
            black_id=black,
            white_rating_before=ratings[white],
            black_rating_before=ratings[black],
            result=game.result,
            fingerprint=None if game.is_stub else records.fingerprint(*players, game.play),
            rating_list=filing.file(game.stated_list),
            origin=game.identity.origin,
            played_on=str(game.played_on) if game.played_on else None,
            day=game.played_on or today,
        )
        matches.append(match)
    repeats.mark(pool, matches)
    if merged:
        for match in matches:
            match.evidence &= not repeats.is_between_merged(match.white_id, match.black_id, merged)
    times = {"scheduled_at": now, "reported_at": now, "completed_at": now}
    template = Match(kind=_Row.kind, status=_Row.status, termination=Termination.IMPORTED, **times)
    columns = [column.name for column in fields(_Row) if column.name != "day"]
    inserting.insert(template, columns, list(map(attrgetter(*columns), matches)))
    tallies.add(matches)
    run.games, run.ended_at = run.games + len(matches), now
    run.save(update_fields=["games", "ended_at"])
    # Filtering by status lets the run's index give its newest matches without sorting.
    newest = run.matches.filter(status=_Row.status).order_by("-pk").values_list("pk", flat=True)
    match_ids = sorted(newest[: len(matches)])
    texts = [(pk, game.text) for pk, game in zip(match_ids, games, strict=True)]
    inserting.insert(GameRecord(), ["match_id", "given_pgn"], texts)
    return matches, match_ids[-1]
