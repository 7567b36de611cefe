"""A build's share of the host: a slot as a game has, and a priority that suits its neighbours."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from runner.games.process.child import Process
from runner.games.process.poller import ProcessPoller

from . import machine, slots
from .slots import Need, Slots

LOWEST_PRIORITY = 19
LOOK_SECONDS = 0.1


class BuildShare:
    """A build competes with untimed games as an equal, and gives way to timed ones."""

    def __init__(self, host: Slots) -> None:
        self.host = host
        self.need = host.met or Need()
        """A worker builds in the slots of the game that needs the build. Others take one slot."""
        self._lowered: Process | None = None

    def give_way(self, process: Process) -> None:
        """Lower the process and its children if timed games are played. Call it as they run."""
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
    """Wait until the build has a slot, which is at once unless timed games fill all cores.

    A worker must pass its own `host`, because closing a second handle would end its locks.
    """
    shared = host or slots.of_host(machine.cpus(), pin=False)
    share, is_for_a_game, is_timed = BuildShare(shared), bool(shared.met), shared.announces_timed
    # A game that waits for a build is not being played, so no build has to give way to it.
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
