"""Tests that the site's links and buttons work for an engine whose ID looks like part of a URL."""

import pytest

from registry.models import Engine
from tests.arena.admin.pages import links_in

LIST = "/admin/registry/engine/"
IDS = ["actions", "a/actions/clone", "add", "a/ratings", "1/change", "a_2F", "a%b", "a?b", "ü"]


@pytest.mark.parametrize("id", IDS)
def test_an_engine_is_reached_through_every_link_button_and_list_action(pool, browser, id):
    pool("register", id, "--command", "./odd")
    [match] = pool.schedule(1, "--engine", id)
    pool.win(match, id)
    client = browser("maintainer")

    address = links_in(client.get(LIST))[id]
    for other in ("/admin/", "/admin/matches/match/"):
        assert links_in(client.get(other))[id] == address
    page = client.get(address)
    assert page.context["row"].pk == id
    assert client.get(page.context["games_url"]).context["cl"].result_count == 1

    buttons = links_in(page)
    for label in (
        "Start a run",
        "Gate against the champion",
        "Clone",
        "Name, family, series or cap",
        "Disable",
    ):
        form = client.get(buttons[label])
        assert [row.pk for row, _ in form.context["rows"]] == [id]
        assert links_in(form)["Cancel"] == address
    renamed = {"apply": "", "name": "Odd", "max_parallel": 0}
    assert client.post(buttons["Name, family, series or cap"], renamed).url == address

    chosen = {"action": "disable", "_selected_action": [id]}
    assert f'name="_selected_action" value="{id}"' in client.post(LIST, chosen).text
    client.post(LIST, chosen | {"apply": "", "reason": "why"})
    assert list(Engine.objects.filter(enabled=False).values_list("pk", "name")) == [(id, "Odd")]
