"""Tests of a source's page, and of cloning a built engine on the site."""

import hashlib
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from arena.admin import links
from registry.models import Engine, Source
from registry.services import builds, sources
from tests.arena.admin.pages import text_of
from tests.matches.play import play_out
from tests.repositories import RECIPE


@pytest.mark.slow
def test_a_sources_page_says_whether_each_commit_has_built(pool, tiny, browser):
    tiny.commit("Break it", {"depth.h": "#error out of ideas\n"}, branch="broken")
    tiny.commit("Play elsewhere", branch="far")
    pool("source", "add", "mine", "--repo", tiny, "--build", "make EXE={out}")
    pool("probe", "mine@main", "--depth", 1)
    pool("clone", "mine@far", "shares-the-build")
    pool("compare", "shares-the-build", "a", "--games", 2, "--detach")
    play_out("a")
    pool("compare", "mine@patch", "mine@broken", "--games", 2, "--detach")
    pool.refused("compare", "mine@broken", "a", "--games", 2)
    page = text_of(browser("viewer").get(links.page_of(Source.objects.get())))
    assert "main built “Play chess”" in page
    assert "far built “Play elsewhere”" in page
    assert "patch no build is known yet “Search deeper”" in page
    assert "broken build failed “Break it”" in page
    assert "it exited with code 2" in page


def test_a_commit_that_one_host_has_built_is_shown_as_built(pool, tiny, browser):
    pool("source", "add", "mine", "--repo", tiny, *RECIPE)
    pool("clone", "mine@main", "copy")
    builds.note_failure("copy", "Worker small has no compiler.")
    sources.agree_on_bench("copy", 21, "large")
    page = text_of(browser("viewer").get(links.page_of(Source.objects.get())))
    assert "main built" in page
    assert "no compiler" not in page


def test_an_upload_in_the_clone_form_replaces_the_file_of_the_build(pool, tiny, show):
    Path("depth.h").write_text("#define DEPTH 1\n")
    build = "sh -c 'cp {artifact:depth.h} . && make EXE={out}'"
    pool("source", "add", "mine", "--repo", tiny, "--build", build, "--artifact", "depth.h")
    pool("clone", "mine@main", "parent")
    new = b"#define DEPTH 2\n"
    form = show(Engine.objects.get(pk="parent"), "clone")
    unchecked = form.send(id="next", uploads=SimpleUploadedFile("depth.h", new))
    assert "is not built on the site's host" in text_of(unchecked)
    page = unchecked.send(apply="regardless")
    assert f"Build file depth.h {hashlib.sha256(new).hexdigest()}" in text_of(page)
    assert "info depth 2" in pool("probe", "next", "--depth", 1).out
