"""Tests that a worker which has lost its lease changes nothing, with either kind of source."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from matches.models import Match, Run
from registry.errors import LostLeaseError
from registry.models import Build, Engine, Pin
from runner.messages import (
    BenchFinding,
    Declined,
    FilesFinding,
    NodeLimitFinding,
    Report,
)
from runner.models import Decline
from tests.runner.conftest import settle
from tests.runner.test_sources import MATE, sheet_with


@pytest.fixture(autouse=True)
def logs_dir(source, home):
    """Make the run write each game's log and metrics to files."""
    Run.objects.update(logs_dir=home / "logs")


def report_with(text):
    """Return a report whose log and metrics both hold `text`, to show which report was stored."""
    return Report.of(replace(MATE, log=text, sheet=sheet_with(who=text)))


def files_of_the_game():
    """Return the text of the game's log file, and the first data row of its metrics file."""
    record = Match.objects.get().record
    return Path(record.output_log).read_text(), Path(record.metrics_csv).read_text().split()[1]


def test_a_late_worker_leaves_the_files_of_the_counted_game(source, connect, arena):
    stale, second = source.claim(), connect("second")
    arena("reset-running", stale.games[0].match)
    settle(second, second.claim(), report_with("counted"))
    second.sign_off()
    settle(source, stale, report_with("late"))
    settle(source, stale, Declined("it has no GPU", "white"))
    assert files_of_the_game() == ("counted", "counted")


def test_a_repeated_report_leaves_the_files_of_the_first(source):
    lease = source.claim()
    settle(source, lease, report_with("counted"))
    settle(source, lease, report_with("repeated"))
    assert files_of_the_game() == ("counted", "counted")


def test_a_repeated_report_writes_the_files_that_the_first_did_not_get_to(source, home):
    lease = source.claim()
    settle(source, lease, report_with("counted"))
    shutil.rmtree(home / "logs")
    settle(source, lease, report_with("repeated"))
    assert files_of_the_game() == ("counted", "counted")


def test_an_aborted_game_leaves_no_files(source, arena, home):
    lease = source.claim()
    arena("abort", "match", lease.games[0].match)
    settle(source, lease, report_with("late"))
    assert not (home / "logs").exists()


def test_a_log_that_cannot_be_written_is_kept_in_the_database_and_names_no_file(source, home):
    (home / "logs").write_text("A file is in the way.")
    settle(source, source.claim(), report_with("counted"))
    record = Match.objects.get().record
    assert (record.log, record.output_log, record.metrics_csv) == ("counted", "", "")


@pytest.mark.parametrize("taking", [["reset-running"], ["abort", "match"]])
def test_a_late_worker_records_no_finding(source, connect, arena, taking):
    stale = source.claim()
    connect("second")
    Engine.objects.filter(pk="b").update(build=Build.objects.create())
    arena(*taking, stale.games[0].match)
    for late in (
        lambda: source.tell(FilesFinding("b", {})),
        lambda: source.tell(NodeLimitFinding("b", honoured=False)),
        lambda: source.tell(BenchFinding("b", 7)),
    ):
        with pytest.raises(LostLeaseError):
            late()
    settle(source, stale, Declined("it has no GPU", "white"))
    b = Engine.objects.get(pk="b")
    assert (b.honours_nodes, b.build.bench) == (None, None)
    assert not Pin.objects.filter(engine=b).exists()
    assert not Decline.objects.exists()
