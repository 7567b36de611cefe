"""Expand the option names and patterns in a tuning request, from the options the engine lists."""

import re
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from matches.experiments.tuning_request import TuneRequest
from registry.errors import InvalidError, TooLargeError
from registry.formats import parameters
from registry.formats.parameters import FORM, MAX_PARAMETERS, Parameter
from registry.inputs.options import option_key
from registry.inputs.text import some
from registry.models import Engine
from runner.services import probing

_SPIN = re.compile(
    r"""(?: spin | slider )
        (?: (?= .* \b default \s+ (-?\d+) ) (?= .* \b min \s+ (-?\d+) ) (?= .* \b max \s+ (-?\d+) )
                                                 # UCI: spin default 16 min 1 max 1024
          | \s+ (-?\d+) \s+ (-?\d+) \s+ (-?\d+)  # xboard: spin 16 1 1024
        )""",
    re.VERBOSE,
)
_NOT_BY_PATTERN = re.compile(
    r"""hash | threads | multipv | move [ ]? overhead | nodestime  # whole names, in lower case
      | (syzygy | uci_) .*                                         # prefixes: syzygyprobedepth
    """,
    re.VERBOSE,
)
"""The options that a pattern never selects, such as `Hash`, `Move Overhead` or `UCI_Elo`.

They control the engine's use of its machine and its clock, and not how it plays.
"""


def has_names(request: TuneRequest) -> bool:
    """Return whether any parameter of `request` is only a name or a pattern, without a range."""
    return any(isinstance(entry, str) for entry in request.listed())


def completed(request: TuneRequest) -> TuneRequest:
    """Return `request` with each name or pattern replaced by whole parameters with ranges.

    The engine is probed for its options. A pattern is a name with `*` or `?`. It skips options that
    have no integer range or that configure the machine, and a remark lists them. Raise InvalidError
    if a name matches no option, a named option has no range, or nothing is left to tune.
    """
    if not has_names(request):
        return request
    engine, listed = Engine.objects.named(request.engine), request.listed()
    offered = probing.options_of(engine)
    explicit = {option_key(entry.name) for entry in listed if isinstance(entry, Parameter)}
    found: dict[str, Parameter] = {}
    left_out: list[str] = []
    for entry in listed:
        if isinstance(entry, Parameter):
            found[option_key(entry.name)] = entry
            continue
        names = [
            name for name in _matching(engine, entry, offered) if option_key(name) not in explicit
        ]
        for name in names:
            parameter = _parameter(engine, name, offered[name])
            if _is_pattern(entry) and (
                not parameter or _NOT_BY_PATTERN.fullmatch(option_key(name))
            ):
                left_out.append(name)
            elif parameter:
                found.setdefault(option_key(name), parameter)
            else:
                raise InvalidError(
                    f"{engine} gives {name} no range of whole numbers: it is {offered[name]!r}. "
                    "Write `name, int|float, value, min, max`."
                )
    left_out = [name for name in dict.fromkeys(left_out) if option_key(name) not in found]
    remark = f"Left out, as no whole numbers or as settings of the machine: {some(left_out, 12)}."
    if not found:
        raise InvalidError(f"No option is left to tune. {remark}")
    if len(found) > MAX_PARAMETERS:
        raise TooLargeError(
            f"That is {len(found):,} options, and a tuning takes at most {MAX_PARAMETERS:,}."
        )
    lines = parameters.write(found.values(), [entry.start for entry in found.values()])
    return replace(
        request,
        parameters="\n".join(lines),
        remarks=[*request.remarks, *([remark] if left_out else [])],
    )


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def _matching(engine: Engine, wanted: str, offered: Mapping[str, str]) -> list[str]:
    """Return the names in `offered` that match `wanted`. Raise InvalidError if there are none."""
    if not offered:
        raise InvalidError(
            f"{engine} lists no options with their ranges, so {wanted} needs a whole line. Write "
            "`name, int|float, value, min, max`."
        )
    # Brackets are matched literally, because many options have names such as `Bonus[3]`.
    pattern = option_key(wanted).replace("[", "[[]")
    if not (names := [name for name in offered if fnmatchcase(option_key(name), pattern)]):
        how = "that matches " if _is_pattern(wanted) else ""
        raise InvalidError(
            f"{engine} has no option {how}{wanted!r}. It has {some(list(offered), 30)}. {FORM}"
        )
    return names


def _parameter(engine: Engine, name: str, declaration: str) -> Parameter | None:
    """Return the option `name` as a parameter that starts at the engine's current value.

    `declaration` is the engine's text, such as `spin default 16 min 1 max 1024`. Return None unless
    it gives a range of several integers that contains that value.
    """
    if not (found := _SPIN.match(declaration)):
        return None
    default, low, high = (int(number) for number in found.groups() if number)
    registered = {option_key(option): value for option, value in engine.options}
    start = registered.get(option_key(name), str(default))
    if not re.fullmatch(r"[-+]?\d+", start) or not low <= int(start) <= high or low == high:
        return None
    return Parameter(name, True, int(start), low, high)
