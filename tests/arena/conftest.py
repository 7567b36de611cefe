"""Fixtures that use the site through Django's test client."""

# ruff: noqa: F811 (a fixture is imported, and used)
import pytest
from django.contrib.auth.models import User
from django.test import Client

from arena.services.roles import ROLES, grant
from tests.arena.admin.pages import Page, listing
from tests.matches.conftest import pool  # noqa: F401 (a fixture)


@pytest.fixture
def browser(db):
    """Return a function that makes a Django test client, logged in as the user "the-ROLE".

    The role "root" gives a superuser. Any other name that is not in `ROLES` gives a user without a
    role. The `options` go to `Client`.
    """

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
    """Return a function that submits an action's form as a maintainer, and returns the final HTML.

    Its `target` is a row, a list of selected rows, or a model for an action that needs no row.
    `button` names the submit button. Pass `button=None` to get the confirmation page without
    carrying out the action. Only the given `fields` are sent; use `show` to send a form's initial
    values too.
    """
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
    """Return a function that opens an action's form as a superuser, and returns it as a `Page`.

    Its `target` is a row, a list of selected rows, or a model for an action that needs no row.
    """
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
