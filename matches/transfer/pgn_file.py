"""Importing a PGN file's results for the fit, streamed.

All of the file is checked before anything is written. A second process splits a large file into
games, while this one checks and hashes them. The games wait in a temporary file, and are then
stored in short transactions. The files of a zip archive are stored as if imported one after the
other.
"""

import pickle
import tempfile
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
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
from registry.errors import ConflictError, InvalidError, Notice, Remedy
from registry.formats import pgn, pgn_records, scores, scoresheet, source
from registry.games.outcomes import Termination
from registry.games.variants import VARIANTS
from registry.inputs import dates
from registry.inputs.text import count, storable
from registry.models import Pool
from registry.services.audit import Actor
from registry.services.books import Progress

from . import exporting, inserting, read_ahead, recognition, variants
from .filing import Filing
from .players import Players

GAMES_PER_WRITE = 2000
GAMES_PER_PICKLE = 50
BYTES_PER_WRITE = 16 * 1024**2
BYTES_FOR_TWO_PROCESSES = 1024**2
MAX_PLACES_SHOWN = 10
_UNREADABLE = "a result that cannot be read"
_CUT_OFF = "cut off at the end of the file"

_Found = tuple[tuple[int, str], pgn.Game, int]
"""The number and name of a part of the file, a game in it, and how many bytes have been read."""


class _Entry(NamedTuple):
    text: str
    line: int
    white: str
    black: str
    result: str
    is_stub: bool
    number: int
    """Among the finished games of its file, from 1."""
    variant: str
    play: str
    stated_list: str
    played_on: date | None
    identity: recognition.Identity


@dataclass(slots=True)
class _Row:
    """Stands in for a new `Match`, which is slow to make. Its fields are the columns to insert."""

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
    """The tallies read this field, which is no column."""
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
    counts: Counter[str] = field(default_factory=Counter)
    places: dict[str, list[str]] = field(default_factory=dict)

    def add(self, why: str, place: str = "") -> None:
        self.counts[why] += 1
        if place and self.counts[why] <= MAX_PLACES_SHOWN:
            self.places.setdefault(why, []).append(place)

    def sentences(self) -> Iterator[str]:
        for why, number in self.counts.items():
            yield f"Skipped {count(number, 'game')}: {why}."
            yield from (f"  {place}" for place in self.places.get(why, ()))


@dataclass
class _Extent:
    """How many of one file's games there are, and how many of them earlier imports went through."""

    total: int = 0
    done: int = 0
    done_by_release_1: int = 0
    done_in: int | None = None
    """The earlier import that went furthest through this file's games."""
    passed_over_bare: bool = False
    after_match: int = 0
    """The matches that are made from this file have higher IDs."""

    def covers(self, game: _Entry) -> bool:
        if game.identity.former_so_far and game.number <= self.done_by_release_1:
            return True
        return game.number <= self.done


def import_games(
    file: IO[bytes],
    name: str,
    pool: Pool,
    aliases: Sequence[str],
    progress: Progress | None,
    actor: Actor,
    *,
    one_list: bool,
) -> list[str | Notice]:
    with tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as waiting:
        filing = Filing(pool, one_list=one_list)
        job = _Importer(source.Source(file, name), waiting, pool, filing, progress)
        job.check()
        said = job.store(aliases, actor)
    if job.added or filing.moved:
        told = " ".join(line.text if isinstance(line, Notice) else line for line in said)
        subject = str(job.run).lower() if job.run else f"pool {pool}"
        actor.log("import", subject, f"{name}: {told}")
    if job.run:
        job.run.note(*(line for line in said if isinstance(line, str)))
        if filing.moved:
            job.run.note(MOVED_GAMES_STAY)
        undo = Remedy("undo it", "abort_run", run=job.run.pk)
        said.append(Notice(f"This is {str(job.run).lower()}.", (undo,)))
    return said


