"""Read text from a user's file, which may be compressed, zipped or in one of several encodings.

`zipfile` and `xopen` unpack the file, and `charset-normalizer` decodes it.
"""

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, Any

from registry.errors import InvalidError, TooLargeError
from registry.inputs.text import some

MAX_RECORD_BYTES = 16 * 1024**2
PGN_SUFFIXES = (".pgn", ".5dpgn")
BOOK_SUFFIXES = (*PGN_SUFFIXES, ".epd", ".fen", ".bin")
UNREADABLE = (
    "the file is damaged or in another format. The arena reads text in UTF-8, UTF-16 or "
    "Windows-1252, and Polyglot books as chess openings, either plain or packed with gzip, bzip2, "
    "xz, zstd or zip."
)
# These files in a zip archive are ignored without a remark.
_CLUTTER = re.compile(
    r"""
      \.                                                     # .ds_store
    | ( readme | licen[cs]e | copying ) ( \.txt | \.md )? $  # readme.txt
    | thumbs\.db $
    | desktop\.ini $
    """,
    re.VERBOSE,
)


class LineError(InvalidError):
    """A problem at one line of a user's file."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")

    def __reduce__(self) -> tuple[type[InvalidError], tuple[str]]:
        """Pickle the error as an InvalidError, so that it reaches another process with its text."""
        return InvalidError, (str(self),)


@contextmanager
def blamed_on(name: object) -> Iterator[None]:
    """Prefix `name` to the message of any InvalidError or TooLargeError raised in the block.

    An empty `name` leaves the message unchanged.
    """
    try:
        yield
    except (InvalidError, TooLargeError) as error:
        if name:
            error.args = (f"{name}: {error}",)
        raise


def open_file(path: str | Path) -> IO[bytes]:
    """Open a user's file for reading bytes. Raise InvalidError if it is unreadable or is a pipe."""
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
    """A user's file, which is read as one `Part`, or as several if it is a zip archive.

    `file` must be seekable. The caller closes it.
    """

    file: IO[bytes]
    name: str = ""
    suffixes: tuple[str, ...] = PGN_SUFFIXES
    """If a zip archive has files with these suffixes, only those files are read."""
    max_bytes: int | None = None
    """The limit on the unpacked size of all parts together."""
    unpacked_bytes: int = field(default=0, init=False)
    passed_over: list[str] = field(default_factory=list, init=False)
    """The files in a zip archive that were skipped because of their suffixes."""
    ends_early: bool = field(default=False, init=False)
    """Whether a compressed stream was truncated, as when it is still being written or a download
    broke off."""

    def parts(self) -> Iterator["Part"]:
        """Yield the file itself, or each file in a zip archive that `suffixes` selects."""
        self.file.seek(0)
        # `zipfile.is_zipfile` would also take a tar file that ends with a zip archive.
        if self.file.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            yield Part(self, self.file)
            return
        with _unpacking():
            archive = zipfile.ZipFile(self.file)
        for member in self._wanted(archive):
            with blamed_on(member.filename), _unpacking():
                part = Part(self, archive.open(member), member.filename)
            yield part

    def whole_text(self) -> str:
        """Return the text of all parts. Raise InvalidError if the compressed data is truncated."""
        text = "\n".join("".join(part.blocks()) for part in self.parts())
        if self.ends_early:
            raise InvalidError("its compressed data ends early. Send the whole file.")
        return text

    def remarks(self) -> list[str]:
        """Return the sentences that tell a user what was not read.

        Call this after reading the parts. Until then the list may be incomplete.
        """
        sentences = []
        if self.passed_over:
            sentences.append(f"Not read from the archive: {some(self.passed_over, 10)}.")
        if self.ends_early:
            sentences.append("The compressed data ends early. It was read as far as it goes.")
        return sentences

    def _wanted(self, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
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
    """One file's content, unpacked as it is read.

    `name` is its name in a zip archive, or empty. `content` is the stream of unpacked bytes, and
    `head` has the first of them, for recognizing the format.
    """

    def __init__(self, source: Source, packed: IO[bytes], name: str = "") -> None:
        self.name, self._source, self._packed = name, source, packed
        self.ends_early, self._bytes_read = False, 0
        self._unpacked = self._open()
        self.content = io.BufferedReader(_Stream(self._read))
        self.head = self.content.peek()

    def lines(self) -> Iterator[str]:
        for block in self.blocks(io.DEFAULT_BUFFER_SIZE):
            yield from io.StringIO(block)

    def blocks(self, size: int = 256 * 1024) -> Iterator[str]:
        """Yield the decoded text in blocks of whole lines, each of about `size` characters.

        Raise LineError at binary data, and TooLargeError at a line of `MAX_RECORD_BYTES` or more.
        """
        # UTF-16 must be known before lines can be split. Other text is decoded line by line,
        # since the first accent may come at any point, and `cat` joins files of two encodings.
        encoding = json.detect_encoding(self.head)
        by_line = encoding.startswith("utf-8")
        text = io.TextIOWrapper(self.content, "latin-1" if by_line else encoding, "replace")
        number = 1
        while block := text.read(size):
            last_line = block.rfind("\n") + 1
            block += text.readline(MAX_RECORD_BYTES - (len(block) - last_line))
            too_long = len(block) - last_line == MAX_RECORD_BYTES
            # The lines before an error are yielded first, since they may hold an earlier error.
            valid, nul, _ = block.partition("\0")
            if nul:
                valid = valid[: valid.rfind("\n") + 1]
            elif too_long:
                valid = valid[:last_line]
            number += valid.count("\n")
            if by_line and not valid.isascii():
                yield "".join(map(_decode_line, io.StringIO(valid)))
            else:
                # A file that is still being written may end in half a character.
                yield valid.removesuffix("\ufffd")
            if nul:
                raise LineError(number, UNREADABLE)
            if too_long:
                raise TooLargeError(f"line {number} is longer than the limit of 16 MB.")

    def _open(self) -> Any:
        from xopen import xopen  # noqa: PLC0415 (slow to import)

        self._packed.seek(0)
        # Given a file with a name, xopen would go by the suffix and not by the content.
        return xopen(io.BufferedReader(_Stream(self._packed.read)), "rb", threads=0)

    def _read(self, size: int) -> bytes:
        """Return up to `size` unpacked bytes, and count them against the source's limit."""
        source = self._source
        with _unpacking():
            try:
                data: bytes = b"" if self.ends_early else self._unpacked.read(size)
            except EOFError:
                self.ends_early = source.ends_early = True
                data = self._last_bytes(size)
        self._bytes_read += len(data)
        source.unpacked_bytes += len(data)
        if source.max_bytes and source.unpacked_bytes > source.max_bytes:
            limit = source.max_bytes // 1024**2
            raise TooLargeError(f"it unpacks to more than the limit of {limit:,} MB.")
        return data

    def _last_bytes(self, size: int) -> bytes:
        """Return up to `size` bytes that the decompressor dropped when it met a truncated stream.

        The stream is read again from its start, and byte by byte at its end.
        """
        stream, ahead, last = self._open(), self._bytes_read, bytearray()
        with suppress(EOFError):
            while ahead and (passed := stream.read1(min(ahead, 1024**2))):
                ahead -= len(passed)
            while len(last) < size and (byte := stream.read1(1)):
                last += byte
        return bytes(last)


def _decode(latin_1: str) -> str:
    """Decode a line that was read as Latin-1, in the first encoding that fits all of its bytes."""
    from charset_normalizer import from_bytes  # noqa: PLC0415 (slow to import)

    # A line is too short for guessing its encoding from its words, and a wrong guess would split
    # one player into two. So the library is given only one plain letter as its sample.
    found = from_bytes(
        b"a" + latin_1.encode("latin-1"),
        steps=1,
        chunk_size=1,
        cp_isolation=["utf_8", "cp1252", "latin_1"],
        preemptive_behaviour=False,
    )
    return str(found.best())[1:].removeprefix("\ufeff")


_decode_cached = lru_cache(maxsize=10_000)(_decode)


def _decode_line(latin_1: str) -> str:
    if latin_1.isascii():
        return latin_1
    return _decode_cached(latin_1) if len(latin_1) < 200 else _decode(latin_1)


class _Stream(io.RawIOBase):
    """A nameless binary stream that gets its bytes from the function `read`."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def _unpacking() -> Iterator[None]:
    """Turn any error of a decompressor in the block into an InvalidError."""
    try:
        yield
    except (InvalidError, TooLargeError):
        raise
    except Exception as error:  # Each decompressor has an error class of its own.
        raise InvalidError(f"{UNREADABLE} ({error})") from None
