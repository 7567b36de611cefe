"""Tests of the site's list of engine tests, and of the forms that start or repeat such a test."""

from pathlib import Path

import pytest

from arena import models
from arena.admin import links
from arena.admin.goals import OWN
from matches.models import Run
from registry.models import Engine
from tests.arena.admin.pages import buttons_of, links_in, text_of
from tests.matches.play import play_out, strength_tests, take, tunings


@pytest.mark.slow
def test_one_list_holds_all_kinds_with_their_figures(pool, browser):
    Path("spsa.txt").write_text("Hash,2,1,9,1,0.1")
    pool("gate", "a", "--against", "b", "--sprt", 0, 200, "--tc", "8+0.08", "--detach")
    play_out("a")
    pool("compare", "b", "c", "--games", 2, "--detach", "--note", "new search")
    pool("tune", "c", "--parameters", "spsa.txt", "--games", 2, "--detach")
    pool("run", "--games", 1, "--detach")
    client = browser("viewer")

    def labels(address):
        return [str(row.run) for row in client.get(address, follow=True).context["cl"].rows]

    gate, comparison, tuning = strength_tests().last(), strength_tests().first(), tunings().get()
    assert labels(links.listing("test")) == [str(tuning), str(comparison), str(gate)]
    assert labels(links.listing("test", q="search")) == [str(comparison)]
    assert labels(links.listing("test", kind="gate", verdict__exact="promoted")) == [str(gate)]
    assert labels(links.listing("test", kind="tune", pool__id__exact=gate.pool_id)) == [str(tuning)]
    text = text_of(client.get(links.listing("test")))
    assert f"a vs b promoted {gate} 8+0.08 s SPRT [0, 200] logistic Elo" in text
    assert (
        f"LLR {gate.test.state.llr:.2f} (-2.94, 2.94) {gate.test.state.estimate.elo:+.1f} Elo [+"
        in text
    )


@pytest.mark.parametrize(("goal", "bounds"), [("gain", (0, 5)), ("non_regression", (-5, 0))])
@pytest.mark.parametrize("title", ["", "on"])
def test_a_preset_decides_the_bounds(show, goal, bounds, title):
    show(models.Test, "compare").send(
        new="a", base="b", goal=goal, title=title, elo0=7, games=2, model="logistic"
    )
    run = strength_tests().get()
    assert (run.test.sprt.elo0, run.test.sprt.elo1, run.test.games) == (*bounds, 100_000)
    assert (run.test.sprt.model, run.kind) == ("normalized", "gate" if title else "compare")


@pytest.mark.parametrize(
    ("typed", "refusal"),
    [({"title": "on", "odds": 2}, "not for the title"), ({"threshold": 0.6}, "only for the title")],
)
def test_a_setting_of_the_other_kind_is_refused(show, typed, refusal):
    assert refusal in show(models.Test, "compare").send(new="a", base="b", **typed).text
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    "command",
    [
        "compare a b --sprt 0 5 --tc 8+0.08 --note why --priority 3",
        "compare a b --sprt -3 1 --games 500 --model logistic --alpha 0.1 --max-actions 90",
        "compare a a --games 8 --nodes 9 --odds 2 --option A=1 --new-option B=2 --base-option C=3",
        "compare a b --sprt 0 2 --depth 3 --then --tc_40+0.4_--sprt_0.5_2.5",
        "gate a --against b --games 20 --threshold 0.6 --stop-early --k-factor 8 --manual",
        "gate a --against b --sprt 0 5",
    ],
)
def test_run_again_starts_the_very_same_test(pool, show, command):
    words = [word.replace("_", " ") for word in command.split()]
    pool(*words, *([] if "--manual" in words else ["--detach"]))
    page = show(strength_tests().get(), "again")
    assert 'class="notice"' not in page.text
    page.send()

    def order(run):
        stages = [(stage.experiment, stage.conditions) for stage in run.stages]
        return stages, run.k_factor, run.kind, run.description, run.priority, run.manual

    second, first = strength_tests()
    assert order(second) == order(first)


