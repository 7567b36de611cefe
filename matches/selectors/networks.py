"""The neural networks of a source (a git repository), with the tests that used each."""

from collections import defaultdict
from dataclasses import dataclass

from matches.models import Run
from registry.models import Artifact, Engine, Network, Source


@dataclass(frozen=True)
class UsedNetwork:
    """One of a source's networks, and where it is used."""

    network: Network
    default_for: str
    """The artifact name under which the source's commits get this network by default, or empty."""
    tests: list[int]
    """The IDs of the experiments in which an engine had this network, the latest first."""


def of(source: Source) -> list[UsedNetwork]:
    """Return the networks of `source`, the latest first, each with the tests that used it."""
    engines = Engine.objects.filter(build__source=source.name)
    files = dict(engines.values_list("pk", "build__files"))
    own = Artifact.objects.filter(engine__build__source=source.name)
    for engine, name, sha256 in own.values_list("engine", "name", "sha256"):
        files[engine] = files.get(engine, {}) | {name: sha256}
    runs = Run.objects.experiments().filter(pool__in=engines.values("pool")).order_by("-pk")
    tests: defaultdict[str, list[int]] = defaultdict(list)
    for run, *sides in runs.values_list("pk", "focus", "gate__base"):
        for sha256 in {sha256 for side in sides for sha256 in files.get(side, {}).values()}:
            tests[sha256].append(run)
    defaults = {sha256: name for name, sha256 in source.files.items()}
    return [
        UsedNetwork(network, defaults.get(network.sha256, ""), tests[network.sha256])
        for network in source.networks.all()
    ]
