import ast

import pytest

from arena.remedies import WORDINGS, word
from registry.errors import ConflictError, Remedy
from tests.support import ROOT

ERROR = ConflictError(
    "Batch 7 is open.",
    Remedy("finish it", "resume_batch", batch=7),
    Remedy("check its engine", "probe", engine="a"),
    Remedy("take them all", "field", name="all_open"),
)


@pytest.mark.parametrize(
    ("interface", "ways"),
    [
        (
            "command",
            "Finish it with `resume 7`, check its engine with `probe a`, or take them all with "
            "--all-open.",
        ),
        ("api", "Finish it with POST batches/7/resume/ or take them all with the key `all_open`."),
        (
            "admin",
            "Finish it with “Play on workers” on the page of batch 7 or take them all with the "
            "field “All open”.",
        ),
    ],
)
def test_each_interface_words_the_ways_out_that_it_has(interface, ways):
    assert word(ERROR, interface) == f"Batch 7 is open. {ways}"


def remedies_in_the_source():
    for package in ("arena", "runner", "matches", "registry"):
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                is_remedy = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Remedy"
                if is_remedy and node.args and isinstance(node.args[1], ast.Constant):
                    yield Remedy("mend it", node.args[1].value, **{k.arg: 1 for k in node.keywords})


def test_every_remedy_that_a_service_gives_can_be_worded():
    found = list(remedies_in_the_source())
    assert len(found) > 10
    for remedy in found:
        assert remedy.action in WORDINGS
        worded = [word(ConflictError("No.", remedy), name) for name in ("command", "api", "admin")]
        assert set(worded) != {"No."}