def test_run_again_says_what_its_form_cannot_hold(pool, show):
    stages = ("--then", "--depth 2 --alpha 0.1", "--then", "--depth 3")
    pool("compare", "a", "b", "--sprt", 0, 5, *stages, "--detach")
    pool("pool", "update", "default", "--resign-score", 500)
    text = text_of(show(strength_tests().get(), "again"))
    for lost in ("now decides “Resign score”", "also differed in “Alpha”", "It had 3 stages"):
        assert lost in text


def test_an_operator_cannot_run_again_what_sets_options(pool, browser):
    pool("compare", "a", "b", "--games", 2, "--option", "Hash=1", "--detach")
    client, test = browser("operator"), strength_tests().get()
    assert "Run again" not in buttons_of(client.get(links.page_of(test)))
    assert "maintainer" in client.get(links.action(test, "again"), follow=True).text


def test_a_tuning_runs_again_from_its_start(pool, show):
    Path("spsa.txt").write_text("Hash,2,1,9,1,0.1")
    pool("tune", "c", "--parameters", "spsa.txt", "--games", 4, "--depth", 2, "--detach")
    play_out("white")
    show(tunings().get(), "tune_again").send()
    second, first = (
        (t.stage.experiment.parameters, t.conditions, t.games) for t in tunings().all()
    )
    assert second == first


def test_a_manual_gate_says_what_it_waits_for_and_is_handed_over(pool, browser):
    pool("gate", "a", "--against", "b", "--games", 4, "--manual")
    client = browser("operator")
    page = client.get(links.page_of(strength_tests().get()))
    assert "waits for a controller to claim 4 scheduled games" in page.text
    assert take() is None
    client.post(links_in(page)["“Play on workers”"], {"apply": ""})
    assert take()


def test_the_form_starts_on_the_engine_and_its_champion(pool, show):
    pool("pool", "update", "default", "--champion", "b")
    fields = show(Engine.objects.get(pk="c"), "compare").fields
    assert (fields["new"], fields["base"], fields["goal"]) == (["c"], ["b"], ["gain"])


def test_resuming_twice_leaves_a_manual_gate_to_its_controllers(pool, act):
    pool("gate", "a", "--against", "b", "--games", 4, "--manual")
    gate = strength_tests().get()
    act(gate, "pause")
    act(gate, "resume")
    assert "is active already" in act(gate, "resume")
    assert "is active already" in act([gate], "resume")
    assert take() is None


@pytest.mark.parametrize(("chosen", "model"), [("", "normalized"), ("logistic", "logistic")])
def test_bounds_of_a_second_stage_alone_are_on_the_forms_scale(show, chosen, model):
    stages = {"goal": OWN, "games": 2, "then_elo0": 0, "then_elo1": 5, "model": chosen}
    show(models.Test, "compare").send(new="a", base="b", title="on", **stages)
    again = show(strength_tests().get(), "again")
    assert 'class="notice"' not in again.text
    again.send()
    assert [gate.stages[1].experiment.sprt.model for gate in strength_tests().all()] == [
        model,
        model,
    ]


def test_a_test_is_found_by_its_number(pool, browser):
    Path("spsa.txt").write_text("Hash,2,1,9,1,0.1")
    pool("run", "--games", 1, "--detach")
    pool("gate", "a", "--against", "b", "--games", 2, "--detach")
    pool("tune", "c", "--parameters", "spsa.txt", "--games", 2, "--detach")
    client = browser("viewer")
    for test in (strength_tests().get(), tunings().get()):
        rows = client.get(links.listing("test", q=test.pk)).context["cl"].rows
        assert str(test) in [str(row.run) for row in rows]


def test_a_test_is_found_by_its_name_and_by_the_one_that_it_had_before(pool, browser):
    for note in ("(formerly gate 3)", "(formerly gate 31)", "a gate with 3 changes"):
        pool("gate", "a", "--against", "b", "--games", 2, "--detach", "--again", "--note", note)
    *_, second, first = strength_tests()

    def found(text):
        page = browser("viewer").get(links.listing("test", q=text))
        return [row.run.pk for row in page.context["cl"].rows]

    assert first.pk in found("Gate 3")
    assert found("gate 31") == [second.pk]
    assert second.pk in found(f"gate {second.pk}")
    assert set(found("gate 3")) <= {first.pk, 3}
