"""The client for rules that run in a child process and answer one JSON request per line."""

import json
from typing import Any

from runner.games.errors import EngineError, RefereeError
from runner.games.process.channel import Channel

MAX_ANSWER = 16 * 1024**2


class RulesProcess:
    """The connection to a rules process.

    `title`, such as "The 5D rules module", begins its error messages. `deadline` is the number of
    seconds that a call may take by default.
    """

    def __init__(self, channel: Channel, title: str, deadline: float) -> None:
        self.channel, self.title, self.deadline = channel, title, deadline

    def call(
        self, name: str, /, *, deadline: float | None = None, **arguments: object
    ) -> dict[str, Any]:
        """Call the method `name` in the process, and return its answer.

        Raise RefereeError if the process reports a failure, crashes or hangs.
        """
        self.channel.process.write(json.dumps([name, arguments]).encode() + b"\n")
        return self.answer(name, deadline or self.deadline)

    def answer(self, call: str, seconds: float) -> dict[str, Any]:
        """Wait up to `seconds` for the next answer. `call` names the request in a RefereeError."""
        try:
            if line := next(self.channel.lines(self.channel.poller.now() + seconds), None):
                answer = dict(json.loads(line))
                if not (problem := answer.get("failed")):
                    return answer
            else:
                problem = f"gave no answer in {seconds:g} s"
        except (ValueError, TypeError):
            problem = "gave an answer that is not a JSON object"
        except EngineError as error:
            problem = "; ".join([str(error), *self.channel.process.stderr_tail()[-1:]])
        raise RefereeError(f"{self.title} failed in `{call}`: it {problem}.")
