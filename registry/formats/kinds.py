"""Names the formats that get mistaken for a file of games or openings."""

from pathlib import PurePosixPath

from registry.errors import InvalidError

POLYGLOT_ENTRY_BYTES = 16
_POLYGLOT_START_KEY = bytes.fromhex("463b96181691fc9c")
_UNPACK = "Unpack it first."
_EXPORT = "Export its games as PGN."
_SAVE = "Save it as plain text."

# The offset of a signature, the signature, and what to say.
_SIGNATURES = (
    (257, b"ustar\0", f"a tar archive. {_UNPACK}"),
    (257, b"ustar  \0", f"a tar archive. {_UNPACK}"),
    (0, b"7z\xbc\xaf\x27\x1c", f"a 7z archive. {_UNPACK}"),
    (0, b"Rar!\x1a\x07", f"a RAR archive. {_UNPACK}"),
    (0, b"\x04\x22\x4d\x18", f"an LZ4 file. {_UNPACK}"),
    (0, b"LZIP\x01", f"an lzip file. {_UNPACK}"),
    (0, b"\x5d\0\0", f"an LZMA file. {_UNPACK}"),
    (0, b"\x1f\x9d", f"a compress (.Z) file. {_UNPACK}"),
    (0, b"PK\x03\x04", f"a zip archive inside another packed file. {_UNPACK}"),
    (0, b"\x1f\x8b", f"a gzip file inside another compressed file. {_UNPACK}"),
    (0, b"%PDF-", "a PDF document, not a text file."),
    (0, b"{\\rtf", f"an RTF document. {_SAVE}"),
    (0, b"\xd0\xcf\x11\xe0", f"a Word or Excel document. {_SAVE}"),
    (0, b"\x89PNG", "a PNG image, not a text file."),
    (0, b"\xff\xd8\xff", "a JPEG image, not a text file."),
    (0, b"\x7fELF", "a program, not a text file."),
    (0, b"SQLite format 3\0", "an SQLite database, not a text file."),
    (0, b"version https://git-lfs", "a Git LFS pointer. Fetch the file with `git lfs pull`."),
)
# These formats have no published signature.
_SUFFIXES = {
    **dict.fromkeys(
        (".cbh", ".cbg", ".cbv", ".cbz", ".cbf", ".cbone", ".2cbh", ".2cbg"),
        f"a ChessBase database. {_EXPORT}",
    ),
    **dict.fromkeys((".si4", ".sg4", ".sn4", ".si5", ".sg5"), f"a Scid database. {_EXPORT}"),
    ".ctg": "a ChessBase opening book. Use an EPD, PGN or Polyglot book.",
    ".abk": "an Arena GUI opening book. Use an EPD, PGN or Polyglot book.",
}


def refuse_other_format(head: bytes, name: str) -> None:
    """Refuse a file, by its first bytes and its name, if it is known not to be text."""
    for offset, signature, what in _SIGNATURES:
        if head.startswith(signature, offset):
            raise InvalidError(f"it is {what}")
    if described := _SUFFIXES.get(PurePosixPath(name).suffix.lower()):
        raise InvalidError(f"it is {described}")
    if is_polyglot(head):
        raise InvalidError("it is a Polyglot book, which serves only as openings for chess.")


def refuse_office_document(zip_members: list[str]) -> None:
    if "[Content_Types].xml" in zip_members:
        raise InvalidError(f"it is a Word or Excel document. {_SAVE}")
    if {"mimetype", "content.xml"} <= set(zip_members):
        raise InvalidError(f"it is an OpenDocument file. {_SAVE}")


def is_polyglot(head: bytes) -> bool:
    """The format has no signature: it is entries in the order of their 8-byte position keys."""
    keys = [head[at : at + 8] for at in range(0, len(head) - 7, POLYGLOT_ENTRY_BYTES)]
    if _POLYGLOT_START_KEY in keys:
        return True
    if 0 < len(keys) < 8 and not len(head) % POLYGLOT_ENTRY_BYTES:
        # So few keys may be in order by chance, but no text has an entry's four unused bytes.
        ends = range(POLYGLOT_ENTRY_BYTES, len(head) + 1, POLYGLOT_ENTRY_BYTES)
        return (
            any(keys[0])
            and keys == sorted(keys)
            and not any(b"".join(head[end - 4 : end] for end in ends))
        )
    return b"\0" in head and len(set(keys)) >= 8 and keys == sorted(keys)
