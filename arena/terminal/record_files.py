"""Read the game record in the file that `--pgn` names."""

from io import BytesIO
from pathlib import Path

from matches.services.ledger import records
from registry.errors import InvalidError
from registry.formats.source import MAX_RECORD_BYTES

_PIPE_BYTES = MAX_RECORD_BYTES + 1
"""How much is read from a pipe: one byte over the limit, so that too large a record is noticed."""


def read(path: Path) -> str:
    """Return the text of the game record at `path`, which may be compressed or a pipe."""
    try:
        with path.open("rb") as file:
            # A zip archive's first bytes are read twice. A pipe cannot seek, so it is buffered.
            return records.read(file if file.seekable() else BytesIO(file.read(_PIPE_BYTES)))
    except OSError as error:
        raise InvalidError(f"Cannot read {path}: {error.strerror}.") from None