class _Importer:
    def __init__(
        self,
        games_file: source.Source,
        waiting: IO[bytes],
        pool: Pool,
        filing: Filing,
        progress: Progress | None,
    ) -> None:
        self.waiting, self.filing = waiting, filing
        self.source, self.pool, self.progress = games_file, pool, progress
        self.size = games_file.file.seek(0, 2)
        self.last_match = Match.objects.aggregate(last=Max("pk"))["last"] or 0
        self.history = recognition.History(pool)
        self.skipped = _Skipped()
        self.extents: list[_Extent] = []
        self.source_remarks: list[str] = []
        self.variants: Counter[str] = Counter()
        self.names: dict[tuple[str, str], str] = {}
        """Where each name first stands in a game of each variant."""
        self.run: Run | None = None
        """It is made with the first game that is new."""
        self.added = self.repeats = self.unmovable = 0

    def check(self) -> None:
        has_bare_results = False
        with closing(self._read()) as found:
            for (_, part), in_part in groupby(found, itemgetter(0)):
                extent = _Extent()
                self.extents.append(extent)
                for games in _chunks(self._games(in_part, part, extent), GAMES_PER_PICKLE):
                    # Plain tuples are pickled several times as fast as named ones.
                    pickle.dump([(game[:-1], game.identity[:]) for game in games], self.waiting)
                    has_bare_results |= any(game.identity.origin is None for game in games)
        if not self.variants and not self.skipped.counts:
            problem = "it holds no PGN games, and it is no database of the old tool."
            raise InvalidError(" ".join([problem, *self.source_remarks]))
        if has_bare_results and self.skipped.counts[_UNREADABLE]:
            raise InvalidError(
                f"{'; '.join(self.skipped.places[_UNREADABLE])}: {_UNREADABLE}. Correct it, or "
                "write *. Nothing was imported, because games with neither moves nor a round "
                "would not be recognized in the corrected file."
            )

    def _read(self) -> Generator[_Found, None, None]:
        found = _split(self.source)
        if self.size >= BYTES_FOR_TWO_PROCESSES:
            found = read_ahead.in_second_process(found)
        self.source_remarks = yield from found

    def _note(self, game: _Entry, part: str, extent: _Extent) -> None:
        extent.total = game.number
        if digests := self.history.digests:
            if game.identity.so_far in digests:
                extent.done, extent.done_in = game.number, digests[game.identity.so_far]
            for digest in digests.keys() & game.identity.former_so_far:
                extent.done_by_release_1, extent.done_in = game.number, digests[digest]
        self.variants[game.variant] += 1
        for name in (game.white, game.black):
            if (game.variant, name) not in self.names:
                self.names[game.variant, name] = _place(part, game.line)

    def store(self, aliases: Sequence[str], actor: Actor) -> list[str | Notice]:
        remarks: list[str | Notice] = [*self.source_remarks]
        played = variants.of_pool(self.pool, self.variants)
        places = {n: place for (v, n), place in self.names.items() if variants.fits(v, played)}
        players = Players(self.pool, places, aliases)
        inserting.expect_many_rows()
        end = self.waiting.tell()
        self.waiting.seek(0)
        for extent in self.extents:
            games = self._waiting_games(extent.total)
            extent.after_match = Match.objects.aggregate(last=Max("pk", default=0))["last"]
            for chunk in _chunks(self._admitted(games, played, players), GAMES_PER_WRITE):
                self._write(chunk, extent, players, actor)
                if self.progress:
                    self.progress(end + self.waiting.tell(), 2 * end)

        new = f"{count(self.added, 'game')} and {count(players.added, 'new player')}"
        said = [f"Imported {new} into pool {self.pool}."]
        if self.repeats:
            said.append(
                f"Left {count(self.repeats, 'game')} of those out of the fit: the same players, "
                "colours and moves as an earlier game."
            )
        said += self.skipped.sentences()
        if self.unmovable:
            remarks.append(
                f"{count(self.unmovable, 'game')} with neither moves nor a round cannot be found "
                "again, and stayed where the first import put them."
            )
        if self.variants[pgn.CHESS960] and played == pgn.CHESS:
            create = Remedy("make one", "command", words="pool create NAME --chess960")
            remarks.append(Notice("Chess960 needs a pool of its own.", (create,)))
        for variant in VARIANTS:
            if self.variants[variant.pgn] and played != variant.pgn:
                words = f"pool create NAME --variant {variant.uci}"
                create = Remedy("make one", "command", words=words)
                remarks.append(Notice(f"{variant.pgn} needs a pool of its own.", (create,)))
        return [*said, *self.filing.sentences(), *players.remarks(), *remarks]

    def _games(self, found: Iterable[_Found], part: str, extent: _Extent) -> Iterator[_Entry]:
        """Yield the finished games between two named players, and note each in `extent`."""
        hasher, number = recognition.Hasher(self.history), 0
        skipped = self.skipped
        for _, record, bytes_read in found:
            names = {record.tags.get("White", "").strip(), record.tags.get("Black", "").strip()}
            unreadable, mark = record.unreadable_result, exporting.take_mark(record)
            if record.cut:
                skipped.add(_CUT_OFF, f"{_place(part, record.line)}: no result follows its moves")
            elif unreadable:
                skipped.add(_UNREADABLE, f'{_place(part, unreadable[0])}: "{unreadable[1][:40]}"')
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
                self._note(game, part, extent)
                if self.progress and number % GAMES_PER_WRITE == 0:
                    self.progress(bytes_read, 2 * self.size)
                yield game

    def _waiting_games(self, number: int) -> Iterator[_Entry]:
        """Yield the next games of the temporary file."""
        while number:
            games = pickle.load(self.waiting)  # noqa: S301 (its own file)
            number -= len(games)
            for game, identity in games:
                yield _Entry._make((*game, recognition.Identity._make(identity)))

    def _admitted(self, games: Iterable[_Entry], played: str, players: Players) -> Iterator[_Entry]:
        for game in games:
            if not variants.fits(game.variant, played):
                self.skipped.add(f"{game.variant}, but the pool plays {played}")
            elif players.ids[game.white] == players.ids[game.black]:
                self.skipped.add("with one player on both sides")
            else:
                yield game

    def _is_our_export(self, record: pgn.Game) -> bool:
        number = record.tags.get("Matchid", "")
        if not (number.isdecimal() and len(number) < 19 and int(number) <= self.last_match):
            return False
        same = Match.objects.filter(pk=int(number), pool=self.pool, result=record.result or "")
        players = ("white", "black", "white__name", "black__name")
        rows = same.values_list(*players, "fingerprint", "record__given_pgn", "record__sheet")
        for white, black, white_name, black_name, fingerprint, given, sheet in rows:
            if fingerprint is not None:
                own: int = fingerprint
                return records.fingerprint(white, black, pgn_records.play_of(record)) == own
            stored = pgn_records.only_game(scoresheet.pgn_of(given, sheet))
            tags = {"White": white_name, "Black": black_name} | (stored.tags if stored else {})
            exported = (record.tags["White"], record.tags["Black"])
            recorded = (tags["White"], tags["Black"])
            return exported in (recorded, (white_name, black_name), (white, black))
        return False

    @transaction.atomic
    def _write(self, chunk: list[_Entry], extent: _Extent, players: Players, actor: Actor) -> None:
        """Store the games that the pool does not hold."""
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
        name = storable(self.source.name)
        self.run = self.run or _new_run(self.pool, name, actor)
        matches, last_match = _add_games(self.run, fresh, players.ids, self.filing)
        extends = extent.done_in if extent.passed_over_bare else None
        stored = {
            "name": name,
            "run": self.run,
            "last_match": last_match,
            "extends_id": extends,
        }
        Import.objects.get_or_create(**content, defaults=stored)
        self.added += len(matches)
        self.repeats += sum(not match.evidence for match in matches)


