"""The one list of tests, and the form that starts one."""

from pathlib import Path

import pytest

from arena.admin import links
from arena.admin.presets import OWN
from matches.models import Comparison, Gate, Run, Tuning
from registry.models import Engine
from tests.arena.admin.pages import buttons_of, links_in, text_of
from tests.matches.play import play_out, take


def test_one_list_holds_all_kinds_with_their_figures(pool, browser):
    Path("spsa.txt").write_text("Hash,2,1,9,1,0.1")
    pool("gate", "a", "--against", "b", "--sprt", 0, 200, "--tc", "8+0.08", "--detach")
    play_out("a")
    pool("compare", "b", "c", "--games", 2, "--detach", "--note", "new search")
    pool("tune", "c", "--parameters", "spsa.txt", "--games", 2, "--detach")
    pool("run", "--games", 1, "--detach")
    client = browser("viewer")

    def labels(address):
        return [row.label for row in client.get(address, follow=True).context["cl"].rows]

    gate, comparison, tuning = Gate.objects.last(), Comparison.objects.first(), Tuning.objects.get()
    assert labels(links.listing("test")) == [str(tuning), str(comparison), str(gate)]
    assert labels(links.listing("test", q="search")) == [str(comparison)]
    assert labels(links.listing("gate", verdict__exact="promoted")) == [str(gate)]
    assert labels(links.listing("tuning", run__pool__id__exact=gate.run.pool_id)) == [str(tuning)]
    text = text_of(client.get(links.listing("test")))
    assert f"a vs b promoted {gate} 8+0.08 s SPRT [0, 200] logistic Elo" in text
    assert f"LLR {gate.score.llr:.2f} (-2.94, 2.94) {gate.estimate.elo:+.1f} Elo [+" in text


@pytest.mark.parametrize(("goal", "bounds"), [("gain", (0, 5)), ("non_regression", (-5, 0))])
@pytest.mark.parametrize("title", ["", "on"])
def test_a_preset_decides_the_bounds(show, goal, bounds, title):
    show(Comparison, "compare").send(
        new="a", base="b", goal=goal, title=title, elo0=7, games=2, model="logistic"
    )
    test = Gate.objects.get()
    assert (test.rule.sprt.elo0, test.rule.sprt.elo1, test.games) == (*bounds, 100_000)
    assert (test.rule.sprt.model, test.run.kind) == ("normalized", "gate" if title else "compare")


@pytest.mark.parametrize(
    ("typed", "refusal"),
    [({"title": "on", "odds": 2}, "not for the title"), ({"threshold": 0.6}, "only for the title")],
)
def test_a_setting_of_the_other_kind_is_refused(show, typed, refusal):
    assert refusal in show(Comparison, "compare").send(new="a", base="b", **typed).text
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
    model = Gate if words[0] == "gate" else Comparison
    page = show(model.objects.get(), "again")
    assert 'class="notice"' not in page.text
    page.send()

    def order(test):
        run = test.run
        sides = (test.candidate_id, test.champion_id, test.batch.k_factor)
        return test.stages, sides, run.kind, run.description, run.priority, run.manual

    second, first = model.objects.all()
    assert order(second) == order(first)


def test_run_again_says_what_its_form_cannot_hold(pool, show):
    stages = ("--then", "--depth 2 --alpha 0.1", "--then", "--depth 3")
    pool("compare", "a", "b", "--sprt", 0, 5, *stages, "--detach")
    pool("pool", "update", "default", "--resign-score", 500)
    text = text_of(show(Comparison.objects.get(), "again"))
    for lost in ("now decides “Resign score”", "also differed in “Alpha”", "It had 3 stages"):
        assert lost in text


def test_an_operator_cannot_run_again_what_sets_options(pool, browser):
    pool("compare", "a", "b", "--games", 2, "--option", "Hash=1", "--detach")
    client, test = browser("operator"), Comparison.objects.get()
    assert "Run again" not in buttons_of(client.get(links.page_of(test)))
    assert "maintainer" in client.get(links.action(test, "again"), follow=True).text


def test_a_tuning_runs_again_from_its_start(pool, show):
    Path("spsa.txt").write_text("Hash,2,1,9,1,0.1")
    pool("tune", "c", "--parameters", "spsa.txt", "--games", 4, "--depth", 2, "--detach")
    play_out("white")
    show(Tuning.objects.get(), "again").send()
    second, first = ((t.listed, t.run.conditions, t.run.games) for t in Tuning.objects.all())
    assert second == first


def test_a_manual_gate_says_what_it_waits_for_and_is_handed_over(pool, browser):
    pool("gate", "a", "--against", "b", "--games", 4, "--manual")
    client = browser("operator")
    page = client.get(links.page_of(Gate.objects.get()))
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
    gate = Gate.objects.get()
    act(gate, "pause")
    act(gate, "resume")
    assert "is active already" in act(gate, "resume")
    assert "is active already" in act([gate.run], "resume")
    assert take() is None


@pytest.mark.parametrize(("chosen", "model"), [("", "normalized"), ("logistic", "logistic")])
def test_bounds_of_a_second_stage_alone_are_on_the_forms_scale(show, chosen, model):
    stages = {"goal": OWN, "games": 2, "then_elo0": 0, "then_elo1": 5, "model": chosen}
    show(Comparison, "compare").send(new="a", base="b", title="on", **stages)
    again = show(Gate.objects.get(), "again")
    assert 'class="notice"' not in again.text
    again.send()
    assert [gate.stages[1].rule.sprt.model for gate in Gate.objects.all()] == [model, model]


def test_a_test_is_found_by_its_number(pool, browser):
    Path("spsa.txt").write_text("Hash,2,1,9,1,0.1")
    pool("run", "--games", 1, "--detach")
    pool("gate", "a", "--against", "b", "--games", 2, "--detach")
    pool("tune", "c", "--parameters", "spsa.txt", "--games", 2, "--detach")
    client = browser("viewer")
    for test in (Gate.objects.get(), Tuning.objects.get()):
        rows = client.get(links.listing("test", q=test.pk)).context["cl"].rows
        assert str(test) in [row.label for row in rows]
