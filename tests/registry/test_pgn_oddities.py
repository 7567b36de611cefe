"""Tests of reading PGN that is unusual or damaged."""

import io
import random

import pytest

from matches.services.ledger.records import name_key
from registry.errors import InvalidError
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


USUAL_GAMES = [
    '[Event "a"]\n[White "x"]\n[Result "1-0"]\n\n1. e4 {0/3} e5 {a\nb} 2. O-O Nf6+\n3. a4 1-0\n\n',
    '[white "x"]\n[Black "é"]\n1.e4 { [%clk 0:01] } 1... e5 (1... d5 $1)\n2. d4 1/2\n',
    '[White "x"]\n[Result "*"]\n\n*\n\n',
]
DAMAGE = [
    *'{}[]();%"\\\n .*-:/O01!…½\ufeff\x1a\x0c\u2028',
    *["1-0\n", "1 - O\n", "½\n", "\n%", "\n[%a ", '[Event "b"]\n', '[White "q"]\n', "[a:0:1:w]"],
]


def all_that_is_read(blocks):
    """Return everything that the reader finds in the pieces of text `blocks`, with any error."""
    found = []
    try:
        for game in pgn.split(blocks):
            found += [game.line, game.tags, game.boards, game.text, game.torn, game.cut]
            found += [game.variant, game.result, game.main_line, list(game.moves())]
    except InvalidError as error:
        found.append(str(error))
    return found


def test_a_text_gives_the_same_games_in_one_block_as_line_by_line():
    rng = random.Random(1)
    for _ in range(3000):
        text = "".join(rng.choices(USUAL_GAMES, k=4))
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(DAMAGE) + text[at + rng.randrange(2) :]
        assert all_that_is_read([text]) == all_that_is_read(io.StringIO(text)), text


@pytest.mark.parametrize("moves", ["1 . e4 1 ... e5", "1.e4!e5", "1 e4 $1 1… e5?!", "1. e4 e5"])
def test_numbers_and_signs_are_no_moves_however_they_are_spaced(moves):
    assert games(moves)[0].main_line == ["e4", "e5"]
