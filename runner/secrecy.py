"""Hide a worker's token from the engines, which run as the same operating-system user."""

import ctypes
import os
import sys

_PR_SET_DUMPABLE = 4


def hide(variable: str) -> None:
    """Remove the environment `variable`, so that no other process can read it here or in a fork.

    /proc/PID/environ and `ps -E` show the memory of the original environment, so the value is wiped
    there too. On Linux the process's whole memory is then closed to its own user.
    """
    libc = ctypes.CDLL(None)
    libc.getenv.restype = ctypes.c_void_p
    if address := libc.getenv(variable.encode()):
        ctypes.memset(address, 0, len(ctypes.string_at(address)))
    os.environ.pop(variable, None)
    if sys.platform == "linux":
        libc.prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0))
