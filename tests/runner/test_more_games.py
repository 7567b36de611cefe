"""Tests OpenSpiel games, chess variants and tablebases through the commands and the site."""

import chess.syzygy
import pytest

from arena.admin import boards
from matches.models import Match
from registry.models import Book
from registry.services import books
from tests.support import AGENTS, assert_ledger_consistent, mock, program


def two_agents(arena, game):
    """Set the pool's `game`, and register two agents that always take the first legal action."""
    arena("pool", "update", "default", "--game", game)
    for id in "ab":
        arena("register", id, "--agent", f"{AGENTS}:First")


def openings():
    """Return the openings of the only stored book."""
    book = Book.objects.get()
    return books.openings_at(book, range(book.size))


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("kuhn_poker", "hidden information"),
        ("matrix_rps", "do not move in turns"),
        ("pig(players=3)", "for 3 players"),
        ("misere(game=efg_game(filename=x))", "names a file"),
        ("conect_four", "It has connect_four"),
        ("connect_four(row=5)", "Unknown parameter 'row'"),
        ("connect_four(rows=0)", "Check its parameters"),
    ],
)
def test_another_game_is_refused_with_the_reason(arena, game, message):
    assert message in arena.refused("pool", "create", "p", "--game", f"openspiel:{game}")
    assert "p" not in [pool["name"] for pool in arena.json("pool", "list")]


def test_a_game_has_one_name_and_is_not_cut_short_by_default(arena):
    arena("pool", "create", "go", "--game", "openspiel:go(komi=7.5, board_size=19)")
    [pool] = [pool for pool in arena.json("pool", "list") if pool["name"] == "go"]
    assert pool["game"] == "openspiel:go(board_size=19,komi=7.5)"
    assert pool["conditions"] == {"max_actions": 722}
    assert "--max-actions" not in arena("pool", "update", "go", "--game", "openspiel:nim").out


def test_a_depth_is_refused_for_a_gtp_engine_before_any_game(arena):
    arena("pool", "update", "default", "--game", "openspiel:go")
    for id in "ab":
        arena("register", id, "--command", f"./{id}")
    assert "no depth limit" in arena.refused("run", "--games", 2, "--depth", 3, "--detach")


@pytest.mark.slow
def test_a_pair_shares_its_opening_and_repeats_are_noticed(shell, arena):
    two_agents(arena, "openspiel:connect_four")
    shell("run", "--games", 20, "--jobs", 2)
    moves = [match.record.pgn.partition("\n\n")[2][:80] for match in Match.objects.all()]
    assert sorted(map(moves.count, moves)) == [2] * 20
    assert not Match.objects.filter(repeat=True).exists()
    shell("run", "--games", 6, "--no-book")
    assert Match.objects.filter(repeat=True).count() == 4
    steps = boards.text_steps("openspiel:connect_four", Match.objects.latest("pk").record.pgn)
    assert (steps[1].label, steps[2].placement.split()[-2:]) == ("1. x0", ["o......", "x......"])
    assert arena("export").out.count("[Result") == 26
    assert_ledger_consistent()


def test_an_openspiel_book_is_lines_of_actions(arena, tmp_path):
    two_agents(arena, "openspiel:tic_tac_toe")
    (tmp_path / "book.txt").write_text("# mine\n4 0\r\n[4, 0]\n0,1 # an edge\n0 3 1 4 2\n")
    assert "already over" in arena("book", "add", "book.txt", "--pool", "default").err
    assert openings() == ["4 0", "0 1"]
    (tmp_path / "book.txt").write_text("4\n4 4\n")
    assert "line 2: 4 is not" in arena.refused("book", "add", "book.txt", "--pool", "default")


@pytest.mark.parametrize(
    ("variant", "text", "opening"),
    [
        ("3check", "4k3/8/8/8/8/8/8/4K2R w K - 1+2 0 9", "4k3/8/8/8/8/8/8/4K2R w K - 1+2 0 9"),
        ("3check", "4k3/8/8/8/8/8/8/4K2R w K - 0 9 +2+1", "4k3/8/8/8/8/8/8/4K2R w K - 1+2 0 9"),
        ("crazyhouse", "4k3/8/8/8/8/8/8/Q~3K3[Np] w - -", "4k3/8/8/8/8/8/8/Q~3K3[Np] w - - 0 1"),
        ("racingkings", '[Variant "Racing Kings"]\n\n1. Kh3 *', "startpos moves h2h3"),
    ],
)
def test_a_variants_book_is_read_by_its_rules_and_serves_no_other(trio, variant, text, opening):
    trio("pool", "update", "default", "--game", "chess", "--variant", variant, "-m", text)
    assert openings() == [opening]
    assert f"checked for {variant}" in trio.refused("schedule", 2, "--variant", "chess")


@pytest.mark.slow
def test_a_variant_has_its_own_list_and_openings(shell, arena):
    for id, protocol in (("a", "uci"), ("b", "xboard")):
        arena("register", id, "--command", program("fairy-stockfish"), "--protocol", protocol)
    shell("run", "--games", 4, "--variant", "crazyhouse", "--depth", 2, "--jobs", 2)
    [row, _] = arena.json("leaderboard", "--variant", "crazyhouse")
    assert (row["fitted_games"], row["forfeits"]) == (4, 0)
    assert len(boards.steps(Match.objects.first().record.pgn)) > 20
    assert "does not go with" in arena.refused("schedule", 2, "--variant", "horde", "--chess960")


@pytest.mark.slow
def test_tablebases_are_asked_for_by_a_run_and_named_by_each_worker(shell, arena, tmp_path):
    for name in chess.syzygy.tablenames(piece_count=3):
        (tmp_path / f"{name}.rtbw").touch()
    for id in "ab":
        arena("register", id, "--command", mock())
    flags = ("run", "--games", 1, "--no-book", "--depth", 1)
    assert "no Syzygy tables" in arena.refused(*flags, "--syzygy-pieces", 3)
    assert "to the workers" in arena.refused(*flags, "--syzygy", tmp_path, "--detach")
    shell(*flags, "--syzygy", tmp_path)
    shell(*flags, "--syzygy-pieces", 3, ARENA_SYZYGY=tmp_path)
    shell(*flags, ARENA_SYZYGY=tmp_path)
    asked = [m.conditions.get("syzygy_pieces") for m in Match.objects.valid().order_by("pk")]
    assert asked == [3, 3, None]


def test_games_are_imported_only_into_a_pool_of_their_own_kind(arena, tmp_path):
    game = '[White "x"]\n[Black "y"]\n[Result "1-0"]\n{}\n1. e4 e5 2. Nf3 Nc6 1-0\n\n'
    (tmp_path / "games.pgn").write_text(game.format("") + game.format('[Variant "KOTH"]\n'))
    arena("pool", "create", "four", "--game", "openspiel:connect_four")
    assert "Imported 0 games" in arena("import", "games.pgn", "--pool", "four").out
    arena("pool", "create", "hill", "--variant", "kingofthehill")
    assert "Imported 1 game " in arena("import", "games.pgn", "--pool", "hill").out
    refusal = arena.refused(
        "pool", "update", "hill", "--game", "openspiel:hex", "--reset-conditions"
    )
    assert "King of the Hill games" in refusal
