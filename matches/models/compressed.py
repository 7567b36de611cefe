"""Model fields that store text compressed."""

from typing import TYPE_CHECKING, Any

from django.db import models
from zlib_ng import zlib_ng

if TYPE_CHECKING:
    _Field = models.TextField[str, str]
else:
    _Field = models.TextField

LEVEL = 6
"""The zlib compression level."""
TIME_WIDTH = 9
"""How many characters at the start of a log line hold its time."""


class CompressedTextField(_Field):
    """A text field that is stored as zlib-compressed bytes, and read back as a string."""

    def get_internal_type(self) -> str:
        return "BinaryField"

    @classmethod
    def pack(cls, text: str | None) -> bytes:
        """Return `text` as the compressed bytes that are stored.

        The field accepts these bytes in place of the text, so a caller can compress in advance.
        """
        return zlib_ng.compress(text.encode(), LEVEL) if text else b""

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:  # noqa: ARG002
        return connection.Database.Binary(value if isinstance(value, bytes) else self.pack(value))

    def from_db_value(self, value: bytes | None, *_: object) -> str:
        return zlib_ng.decompress(value).decode() if value else ""


class LogField(CompressedTextField):
    """A compressed field for a protocol log, whose lines each begin with a time.

    The times are stored apart from the rest of the lines, which are repetitive. That shrinks a log
    to a fifteenth of its size. A NUL, which no stored text contains, separates the two parts.
    """

    @classmethod
    def pack(cls, text: str | None) -> bytes:
        if not text:
            return b""
        lines = text.split("\n")
        times = "\n".join([line[:TIME_WIDTH] for line in lines])
        return super().pack(times + "\0" + "\n".join([line[TIME_WIDTH:] for line in lines]))

    def from_db_value(self, value: bytes | None, *_: object) -> str:
        times, divided, rest = super().from_db_value(value).partition("\0")
        if not divided:
            return times
        return "\n".join(map(str.__add__, times.split("\n"), rest.split("\n")))
