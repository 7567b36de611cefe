import pytest
from django.contrib.auth.models import User
from django.test import Client

from arena.roles import ROLES, grant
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
