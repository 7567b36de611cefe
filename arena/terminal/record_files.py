"""Reading the file that `--pgn` names."""

from io import BytesIO
from pathlib import Path

from matches.services.ledger import records
from registry.errors import InvalidError
from registry.formats.source import MAX_RECORD_BYTES

_PIPE_BYTES = MAX_RECORD_BYTES + 1


def read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            # A pipe cannot be read twice, as a zip archive's first bytes are.
            return records.read(file if file.seekable() else BytesIO(file.read(_PIPE_BYTES)))
    except OSError as error:
        raise InvalidError(f"Cannot read {path}: {error.strerror}.") from None
