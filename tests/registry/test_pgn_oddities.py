import io

import pytest

from matches.services.ledger.records import name_key
from registry.formats import pgn, text_records

MOVES = "1. e4 e5 2. Nf3 Nc6"


def games(text):
    return list(pgn.split(io.StringIO(text)))


@pytest.mark.parametrize(
    "tags",
    [
        '[White "a"]\n[Annotator "x"]\n[Annotator "y"]\n[Black "b"]\n[Result "1-0"]',
        '[White "a"]\n[Black "b"]\n[Result "1-0"]\n[ECO "C44"]\n[ECO "C45"]',
    ],
)
def test_a_tag_that_comes_twice_does_not_split_its_game(tags):
    found = games(f"{tags}\n\n{MOVES} 1-0\n\n" * 2)
    assert [(g.tags["Black"], g.result, len(g.main_line)) for g in found] == [("b", "white", 4)] * 2


@pytest.mark.parametrize("end", ["1-0 (time)", "(1-0)", "1-0 ff", "1/2-1/2 agreed", "White wins"])
def test_a_result_among_other_words_is_not_passed_off_as_unfinished(end):
    [game] = games(f'[Result "*"]\n\n{MOVES} {end}\n\n')
    assert game.unreadable_result == (3, end)


def test_what_a_controller_prints_after_its_game_is_no_part_of_it():
    plays = {
        text_records.play_in(f'[Result "1-0"]\n\n{MOVES} 1-0\nFinished in {seconds} s')
        for seconds in (0.1, 0.2)
    }
    assert plays == {MOVES}


def test_a_space_between_letters_or_digits_makes_another_name():
    names = ["Li Na", "Lina", "v1 1", "v11", "Alder 1.0", "alder1.0 "]
    assert len(set(map(name_key, names))) == 5
