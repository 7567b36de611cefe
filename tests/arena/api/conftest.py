import json

import pytest

from arena.services import accounts
from arena.services.roles import ROLES
from tests.support import TESTER


@pytest.fixture
def api(pool, client):
    """Calls the API with a role's token, and checks the status and the shape of any error."""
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
