"""Tests that a new kind of experiment needs only its own module and its command's module."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.recorded import DATA
from tests.support import ROOT, mock

# This script runs in a copy of the product, and starts the new experiment by API and by form.
THROUGH_THE_SITE = """
import json
from django.contrib.auth.models import User
from django.test import Client
site = Client(headers={"Host": "localhost"})
site.force_login(User.objects.create_superuser("root"), "django.contrib.auth.backends.ModelBackend")
api = Client(headers={"Host": "localhost", "Authorization": "Token %s"})
asked = {"first": "crasher", "second": "sound", "margin": 2}
by_api = api.post("/api/v1/races/", asked, "application/json").json()
form = "/admin/arena/test/actions/race/"
print(json.dumps({
    "by_api": by_api,
    "button": form in site.get("/admin/arena/test/").text,
    "page": site.post(form, asked | {"apply": ""}, follow=True).text,
    "listed": [race["id"] for race in api.get("/api/v1/races/").json()["results"]],
}))
"""


@pytest.mark.slow
def test_two_new_files_give_a_command_a_route_a_form_and_a_page(tmp_path, mark):
    copy = tmp_path / "copy"
    for package in ("arena", "matches", "registry", "runner", "templates"):
        shutil.copytree(ROOT / package, copy / package)
    for name in ("manage.py", "pyproject.toml"):
        shutil.copy(ROOT / name, copy)
    shutil.copy(DATA / "toy-experiment/experiment.py", copy / "matches/experiments/race.py")
    shutil.copy(DATA / "toy-experiment/command.py", copy / "arena/management/commands/race.py")
    env = os.environ | {"ARENA_HOME": str(tmp_path / "home"), "DATABASE_URL": ""}

    def arena(*words, code=0):
        command = [sys.executable, copy / "manage.py", *words]
        done = subprocess.run(command, env=env, cwd=copy, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout

    arena("makemigrations", "--check", "--dry-run")
    assert "Play until one engine leads" in arena("--help")
    arena("pool", "update", "default", "--game", "chess", "--depth", "1", "--no-book")
    arena("register", "sound", "--command", mock())
    arena("register", "crasher", "--command", mock("--fault", "crash"))
    played = json.loads(arena("race", "sound", "crasher", "--json"))
    assert (played["verdict"], played["games"], played["figures"]) == ("passed", 4, {"lead": 4})

    token = arena("token", "bot", "--role", "operator").strip()
    found = json.loads(arena("shell", "-v0", "-c", THROUGH_THE_SITE % token))
    assert (found["by_api"]["id"], found["by_api"]["headline"]) == (2, "crasher races sound")
    assert (found["button"], found["listed"]) == (True, [3, 2, 1])
    assert "Race 3: crasher races sound" in found["page"]
    for run in "23":
        assert "Failed. The lead is -2." in arena("resume", "--run", run, code=3)
    arena("verify")
