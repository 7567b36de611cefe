# ruff: noqa: F811 (a fixture is imported, and used)
"""Tests `probe --strict` through the command, the API and the site."""

import pytest

from registry.models import Engine
from tests.arena.admin.pages import text_of
from tests.arena.api.conftest import api  # noqa: F401
from tests.arena.conftest import act, browser, pool  # noqa: F401
from tests.engines import python_engine
from tests.support import AGENTS, program, slow

pytestmark = pytest.mark.usefixtures("mark")
ILLEGAL_PV = "info=info score cp 1 pv {move} {move}"


@pytest.fixture
def careless(pool):
    """Return a function that registers the engine "new" with some faults, and returns it.

    tests/engines/careless.py explains the `habits` that select the faults.
    """

    def careless(*habits):
        pool("register", "new", "--command", python_engine("careless.py", *habits))
        return Engine.objects.get(pk="new")

    return careless


def checks(done, status):
    """Return the names of the checks that the command's output `done` lists with `status`."""
    return [line[9:] for line in done.out.splitlines() if line.startswith(status)]


@pytest.mark.parametrize(
    ("habit", "check", "shown"),
    [
        ("nameless", "`id name`", "gave none before `uciok`"),
        ("authorless", "`id author`", "gave none before `uciok`"),
        ("info=", "with a score", "> bestmove"),
        ("info=info depth 1", "with a score", "> info depth 1"),
        ("info=info multipv 2 score cp 1", "with a score", "> info multipv 2"),
        ("info=info score cp 1 time 0.5", "integer", "> info score cp 1 time 0.5"),
        ("info=info score cp 1 nps", "integer", "No integer follows `nps`"),
        ("before=info score cp 0.25", "integer", "> info score cp 0.25"),
        ("best=e2e5", "`bestmove` is legal", "> bestmove e2e5"),
        ("best=", "`bestmove` is legal", "< go wtime 100"),
        (ILLEGAL_PV, "PV is legal", "Move 2 of the PV"),
        ("before=info multipv 2 pv 0000", "PV is legal", "> info multipv 2 pv 0000"),
        ("dies=uci", "`uciok`", "exited with code 1 (stderr: giving up)"),
        ("dies=isready", "Answers `isready`", "< isready"),
        ("dies=ucinewgame", "after `ucinewgame`", "< ucinewgame"),
        ("dies=position startpos moves e2e4 e7e5", "Goes on", "exited with code 1"),
        slow("ignores=go btime 100", "only Black's clock", "gave no `bestmove` in 2 s"),
    ],
)
def test_each_fault_fails_its_own_check(pool, careless, habit, check, shown):
    careless(habit)
    done = pool("probe", "new", "--strict", "--move-deadline", 2, code=1)
    [failed] = checks(done, "failed")
    assert check in failed
    assert shown in done.out
    assert "new failed 1 of the 18 strict checks" in done.err


def test_an_engine_without_a_pv_passes_but_is_not_said_to_have_legal_ones(pool, careless):
    careless("info=info score mate -2")
    assert checks(pool("probe", "new", "--strict"), "skipped") == ["Each PV is legal"]


@pytest.mark.slow
def test_stockfish_passes_with_several_pvs(arena):
    arena("register", "sf", "--command", program("stockfish"), "--option", "MultiPV=3")
    assert len(checks(arena("probe", "sf", "--strict"), "passed")) == 18


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--command", python_engine("xboard.py")], "speaks xboard"),
        (["--command", "./absent", "--protocol", "xboard"], "speaks xboard"),
        (["--agent", f"{AGENTS}:First"], "is a Python agent"),
    ],
)
def test_other_protocols_are_refused(pool, flags, why):
    pool("register", "new", *flags)
    assert f"for UCI chess engines, and new {why}" in pool.refused("probe", "new", "--strict")


def test_a_limit_that_would_be_ignored_is_refused(pool):
    assert "--nodes does not apply" in pool.refused("probe", "a", "--strict", "--nodes", 5)


def test_an_operator_probes_through_the_api(api, careless):
    careless("best=e2e5")
    api("POST engines/new/probe/", {"strict": True}, role="viewer", status=403)
    found = api("POST engines/new/probe/", {"strict": True}, role="operator")
    assert (found["passed"], found["name"]) == (False, "Careless")
    [failed] = [one for one in found["checks"] if one["status"] == "failed"]
    assert (failed["line"], failed["sent"][-1]) == ("bestmove e2e5", "go wtime 100")


def test_the_plain_probe_of_the_api_only_asks_for_a_move(api, careless):
    careless("nameless")
    found = api("POST engines/new/probe/")
    assert (found["passed"], found["problem"], found["checks"]) == (True, None, [])


def test_the_engines_page_shows_the_offending_line_as_text(act, careless):
    page = act(careless("best=<b>e2e5"), "strict_probe")
    assert "Latest probe failed" in text_of(page)
    assert "strict checks. failed Each `bestmove` is legal" in text_of(page)
    assert "&gt; bestmove &lt;b&gt;e2e5" in page


def test_the_site_tells_of_a_pass(act, careless):
    assert "passed all 18 strict checks" in text_of(act(careless(), "strict_probe"))
