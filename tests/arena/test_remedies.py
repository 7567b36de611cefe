"""Tests of how each interface words an error's remedies, which tell the user what to do next."""

import ast

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.test import RequestFactory

from arena.admin.wording import linked, reader_middleware
from arena.wording.remedies import WORDINGS, word
from registry.errors import ConflictError, Remedy
from tests.support import ROOT

ERROR = ConflictError(
    "Batch 7 is open.",
    Remedy("finish it", "resume_batch", batch=7),
    Remedy("check its engine", "probe", engine="a"),
    Remedy("take them all", "field", name="all_open"),
)


@pytest.mark.parametrize(
    ("interface", "ways"),
    [
        (
            "command",
            "Finish it with `resume 7`, check its engine with `probe a`, or take them all with "
            "--all-open.",
        ),
        ("api", "Finish it with POST batches/7/resume/ or take them all with the key `all_open`."),
        (
            "admin",
            "Finish it with “Play on workers” on the page of batch 7, check its engine with "
            "“Probe” on the page of engine a, or take them all with the field “All open”.",
        ),
    ],
)
def test_each_interface_words_the_ways_out_that_it_has(interface, ways):
    assert word(ERROR, interface) == f"Batch 7 is open. {ways}"


def remedies_in_the_source():
    """Yield a sample for each `Remedy(...)` call in the product whose action is a literal."""
    for package in ("arena", "runner", "matches", "registry"):
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                is_remedy = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Remedy"
                if is_remedy and node.args and isinstance(node.args[1], ast.Constant):
                    yield Remedy("mend it", node.args[1].value, **{k.arg: 1 for k in node.keywords})


def test_every_remedy_that_a_service_gives_can_be_worded():
    found = list(remedies_in_the_source())
    assert len(found) > 10
    for remedy in found:
        assert remedy.action in WORDINGS
        worded = [word(ConflictError("No.", remedy), name) for name in ("command", "api", "admin")]
        assert set(worded) != {"No."}


def test_on_the_site_each_way_out_links_to_an_action_that_exists(db):
    actions = {
        (str(model._meta.model_name), action.name)
        for model, page in admin.site._registry.items()
        for action in (*page.row_actions, *page.new_actions)
    }
    pages = {wording.page for wording in WORDINGS.values() if wording.page and wording.page.action}
    assert pages <= actions


def test_on_the_site_a_message_is_escaped_and_its_way_out_is_a_link(pool):
    batch = pool.schedule(1)[0]["batch_id"]
    error = ConflictError("<b> is open.", Remedy("finish it", "resume_batch", batch=batch))
    request = RequestFactory().get("/")
    request.user = User(is_superuser=True)
    assert reader_middleware(lambda _: linked(error))(request) == (
        f'&lt;b&gt; is open. Finish it with <a href="/admin/matches/batch/{batch}/actions/play/">'
        f"“Play on workers” on the page of batch {batch}</a>."
    )


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("It takes --tc 40/60+0.5 as its limit.", "It takes 40/60+0.5 s as its limit."),
        (
            "At --movetime 20 --chess960 --draw-score 5.",
            "At 20 ms a move, chess960, draw score 5 cp.",
        ),
        ("a ignores --nodes, it seems.", "a ignores “Nodes”, it seems."),
        ("It died.\n  stderr: bad --depth 3", "It died.\n  stderr: bad --depth 3"),
        ("a--nodes and --nodes-wanted stay", "a--nodes and --nodes-wanted stay"),
        ("It said \x1b[1;31mno\x1b[0m and ?[31mno.", "It said no and no."),
    ],
)
def test_the_site_words_the_flags_in_stored_text_and_drops_colours(stored, shown):
    assert word(stored, "admin") == shown
    assert word(stored, "command") == stored
