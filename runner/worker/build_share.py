"""Share the host's cores between a build and the games that are played meanwhile.

A build takes a slot as a game does, and its priority is lowered while timed games are played.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from runner.games.process.child import Process
from runner.games.process.poller import ProcessPoller

from . import machine, slots
from .slots import Need, Slots

LOWEST_PRIORITY = 19
LOOK_SECONDS = 0.1
"""How often a running build checks whether timed games are being played."""


class BuildShare:
    """The slots and the CPU priority of one build.

    A build competes with untimed games as an equal, and yields to timed games.
    """

    def __init__(self, host: Slots) -> None:
        self.host = host
        self.need = host.met or Need()
        """The slots for the build: those of the game that needs it, or one slot without a game."""
        self._lowered: Process | None = None

    def lower_priority(self, process: Process) -> None:
        """Give `process` and its children the lowest priority if others are playing timed games.

        Call this repeatedly while the build runs.
        """
        if process is not self._lowered and self.host.others_play_timed():
            self._lowered = process
            for pid in process.family():
                with suppress(OSError):
                    os.setpriority(os.PRIO_PGRP, os.getpgid(pid), LOWEST_PRIORITY)
        # A priority cannot be raised again. So a lowered build keeps a core to itself, in case
        # untimed games follow the timed ones.
        self.host.take(Need(self.need.slots, self.need.timed or process is self._lowered))


@contextmanager
def taken(host: Slots | None, poller: ProcessPoller, name: str) -> Iterator[BuildShare]:
    """Wait for a build's slot, hold it during the `with` block, and yield the `BuildShare`.

    There is no wait unless timed games fill all cores. `name` names the build in the log. A worker
    must pass its own `host` slots, because closing a second handle to their file would release its
    locks.
    """
    shared = host or slots.of_host(machine.cpus(), pin=False)
    share, is_for_a_game, is_timed = BuildShare(shared), bool(shared.met), shared.announces_timed
    # A game that waits for a build is not being played, so other builds need not yield to it.
    shared.announce(timed=False)
    try:
        shared.wait_for(share.need, poller, f"The build of {name} waits for a free core.")
        yield share
        if is_for_a_game:
            shared.wait_for(share.need, poller, f"The first game of {name} waits for its cores.")
            while not shared.announce(timed=is_timed):
                poller.pause(LOOK_SECONDS)
    finally:
        if not is_for_a_game:
            shared.give_back()
        if not host:
            shared.close()
