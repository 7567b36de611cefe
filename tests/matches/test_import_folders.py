"""Tests importing several files as one run, and reading Ordo's files of anchors and aliases."""

import gzip
import io
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from matches.models import Match, Run
from registry.errors import InvalidError
from registry.formats import ordo
from registry.models import Engine, Pool
from tests.matches.pgn_games import MOVES, game, leaderboard, match, write
from tests.support import assert_ledger_consistent

# A bare result has no moves, date or round by which an import could recognize it.
BARE = '[White "a"]\n[Black "b"]\n[Result "1-0"]\n\n1-0\n\n'


def test_files_and_folders_are_one_run_with_each_game_once(arena):
    shared, stub = game("a", "b", moves=MOVES), game("b", "a")
    write("in/one.pgn", shared, stub, game("a", "c"))
    write("in/deep/two.PGN", stub, shared)
    write("in/notes.txt", "not a game")
    Path("in/three.pgn.gz").write_bytes(gzip.compress(game("c", "b").encode()))
    output = arena("import", "in", write("named.txt", game("d", "a")), "in/one.pgn").out
    assert "Imported 5 games and 4 new players from 4 files" in output
    assert "Skipped 2 games: imported before" in output
    assert "Not read from the folders: in/notes.txt" in output
    assert_ledger_consistent()
    arena("abort", "run", Run.objects.get().pk, "--reason", "wrong")
    assert not Engine.objects.exists()


def test_bare_results_of_a_file_and_its_grown_copy_count_once(arena):
    arena("import", write("in/1.pgn", BARE * 3).parent, write("2.pgn", BARE * 5))
    assert Match.objects.count() == 5


def test_a_bad_file_is_left_out_whole_and_added_once_it_is_corrected(arena):
    good_games = match("x", "y", 40, 0, 0)
    write("in/1.pgn", game("a", "b"))
    write("in/2.pgn", good_games, game("x", "y").replace("\n 1-0", "\n 0-1"))
    write("in/3.pgn", game("b", "c"))
    done = arena("import", "in", "missing.pgn", code=1)
    assert "in/2.pgn: line 641" in done.err
    assert "Cannot read missing.pgn" in done.err
    assert (Match.objects.count(), set(leaderboard(arena))) == (2, {"a", "b", "c"})
    write("in/2.pgn", good_games)
    assert "Imported 80 games" in arena("import", "in").out


@pytest.mark.parametrize("name", ["x" * 201, "Al\ufffdder"])
def test_a_file_with_a_bad_name_is_left_out_alone(arena, name):
    files = write("good.pgn", game("a", "b")), write("bad.pgn", game("c", name))
    assert "bad.pgn line 1" in arena("import", *files, code=1).err
    assert set(leaderboard(arena)) == {"a", "b"}


def test_an_alias_mends_a_damaged_name(arena):
    files = write("good.pgn", game("a", "b")), write("bad.pgn", game("c", "Al\ufffdder"))
    arena("import", *files, "--alias", "Al\ufffdder=Alder")
    assert set(leaderboard(arena)) == {"a", "b", "c", "Alder"}


def test_two_lists_can_have_the_same_players(arena):
    file = write("1.pgn", game("Alder 1.0", "Birch"))
    for pool in ("slow", "quick"):
        arena("pool", "create", pool)
    arena("import", file, "--pool", "slow")
    write("anchors.csv", '"Alder 1.0",2350\nBirch,2000\n')
    anchor = ("pool", "update", "quick", "--anchors", "anchors.csv")
    assert "Pool quick has no player Alder 1.0" in arena.refused(*anchor)
    assert "is player Birch~2" in arena("import", file, "--pool", "quick").out
    later = write("2.pgn", game("Birch", "Alder 1.0"))
    assert "1 game and 0 new players" in arena("import", later, "--pool", "quick").out
    arena(*anchor)
    assert Pool.objects.get(name="quick").anchors == [["Alder-1.0~2", 2350], ["Birch~2", 2000]]
    # If the players are known in another pool, the user has probably forgotten --pool.
    assert "is an engine of pool slow" in arena.refused("import", later)
    assert_ledger_consistent()


