import zlib
from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    _Field = models.TextField[str, str]
else:
    _Field = models.TextField


class CompressedTextField(_Field):
    """Text stored deflated. Protocol logs shrink to a fifth, and there is one for every game."""

    def get_internal_type(self) -> str:
        return "BinaryField"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:  # noqa: ARG002
        return connection.Database.Binary(zlib.compress(value.encode(), 1) if value else b"")

    def from_db_value(self, value: bytes | None, *_: object) -> str:
        return zlib.decompress(value).decode() if value else ""
