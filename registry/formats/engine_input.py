"""What an engine's process was sent, in the compressed form in which a faulty game keeps it."""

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


def compress(piece: bytes | bytearray) -> bytes:
    """Return a gzip file. Several of them in a row are again a gzip file."""
    return zlib_ng.compress(piece, _LEVEL, _GZIP_HEADER)


def pack(pieces: Iterable[bytes]) -> str:
    """Join compressed pieces into a text that JSON can carry."""
    return base64.b64encode(b"".join(pieces)).decode()


def unpack(packed: str) -> str:
    """Return the input. Raise InvalidError if `pack` did not make `packed`, or if it is huge."""
    try:
        with gzip.open(io.BytesIO(base64.b64decode(packed, validate=True))) as file:
            data = file.read(MAX_BYTES + 1)
    except (ValueError, OSError, EOFError, zlib.error):
        raise InvalidError("The engine's input is not gzip in base64.") from None
    if len(data) > MAX_BYTES:
        raise InvalidError("The engine's input is larger than the limit of 16 MB.")
    return data.decode(errors="replace")


def require_readable(packed: str) -> str:
    unpack(packed)
    return packed
