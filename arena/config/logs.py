import logging

from registry.inputs.text import printable


class PlainFormatter(logging.Formatter):
    """Log lines quote engines' output, which must not drive the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))
