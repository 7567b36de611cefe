"""Tests the parsers of the lines that engines print."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.games.protocols.five_d_uci import reported_metrics
from runner.games.protocols.uci import option_command, parse_option
from runner.games.protocols.uci_info import SearchInfo, best_move, reports_over
from runner.games.rules.five_d import FiveDRules

SPACE = st.sampled_from([" ", "  ", "\t", " \t "])
VOCABULARY = """info string score cp mate depth nodes nps multipv lowerbound pv e2e4 bestmove option
name type spin combo check button min max var default mcts_stats ips= ips=3 = - + 0 1 -7 ² ٣ 1e9"""
WORDS = st.sampled_from([*VOCABULARY.split(), "9" * 5000]) | st.text(max_size=3)
STARTS = ["", "info", "info score cp", "info mcts_stats", "bestmove", "option name X type spin min"]
# These lines begin as real ones do, and continue with random words.
NOISE = st.builds(
    lambda start, space, words: space.join([start, *words]),
    st.sampled_from(STARTS),
    SPACE,
    st.lists(WORDS, max_size=10),
)


def metrics_of(*lines):
    """Return the metrics that are read from the `info` lines of one search."""
    info = SearchInfo()
    for line in lines:
        info.add(line)
    info.read()
    return info.metrics()


@given(
    fields=st.permutations(
        ["depth 5", "seldepth 9", "score cp -31", "nodes 70", "nps 8", "multipv 1", "pv e2e4 e7e5"]
    ),
    space=SPACE,
    rest=st.sampled_from(["", " string depth 1 score mate 2 upperbound nodes 3"]),
)
def test_fields_come_in_any_order_between_any_white_space(fields, space, rest):
    line = f"info {' '.join(fields)}{rest}".replace(" ", space)
    assert metrics_of(line) == {"engine_score": "-31", "depth": "5", "nodes": "70", "nps": "8"}


@pytest.mark.parametrize("between", [[], ["info currmove e2e4" + " " * 70_000]])
@pytest.mark.parametrize(
    ("first", "last", "score", "depth"),
    [
        ("cp 10", "cp 20", "20", "6"),
        ("cp 10", "cp -900 upperbound", "10", "5"),
        ("cp 10", "lowerbound cp 900", "10", "5"),
        ("cp 10 lowerbound", "mate -3", "-M3", "6"),
        ("cp 10 lowerbound", "cp 20 lowerbound", "20", "6"),
        ("cp 10", "cp -50 multipv 2", "10", "5"),
        ("cp 10", "cp nan", "10", "5"),
    ],
)
def test_the_last_exact_score_is_preferred_to_a_bound(between, first, last, score, depth):
    found = metrics_of(
        f"info depth 5 nodes 1 score {first}", *between, f"info depth 6 nodes 2 score {last}"
    )
    assert found == {"engine_score": score, "depth": depth, "nodes": "2"}


@pytest.mark.parametrize(
    ("line", "value", "command"),
    [
        ("option\tname\tHash\ttype\tspin\tmin\t1\tmax\t9", "9", "setoption name Hash value 9"),
        ("option name Book type x type check", "TRUE", "setoption name Book type x value true"),
        ("option name A  B type combo var C  D", "c d", "setoption name A  B value C  D"),
        ("option name Net type filename", "n", "setoption name Net value n"),
    ],
)
def test_an_option_is_set_in_the_engines_own_spelling(line, value, command):
    option = parse_option(line)
    assert option_command(option, option.checked(value)) == command


@given(line=NOISE, value=WORDS)
def test_no_line_breaks_a_parser(line, value):
    found = metrics_of(line)
    assert found.keys() <= {"engine_score", "depth", "nodes", "nps"}
    assert not reports_over(line, 0) or int(found["nodes"]) > 0
    assert len(best_move(line) or []) <= 1
    assert reported_metrics(line.split()).keys() <= set(FiveDRules.METRICS)
    if option := parse_option(line):
        try:
            output = option_command(option, option.checked(value)) or ""
        except ValueError as takes:
            output = str(takes)
        assert not output or output.startswith(("setoption name ", "a whole number", "one of"))
