"""What an engine says of itself when it is greeted: its name and its options."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from runner.games.errors import EngineError
from runner.games.process.channel import Channel
from runner.games.process.poller import ProcessPoller
from runner.games.process.transcript import shorten
from runner.job import Job, Seat

from . import PROTOCOLS, configured

MAX_OPTIONS = 1000
_NAME = re.compile(
    r"""^id \s+ name \s+ (.+)     # id name Stockfish 15.1
      | \b myname="([^"]+)"       # feature myname="Phalanx XXV"
    """,
    re.VERBOSE,
)
_OPTION = re.compile(
    r"""^option \s+ name \s+ (.+) \s type \s+ (.+)  # option name Hash type spin default 16
      | \b option="([^"]+?) \s -([^"]+)"             # feature option="Resign -check 0"
    """,
    re.VERBOSE,
)


@dataclass
class Introduction:
    name: str = ""
    options: dict[str, str] = field(default_factory=dict)
    """For each name what it takes, in the engine's words: `spin default 16 min 1 max 1024`."""

    def hear(self, line: str) -> None:
        if found := _NAME.search(line):
            self.name = found[1] or found[2]
        for found in _OPTION.finditer(line):
            if len(self.options) < MAX_OPTIONS:
                self.options[(found[1] or found[3]).strip()] = found[2] or found[4]


class _Overheard(Channel):
    introduction: Introduction

    def lines(self, deadline: float) -> Iterator[str]:
        for line in super().lines(deadline):
            self.introduction.hear(shorten(line))
            yield line


def introduce(seat: Seat, job: Job, poller: ProcessPoller) -> Introduction:
    """As much as it says before anything goes wrong. Raises MissingError if it is not here."""
    kind = PROTOCOLS[seat.protocol]
    channel = _Overheard(poller, poller.spawn(kind.argv(seat), seat.workdir), seat.name)
    channel.introduction = Introduction()
    try:
        engine = kind(channel, replace(seat, options=()), job, tuple(PROTOCOLS.values()))
        engine.greet()
        with suppress(EngineError):
            configured(engine, poller.now() + job.conditions.start_deadline)
    finally:
        poller.kill(channel.process)
    return channel.introduction