def _split(file: source.Source) -> Generator[_Found, None, list[str]]:
    """Yield the games of all parts of the file, and return its remarks. It needs no database."""
    for number, part in enumerate(file.parts()):
        with source.blamed_on(part.name):
            for record in pgn.split(part.blocks()):
                if not record.ending and record.is_last and part.ends_early:
                    record.cut = True
                if record.tags or (record.torn and _may_be_tag(record)):
                    yield (number, part.name), record, file.file.tell()
    return file.remarks()


def _place(part: str, line: int) -> str:
    return f"{part} line {line}".lstrip()


def _may_be_tag(record: pgn.Game) -> bool:
    """Unlike other text that opens a bracket, such as JSON."""
    return record.text.startswith("[") and not record.text.startswith(('["', "[{", "[["))


def _require_one_result(record: pgn.Game, part: str) -> None:
    if scores.read(record.ending or "") not in (None, record.result):
        problem = (
            f"the Result tag says {record.tags['Result']}, but the moves end in {record.ending}."
        )
        with source.blamed_on(part):
            raise source.LineError(record.line, problem)


def _chunks(games: Iterator[_Entry], most: int) -> Iterator[list[_Entry]]:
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
    """Make the import's run. It is finished at once, since a killed import is simply repeated."""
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
    run: Run, games: list[_Entry], ids: dict[str, str], filing: Filing
) -> tuple[list[_Row], int]:
    """Store and count these games. Return their matches, and the ID of the last one."""
    pool, now = run.pool, timezone.now()
    today = now.astimezone(UTC).date()
    ratings = dict(pool.engines.values_list("pk", "rating"))
    if any(ids[name] not in ratings for game in games for name in (game.white, game.black)):
        raise ConflictError("An import that had its players was undone. Import the file again.")
    matches: list[Any] = []
    for ordinal, game in enumerate(games, run.games + 1):
        white, black = ids[game.white], ids[game.black]
        match = _Row(
            pool_id=pool.pk,
            run_id=run.pk,
            ordinal=ordinal,
            white_id=white,
            black_id=black,
            white_rating_before=ratings[white],
            black_rating_before=ratings[black],
            result=game.result,
            fingerprint=None if game.is_stub else records.fingerprint(white, black, game.play),
            rating_list=filing.file(game.stated_list),
            origin=game.identity.origin,
            played_on=game.played_on and str(game.played_on),
            day=game.played_on or today,
        )
        matches.append(match)
    repeats.mark(pool, matches)
    times = {"scheduled_at": now, "reported_at": now, "completed_at": now}
    template = Match(kind=_Row.kind, status=_Row.status, termination=Termination.IMPORTED, **times)
    columns = [column.name for column in fields(_Row) if column.name != "day"]
    inserting.insert(template, columns, list(map(attrgetter(*columns), matches)))
    tallies.add(matches)
    run.games, run.ended_at = run.games + len(matches), now
    run.save(update_fields=["games", "ended_at"])
    # With the status, the run's index gives its newest matches without sorting.
    newest = run.matches.filter(status=_Row.status).order_by("-pk").values_list("pk", flat=True)
    match_ids = sorted(newest[: len(matches)])
    texts = [(pk, game.text) for pk, game in zip(match_ids, games, strict=True)]
    inserting.insert(GameRecord(), ["match_id", "given_pgn"], texts)
    return matches, match_ids[-1]
