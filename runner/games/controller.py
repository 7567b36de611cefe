"""Plays a custom game by running the pool's controller command and reading its result."""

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
_RESULT_BY_TAG = {tag: result for result, tag in PGN_RESULT.items() if result != VOID}


def play(job: Job, poller: ProcessPoller) -> Played:
    """Run the controller of `job` in a scratch directory, and return the game that it reports.

    The game is void if the controller fails. Raise MissingError if this host lacks its program.
    """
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
            outcome, record = _read_outcome(channel, job.conditions.game_deadline)
            if outcome.result == VOID:
                poller.rule_out_shutdown()
            diagnostics = channel.diagnostics() if outcome.result == VOID else {}
            for line in process.stderr_tail():
                poller.log.add("controller stderr:", line)
        finally:
            poller.kill(process)
    return Played(outcome, GameText(record), poller.log.text(), diagnostics=diagnostics)


def _argv(job: Job) -> list[str]:
    """Return the controller's command line, with its placeholders filled in.

    The controller runs in a scratch directory, so the engines' files are given by absolute paths.
    """
    placeholders = {"seed": str(job.seed), "match": str(job.match), "opening": job.opening}
    for name in ("movetime", "nodes", "depth"):
        placeholders[name] = str(getattr(job.conditions, name) or "")
    for side in SIDES:
        seat = job.seat(side)
        wanted = changed_options(seat.options, [(tuned.name, tuned.value) for tuned in seat.tuned])
        options = {name: commandline.anchored_word(value, seat.workdir) for name, value in wanted}
        placeholders[side] = shlex.join(commandline.anchored(seat.argv, seat.workdir))
        placeholders[f"{side}_options"] = json.dumps(options)
    return [commandline.fill(word, placeholders) for word in commandline.split(job.controller)]


def _read_outcome(channel: Channel, seconds: float) -> tuple[Outcome, str]:
    """Read the controller's output until it ends, and return the outcome and the game's record.

    The controller may take `seconds`. Only the last `MAX_RECORD` bytes of its output are kept.
    """
    output: deque[str] = deque()
    size = 0
    try:
        for line in channel.lines(channel.poller.now() + seconds):
            channel.note(line)
            output.append(line)
            # The 64 bytes stand for the memory that Python needs for each string.
            size += len(line) + 64
            while size > MAX_RECORD and len(output) > 1:
                size -= len(output.popleft()) + 64
    except EngineError as ended:
        # The channel reports every exit as a crash, but a controller is meant to exit.
        if ended.termination is Termination.CRASH:
            return _parse_output(list(output), str(ended))
        return _failure(str(ended)), ""
    return _failure(f"did not finish in {seconds:g} s (--game-deadline)"), ""


def _parse_output(output: list[str], how_it_ended: str) -> tuple[Outcome, str]:
    """Return the outcome and the record that a controller's `output` lines report.

    The last line may be a JSON object with a `result`, and optionally a `reason`, a `record` and a
    `fault`. Otherwise the last PGN `Result` tag decides. If there is neither, the game is void, and
    its reason includes `how_it_ended`, such as "exited with code 1".
    """
    try:
        report = json.loads(output[-1])
    except (IndexError, ValueError, RecursionError):
        report = None
    if isinstance(report, dict) and "result" in report:
        result, reason, record = (report.get(key) or "" for key in ("result", "reason", "record"))
        if not all(isinstance(value, str) for value in (result, reason, record)):
            return _failure("gave a result, reason or record that is not a string"), ""
        if result not in PGN_RESULT:
            return _failure(f"gave the result {result[:40]!r}, not white, black, draw or void"), ""
        fault = report.get("fault") or ""
        if fault not in ("", *SIDES) or fault == result:
            return _failure("gave a fault that is not white or black, or that is the winner"), ""
        return Outcome(result, Termination.CONTROLLER, reason[:2000], fault), record
    text = "\n".join(output)
    tags = _RESULT_TAG.findall(text)
    if not tags or tags[-1] not in _RESULT_BY_TAG:
        return _failure(f"{how_it_ended} and gave no result"), ""
    # The record is the PGN game with the last `Result` tag. Earlier output is left out.
    at = max(i for i, line in enumerate(output) if _RESULT_TAG.search(line))
    start = moves = at
    while start and output[start - 1].startswith("[") and not _RESULT_TAG.search(output[start - 1]):
        start -= 1
    while moves < len(output) and output[moves].startswith("["):
        moves += 1
    record = "\n".join([*output[start:moves], "", *output[moves:], ""])
    return Outcome(_RESULT_BY_TAG[tags[-1]], Termination.CONTROLLER, ""), record


def _failure(problem: str) -> Outcome:
    """Return a void outcome. `problem` completes the sentence "The controller ..."."""
    return Outcome(VOID, Termination.CONTROLLER_FAILURE, f"The controller {problem}.")
