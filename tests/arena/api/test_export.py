"""Tests that the API's export chooses the same games as the command."""

import pytest

from tests.matches.test_export import games, marks  # noqa: F401 (a fixture)


@pytest.mark.usefixtures("games")
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["", "repeat", "", "unrated"]),
        ("include_excluded=true", ["", "repeat", "excluded", "", "unrated"]),
        ("fitted=true", [""]),
        ("tc=7200", [""]),
    ],
)
def test_the_query_chooses_the_games(api, query, expected):
    response = api(f"GET export/?{query}", None, None)
    assert marks(b"".join(response.streaming_content).decode()) == expected
