"""The lines of a user's text file, whether it is plain, gzipped or zipped."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, cast

from registry.errors import InvalidError, TooLargeError

MAX_RECORD_BYTES = 16 * 1024**2
SUFFIXES = (".epd", ".fen", ".pgn", ".5dpgn")


class LineError(InvalidError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


@contextmanager
def blamed_on(name: object) -> Iterator[None]:
    """Put the file's name before whatever its readers object to."""
    try:
        yield
    except (InvalidError, TooLargeError) as error:
        error.args = (f"{name}: {error}",)
        raise


def open_file(path: str | Path) -> IO[bytes]:
    try:
        file = Path(path).open("rb")  # noqa: SIM115 (the caller's `with` closes it)
    except OSError as error:
        raise InvalidError(f"Cannot read {path}: {error.strerror}.") from None
    if not file.seekable():
        file.close()
        raise InvalidError(f"{path} is a pipe, and it has to be read twice. Save it to a file.")
    return file


def lines(file: IO[bytes], *, max_bytes: int | None = None) -> Iterator[str]:
    """Read from the start, as UTF-8, leaving the file open. `max_bytes` limits unpacked size."""
    try:
        with ExitStack() as stack:
            unpacked = _unpacked(file, stack, max_bytes)
            text = io.TextIOWrapper(unpacked, encoding="utf-8-sig", errors="replace")
            stack.callback(lambda: file.closed or text.detach())
            size = 0
            for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD_BYTES), ""), 1):
                size += len(line)
                _require_within(size, max_bytes)
                if len(line) == MAX_RECORD_BYTES:
                    raise TooLargeError(f"line {number} is longer than the limit of 16 MB.")
                if "\0" in line:
                    raise LineError(number, "this is not UTF-8 text. Save the file as UTF-8.")
                yield line
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InvalidError(f"the file is damaged or cannot be unpacked ({error}).") from None


def _unpacked(file: IO[bytes], stack: ExitStack, max_bytes: int | None) -> IO[bytes]:
    _require_within(file.seek(0, io.SEEK_END), max_bytes)
    file.seek(0)
    magic = file.read(4)
    file.seek(0)
    if magic.startswith(b"\x1f\x8b"):
        return cast("IO[bytes]", stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb")))
    if magic != b"PK\x03\x04":
        return file
    archive = stack.enter_context(zipfile.ZipFile(file))
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    wanted = [member for member in members if member.filename.lower().endswith(SUFFIXES)] or members
    if len(wanted) != 1:
        raise InvalidError(f"the archive holds {len(wanted)} files. Unpack it and name one.")
    _require_within(wanted[0].file_size, max_bytes)
    return stack.enter_context(archive.open(wanted[0]))


def _require_within(size: int, max_bytes: int | None) -> None:
    if max_bytes and size > max_bytes:
        raise TooLargeError(f"it unpacks to more than the limit of {max_bytes // 1024**2:,} MB.")
