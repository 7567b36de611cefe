"""Finds out whether a UCI engine honours `go nodes`. It may be left searching."""

from dataclasses import dataclass

from .base import Protocol
from .uci_info import SearchInfo, best_move, reports_over

# Quiet, with no forced move, and in no opening book.
POSITION = "position fen 1r3rk1/p1qnbpp1/2p1p2p/8/7P/1P1P1NP1/P3QPB1/R4RK1 w - - 3 21"
# A search overshoots by what each thread visits between two looks at its count.
OVERSHOOT_PER_THREAD = 20_000
FIRST_PATIENCE = 1.5
MANY_NODES = 10_000
FAR_FEWER = 20
SHORT_SEARCH = 0.3


@dataclass(frozen=True)
class _Search:
    nodes: int | None
    """The last count that the engine reported."""
    finished: bool


def searches_on(engine: Protocol) -> str | None:
    """One node is little work for the slowest engine. A second try, with twice the time that the
    first took, excuses a network that loads late, a slow node and a busy machine."""
    most = OVERSHOOT_PER_THREAD * engine.seat.threads
    longest = engine.conditions.move_deadline
    started = engine.poller.now()
    patience = min(FIRST_PATIENCE, longest)
    search = _search(engine, "go nodes 1", patience, most)
    if search.finished and (search.nodes or 0) <= most:
        return None
    if search.finished or _stop(engine):
        patience = min(max(patience, 2 * (engine.poller.now() - started)), longest)
        search = _search(engine, "go nodes 1", patience, most)
    if (search.nodes or 0) > most:
        return f"ignores `go nodes`: asked for 1 node, it searched {search.nodes:,}"
    if not search.finished:
        return f"ignores `go nodes`: asked for 1 node, it still searched after {patience:.1f} s"
    return None


def stops_short(engine: Protocol) -> str | None:
    """Some engines take a limit that they do not know for no time at all. One whose search is
    small under every limit is merely simple."""
    limited = _search(engine, f"go nodes {MANY_NODES}", SHORT_SEARCH, MANY_NODES)
    if not limited.finished or not limited.nodes or limited.nodes * FAR_FEWER > MANY_NODES:
        return None
    enough = max(limited.nodes * FAR_FEWER, MANY_NODES // FAR_FEWER)
    timed = _search(engine, "go movetime 1000", SHORT_SEARCH, enough)
    if (timed.nodes or 0) <= enough:
        return None
    return (
        f"ignores `go nodes`: asked for {MANY_NODES:,} nodes, it stopped after {limited.nodes:,}, "
        "though it searches on when given time"
    )


def _search(engine: Protocol, go: str, seconds: float, most: int) -> _Search:
    """Watch a search until it ends, takes too long or reports over `most` nodes."""
    engine.new_game(engine.poller.now() + engine.conditions.start_deadline)
    engine.channel.send(POSITION, go)
    info, finished = SearchInfo(), False
    for line in engine.channel.lines(engine.poller.now() + seconds):
        engine.note(line)
        info.add(line)
        finished = best_move(line) is not None
        if finished or reports_over(line, most):
            break
    info.read()
    return _Search(info.counted.count("nodes") if info.counted else None, finished)


def _stop(engine: Protocol) -> bool:
    """False if the search does not end."""
    engine.channel.send("stop")
    lines = engine.channel.lines(engine.poller.now() + engine.conditions.move_deadline)
    return any(best_move(line) is not None for line in lines)
