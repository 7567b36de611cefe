"""Compress and decompress the input sent to an engine, which is kept when a game has a fault."""

import base64
import gzip
import io
import zlib
from collections.abc import Iterable

from zlib_ng import zlib_ng

from registry.errors import InvalidError

MAX_BYTES = 16 * 1024**2
_LEVEL = 6
_GZIP_HEADER = 31
"""The `wbits` value that makes zlib write the gzip format."""


def compress(piece: bytes | bytearray) -> bytes:
    """Compress `piece` in the gzip format. Several results can be joined into one gzip file."""
    return zlib_ng.compress(piece, _LEVEL, _GZIP_HEADER)


def pack(pieces: Iterable[bytes]) -> str:
    """Join pieces from `compress`, and return them in base64 so that JSON can carry them."""
    return base64.b64encode(b"".join(pieces)).decode()


def unpack(packed: str) -> str:
    """Return the engine's input from the result of `pack`.

    Raise InvalidError if `packed` is not gzip in base64, or unpacks to more than `MAX_BYTES`.
    """
    try:
        with gzip.open(io.BytesIO(base64.b64decode(packed, validate=True))) as file:
            data = file.read(MAX_BYTES + 1)
    except (ValueError, OSError, EOFError, zlib.error):
        raise InvalidError("The engine's input is not gzip in base64.") from None
    if len(data) > MAX_BYTES:
        raise InvalidError("The engine's input is larger than the limit of 16 MB.")
    return data.decode(errors="replace")


def require_readable(packed: str) -> str:
    """Return `packed` unchanged, or raise InvalidError if `unpack` cannot read it."""
    unpack(packed)
    return packed
