"""Fills in a tuning's parameters that are only named, from what the engine says of its options."""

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
# These decide what the engine takes from its machine and its clock, and not how it plays.
_NOT_BY_PATTERN = re.compile(r"hash|threads|multipv|move ?overhead|nodestime|(syzygy|uci_).*")


def has_names(request: TuneRequest) -> bool:
    """Return whether the request has a line that is only a name or a pattern."""
    return any(isinstance(one, str) for one in request.listed())


def completed(request: TuneRequest) -> TuneRequest:
    """Return the request with a whole line for each option that a name or a pattern stands for."""
    if not has_names(request):
        return request
    engine, listed = Engine.objects.named(request.engine), request.listed()
    offered = probing.options_of(engine)
    whole = {option_key(one.name) for one in listed if isinstance(one, Parameter)}
    found: dict[str, Parameter] = {}
    left_out: list[str] = []
    for one in listed:
        if isinstance(one, Parameter):
            found[option_key(one.name)] = one
            continue
        names = [name for name in _matching(engine, one, offered) if option_key(name) not in whole]
        for name in names:
            parameter = _parameter(engine, name, offered[name])
            if _is_pattern(one) and (not parameter or _NOT_BY_PATTERN.fullmatch(option_key(name))):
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
    lines = parameters.write(found.values(), [one.start for one in found.values()])
    return replace(
        request,
        parameters="\n".join(lines),
        remarks=[*request.remarks, *([remark] if left_out else [])],
    )


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def _matching(engine: Engine, wanted: str, offered: Mapping[str, str]) -> list[str]:
    if not offered:
        raise InvalidError(
            f"{engine} lists no options with their ranges, so {wanted} needs a whole line. Write "
            "`name, int|float, value, min, max`."
        )
    # Brackets are part of many options' names, as in `Bonus[3]`, so they make no pattern.
    pattern = option_key(wanted).replace("[", "[[]")
    if not (names := [name for name in offered if fnmatchcase(option_key(name), pattern)]):
        how = "that matches " if _is_pattern(wanted) else ""
        raise InvalidError(
            f"{engine} has no option {how}{wanted!r}. It has {some(list(offered), 30)}. {FORM}"
        )
    return names


def _parameter(engine: Engine, name: str, takes: str) -> Parameter | None:
    """Return the option as a parameter that starts where the engine plays, if it has a range."""
    if not (found := _SPIN.match(takes)):
        return None
    default, low, high = (int(number) for number in found.groups() if number)
    registered = {option_key(option): value for option, value in engine.options}
    start = registered.get(option_key(name), str(default))
    if not re.fullmatch(r"[-+]?\d+", start) or not low <= int(start) <= high or low == high:
        return None
    return Parameter(name, True, int(start), low, high)
