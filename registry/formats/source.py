"""The lines of a user's file, however it is packed and encoded."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from registry.errors import InvalidError, TooLargeError
from registry.formats import kinds

MAX_RECORD_BYTES = 16 * 1024**2
PGN_SUFFIXES = (".pgn", ".5dpgn")
BOOK_SUFFIXES = (*PGN_SUFFIXES, ".epd", ".fen", ".bin")
_HEAD_BYTES = 4096
_CLUTTER = re.compile(r"\.|(readme|licen[cs]e|copying)(\.txt|\.md)?$|thumbs\.db$|desktop\.ini$")


class LineError(InvalidError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


@contextmanager
def blamed_on(name: object) -> Iterator[None]:
    """Put the file's name, if it has one, before whatever its readers object to."""
    try:
        yield
    except (InvalidError, TooLargeError) as error:
        if name:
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


@dataclass
class Source:
    """A seekable file, which may be read several times and is left open."""

    file: IO[bytes]
    name: str = ""
    suffixes: tuple[str, ...] = PGN_SUFFIXES
    """If a zip archive has files that are named so, only those are read."""
    max_bytes: int | None = None
    """Of all its parts together, unpacked."""
    passed_over: list[str] = field(default_factory=list, init=False)
    ends_early: bool = field(default=False, init=False)
    """A compressed stream had no end: it is still being written, or a download broke off."""
    _unpacked_bytes: int = field(default=0, init=False)

    def parts(self) -> Iterator["Part"]:
        """The file itself, or each file in a zip archive."""
        self._unpacked_bytes = 0
        self.file.seek(0)
        is_zip = self.file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
        self.file.seek(0)
        if not is_zip:
            yield Part(self, self.file)
            return
        with _unpacking():
            archive = zipfile.ZipFile(self.file)
        for member in self._wanted(archive):
            with blamed_on(member.filename), _unpacking():
                opened = archive.open(member)
            with opened:
                yield Part(self, opened, member.filename)

    def remarks(self) -> list[str]:
        """What a user should know of the last reading."""
        said = []
        if self.passed_over:
            more = ", ..." if len(self.passed_over) > 10 else "."
            said.append(f"Not read from the archive: {', '.join(self.passed_over[:10])}{more}")
        if self.ends_early:
            said.append("The compressed data ends early. It was read as far as it goes.")
        return said

    def count_unpacked(self, size: int) -> None:
        self._unpacked_bytes += size
        if self.max_bytes and self._unpacked_bytes > self.max_bytes:
            limit = self.max_bytes // 1024**2
            raise TooLargeError(f"it unpacks to more than the limit of {limit:,} MB.")

    def _wanted(self, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
        kinds.refuse_office_document(archive.namelist())
        wanted, others = [], []
        for member in archive.infolist():
            path = PurePosixPath(member.filename.lower().replace("\\", "/"))
            if not path.name or member.is_dir():
                continue
            if "__macosx" in path.parts or _CLUTTER.match(path.name):
                continue
            if set(path.suffixes) & set(self.suffixes):
                wanted.append(member)
            else:
                others.append(member)
        self.passed_over = [member.filename for member in others] if wanted else []
        return wanted or others


class Part:
    """One file's content, decompressed. `name` is its name in a zip archive, or empty."""

    def __init__(self, source: Source, packed: IO[bytes], name: str = "") -> None:
        self.name, self._source = name, source
        with blamed_on(name):
            self._raw = _Unpacked(packed, source)
            self.content = io.BufferedReader(self._raw)
            self.head = self._raw.head

    @property
    def ends_early(self) -> bool:
        return self._raw.ends_early

    def lines(self) -> Iterator[str]:
        kinds.refuse_other_format(self.head, self.name or self._source.name)
        # Tells UTF-16 by its mark or by its first letter. The rest is decoded line by line,
        # since the first accent may come at any point, and `cat` joins files of both kinds.
        encoding = json.detect_encoding(self.head)
        by_line = encoding.startswith("utf-8")
        text = io.TextIOWrapper(self.content, "latin-1" if by_line else encoding, "replace")
        for number, line in enumerate(iter(partial(text.readline, MAX_RECORD_BYTES), ""), 1):
            if len(line) == MAX_RECORD_BYTES:
                raise TooLargeError(f"line {number} is longer than the limit of 16 MB.")
            if "\0" in line:
                raise LineError(number, "this is binary data, not text.")
            if by_line and not line.isascii():
                decode = _decode_repeated if len(line) < 200 else _decode
                yield decode(line.encode("latin-1"))
            else:
                # Half a character at the end of a file is not there yet.
                yield line.removesuffix("\ufffd")


def _decode(line: bytes) -> str:
    import charset_normalizer  # noqa: PLC0415 (slow to import)

    # A line is too short to be judged by how its words look. With a sample of one plain letter,
    # the first encoding that fits all of its bytes is chosen.
    found = charset_normalizer.from_bytes(
        b"a" + line,
        steps=1,
        chunk_size=1,
        cp_isolation=["utf_8", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    return line.decode(found.encoding if found else "utf-8", "replace").removeprefix("\ufeff")


_decode_repeated = lru_cache(maxsize=10_000)(_decode)


class _Borrowed(io.RawIOBase):
    """A file without its name, by which xopen would judge it, and not closed with its reader."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _Unpacked(io.RawIOBase):
    """Decompressed bytes, counted against the limit. A stream that breaks off just ends."""

    def __init__(self, packed: IO[bytes], source: Source) -> None:
        self._packed, self._source, self.ends_early = packed, source, False
        self._delivered = 0
        with _unpacking():
            self._stream = self._open()
        self.head = b""
        while len(self.head) < _HEAD_BYTES and (data := self._next(_HEAD_BYTES - len(self.head))):
            self.head += data
        self._unread = self.head

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread or self._next(len(buffer))
        size = min(len(data), len(buffer))
        buffer[:size], self._unread = data[:size], data[size:]
        return size

    def _open(self) -> Any:
        from xopen import xopen  # noqa: PLC0415 (slow to import)

        self._packed.seek(0)
        return xopen(io.BufferedReader(_Borrowed(self._packed)), "rb", threads=0)

    def _next(self, size: int) -> bytes:
        if self.ends_early:
            return b""
        with _unpacking():
            try:
                data: bytes = self._stream.read1(size)
            except EOFError:
                self.ends_early = self._source.ends_early = True
                data = self._last_bytes(size)
        self._delivered += len(data)
        self._source.count_unpacked(len(data))
        return data

    def _last_bytes(self, size: int) -> bytes:
        """A read that meets the break drops what it had, so that stretch is read byte by byte."""
        stream, ahead, last = self._open(), self._delivered, bytearray()
        with suppress(EOFError):
            while ahead and (passed := stream.read1(min(ahead, 1024**2))):
                ahead -= len(passed)
            while len(last) < size and (byte := stream.read1(1)):
                last += byte
        return bytes(last)


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each decompressor has an error class of its own.
        raise InvalidError(f"the file is damaged or cannot be unpacked ({error}).") from None
