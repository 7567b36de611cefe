"""Tests that commands accept a player's name, as the leaderboard shows it, in place of its ID."""

from pathlib import Path


def test_an_imported_players_name_does_as_well_as_its_id(arena):
    Path("g.pgn").write_text('[White "Alder 1.0"]\n[Black "SF d=5"]\n[Result "1-0"]\n\n1-0\n')
    arena("import", "g.pgn")
    arena("pool", "update", "default", "--anchor", "Alder 1.0=2800")
    assert arena.json("pool", "list")[0]["anchors"] == {"Alder-1.0": 2800}
    arena("pool", "update", "default", "--anchor", "SF d=5")
    assert arena.json("pool", "list")[0]["anchor"] == "SF-d=5"
    assert len(arena.json("history", "--engine", "Alder 1.0")) == 1


def test_a_name_that_two_engines_have_is_refused_with_their_ids(trio):
    for id in "ab":
        trio("update", id, "--name", "Same name")
    assert "a, b" in trio.refused("history", "--engine", "Same name")
