"""Any other game: a controller command plays the match and tells the result."""

import json
import re
import shlex
import tempfile
from collections import deque

from registry.errors import Remedy
from registry.games.outcomes import PGN_RESULT, SIDES, VOID, Termination
from registry.inputs.options import changed_options
from registry.programs import commandline
from runner.job import GameText, Job, Outcome, Played

from .errors import EngineError, MissingError
from .process.channel import Channel
from .process.poller import ProcessPoller

MAX_RECORD = 16 * 1024**2
_RESULT_TAG = re.compile(r'\[Result\s+"([^"]*)"\]')
_BY_TAG = {tag: result for result, tag in PGN_RESULT.items() if result != VOID}


def play(job: Job, poller: ProcessPoller) -> Played:
    with tempfile.TemporaryDirectory(prefix="arena-match-", ignore_cleanup_errors=True) as scratch:
        try:
            process = poller.spawn(_argv(job), scratch, MAX_RECORD)
        except MissingError as error:
            raise MissingError(
                f"the controller is missing: {error}. Install it on the workers",
                Remedy("correct it", "update_pool", pool=job.pool, flags="--controller CMD"),
            ) from None
        except EngineError as error:
            return Played(_failure(str(error)))
        channel = Channel(poller, process, "controller")
        try:
            process.close_stdin()
            outcome, record = _listen(channel, job.conditions.game_deadline)
            if outcome.result == VOID:
                poller.rule_out_shutdown()
            diagnostics = channel.diagnostics() if outcome.result == VOID else {}
            for line in process.stderr_tail():
                poller.log.add("controller stderr:", line)
        finally:
            poller.kill(process)
    return Played(outcome, GameText(record), poller.log.text(), diagnostics=diagnostics)


def _argv(job: Job) -> list[str]:
    """The controller runs in a scratch directory, so the engines' files get their full paths."""
    filling = {"seed": str(job.seed), "match": str(job.match), "opening": job.opening}
    for name in ("movetime", "nodes", "depth"):
        filling[name] = str(getattr(job.conditions, name) or "")
    for side in SIDES:
        seat = job.seat(side)
        wanted = changed_options(seat.options, [(one.name, one.value) for one in seat.tuned])
        options = {name: commandline.anchored_word(value, seat.workdir) for name, value in wanted}
        filling[side] = shlex.join(commandline.anchored(seat.argv, seat.workdir))
        filling[f"{side}_options"] = json.dumps(options)
    return [commandline.fill(word, filling) for word in commandline.split(job.controller)]


def _listen(channel: Channel, seconds: float) -> tuple[Outcome, str]:
    output: deque[str] = deque()
    size = 0
    try:
        for line in channel.lines(channel.poller.now() + seconds):
            channel.note(line)
            output.append(line)
            size += len(line) + 64
            while size > MAX_RECORD and len(output) > 1:
                size -= len(output.popleft()) + 64
    except EngineError as ended:
        if ended.termination is Termination.CRASH:
            return _verdict(list(output), str(ended))
        return _failure(str(ended)), ""
    return _failure(f"did not finish in {seconds:g} s (--game-deadline)"), ""


def _verdict(output: list[str], how_it_ended: str) -> tuple[Outcome, str]:
    try:
        said = json.loads(output[-1])
    except (IndexError, ValueError, RecursionError):
        said = None
    if isinstance(said, dict) and "result" in said:
        result, reason, record = (said.get(key) or "" for key in ("result", "reason", "record"))
        if not all(isinstance(value, str) for value in (result, reason, record)):
            return _failure("gave a result, reason or record that is not a string"), ""
        if result not in PGN_RESULT:
            return _failure(f"gave the result {result[:40]!r}, not white, black, draw or void"), ""
        fault = said.get("fault") or ""
        if fault not in ("", *SIDES) or fault == result:
            return _failure("gave a fault that is not white or black, or that is the winner"), ""
        return Outcome(result, Termination.CONTROLLER, reason[:2000], fault), record
    text = "\n".join(output)
    tags = _RESULT_TAG.findall(text)
    if not tags or tags[-1] not in _BY_TAG:
        return _failure(f"{how_it_ended} and gave no result"), ""
    # The record is the game that the last tag belongs to, without what was printed before it.
    at = max(i for i, line in enumerate(output) if _RESULT_TAG.search(line))
    start = moves = at
    while start and output[start - 1].startswith("[") and not _RESULT_TAG.search(output[start - 1]):
        start -= 1
    while moves < len(output) and output[moves].startswith("["):
        moves += 1
    record = "\n".join([*output[start:moves], "", *output[moves:], ""])
    return Outcome(_BY_TAG[tags[-1]], Termination.CONTROLLER, ""), record


def _failure(what: str) -> Outcome:
    return Outcome(VOID, Termination.CONTROLLER_FAILURE, f"The controller {what}.")
