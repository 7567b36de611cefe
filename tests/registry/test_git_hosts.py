"""Tests of the names and the diff links with which an engine test shows its commits."""

import pytest

from matches.experiments.base import title
from registry.models import Build, Notification
from registry.services import git_hosts
from tests.matches.play import play_out
from tests.repositories import RECIPE


@pytest.mark.parametrize(
    ("url", "page"),
    [
        ("https://github.com/me/engine.git", "https://github.com/me/engine/compare/b..n"),
        ("https://me:token@github.com/me/engine/", "https://github.com/me/engine/compare/b..n"),
        ("git@github.com:me/my.engine.git", "https://github.com/me/my.engine/compare/b..n"),
        ("ssh://git@gitlab.com:2222/a/b/c.git", "https://gitlab.com/a/b/c/-/compare/b..n"),
        ("http://git.example.com:3000/me/x", "http://git.example.com:3000/me/x/compare/b..n"),
        ("https://bitbucket.org/me/engine.git", ""),
        ("file:///srv/me/engine", ""),
        ("/srv/me/engine", ""),
        ('https://github.com/me/"><script>', ""),
    ],
)
def test_the_diff_is_linked_on_hosts_that_show_one(url, page):
    new, base = (Build(commit=commit, web_url=git_hosts.page_of(url)) for commit in "nb")
    assert git_hosts.diff_url(new, base) == page


@pytest.mark.parametrize(
    ("name", "typed", "shown"),
    [
        ("mine@514ce93871", "mine@idea", "mine@idea [514ce93871]"),
        ("mine@514ce93871.2+new.1a2b3c", "mine@v1", "mine@v1 [514ce93871.2]+new.1a2b3c"),
        ("mine@514ce93871 (new)", "mine@main", "mine@main [514ce93871] (new)"),
        ("mine@514ce93871", "mine@514ce", "mine@514ce93871"),
        ("mine@514ce93871", "mine@514ce93871aaaa", "mine@514ce93871"),
        ("plain", "plain", "plain"),
    ],
)
def test_a_side_is_shown_as_it_was_typed(name, typed, shown):
    assert title(name, typed) == shown


def test_a_test_keeps_its_branches_names_and_links_to_pushed_commits(arena, tiny):
    arena("pool", "update", "default", "--game", "chess")
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    arena("notify", "add", "json://127.0.0.1:9")
    tiny.git("remote", "add", "origin", "git@github.com:me/tiny.git")
    tiny.git("update-ref", "refs/remotes/origin/main", "main")
    assert arena.json("compare", "mine@patch", "--games", 2, "--detach")["diff_url"] is None
    tiny.git("update-ref", "refs/remotes/origin/patch", "patch")
    found = arena.json("compare", "mine@patch", "--games", 2, "--detach")
    commits = f"{tiny.git('rev-parse', 'main')}..{tiny.git('rev-parse', 'patch')}"
    assert found["diff_url"] == f"https://github.com/me/tiny/compare/{commits}"
    play_out()
    notification = Notification.objects.first()
    assert "mine@patch [" in notification.title
    assert "Search deeper" in notification.body
    assert found["diff_url"] in notification.body
    tiny.git("branch", "--force", "main", "patch")
    arena("compare", "mine@main", "--games", 2, "--detach")
    last_line = arena("comparisons").out.splitlines()[-1]
    assert ("mine@patch [" in last_line, last_line.endswith("Search deeper")) == (True, True)