def test_aliases_are_remembered_until_they_are_forgotten(arena):
    write("names.csv", '"Alder 1.0", "Alder v1" ,"Alder, the first"\r\n\r\nBirch 2,Birch II\r\n')
    arena("import", write("1.pgn", game("Alder v1", "Cedar")), "--aliases", "names.csv")
    arena("import", write("2.pgn", game("Alder, the first", "Birch II")))
    assert set(leaderboard(arena)) == {"Alder-1.0", "Birch-2", "Cedar"}
    assert "circle" in arena.refused("import", "2.pgn", "--alias", "Birch 2=Birch II")
    left = arena.json("aliases", "--forget", "birch ii")["aliases"]
    assert left == {"Alder v1": "Alder 1.0", "Alder, the first": "Alder 1.0"}
    arena("import", write("3.pgn", game("Cedar", "Birch II")))
    assert "Birch-II" in leaderboard(arena)


def test_undoing_an_import_takes_its_aliases_back(arena):
    arena("import", write("1.pgn", game("x", "c")), "--alias", "x=right")
    arena("import", write("2.pgn", game("x", "c")), "--alias", "x=wrong")
    arena("abort", "run", Run.objects.latest("pk").pk, "--reason", "wrong alias")
    assert arena.json("aliases")["aliases"] == {"x": "right"}


def test_anchors_are_found_by_name_alias_and_merge(arena):
    games = match("Alder 1.0", "Birch", 2, 1, 1), match("Cedar", "Old Cedar", 1, 0, 1)
    arena("import", write("1.pgn", *games), "--alias", "B=Birch")
    arena("merge", "Old Cedar", "Cedar")
    write("anchors.csv", '"alder 1.0", 2350.5\nB,2170\n"Old Cedar",\t2000\n')
    arena("pool", "update", "default", "--anchors", "anchors.csv")
    write("anchors.csv", '"Birch",1\n"Elm 2",2\n')
    assert "no player Elm 2" in arena.refused(
        "pool", "update", "default", "--anchors", "anchors.csv"
    )
    assert Pool.objects.get().anchors == [["Alder-1.0", 2350.5], ["Birch", 2170], ["Cedar", 2000]]


@pytest.mark.parametrize(
    ("read", "line"),
    [
        (ordo.anchors, '"a",2350,5'),
        (ordo.anchors, '"a";2350'),
        (ordo.anchors, '"a",nan'),
        (ordo.aliases, '"a";"b"'),
        (ordo.aliases, "a=b"),
        (ordo.aliases, '"a,"b"'),
    ],
)
def test_a_line_that_could_be_misread_is_refused(read, line):
    with pytest.raises(InvalidError, match=r"f\.csv: line 2"):
        read(io.BytesIO(f"x,1\n{line}\n".encode()), "f.csv")


def test_a_list_is_kept_on_the_site(arena, admin_client):
    arena("pool", "create", "kept")
    page = f"/admin/registry/pool/{Pool.objects.get(name='kept').pk}/"
    texts = {"1.pgn": match("Ash 1", "Ash 2", 1, 0, 2), "2.pgn": game("x", "Elm"), "3.pgn": "junk"}
    files = [SimpleUploadedFile(name, text.encode()) for name, text in texts.items()]
    form = {"apply": "", "games": files, "aliases": SimpleUploadedFile("a.csv", b"Ash two,x\n")}
    answer = admin_client.post(f"{page}actions/import/", form, follow=True).text
    assert "Imported 7 games" in answer
    assert "3.pgn: it holds no PGN games" in answer
    merge = {"apply": "", "into": "Ash-2"}
    admin_client.post("/admin/registry/engine/Ash-two/actions/merge/", merge)
    view = "?family=Ash&best_version=on"
    [_, row] = admin_client.get(f"{page}csv/{view}").text.splitlines()
    assert row.startswith("Ash-2,Ash 2,1500.0,7,")
    assert "Not shown: 2 engines" in admin_client.get(f"{page}change/{view}").text
    admin_client.post(f"{page}actions/aliases/", {"apply": "", "add": "y=Elm", "forget": "x"})
    assert arena.json("aliases")["aliases"] == {"y": "Elm"}
