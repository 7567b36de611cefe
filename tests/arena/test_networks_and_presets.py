"""Tests of networks and presets in the API and on the site."""

from django.core.files.uploadedfile import SimpleUploadedFile

from arena import models
from arena.admin import links
from matches.models import Run
from registry.models import Engine, Preset, Source
from tests.arena.admin.pages import text_of
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.matches.play import play_out
from tests.registry.test_networks import mine  # noqa: F401 (a fixture)

# ruff: noqa: F811


def test_an_operator_uses_presets_but_only_a_maintainer_changes_files(api, mine):
    api("POST presets/", {"name": "quick", "flags": "--nodes 5 --option Depth=2"}, 201)
    api("PATCH sources/mine/", {"preset": "quick"})
    body = {"new": "mine@patch", "sprt": [0, 5], "then": [{"preset": "ltc"}]}
    api("POST comparisons/", body, 201)
    first, second = api("POST comparisons/", body, 201, "operator")["stages"]
    assert (first["conditions"]["nodes"], second["conditions"]["tc"]) == (5, "40+0.4")
    assert second["new_options"] == [["Depth", "2"], ["Hash", "64"]]
    for own in ({"new_artifacts": ["old.nnue"]}, {"base_bench": 5}):
        api("POST comparisons/", body | own, 403, "operator")
    on_the_sites_disk = {"new_artifacts": [f"{mine}/depth.h"]}
    assert "neither a file nor" in str(api("POST comparisons/", body | on_the_sites_disk, 404))


def test_a_network_is_uploaded_tested_and_downloaded_on_the_site(mine, act, browser):
    upload = SimpleUploadedFile("<b>best.nnue", b"#define DEPTH 3\n")
    act(models.Test, "compare", goal="gain", new="mine@main", preset="stc", new_file=upload)
    run, viewer = Run.objects.get(), browser("viewer")
    assert (run.gate.new.parent_id, run.gate.base_id) == (mine.id("main"),) * 2
    act(Source.objects.get(), "add_networks", uploads=[SimpleUploadedFile("next.nnue", b"4")])
    page = viewer.get(links.page_of(Source.objects.get()))
    [unused, used, _default] = page.context["networks"]
    assert (unused.tests, used.tests, "<b>best" in page.text) == ([], [run.pk], False)
    download = viewer.get(f"/admin/registry/source/networks/{used.network.pk}/file/")
    assert download.getvalue() == b"#define DEPTH 3\n"
    assert "mine@main [" in text_of(viewer.get(links.listing("test")))


def test_the_form_does_not_let_its_goal_undo_a_presets_bounds(act, browser):
    typed = {"new": "a", "base": "b", "preset": "simplify"}
    assert "has the bounds [-5, 0]" in act(models.Test, "compare", goal="gain", **typed)
    act(models.Test, "compare", goal="own", games=2, then_preset="ltc", **typed)
    run = Run.objects.get()
    assert [stage.experiment.sprt.elo0 for stage in run.stages] == [-5, -5]
    play_out()
    assert "By machine" in text_of(browser("viewer").get(links.page_of(run)))


def test_presets_sources_and_benches_are_changed_on_the_site(mine, act, browser, show, pool):
    assert "unrecognized arguments" in act(Preset, "add_preset", name="quick", flags="--fast")
    act(Preset, "add_preset", name="quick", flags="--nodes 5")
    assert "quick --nodes 5" in text_of(browser("viewer").get(links.listing("preset")))
    before = Source.objects.get()
    show(before, "edit").send(preset="quick", require_bench="on")
    after = Source.objects.get()
    assert (after.preset, after.require_bench) == ("quick", True)
    assert (after.files, after.build_command) == (before.files, before.build_command)
    pool("source", "reset-bench", "mine@main", "--bench", 7)
    act(Engine.objects.get(pk=mine.id("main")), "reset_bench", bench=8)
    assert Engine.objects.get(pk=mine.id("main")).build.bench == 8
