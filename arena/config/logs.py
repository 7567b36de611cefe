"""The log formatter that the settings use."""

import logging

from registry.inputs.text import printable


class PlainFormatter(logging.Formatter):
    """A formatter that makes log lines safe to print.

    Log lines quote engines' output, whose control characters must not reach the terminal.
    """

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))
