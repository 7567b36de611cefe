from typing import TYPE_CHECKING, Any

from django.db import models
from zlib_ng import zlib_ng

if TYPE_CHECKING:
    _Field = models.TextField[str, str]
else:
    _Field = models.TextField

LEVEL = 6
TIME_WIDTH = 9


class CompressedTextField(_Field):
    """Text that is stored deflated."""

    def get_internal_type(self) -> str:
        return "BinaryField"

    @classmethod
    def pack(cls, text: str | None) -> bytes:
        """Return the text as it is stored. The field takes that too, in place of the text."""
        return zlib_ng.compress(text.encode(), LEVEL) if text else b""

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:  # noqa: ARG002
        return connection.Database.Binary(value if isinstance(value, bytes) else self.pack(value))

    def from_db_value(self, value: bytes | None, *_: object) -> str:
        return zlib_ng.decompress(value).decode() if value else ""


class LogField(CompressedTextField):
    """A protocol log, whose lines begin with their times.

    It shrinks to a fifteenth if the times are stored apart from the rest of the lines, which
    repeat each other. A NUL, which no stored text has, divides the two parts.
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
