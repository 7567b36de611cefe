"""Tests that a gate, a comparison or a tuning has its run's number wherever it is named."""

from pathlib import Path

import pytest

from matches.models import Batch
from tests.matches.play import finish, start, take

COMMANDS = {
    "gate": "gate a --against b",
    "comparison": "compare a b",
    "tuning": "tune a --parameters spsa.txt",
}


@pytest.mark.parametrize("noun", COMMANDS)
def test_the_number_that_a_command_prints_is_the_one_to_use_everywhere(pool, api, noun):
    Path("spsa.txt").write_text("Hash,2,1,9,1,0.1")
    other = start(2, owner="somebody", rated=False)
    batches = Batch.objects.count()
    started = pool(*COMMANDS[noun].split(), "--games", 4, "--detach", "--json")
    number = started.json["id"]
    assert number == started.json["run_id"] == other.pk + 1
    assert f"{noun.title()} {number}:" in started.err
    finish(match := take())
    game = api(f"GET matches/{match.pk}/")
    assert (game["run_id"], game["batch_id"], game["status"]) == (number, None, "completed")
    assert Batch.objects.count() == batches

    pool("stop", number)
    assert api(f"GET {noun}s/{number}/")["status"] == "finished"
    assert api(f"GET runs/{other.pk}/")["status"] == "active"
    api(f"GET {noun}s/{other.pk}/", status=404)

    def actions(query):
        return [event["action"] for event in api(f"GET events/?{query}")["results"]]

    history = actions(f"search={noun} {number}")
    assert {f"start {noun}", "stop run", "run finished"} <= set(history)
    assert actions(f"search=run {number}") == actions(f"subject={noun} {number}") == history
    assert actions(f"search={noun} {other.pk}") == []


def test_a_controller_claims_the_games_of_the_one_test_that_it_names(api):
    asked = {"candidate": "a", "games": 2, "manual": True}
    _, second = (api("POST gates/", asked | {"against": id}, 201) for id in "bc")
    claim = {"worker": "gpu", "run": second["id"], "batch": second["batch_id"]}
    assert [api("POST matches/claim/", claim)["run_id"] for _ in range(2)] == [second["id"]] * 2
    api("POST matches/claim/", claim, 204)
