"""A UCI engine that misbehaves on request. `tests.support.mock(*flags)` returns its command.

By default it plays either side of one scripted game from the start position, which White wins in
four moves. These values of `--fault` apply to each search from the ply `--at` on:

    crash, exit              die by SIGKILL, or exit with code 3
    hang                     never move, and ignore SIGTERM
    until-stop               ignore the search limit, and move only after `stop`
    endless-lines            print `info` lines for ever
    flood...                 print 30 MB before the move: as separate lines if the value contains
                             "lines", and to stderr if the value contains "stderr"
    bad-bytes                print bytes that are not UTF-8 before the move
    illegal, none, hostile   give an illegal move, "(none)", or text that would break a PGN file

These values apply to the whole process:

    exit-at-start            exit before reading any command
    silent                   never answer `uci`
    ignore-quit              keep running after `quit`
    crash-at-quit            die by SIGKILL after `quit`
"""

import argparse
import os
import random
import signal
import sys
import time
from pathlib import Path

SCRIPT = "e2e4 e7e5 d1h5 b8c6 f1c4 g8f6 h5f7"

parser = argparse.ArgumentParser()
parser.add_argument("--fault", default="")
parser.add_argument("--at", type=int, default=2, help="the first ply at which it misbehaves")
parser.add_argument("--in-game", type=int, default=0, help="the first game in which it misbehaves")
parser.add_argument("--script", default=SCRIPT)
parser.add_argument("--random", type=int, help="play legal moves drawn with this seed instead")
parser.add_argument("--think", type=float, default=0)
parser.add_argument("--work", type=float, default=0, help="seconds of CPU for each move")
parser.add_argument("--smp", action="store_true", help="offer the option Threads")
parser.add_argument("--score", default="cp 0")
parser.add_argument("--wait-for", type=Path, help="think until this file exists")
parser.add_argument("--journal", type=Path, help="append its process ID and every command here")
parser.add_argument("--save", type=Path, help="append to this file, slowly, on quit")
parser.add_argument("--needs", type=Path, help="a file it must be able to read")
parser.add_argument("--variants", nargs="+", default=[], help="offer these in UCI_Variant")
parser.add_argument("--spins", nargs="+", default=[], help="offer spin options with these names")
parser.add_argument("--dies-above", type=int, help="exit when Skill Level is set higher")
flags = parser.parse_args()


def say(text):
    print(text, flush=True)


def flood(fd, unit):
    """Write about 30 MB of repetitions of `unit` to the file descriptor `fd`."""
    for _ in range(300):
        os.write(fd, unit * (100_000 // len(unit)))


def choose(start, moves):
    if flags.random is None:
        return flags.script.split()[len(moves)]
    import chess  # noqa: PLC0415 (the scripted game starts faster without it)

    board = chess.Board(start.removeprefix("fen ")) if "/" in start else chess.Board()
    for move in moves:
        board.push_uci(move)
    return random.Random(f"{flags.random} {moves}").choice(list(board.legal_moves)).uci()


def go(start, moves):
    fault = flags.fault if len(moves) >= flags.at and games >= flags.in_game else ""
    time.sleep(flags.think)
    until = time.process_time() + flags.work
    while time.process_time() < until:
        pass
    while flags.wait_for and not flags.wait_for.exists():
        time.sleep(0.01)
    if fault == "crash":
        print("assertion failed: \x1b[31mking lost", file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "exit":
        say("info string no network\ninfo\tstring giving up")
        sys.exit(3)
    if fault == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(3600)
    if fault == "until-stop":
        say("info depth 9 nodes 900000")
        next(line for line in sys.stdin if line.startswith("stop"))
    while fault == "endless-lines":
        flood(1, b"info depth 1\n")
    if fault.startswith("flood"):
        ending = b"\n" if "lines" in fault else b""
        flood(2 if "stderr" in fault else 1, b"info hashfull 1" * 9 + ending)
    if fault == "bad-bytes":
        for fd in (1, 2):
            os.write(fd, b"\xff\xfe\x00\x80 garbage\r\n")
    wrong = {"illegal": "a1a8", "none": "(none)", "hostile": "}[Result{\x1b"}
    say(f"info depth 3 score {flags.score} nodes 40 nps 800 pv a2a3")
    say(f"bestmove {wrong.get(fault) or choose(start, moves)}")


if flags.fault == "exit-at-start":
    sys.exit("cannot load the network")
if flags.needs:
    flags.needs.read_bytes()
position, games = "", 0
for line in sys.stdin:
    if flags.journal:
        with flags.journal.open("a") as journal:
            journal.write(f"{os.getpid()} {line}")
    word, _, rest = line.strip().partition(" ")
    if word == "uci" and flags.fault != "silent":
        say("option name Skill Level type spin default 20 min 0 max 20")
        say("option name Style type combo default Solid var Solid var Very Wild")
        say("option name Net type string default <empty>\noption name Clear Hash type button")
        for name in flags.spins:
            say(f"option name {name} type spin default 50 min -100000 max 100000")
        if flags.smp:
            say("option name Threads type spin default 1 min 1 max 8")
        if flags.variants:
            say(" var ".join(["option name UCI_Variant type combo default chess", *flags.variants]))
        say("uciok")
    elif flags.dies_above and "Skill Level" in rest and int(rest.split()[-1]) > flags.dies_above:
        sys.exit("the table is too small")
    elif word == "isready":
        say("readyok")
    elif word == "ucinewgame":
        games += 1
    elif word == "position":
        position = rest
    elif word == "go":
        start, _, moves = position.partition(" moves ")
        go(start, moves.split())
    elif word == "quit":
        break
if flags.fault == "ignore-quit":
    time.sleep(3600)
if flags.fault == "crash-at-quit":
    os.kill(os.getpid(), signal.SIGKILL)
if flags.save:
    time.sleep(0.4)
    with flags.save.open("a") as weights:
        weights.write("saved\n")
