"""A controller for 9x9 Go: `go_controller.py FIRST SECOND [--referee CMD]`.

FIRST and SECOND are the commands of two GTP engines. The arena calls the side that moves first
White; in Go that side has the black stones. A third GTP engine checks moves and counts the score.
"""

import argparse
import json
import shlex
import subprocess

SIZE, KOMI, MAX_MOVES = 9, 7.5, 200
COLUMNS = "ABCDEFGHJ"
SIDE_OF = {"B": "white", "W": "black"}
OTHER = {"B": "W", "W": "B"}


class GtpError(Exception):
    """An engine has refused a command or has exited."""


class Gtp:
    def __init__(self, command: str) -> None:
        self.process = subprocess.Popen(
            shlex.split(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        for setting in (f"boardsize {SIZE}", f"komi {KOMI}", "clear_board"):
            self.ask(setting)

    def ask(self, command: str) -> str:
        """Send `command` and return the response. Raise GtpError unless the engine accepts it."""
        assert self.process.stdin
        assert self.process.stdout
        try:
            self.process.stdin.write(f"{command}\n".encode())
        except BrokenPipeError:
            raise GtpError("it has exited") from None
        answer = ""
        while line := self.process.stdout.readline().decode(errors="replace").strip():
            answer += line
        if not answer.startswith("="):
            raise GtpError(f"`{command}` gave {answer or 'no answer'}")
        return answer[1:].strip()


def play(players: dict[str, Gtp], referee: Gtp, moves: list[tuple[str, str]]) -> str:
    """Play one game, appending to `moves`, and return the result in SGF form, such as `B+3.5`."""
    stone = "B"
    while len(moves) < MAX_MOVES and [point for _, point in moves[-2:]] != ["PASS", "PASS"]:
        try:
            point = players[stone].ask(f"genmove {stone}").upper()
            if point == "RESIGN":
                return f"{OTHER[stone]}+Resign"
            referee.ask(f"play {stone} {point}")
        except GtpError:
            return f"{OTHER[stone]}+Forfeit"
        moves.append((stone, point))
        try:
            players[OTHER[stone]].ask(f"play {stone} {point}")
        except GtpError:
            return f"{stone}+Forfeit"
        stone = OTHER[stone]
    return referee.ask("final_score")


def sgf(moves: list[tuple[str, str]], score: str) -> str:
    """Return the game's record in the Smart Game Format."""

    def place(point: str) -> str:
        if point == "PASS":
            return ""
        return chr(ord("a") + COLUMNS.index(point[0])) + chr(ord("a") + SIZE - int(point[1:]))

    played = "".join(f";{stone}[{place(point)}]" for stone, point in moves)
    return f"(;FF[4]GM[1]SZ[{SIZE}]KM[{KOMI}]RE[{score}]{played})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first")
    parser.add_argument("second")
    parser.add_argument("--referee", default="/usr/games/gnugo --mode gtp --seed 1")
    arguments = parser.parse_args()
    # An engine that fails to start ends this program with no result, which makes the game void.
    players = {"B": Gtp(arguments.first), "W": Gtp(arguments.second)}
    moves: list[tuple[str, str]] = []
    score = play(players, Gtp(arguments.referee), moves)
    result = SIDE_OF.get(score[0], "draw")
    print(json.dumps({"result": result, "reason": score, "record": sgf(moves, score)}))


if __name__ == "__main__":
    main()
