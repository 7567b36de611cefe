"""Tests of reading and storing opening books in EPD, PGN and Polyglot format."""

import gzip
import io
import struct
import zipfile

import chess
import chess.polyglot
import pytest

from arena.wording import remedies
from matches.models import Batch
from registry.conditions import Conditions
from registry.errors import ArenaError
from registry.models import Book, BookPage
from registry.services import books
from tests.recorded import DATA
from tests.support import TESTER, mock

E4 = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq -"
PASSANT = "rnbqkbnr/ppp1p1pp/8/3pPp2/8/8/PPPP1PPP/RNBQKBNR w KQkq f6"
EPD = f"{E4} 0 1\n{PASSANT} 0 1\n"
PGN = '[Event "a"]\n\n1. e4 e5 *\n\n[Event "b"]\n\n1. d4 d5 2. c4 1/2-1/2\n'


def zipped(**members):
    """Return the bytes of a zip file that has the content of each keyword under that name."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()


def read(content, game="chess", **how):
    """Return the distinct openings of a book for `game` whose file holds `content`."""
    data = content.encode() if isinstance(content, str) else content
    return list(books.distinct_openings(io.BytesIO(data), Book(game=game), None, **how))


@pytest.mark.parametrize(
    "content",
    [
        EPD,
        "\ufeff" + EPD.replace("\n", "\r\n\r\n"),
        f"# my book\n  {E4}\t\n{PASSANT}",
        f'{E4} bm e5; id "one; two";\n{PASSANT};\n',
        f"{E4} 0 1 ; c0 remark\n{PASSANT} 0 1\n{E4}\n",
        f'{E4} c0 "; hmvc 7; a \\" moves e5; fmvn 8";\n{PASSANT};id "x"',
        EPD.encode("utf-16-be"),
        zipped(**{"a.epd": f"{E4}", "b.fen": PASSANT.encode("utf-16")}),
        gzip.compress(EPD.encode(), mtime=0),
        zipped(**{"README": "hello", "b.epd": EPD, "__MACOSX/._b.epd": "\0"}),
    ],
)
def test_every_usual_form_of_a_position_list_reads_the_same(content):
    assert read(content) == [f"{E4} 0 1", f"{PASSANT} 0 1"]


def test_epd_move_counters_are_kept():
    assert read(f"{E4} hmvc 3; fmvn 9;") == [f"{E4} 3 9"]


@pytest.mark.parametrize(
    "content",
    [
        PGN,
        PGN.replace("\n\n", "\n").replace("\n", "\r\n"),
        "1. e4 e5\n1.d4 d5 2.c4\n",
        "1. e4 {best\n[by test]} (1. d4 (1. c4) d5) 1... e5! $1 ; rest {\n*\n"
        "% note\n1. d4 d5 2. c4 *",
        "1. e4 e5 +/- 1/2\n1. d4 d5 = 2. c4 += 1 - 0",
        "1 e4 e5\n1 d4 d5 2 c4",
        "e4 e5 *\nd2d4 d7d5 ; as in Morphy, 1-0\nc4 *",
        '[Event "a"] 1. e4 e5 *[Event "b"]\n1. d4 d5 2. c4',
        PGN.replace("e5", "e5 {caf\xe9}").encode("latin-1"),
    ],
)
def test_every_usual_form_of_pgn_reads_the_same(content):
    assert read(content) == ["startpos moves e2e4 e7e5", "startpos moves d2d4 d7d5 c2c4"]


def test_a_pgn_opening_may_start_from_a_position():
    assert read(f'[Fen "{E4} 0 1"]\n1... c5 *') == [f"{E4} 0 1 moves c7c5"]


def test_a_controllers_book_is_one_opening_a_line():
    assert read("B E5\r\n\r\nB C3\n", "custom") == ["B E5", "B C3"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{EPD}\nnonsense here\n", "line 4"),
        (f"{EPD}8/8/8/8/8/8/8/8 w - -\n", "line 3: the position is not legal"),
        ("7k/5Q2/6K1/8/8/8/8/8 b - -", "line 1: the game is already over"),
        (PGN.replace("2. c4", "\n2. Ke3"), "line 8: Ke3"),
        (PGN.replace("e5", "e5 2. Sf3"), "line 3: Sf3"),
        (PGN.replace("e5", "e5 {open"), "line 3: a comment"),
        ('[Event "a"]\n\n1. e4 e5\n\n1. d4 d5', "line 5: move 1 comes again"),
        ("e4 e5\nd4 d5", "line 1: these lines may be one game or several"),
        (EPD.encode() + b"\0", "line 3: the file is damaged or in another format"),
        (gzip.compress(EPD.encode(), mtime=0)[:-8] + bytes(8), "damaged"),
        (zipped(**{"a.epd": EPD, "b.epd": EPD + "x\n"}), "b.epd: line 3"),
        ("\n\n", "no openings"),
        ("bbqnnrkr/pppppppp/8/8/8/8/PPPPPPPP/BBQNNRKR w KQkq - 0 1", "line 1: the castling"),
    ],
)
def test_a_broken_book_is_refused_before_any_game_is_scheduled(trio, tmp_path, content, message):
    (tmp_path / "book").write_bytes(content.encode() if isinstance(content, str) else content)
    assert message in trio.refused("schedule", 2, "--openings", "book")
    assert not Batch.objects.exists()


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_BYTES", "unpacks to"), ("MAX_OPENINGS", "limit of 1")]
)
def test_a_book_past_a_limit_leaves_nothing(db, monkeypatch, limit, message):
    monkeypatch.setattr(books, limit, {"MAX_BYTES": 1000, "MAX_OPENINGS": 1}[limit])
    with pytest.raises(ArenaError, match=message):
        books.load(io.BytesIO(gzip.compress(EPD.encode() * 100)), "big", "chess", actor=TESTER)
    assert not Book.objects.exists()


def test_a_book_is_checked_once(arena, tmp_path, monkeypatch):
    (tmp_path / "b.epd").write_text(EPD)
    first = arena.json("book", "add", "b.epd")
    monkeypatch.setattr(
        "registry.formats.openings.read_chess", lambda *_: pytest.fail("read again")
    )
    assert arena.json("book", "add", "b.epd") == first
    assert first[0]["size"] == 2


def test_a_load_that_was_cut_short_is_completed(db):
    text = "\n".join(f"opening {n}" for n in range(3 * BookPage.SIZE)).encode()
    book = books.load(io.BytesIO(text), "lines", "custom", actor=TESTER)
    Book.objects.update(size=None)
    book.pages.filter(number=2).delete()
    book = books.load(io.BytesIO(text), "lines", "custom", actor=TESTER)
    assert books.openings_at(book, [599, 0, 200]) == ["opening 599", "opening 0", "opening 200"]


def test_the_built_in_books_are_large_and_distinct():
    positions = {chess.Board(fen).epd() for fen in read(books.built_in(Conditions(), "chess")[1])}
    assert len(positions) >= 4000
    assert len(read(books.built_in(Conditions(chess960=True), "chess")[1])) == 960


FILES = DATA / "files"
STALEMATE = "7k/5Q2/6K1/8/8/8/8/8 b - -"


@pytest.mark.parametrize(
    ("name", "flags", "size"),
    [("b-utf16.epd", [], 2), ("one-move.bin", [], 1), ("b-fullgames.pgn", ["--plies", 2], 2)],
)
def test_saved_books_load(arena, name, flags, size):
    assert arena.json("book", "add", FILES / name, *flags)[0]["size"] == size


def test_each_cut_of_a_file_is_a_book_of_its_own(arena):
    def add(plies):
        return arena.json("book", "add", FILES / "b-fullgames.pgn", "--plies", plies)[0]["id"]

    one, two = add(1), add(2)
    assert add(1) == one != two
    assert books.openings_at(Book.objects.get(pk=two), [1]) == ["startpos moves e2e4 e7e5"]


def test_plies_goes_with_openings_wherever_that_is_taken(trio):
    cut = ("--openings", FILES / "b-fullgames.pgn", "--plies", 1)
    assert trio.schedule(1, *cut)[0]["opening"] in ("startpos moves d2d4", "startpos moves e2e4")
    trio("pool", "create", "cut", *cut)
    assert [book.name for book in Book.objects.all()] == ["b-fullgames.pgn (1 ply)"]
    players = ("--white", mock(), "--black", mock(), "--depth", 1, "--max-actions", 2)
    played = trio("autoplay", *players, "-m", "1. h4 h5 2. Ke3", "--plies", 2).out
    assert "1. h4 {book} h5" in played


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--plies", 2], "--openings"),
        (["-m", E4, "--plies", 2], "no moves to cut"),
        (["-m", "1. e4", "--plies", 0], "from 1 to"),
    ],
)
def test_plies_is_never_ignored(trio, flags, message):
    assert message in trio.refused("schedule", 1, *flags)


def polyglot(*lines):
    """Return the bytes of a Polyglot book of `lines`, each of which is a string of UCI moves."""
    entries = set()
    for line in lines:
        board = chess.Board()
        for move in map(chess.Move.from_uci, line.split()):
            entries.add(
                (chess.polyglot.zobrist_hash(board), move.from_square << 6 | move.to_square)
            )
            board.push(move)
    return b"".join(struct.pack(">QHHI", key, move, 1, 0) for key, move in sorted(entries))


def test_a_polyglot_book_gives_the_ends_of_its_lines():
    castles = "e2e4 e7e5 g1f3 g8f6 f1c4 f8c5 e1h1"
    book = polyglot(castles, "d2d4 d7d5", "g1f3 g8f6 f3g1 f6g8", "g1f3 g8f6 e2e4 e7e5")
    ends = [opening.split()[2:] for opening in read(zipped(**{"b.bin": book}))]
    assert sorted((len(moves), moves[-1]) for moves in ends) == [(2, "d7d5"), (7, "e1g1")]
    assert sorted(read(book, plies=1)) == [f"startpos moves {m}" for m in ("d2d4", "e2e4", "g1f3")]
    assert read(book + b"\n") == read(book)
    with pytest.raises(ArenaError, match="Polyglot book is damaged"):
        read(book[:-3])
    with pytest.raises(ArenaError, match="Polyglot"):
        read(book, "custom")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{EPD}{STALEMATE}\n", "the game is already over (first at line 3)"),
        (f"{EPD}{E4[:30]}", "cut off"),
        (f'{PGN}\n[Event "c"]\n\n1. c4 {{open', "cut off"),
        (f'{PGN}\n[Event "c"]\n\n1. c4 N', "cut off"),
        (f'{PGN}\n[Event "c"]\n[Si', "cut off"),
        (f'{PGN}\n[Variant "Atomic"]\n\n1. c4 *', "Atomic"),
    ],
)
def test_a_few_unusable_openings_are_skipped_and_counted(arena, tmp_path, content, message):
    (tmp_path / "book").write_text(content)
    done = arena("book", "add", "book", "--json")
    assert done.json[0]["size"] == 2
    assert f"Skipped 1 opening: {message}" in done.err


def test_a_book_of_mostly_finished_games_points_to_plies():
    with pytest.raises(ArenaError, match=r"in 2 of 3 openings") as refusal:
        read("1. f3 e5 2. g4 Qh4# 0-1\n1. f4 e5 2. g4 Qh4# 0-1\n1. e4 *")
    assert "--plies" in remedies.word(refusal.value, "command")


def test_a_limit_given_twice_is_a_usage_error(trio):
    for flag in ("--movetime", "--nodes", "--depth", "--tc"):
        assert "given twice" in trio("schedule", 1, flag, 10, flag, 20, code=2).err
    assert not Batch.objects.exists()
