# ruff: noqa: F811 (a fixture is imported, and used)
import pytest
from django.contrib.auth.models import User
from django.test import Client

from arena.services.roles import ROLES, grant
from tests.arena.admin.pages import Page, listing
from tests.matches.conftest import pool  # noqa: F401 (a fixture)


@pytest.fixture
def browser(db):
    """Makes a logged-in client for a role."""

    def browser(role, **options):
        user, _ = User.objects.get_or_create(username=f"the-{role}", is_superuser=role == "root")
        if role in ROLES:
            grant(user, ROLES[role])
        client = Client(**options)
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return browser


@pytest.fixture
def act(pool, browser):
    """Submits an action's page as a maintainer: on a row, on a model's list, or on several rows."""
    client = browser("maintainer")

    def act(target, action, /, button="apply", **fields):
        if isinstance(target, list):
            url = listing(target[0])
            fields |= {"action": action, "_selected_action": [row.pk for row in target]}
        else:
            row = "" if isinstance(target, type) else f"{target.pk}/"
            url = f"{listing(target)}{row}actions/{action}/"
        response = client.post(url, ({button: ""} if button else {}) | fields, follow=True)
        assert response.status_code == 200
        return response.content.decode()

    return act


@pytest.fixture
def show(pool, browser):
    """Opens an action's page: for a model, a row or a list of rows."""
    client = browser("root")

    def show(target, action):
        first = target[0] if isinstance(target, list) else target
        url = listing(first)
        if isinstance(target, list):
            chosen = {"action": action, "_selected_action": [row.pk for row in target]}
            return Page(client, url, client.post(url, chosen))
        url += (
            f"actions/{action}/" if isinstance(target, type) else f"{target.pk}/actions/{action}/"
        )
        return Page(client, url, client.get(url, follow=True))

    return show
