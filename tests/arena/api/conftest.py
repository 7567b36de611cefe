"""The fixture that calls the API through Django's test client."""

import json

import pytest

from arena.services import accounts
from arena.services.roles import ROLES
from tests.support import TESTER


@pytest.fixture
def api(pool, client):
    """Return a function that calls the API, as in `api("POST runs/", {"games": 2}, 201)`.

    The function asserts that the response has `status`, and that an error has the standard keys. It
    returns the parsed JSON, or the response itself if that is not JSON. With `status=None` it
    accepts any status and always returns the response.

    `body` is sent as JSON unless it is bytes. `role` is the name of a role, a token, or None to
    send no token. Other keywords are sent as headers.
    """
    tokens = {name: accounts.make_token(name, role, actor=TESTER) for name, role in ROLES.items()}

    def api(request, body=None, status=200, role="maintainer", **headers):
        method, route = request.split(" ", 1)
        if role:
            headers["Authorization"] = f"Token {tokens.get(role, role)}"
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body)
        response = client.generic(
            method, f"/api/v1/{route}", data, "application/json", headers=headers
        )
        assert status in (None, response.status_code), response.getvalue()
        if response.status_code >= 400:
            assert response.json().keys() == {"code", "detail"}
        is_json = status and response.get("Content-Type") == "application/json"
        return response.json() if is_json else response

    return api
