"""Parse the text of a `--then` or a preset, which holds the flags of one stage of a test."""

import argparse
import shlex
from collections.abc import Sequence
from typing import NoReturn

from arena.terminal import flags
from matches.experiments.requests import ExperimentRequest
from matches.experiments.strength_requests import CompareRequest, make_test
from registry.conditions import Conditions
from registry.errors import InvalidError
from registry.inputs.text import require_line
from registry.models import Preset
from registry.services import presets
from registry.services.audit import Actor


def parse(text: str, request_class: type[ExperimentRequest]) -> argparse.Namespace:
    """Parse `text` as the flags of one stage, and raise `InvalidError` for a mistake.

    A first word without a dash is the name of a preset.
    """
    words = _words(text)
    if words and not words[0].startswith("-"):
        words.insert(0, "--preset")
    return _parsed(words, request_class, request_class.STAGE_FIELDS)


def add_preset(name: str, text: str, *, actor: Actor) -> Preset:
    """Check `text` as the flags of a comparison's stage, and store it as the preset `name`.

    This replaces any preset of that name. Raise `InvalidError` for a mistake in `text`.
    """
    presets.require_name(name)
    fields = [field for field in CompareRequest.STAGE_FIELDS if field != "preset"]
    options = _parsed(_words(require_line(text, "The flags", 10_000)), CompareRequest, fields)
    if options.openings or options.opening_text or options.plies:
        raise InvalidError("A preset names a stored book. Use `book add FILE`, and then --book ID.")
    request, conditions = flags.typed(options, fields), flags.given(options)
    Conditions.resolve({}, conditions)
    if "sprt" in request:
        elo0, elo1 = request["sprt"]
        make_test(elo0, elo1, options.model, options.alpha, options.beta)
    return presets.save(name, text, request, conditions, actor=actor)


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InvalidError(str(error)) from None


def _parsed(
    words: Sequence[str], request_class: type[ExperimentRequest], fields: Sequence[str]
) -> argparse.Namespace:
    """Parse `words` as flags for the request's `fields` and for the playing conditions."""

    def refuse(message: str) -> NoReturn:
        raise InvalidError(message)

    parser = argparse.ArgumentParser(add_help=False)
    parser.error = refuse  # type: ignore[method-assign]
    for name in fields:
        flags.add_field(parser, request_class.stage_request(), name, default=None)
    flags.add_conditions(parser)
    return parser.parse_args(words) if words else refuse("name what differs, such as --tc")
